"""Where genes start, from GFF3, GTF or BED."""

import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import unquote

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.text import open_text
from kgica_dask.storage.locations import Location

_ATTRIBUTE = re.compile(r"(\w+)(?:=| +)([^;]*)")
# R writes the position 100000 as 1e+05.
_ROUND = re.compile(r"(?<=\s)\d(\.\d+)?e\+\d\d(?=\s)")
# Genes are taken from the best kind of feature that the file has: UCSC's GTF files have no gene lines.
_KINDS = {"gene": 0, "pseudogene": 0, "mRNA": 1, "transcript": 1, "exon": 2, "CDS": 2}


class Locus(NamedTuple):
    chromosome: str
    strand: str
    start: int
    """From 0, with `end` just past the gene, as in BED."""
    end: int
    symbol: str


def read_annotation(source: Location, notes: list[str]) -> dict[str, Locus]:
    """One locus a gene, spanning all its transcripts."""
    loci: dict[str, list[Locus]] = defaultdict(list)
    best = max(_KINDS.values())
    with open_text(source) as file:
        for number, line in enumerate(file, 1):
            if line.startswith(("##FASTA", ">")):
                break
            if line.startswith(("#", "track ", "track\t", "browser ")) or not line.strip():
                continue
            line = line.replace('"', "")
            if "e+" in line:
                line = _ROUND.sub(lambda found: str(int(float(found[0]))), line)
            cells = line.strip().split("\t") if "\t" in line else line.split(maxsplit=8)
            is_bed = len(cells) >= 6 and cells[1].strip().isdecimal() and cells[2].strip().isdecimal()
            if not is_bed and not (len(cells) >= 9 and cells[3].isdecimal() and cells[4].isdecimal()):
                raise InputError(
                    f"{source}, line {number}: this is not GFF3 or GTF (nine columns), "
                    "or BED with a name and a strand (six columns). Start a header or a title with #."
                )
            kind = 0 if is_bed else _KINDS.get(cells[2], 0 if cells[2].endswith("_gene") else 3)
            if kind < best:
                best = kind
                loci.clear()
            if kind == best:
                gene, locus = _bed(cells) if is_bed else _gff(cells)
                if gene in ("", ".") or not 0 <= locus.start <= locus.end:
                    raise InputError(f"{source}, line {number}: a gene needs an id, and a start before its end.")
                loci[gene].append(locus)
    if not loci:
        raise InputError(f"{source} holds no genes. Give a GFF3, GTF or BED file of genes.")
    return _one_each(loci, str(source), notes)


def _bed(cells: list[str]) -> tuple[str, Locus]:
    chromosome, start, end, gene, _, strand = map(str.strip, cells[:6])
    return gene, Locus(chromosome, strand, int(start), int(end), "")


def _gff(cells: list[str]) -> tuple[str, Locus]:
    found = {key: unquote(value.strip()) for key, value in _ATTRIBUTE.findall(cells[8])}
    own, parent = found.get("ID", found.get("Name", "")), found.get("Parent", "")
    gene = found.get("gene_id") or re.sub(r"^gene[:-]", "", own if "gene" in cells[2] else parent or own)
    symbol = found.get("gene_name") or found.get("gene") or found.get("Name", "")
    return gene, Locus(cells[0], cells[6], int(cells[3]) - 1, int(cells[4]), symbol)


def _one_each(loci: dict[str, list[Locus]], source: str, notes: list[str]) -> dict[str, Locus]:
    genes, copied = {}, []
    for gene, parts in loci.items():
        # The shortest name is the primary chromosome: chr6 before chr6_alt.
        places = sorted({(len(each.chromosome), each.chromosome, each.strand) for each in parts})
        places = [place for place in places if place[2] in ("+", "-")]
        if len(places) > 1:
            copied.append(gene)
        if places:
            here = [each for each in parts if each[:2] == places[0][1:]]
            genes[gene] = here[0]._replace(start=min(each.start for each in here), end=max(each.end for each in here))
    if not genes:
        raise InputError(f"No gene in {source} has the strand + or -, so it is not clear which end is upstream.")
    if unstranded := sorted(loci.keys() - genes.keys()):
        notes.append(f"Genes without a strand, left out: {listing(unstranded)}.")
    if copied:
        notes.append(f"Genes on several chromosomes or strands, taken from the first: {listing(sorted(copied))}.")
    return genes

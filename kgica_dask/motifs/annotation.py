"""Where genes start, from GFF3, GTF or BED."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.text import open_text
from kgica_dask.storage.locations import Location

_ATTRIBUTE = re.compile(r"(\w+)(?:=| +)([^;]*)")
_OWNER = re.compile(r"\b(?:gene_id +|Parent=)([^;,]+)")
# R writes the position 100000 as 1e+05.
_ROUND = re.compile(r"(?<=\s)\d(\.\d+)?e\+\d\d(?=\s)")
_GENE, _TRANSCRIPT, _PIECE, _OTHER = range(4)
_KINDS = {
    "gene": _GENE,
    "pseudogene": _GENE,
    "mRNA": _TRANSCRIPT,
    "transcript": _TRANSCRIPT,
    "exon": _PIECE,
    "CDS": _PIECE,
}
_SYMBOLS = ("gene_name", "gene_symbol", "symbol", "gene", "Name")


class Locus(NamedTuple):
    chromosome: str
    strand: str
    start: int
    """From 0, with `end` just past the gene, as in BED."""
    end: int
    symbol: str


class _Feature(NamedTuple):
    kind: int
    owner: str
    """The id of its gene, or of a feature on the way there. Empty if it has none."""
    locus: Locus


def read_annotation(source: Location, notes: list[str]) -> dict[str, Locus]:
    """One locus a gene: its gene line, or else the span of its transcripts, or else that of its exons."""
    features, parents = _read_features(source)
    by_gene: dict[str, list[_Feature]] = defaultdict(list)
    for feature in features:
        by_gene[_top(feature.owner, parents)].append(feature)
    if nameless := by_gene.pop("", None):
        notes.append(f"Left out {len(nameless):,} transcripts or exons that name no gene.")
    if not by_gene:
        raise InputError(f"{source} holds no genes. Give a GFF3, GTF or BED file of genes.")
    loci = {}
    for gene, parts in by_gene.items():
        best = min(part.kind for part in parts)
        loci[gene] = [part.locus for part in parts if part.kind == best]
    return _one_each(loci, str(source), notes)


def _read_features(source: Location) -> tuple[list[_Feature], dict[str, str]]:
    """The features that may place a gene, and what each id belongs to."""
    features = []
    parents: dict[str, str] = {}
    placed: set[str] = set()
    for number, cells in _lines(source):
        if _is_bed(cells):
            chromosome, start, end, gene, _, strand = map(str.strip, cells[:6])
            feature = _Feature(_GENE, gene, Locus(chromosome, strand, int(start), int(end), ""))
        else:
            kind = _KINDS.get(cells[2], _GENE if cells[2].endswith("_gene") else _OTHER)
            # Most lines are exons of a gene that is placed already, and are not worth parsing.
            owner = _OWNER.search(cells[8])
            is_placed = kind != _GENE and owner and _top(owner[1].strip(), parents) in placed
            if is_placed and (kind == _PIECE or "ID=" not in cells[8]):
                continue
            feature = _gff(cells, kind, parents)
        if feature.kind == _OTHER:
            continue
        is_nameless = feature.kind == _GENE and feature.owner in ("", ".")
        if is_nameless or not 0 <= feature.locus.start <= feature.locus.end:
            raise InputError(f"{source}, line {number}: a gene needs an id, and a start before its end.")
        if feature.kind == _GENE:
            placed.add(feature.owner)
        features.append(feature)
    return features, parents


def _lines(source: Location) -> Iterator[tuple[int, list[str]]]:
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
            is_gff = len(cells) >= 9 and cells[3].isdecimal() and cells[4].isdecimal()
            if not is_gff and not _is_bed(cells):
                raise InputError(
                    f"{source}, line {number}: this is not GFF3 or GTF (nine columns), "
                    "or BED with a name and a strand (six columns). Start a header or a title with #."
                )
            yield number, cells


def _is_bed(cells: list[str]) -> bool:
    return len(cells) >= 6 and cells[1].strip().isdecimal() and cells[2].strip().isdecimal()


def _gff(cells: list[str], kind: int, parents: dict[str, str]) -> _Feature:
    """Also enters the feature's ids in `parents`."""
    found = {key: unquote(value.strip()) for key, value in _ATTRIBUTE.findall(cells[8])}
    if kind == _PIECE and "Parent" in found:
        found.pop("Name", None)
    symbol = next((found[key] for key in _SYMBOLS if found.get(key)), "")
    own, tag = found.get("ID", ""), found.get("locus_tag", "")
    if kind == _GENE:
        owner = found.get("gene_id") or _bare(own or found.get("Name") or tag or symbol)
    else:
        parent = found.get("Parent", "").partition(",")[0]
        owner = found.get("gene_id") or parent or parents.get(f"tag {tag}") or own or tag or symbol
    if own:
        parents.setdefault(own, owner)
    if tag and kind == _GENE:
        parents.setdefault(f"tag {tag}", owner)
    return _Feature(kind, owner, Locus(cells[0], cells[6], int(cells[3]) - 1, int(cells[4]), symbol))


def _top(owner: str, parents: dict[str, str]) -> str:
    """The gene above an id. No feature lies deeper than an exon of a microRNA, and the limit ends any cycle."""
    for _ in range(4):
        owner = parents.get(owner, owner)
    return _bare(owner)


def _bare(gene: str) -> str:
    return gene[5:] if gene.startswith(("gene:", "gene-")) else gene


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

"""Promoter sequences: from a FASTA file, or cut from a genome."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from kgica_dask.errors import InputError, listing
from kgica_dask.motifs.annotation import Locus
from kgica_dask.reading.text import open_text
from kgica_dask.storage.locations import Location

PromoterSource = Location | Mapping[str, str]

# What bedtools and UCSC put around the gene's id.
_DECORATION = re.compile(r"(::\S+:\d+-\d+)?(\([+-]\))?$|_up_\d+_.*|^[a-zA-Z]+\d+_(\w+Gene|ncbiRefSeq[A-Za-z]*)_")
_DNA = b"ACGTNRYSWKMBDHVXacgtnryswkmbdhvx-."


def read_promoters(source: PromoterSource) -> tuple[dict[str, str], dict[str, str]]:
    """Sequences and symbols by gene. A FASTA title's first word is the id, or `id|symbol`."""
    if isinstance(source, Mapping):
        return {str(gene): _dna(str(letters), f"The promoter of {gene}") for gene, letters in source.items()}, {}
    sequences: dict[str, str] = {}
    symbols = {}
    for number, (word, letters) in enumerate(_records(source), 1):
        gene, *others = _DECORATION.sub("", word).split("|")
        # BioMart puts transcript ids and positions there too.
        symbol = next((each for each in others if not re.fullmatch(r"(ENS[A-Z]*\d{6})?[-\d.]*", each)), "")
        place = f"{source}, record {number} ({word})"
        if not gene:
            raise InputError(f"{place} has no gene id after its '>'.")
        letters = "" if letters == "Sequenceunavailable" else _dna(letters, place)
        if sequences.setdefault(gene, letters).upper() != letters.upper():
            raise InputError(f"{place} is a second, different promoter of {gene}. Keep one for each gene.")
        symbols[gene] = symbol
    return sequences, symbols


def cut_promoters(genome: Location, genes: Mapping[str, Locus], upstream: int, notes: list[str]) -> dict[str, str]:
    """The bases before each gene, on its strand. One chromosome is in memory at a time."""
    from Bio.Seq import reverse_complement

    wanted = defaultdict(list)
    for gene, locus in genes.items():
        wanted[_chromosome_key(locus.chromosome)].append(gene)
    sequences: dict[str, str] = {}
    names = []
    for name, letters in _records(genome):
        names.append(name)
        for gene in wanted.get(_chromosome_key(name), ()):
            locus = genes[gene]
            if gene in sequences:
                raise InputError(f"{genome} has more than one sequence that may be chromosome {locus.chromosome}.")
            # On a circular chromosome a gene may end past the last base, but it cannot start there.
            if locus.start > len(letters):
                raise InputError(
                    f"{gene} starts at {locus.start + 1:,}, past the end of {name} in {genome}. "
                    "Are the genome and the annotation of one assembly?"
                )
            start, end = (
                (locus.start - upstream, locus.start) if locus.strand == "+" else (locus.end, locus.end + upstream)
            )
            piece = _dna(letters[max(start, 0) : end], f"{genome}, {name} before {gene}")
            sequences[gene] = piece if locus.strand == "+" else reverse_complement(piece)
    absent = sorted({locus.chromosome for gene, locus in genes.items() if gene not in sequences})
    if not sequences:
        raise InputError(f"The annotation's chromosomes ({listing(absent)}) are not in {genome} ({listing(names)}).")
    if absent:
        notes.append(
            f"Left out {len(genes) - len(sequences)} genes on chromosomes not in the genome: {listing(absent)}."
        )
    return sequences


def _chromosome_key(name: str) -> str:
    key = re.sub(r"^chr(omosome)?_?", "", name.casefold())
    return "mt" if key in ("m", "mito") else key


def _records(source: Location) -> Iterator[tuple[str, str]]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    empty = True
    with open_text(source) as file:
        for title, letters in SimpleFastaParser(file):
            empty = False
            yield (title.split() or [""])[0], letters.replace("\t", "")
    if empty:
        raise InputError(f"{source} holds no sequence: in a FASTA file, a line that starts with '>' comes before each.")


def _dna(letters: str, place: str) -> str:
    if strange := letters.encode().translate(None, _DNA).decode():
        raise InputError(f"{place} is not DNA: it has {strange[0]!r} at base {letters.index(strange[0]) + 1}.")
    return letters

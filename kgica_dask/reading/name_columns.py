"""Which columns, and which parts of compound ids, hold names; and which of those names the gene."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from kgica_dask.reading.cells import MISSING

AND = " /// "
"""Stands between the genes of a row that measures several."""
MOST_ROWS = 50
"""A word that more rows than this share, such as `unknown`, is no name."""
GENE_NUMBERS = re.compile(r"entrez|gene.?id", re.IGNORECASE)
"""Values cannot tell Entrez ids from lengths or PubMed ids, so a column of numbers needs such a heading."""

PROBE = re.compile(r"\S*_[as]t$|ILMN_\d|A_\d+_P\d|(?i:p|probe\D*)\d+$|\d{7,8}$")
ENSEMBL_GENE = re.compile(r"ENS[A-Z]*G\d{6}")
_TRANSCRIPT = re.compile(r"ENS[A-Z]*[TP]\d{6}|[NX][MRP]_\d|TCONS_")
# The comma of yeast's ADE5,7 is part of the name.
BETWEEN_NAMES = re.compile(r"///?|[|;]|,(?!\d\b)")
_FLY_GENES = ("nan", "na", "nd")
_GENE_HEADING = re.compile(r"symbol|gene.?(short.)?name|feature.?name|^(gene|name|description)$", re.IGNORECASE)
_PLACE = re.compile(r"(chr)?(\d\d?[LR]?|[XYM]|MT|[IVX]+)([pq][\d.pq-]*|:[\d,]+.*)?|chr[\dXYUM]\S*")
_ACCESSION = r"(?!LOC)[A-Z]{2}[A-Za-z]*\d{7,}(?:\.\d+)?"
# TP53 (7157) at DepMap, TP53..7157. once R has read it, and ENSG00000141510_TP53 from many pipelines.
_COMPOUNDS = (
    re.compile(r"(\S+) \((\S+)\)"),
    re.compile(r"(\S+)\.\.(\d+)\."),
    re.compile(rf"({_ACCESSION})[_: -]+(?!PAR_Y)([^\s|]+)"),
    re.compile(rf"([^\s|]+?)[_: .-]+({_ACCESSION})"),
    re.compile(r"(gene|rna)[:-](\S+)"),
)
_COMPOUND = re.compile("|".join(f"^(?:{each.pattern})$" for each in _COMPOUNDS), re.MULTILINE)
_STEM = re.compile(r"^(?:.*\d{5}|([A-Za-z]{0,12})(?![A-Za-z])).*", re.MULTILINE)
"""The letters that a name starts with. An accession, which has a long number, counts as having none."""


@dataclass(frozen=True, eq=False)
class NameColumn:
    head: str
    cells: list[str]
    """Each row's name, `A /// B` for several, or nothing."""

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.cells))

    @cached_property
    def repeats(self) -> int:
        return self.counts.total() - len(self.counts)

    @cached_property
    def variety(self) -> float:
        """The effective number of first words: thousands for symbols, and about one for probes or accessions."""
        stems = Counter(_STEM.findall("\n".join(self.counts)))
        total = stems.total()
        return math.exp(-sum(count / total * math.log(count / total) for count in stems.values()))

    @cached_property
    def is_numbers(self) -> bool:
        """Whether it holds numbers that nothing declares to be genes."""
        numbers = sum(name.replace(".", "").isdecimal() for name in self.counts)
        return 2 * numbers > len(self.counts) and not GENE_NUMBERS.search(self.head)

    @property
    def is_headed(self) -> bool:
        return bool(_GENE_HEADING.search(self.head))

    def mostly(self, start: re.Pattern[str]) -> bool:
        return 2 * sum(1 for name in self.counts if start.match(name)) > len(self.counts)

    def holds_names(self) -> bool:
        """Names are single words, and few rows share one. Prose, places on the genome and biotypes are none."""
        distinct, filled = len(self.counts), self.counts.total()
        words = [name for name in self.counts if " " not in name.replace(AND, "") and not _PLACE.fullmatch(name)]
        if 2 * len(words) <= distinct or (distinct <= 2 and self.repeats):
            return False
        return self.is_headed or distinct >= min(1000, max(filled / 4, len(self.cells) / 10))

    def holds_symbols(self) -> bool:
        """Whether the values alone show it. Plain words are varied too, but lack capitals and digits."""
        coded = sum(name.isupper() or not name.isalpha() for name in self.counts)
        return self.variety > 3 and 2 * coded > len(self.counts) and self.holds_names()

    def without_fillers(self) -> NameColumn:
        """Where the usual gene has several rows, as with transcripts, a name may have that many more."""
        counts = sorted(self.counts.values())[:-1] or [1]
        most = MOST_ROWS * (sum(counts) // len(counts))
        names = Counter(name for cell in self.cells for name in cell.split(AND))
        kept = {cell: AND.join(name for name in cell.split(AND) if names[name] <= most) for cell in self.counts}
        return NameColumn(self.head, [kept.get(cell, "") for cell in self.cells])

    def extends(self, other: NameColumn) -> bool:
        """Whether most names are the other column's with an ending, as the transcript TP53-201 is."""
        pairs = zip(self.cells, other.cells, strict=True)
        return 2 * sum(name != stem != "" and name.startswith(stem) for name, stem in pairs) > len(self.cells)

    def lies_within(self, genes: Sequence[str]) -> bool:
        """Whether rows that share one of these names are, with few exceptions, of one gene."""
        pairs = {(name, gene) for name, gene in zip(self.cells, genes, strict=True) if name and gene}
        return len(pairs) <= 1.05 * len({name for name, _ in pairs})


def find_names(ids: list[str], columns: Mapping[str, Sequence[str]]) -> tuple[NameColumn | None, list[NameColumn]]:
    """The column or part of the ids that names each row's gene, or None if the ids do; and the other names."""
    parts = _parts_of_ids(ids)
    found = [NameColumn("", tidy_names(part)) for part in parts]
    for head, cells in columns.items():
        found += _split_column(head, cells)
    found = [column.without_fillers() for column in found if column.holds_names()]
    if not found:
        return None, []
    own = NameColumn("", ids)
    candidates = [column for column in found if _may_join_rows(column, own)]
    genes = _gene_column(candidates if parts and candidates and not candidates[0].head else [own, *candidates]) or own
    others = [column for column in found if column is not genes]
    others = [column for column in others if not column.is_numbers or column.lies_within(genes.cells)]
    return (None if genes is own else genes), others


def _may_join_rows(column: NameColumn, ids: NameColumn) -> bool:
    """Genes share families, domains and contigs too, so a repeated name needs a sign that it is a gene's."""
    if not column.repeats or column.is_headed or GENE_NUMBERS.search(column.head) or column.mostly(ENSEMBL_GENE):
        return True
    is_like_symbols = column.holds_symbols() and 4 * len(column.counts) >= column.counts.total()
    return is_like_symbols or ids.mostly(PROBE) or ids.mostly(_TRANSCRIPT)


def _gene_column(columns: list[NameColumn]) -> NameColumn | None:
    """Of the columns most like symbols, the one that joins most rows: a gene has several probes, not the reverse."""
    most_varied = max(column.variety for column in columns)
    likely = [column for column in columns if 2 * column.variety >= most_varied or column.is_headed]
    likely = [column for column in likely if not column.is_numbers or (column is columns[0] and column.repeats)]
    likely = [column for column in likely if not any(column.extends(other) for other in likely)]

    def merit(column: NameColumn) -> tuple[int, bool, bool]:
        return column.repeats, 2 * column.variety >= most_varied, column.is_headed

    return max(likely, key=merit, default=None)


def _parts_of_ids(ids: list[str]) -> list[Sequence[str]]:
    """Compound ids as a column for each part; nothing if the ids are plain."""
    text = "\n".join(ids)
    if mark := "|" if "|" in text else _mark_between_fields(ids, text):
        return _fields(ids, mark)
    # Sorted, so that the order of the rows does not matter.
    sample = sorted(ids)[:: 1 + len(ids) // 1000]
    for mark in ":/_":
        if _stands_beside_symbols(mark, sample):
            return _fields(ids, mark)
    may_be_compound = any(mark in text for mark in (" (", "..", "gene", "rna")) or re.search(r"[A-Za-z]\d{7}", text)
    if may_be_compound and _COMPOUND.search(text):
        return list(zip_longest(*map(_split_compound, ids), fillvalue=""))
    return []


def _stands_beside_symbols(mark: str, ids: list[str]) -> bool:
    """TP53_7157 and GRCh38_TP53 hold a symbol, but ILMN_1343291 and 1007_s_at are single names."""
    if sum(mark in name for name in ids) < 0.9 * len(ids):
        return False
    # Beside an accession, the rest is one name even if it has the mark too, as Y_RNA has.
    text = "\n".join(ids)
    if text.count(mark) < 1.5 * len(ids) and _COMPOUND.search(text):
        return False
    return any(NameColumn("", list(part)).holds_symbols() for part in _fields(ids, mark)[:3])


def _mark_between_fields(cells: Sequence[str], text: str) -> str | None:
    """A mark that nearly every cell has equally often separates fields. One that comes and goes separates genes."""
    for mark in (mark for mark in "|;," if mark in text):
        usual, count = Counter(cell.count(mark) for cell in cells).most_common(1)[0]
        if usual and count >= 0.9 * len(cells):
            return mark
    return None


def _fields(cells: Sequence[str], mark: str) -> list[Sequence[str]]:
    between = re.compile("_+" if mark == "_" else rf" *{re.escape(mark)} *")
    rows = (between.split(cell) for cell in cells)
    return list(zip_longest(*rows, fillvalue=""))


def _split_compound(name: str) -> list[str]:
    found = _COMPOUND.fullmatch(name)
    return [part for part in found.groups() if part] if found else [name]


def _split_column(head: str, cells: Sequence[str]) -> Iterator[NameColumn]:
    """HOMER's `TP53|P53|-|17p13.1` has bars in most cells, with as many fields as the gene has aliases."""
    text = "\n".join(cells)
    mark = "|" if 2 * sum("|" in cell for cell in cells) > len(cells) else _mark_between_fields(cells, text)
    for part in _fields(cells, mark) if mark else [cells]:
        yield NameColumn(head, tidy_names(part))


def tidy_names(cells: Sequence[str]) -> list[str]:
    """Each cell's names in one spelling. `nan` is the fly's gene unless it is how this column marks its gaps."""
    counts = Counter(cells)
    gaps = counts.keys() & MISSING
    if gaps.difference(_FLY_GENES):
        gaps.difference_update(word for word in _FLY_GENES if counts[word] <= MOST_ROWS)
    else:
        gaps = {word for word in gaps if counts[word] > 1}
    tidy = {cell: "" if cell in gaps else join_names(cell) for cell in counts}
    return [tidy[cell] for cell in cells]


def join_names(cell: str) -> str:
    """`B;A` is `A /// B`, and so is Affymetrix's `NM_1 // A // text /// NM_2 // B // text`."""
    if cell.isalnum() or not BETWEEN_NAMES.search(cell):
        return cell
    records = [record.split(" // ") for record in cell.split("///")]
    names = [fields[1] for fields in records if len(fields) > 1] or BETWEEN_NAMES.split(cell)
    return AND.join(sorted({name.strip() for name in names} - MISSING))

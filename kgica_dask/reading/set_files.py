"""Files of gene sets: GMT, GMX, a table with a row for each member, or one with a column for each set."""

import re
from collections import Counter
from itertools import zip_longest

from kgica_dask.errors import InputError
from kgica_dask.reading.cells import MISSING, Kind, kind_of
from kgica_dask.reading.columns import ID_HEADING
from kgica_dask.reading.name_columns import NameColumn
from kgica_dask.reading.text import Rows, as_table, find_column, read_rows, usual_spellings
from kgica_dask.storage.locations import redact
from kgica_dask.storage.sources import suffix
from kgica_dask.wording import logger

log = logger(__name__)

NO_NAME = ("", "NA", "N/A", "#N/A", "NaN", "-", "--", "---")
SET_SUFFIXES = (".gmt", ".gmx")

_GENE_HEADING = re.compile(
    r"x|v1|(known|marker|target|my)?[ _]?genes?([ _]list)?|(hgnc|gene)[ _.]symbols?|targets?", re.IGNORECASE
)
_SET_HEADING = re.compile(r"(gs|(gene.?)?set|term|pathway|go|module|signature|cluster)(.?(name|id))?", re.IGNORECASE)
# Enrichr puts a weight after each gene.
_WEIGHT = re.compile(r",\d\.\d+$")


def read_set_file(path: str, wanted: str | None = None) -> dict[str, list[str]]:
    """All sets, or just the one that is wanted."""
    name = redact(path)
    rows = read_rows(path)
    rows = rows[next((at for at, row in enumerate(rows) if any(row)), 0) :]
    if suffix(path) == ".gmx":
        # The row of descriptions may be empty, so it counts.
        rows = _columns(rows)
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    members = _from_table(rows, name) if suffix(path) not in SET_SUFFIXES and len(rows) > 1 else None

    sets: dict[str, list[str]] = {}
    for title, *cells in members or _from_gmt(rows, name):
        genes = list(dict.fromkeys(_WEIGHT.sub("", cell) if "," in cell else cell for cell in cells))
        genes = [gene for gene in genes if gene not in NO_NAME]
        if not title or set(sets.setdefault(title, genes)) != set(genes):
            raise InputError(f"In {name}, each set needs a name of its own. Rename '{title}'.")
    if not any(sets.values()):
        raise InputError(f"{name} has no gene sets. A GMT line is a name, a description and genes, with tabs.")
    if wanted is None:
        return sets
    title = list(sets)[find_column(sets, wanted, name)]
    return {title: sets[title]}


def is_gene_heading(cell: str) -> bool:
    """GI is a gene of plants."""
    return cell != "GI" and bool(_GENE_HEADING.fullmatch(cell) or ID_HEADING.fullmatch(cell))


def is_word(cell: str) -> bool:
    return " " not in cell and "://" not in cell


def _columns(rows: Rows) -> Rows:
    return [list(column) for column in zip_longest(*rows, fillvalue="")]


def _from_gmt(rows: Rows, name: str) -> Rows:
    """Each set's name and then its genes."""
    rows = [row for row in rows if any(row[1:])]
    if _has_descriptions(rows):
        return [[title, *genes] for title, _, *genes in rows]
    log.info("The sets of %s have no descriptions, so each one's second cell is taken as a gene.", name)
    return rows


def _has_descriptions(rows: Rows) -> bool:
    """Second cells are genes if most are spelt as the genes are, and come up in other sets as other genes do."""
    seconds = [row[1] for row in rows]
    if len(rows) > 1 and len(set(seconds)) == 1 and not re.search(r"[A-Za-z]\d", seconds[0]):
        return True
    possible = [
        row[1]
        for number, row in enumerate(rows, 1)
        if is_word(row[1]) and row[1] not in (*MISSING, row[0], str(number), str(len(row) - 2))
    ]
    if 2 * len(possible) <= len(rows):
        return True
    genes = Counter(gene for row in rows for gene in row[2:] if gene)
    shapes = {_shape(gene) for gene in genes}
    if 2 * sum(_shape(cell) in shapes for cell in possible) <= len(rows):
        return True
    genes.update(seconds)
    thirds = [row[2] for row in rows if len(row) > 2]
    # The slack is for files of a few sets, where a gene recurs or not by chance.
    return 4 * sum(genes[cell] > 1 for cell in seconds) + 8 < sum(genes[cell] > 1 for cell in thirds)


def _shape(name: str) -> str:
    """TP53 and MYC are both `A`, Myc is `Aa`, and GO:0006915 is `A:0`."""
    return re.sub(r"\d+", "0", re.sub(r"[a-z][a-z\d]*", "a", re.sub(r"[A-Z][A-Z\d]*", "A", name)))


def _from_table(rows: Rows, name: str) -> Rows | None:
    """Each set's name and then its genes; None if the rows are GMT already."""
    rows = rows[next((at for at, row in enumerate(rows) if any(row[1:])), 0) :]
    is_headed = any(map(is_gene_heading, rows[0])) and any(map(_is_set_heading, rows[0]))
    widths = Counter(map(len, rows[1:]))
    is_even = len(widths) == 1 or max(map(len, rows)) == 2
    if is_headed or (is_even and len(rows) >= len(rows[0])):
        table = as_table(rows, name)
        columns = [NameColumn(head, table.iloc[:, at].tolist()) for at, head in enumerate(table.columns)]
        if len(table) and (pair := _sets_and_genes(columns)):
            return _from_pairs(*pair, columns, name)

    columns_of_cells = [[cell for cell in column if cell] for column in _columns(rows)]
    is_tall = len(rows) > len(columns_of_cells) == len(rows[0]) > 1 and all(rows[0]) and all(rows[1])
    if is_tall and not any(map(is_gene_heading, rows[0])) and all(map(_is_list, columns_of_cells)):
        return columns_of_cells
    seconds = [row[1] for row in rows if len(row) == len(columns_of_cells) > 1]
    if len(seconds) == len(rows) and len(set(seconds)) > 2 and all(map(is_word, seconds)):
        raise InputError(
            f"The sets of {name} may be its rows or its columns. Call the file .gmt if each row is a name, a "
            "description and genes. Or make a table with the columns 'set' and 'gene'."
        )
    return None


def _is_set_heading(cell: str) -> bool:
    """SET is a gene."""
    return cell != "SET" and bool(_SET_HEADING.fullmatch(cell))


def _is_list(column: list[str]) -> bool:
    return len(set(column)) > 0.9 * len(column) and all(map(is_word, column[1:]))


def _sets_and_genes(columns: list[NameColumn]) -> tuple[NameColumn, NameColumn] | None:
    """In a table with a row for each member, the sets' names repeat, and no gene is in a set twice."""
    texts = [column for column in columns if Kind.TEXT in map(kind_of, column.counts)]
    # There may be more GO terms than genes, and clusters have numbers for names.
    declared = [each for each in columns if _is_set_heading(each.head) or re.match(r"GO:\d", each.cells[0])]
    others = [column for column in columns if column not in declared[:1] and _could_be_genes(column)]
    # Numbers are Entrez ids only where no other column is left for the genes: they may be PubMed's.
    if len(texts) > 1:
        others = [column for column in others if column in texts or not column.is_numbers]
    if not others:
        return None
    genes = max(others, key=_merit_as_genes)
    if declared:
        return declared[0], genes
    before = columns[: columns.index(genes)] if len(texts) > 2 else columns
    is_pair = len(columns) == 2 and is_gene_heading(genes.head)
    sets = [
        column
        for column in (texts or columns)
        if column in before and column is not genes and (is_pair or 4 * column.repeats >= len(column.cells))
    ]
    if not sets:
        return None
    return max(sets, key=lambda column: len(set(zip(column.cells, genes.cells, strict=True)))), genes


def _could_be_genes(column: NameColumn) -> bool:
    """Words or Entrez ids, but not scores or the numbers of the rows."""
    names = [name for name in column.counts if is_word(name) and (kind_of(name) == Kind.TEXT or name.isdecimal())]
    return 2 * len(names) > len(column.counts) and column.cells[:3] != ["1", "2", "3"]


def _merit_as_genes(column: NameColumn) -> tuple[bool, bool, int]:
    """A heading decides, or else the number of names."""
    is_headed = is_gene_heading(column.head)
    is_plain = is_headed and bool(re.search("gene|symbol|target", column.head, re.IGNORECASE))
    return is_plain, is_headed, len(column.counts)


def _from_pairs(sets: NameColumn, genes: NameColumn, columns: list[NameColumn], name: str) -> Rows:
    pairs = list(zip(sets.cells, genes.cells, strict=True))
    if _is_header(sets, columns):
        log.info("The sets of %s are its column '%s', and their genes its column '%s'.", name, sets.head, genes.head)
    else:
        pairs.insert(0, (sets.head, genes.head))
    members: dict[str, list[str]] = {}
    usual = usual_spellings(title for title, _ in pairs)
    for title, gene in pairs:
        if title not in NO_NAME and gene:
            members.setdefault(usual[title], [usual[title]]).append(gene)
    return list(members.values())


def _is_header(sets: NameColumn, columns: list[NameColumn]) -> bool:
    """Whether the first row holds headings. If not, it is the first member of a set."""
    if any(is_gene_heading(each.head) or _is_set_heading(each.head) for each in columns):
        return sets.head not in sets.counts
    recurs = any(each.head in each.counts or kind_of(each.head) == Kind.NUMBER for each in columns)
    return not recurs and min(sets.counts.values()) > 1

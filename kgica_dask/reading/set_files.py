"""Files of gene sets: GMT, GMX, a table with a row for each member, or one with a column for each set."""

import re
from collections import Counter
from itertools import zip_longest

from kgica_dask.errors import InputError, listing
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
    rows = read_rows(path, spaces=suffix(path) not in SET_SUFFIXES)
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
    firsts = _genes_among_descriptions(rows)
    if firsts:
        log.info("Sets of %s lack a description, so their second cell is a gene: %s.", name, listing(sorted(firsts)))
    return [row if row[1] in firsts else [row[0], *row[2:]] for row in rows]


def _genes_among_descriptions(rows: Rows) -> set[str]:
    """Second cells are genes if they are spelt as the genes are, and come up in other sets as other genes do."""
    possible = [
        row[1]
        for number, row in enumerate(rows, 1)
        if is_word(row[1]) and row[1] not in (*MISSING, row[0], str(number), str(len(row) - 2))
    ]
    if not possible:
        return set()
    genes = Counter(gene for row in rows for gene in row[2:] if gene)
    shapes = {_shape(gene) for gene in genes}
    alike = [cell for cell in possible if _shape(cell) in shapes]
    # Where most sets have a description, or all have the same, a plain word such as KEGG is one too.
    if 2 * len(alike) <= len(rows) or (len(rows) > 1 and len(set(alike)) == 1):
        possible = alike = [cell for cell in alike if cell in genes or re.search(r"[A-Za-z]\d", cell)]
    genes.update(possible)
    thirds = [row[2] for row in rows if len(row) > 2]
    expected = len(alike) * sum(genes[cell] > 1 for cell in thirds) / max(len(thirds), 1)
    # The slack is for files of a few sets, where a gene recurs or not by chance.
    return set(possible) if 4 * sum(genes[cell] > 1 for cell in alike) + 8 >= expected else set()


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
        if len(table) and (pair := _sets_and_genes(columns, name)):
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


def _sets_and_genes(columns: list[NameColumn], name: str) -> tuple[NameColumn, NameColumn] | None:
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
    is_headed = is_gene_heading(genes.head)
    # Without a heading, the rows may be GMT's, whose descriptions repeat to the right of its names.
    nearby = columns if is_headed or len(texts) <= 2 else columns[: columns.index(genes)]
    sets = [column for column in (texts or columns) if column in nearby and column is not genes]
    if not (is_headed and len(columns) == 2):
        sets = [column for column in sets if 4 * column.repeats >= len(column.cells)]
    return (_column_of_sets(sets, genes, columns, name), genes) if sets else None


def _column_of_sets(choices: list[NameColumn], genes: NameColumn, columns: list[NameColumn], name: str) -> NameColumn:
    """A species is the same in every row, and a grade of confidence is one letter."""

    def merit(column: NameColumn) -> tuple[int, bool, bool]:
        members = set(zip(column.cells, genes.cells, strict=True))
        return len(members), len(column.counts) > 1, max(map(len, column.counts), default=0) > 1

    most = max(map(merit, choices))
    first, *rivals = [column for column in choices if merit(column) == most]
    rivals = [
        column for column in rivals if len(column.counts) != len(first.counts) or not column.lies_within(first.cells)
    ]
    if rivals and columns.index(first) > columns.index(genes):
        heads = listing(f"'{column.head}'" for column in (first, *rivals))
        raise InputError(f"In {name}, the columns {heads} could each name the sets. Head the right one 'set'.")
    return first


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

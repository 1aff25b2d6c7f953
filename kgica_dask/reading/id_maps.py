"""Reading id maps: what each column of a probe map, a platform file or a table of gene names holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.name_columns import AND, NameColumn, tidy_names
from kgica_dask.reading.text import read_table
from kgica_dask.storage.locations import Location, name_of

# Current, previous and alias symbols look alike, so only headings can tell them apart.
_SYMBOLS = (r"(gene|hgnc|mgi|approved)?.?symbols?", r"(external.)?gene.?names?", r"(?!uni).*symbol", "gene.assignment")
_PREVIOUS = re.compile(r"prev|(?<![a-z])old|former", re.IGNORECASE)
_ALIAS = re.compile(r"alias|synonym", re.IGNORECASE)
_WITHDRAWN = ("Symbol Withdrawn", "Entry Withdrawn")
# RefSeq describes a transcript as "Homo sapiens tumor protein p53 (TP53), transcript variant 1, mRNA".
_IN_DEFINITION = re.compile(r"\(([^\s()]+)\), (?:transcript variant [^,]*, )?[\w -]*RNA\b(?! \()")
_JUDGED_ROWS = 500


@dataclass(frozen=True)
class MapTable:
    """A map's columns by role. Each starts with its heading, in case that is the first record."""

    name: str
    symbols: NameColumn | None
    """None for a plain pair of columns, whose direction depends on the matrix."""
    ids: list[NameColumn]
    previous: list[NameColumn]
    aliases: list[NameColumn]


OneMap = Location | pd.DataFrame | Mapping[str, str] | MapTable
IdMapSource = OneMap | Sequence[OneMap]


def read_id_maps(source: IdMapSource | None) -> list[MapTable]:
    """Each map is a table or GEO platform file with a row for each probe or gene, or a mapping."""
    if source is None:
        return []
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    return [each if isinstance(each, MapTable) else _read_map(each) for each in sources]


def _read_map(source: Location | pd.DataFrame | Mapping[str, str]) -> MapTable:
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["key", "symbol"])
    name = name_of(source, "The id map")
    table = read_table(source)
    if table.shape[1] < 2:
        raise InputError(f"{name} has one column. An id map needs a column of ids and one of gene symbols.")
    # HGNC lists a withdrawn symbol among the approved ones, which would hide the gene that took its place.
    for at, head in enumerate(table.columns):
        if head.lower() == "status":
            table = table[~table.iloc[:, at].isin(_WITHDRAWN)]
    columns = [NameColumn(head, [head, *table.iloc[:, at].tolist()]) for at, head in enumerate(table.columns)]
    previous = [column for column in columns if _PREVIOUS.search(column.head)]
    aliases = [column for column in columns if _ALIAS.search(column.head) and column not in previous]
    plain = [column for column in columns if column not in previous + aliases] or columns[:1]
    symbols = _symbol_column(plain, name)
    ids = [column for column in plain if len(plain) <= 2 or column is plain[0] or _holds_words(column)]
    return MapTable(name, symbols, ids, _without_prose(previous), _without_prose(aliases))


def _without_prose(columns: list[NameColumn]) -> list[NameColumn]:
    """HGNC has old symbols and old titles in separate columns. Other tables mix them in one."""
    return [column for column in columns if _holds_words(column)] or columns


def _symbol_column(columns: list[NameColumn], name: str) -> NameColumn | None:
    """The column that is headed so; or else the one whose values are most like symbols, or quote them."""
    for heading in _SYMBOLS:
        for column in columns:
            if re.fullmatch(heading, column.head, re.IGNORECASE) and _holds_words(column):
                return column
    if len(columns) <= 2:
        return None
    samples = [_sample(column) for column in columns]
    merits = [each.variety + each.is_headed if each.holds_names() and not each.is_numbers else 0 for each in samples]
    quoting = [column for column in columns if 5 * sum(map(bool, _quoted(_spread(column)))) > len(_spread(column))]
    if quoting:
        return NameColumn(quoting[0].head, _quoted(quoting[0].cells))
    best, second = sorted(merits, reverse=True)[:2]
    if best < 1.5 * max(second, 1):
        heads = listing((column.head for column in columns), 20)
        raise InputError(f"{name} has no column of gene symbols. Head one of these 'symbol': {heads}.")
    return columns[merits.index(best)]


def _quoted(cells: list[str]) -> list[str]:
    return [AND.join(sorted(set(_IN_DEFINITION.findall(cell)))) for cell in cells]


def _spread(column: NameColumn) -> list[str]:
    return column.cells[1 :: 1 + len(column.cells) // _JUDGED_ROWS]


def _sample(column: NameColumn) -> NameColumn:
    return NameColumn(column.head, tidy_names(_spread(column)))


def _holds_words(column: NameColumn) -> bool:
    """Whether cells hold a name or a few, and not prose or long lists of terms."""
    cells = _sample(column).counts
    return 2 * sum(" " in cell.replace(AND, "") or len(cell) > 200 for cell in cells) <= len(cells)

"""Finding the header of a table, and the name of each column."""

from collections import Counter
from itertools import pairwise, zip_longest

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import Kind, is_number_list, kind_of, to_number
from kgica_dask.reading.columns import ID_HEADING, SAMPLE_TRAIT, Column, holds_numbers
from kgica_dask.reading.formats import Declared
from kgica_dask.reading.text import Rows

_JUDGED_CELLS = 8_000
_JUDGED_COLUMNS = 400
_MOST_ANNOTATION_ROWS = 10


def judged_columns(rows: Rows) -> list[Column]:
    """The columns of enough evenly spaced rows to tell numbers from text."""
    wanted = max(12, _JUDGED_CELLS // len(rows[0]))
    step = max(1, len(rows) // wanted)
    return list(zip_longest(*rows[::step], fillvalue=""))


def find_rows(rows: Rows, declared: Declared, name: str) -> tuple[int, int]:
    """The header, and the first row of data. Titles may lie above the header, and annotations below it."""
    if declared.header is not None and declared.first_row is not None:
        return declared.header, declared.first_row
    full = [row for row in rows if sum(map(bool, row)) > 1]
    # The second half is surely data, whatever stands at the top.
    columns = judged_columns(full[len(full) // 2 :][-40:]) if full else []
    numeric = [
        at
        for at in range(max(1, declared.first_column), len(columns), 1 + len(columns) // _JUDGED_COLUMNS)
        if Kind.NUMBER in map(kind_of, columns[at]) and holds_numbers(columns[at])
    ]
    if not numeric:
        raise _no_numbers(rows, name)

    def cells(at: int) -> list[str]:
        """What a row has in the columns of numbers. R's header is one cell short."""
        row = ["", *rows[at]] if len(rows[at]) == len(columns) - 1 else rows[at]
        return [row[column] for column in numeric if column < len(row) and row[column]]

    def is_data(at: int) -> bool:
        label = next(filter(None, rows[at]), "")
        is_annotation = at < top + _MOST_ANNOTATION_ROWS and _is_heading(label)
        if at in declared.skipped_rows or not label or is_annotation:
            return False
        kinds = Counter(map(kind_of, cells(at)))
        return kinds[Kind.TEXT] <= kinds[Kind.NUMBER]

    top = declared.header or next((at for at in range(len(rows)) if 2 * len(cells(at)) > len(numeric)), 0)
    first = next(filter(is_data, range(top + 1, len(rows))), len(rows))
    if declared.header is not None:
        return declared.header, first
    # Of several rows above the data, the samples' names are the most varied.
    header = max(range(top, first), key=lambda at: (len(set(cells(at))), any(rows[at][:1])))
    has_text = Kind.TEXT in map(kind_of, cells(header))
    if not has_text and not _names_samples(rows[header], columns, numeric):
        raise InputError(
            f"{name} seems to have no header: its first row is {listing(rows[header][:4])}. "
            "Add a row of sample names, with 'gene' in its first cell."
        )
    return header, first


def column_names(rows: Rows, at: int, columns: list[Column], width: int) -> list[str]:
    """A name for each column, from the header in row `at`."""
    header = _under_groups(rows[at], rows[at - 1] if at else [])
    used = 1 + max(place for place, column in enumerate(columns[:width]) if place == 0 or any(column))
    named = max((place + 1 for place, head in enumerate(header) if head), default=0)
    if header[0] and named == used - 1 and _lacks_first_name(header, columns[:used]):
        return ["", *header[:named]]
    unnamed = [""] * (used - max(named, 1))
    return [header[0].lstrip("# "), *header[1:named], *unnamed]


def _no_numbers(rows: Rows, name: str) -> InputError:
    last = next(filter(any, reversed(rows)))
    if is_number_list(last[-1]):
        return InputError(
            f"Each cell of {name} holds several numbers, such as '{last[-1][:40]}'. Keep one number in each cell: "
            "of Expression Atlas's five quartiles, the third."
        )
    start = listing((cell[:30] for cell in next(filter(any, rows))), 4)
    return InputError(f"{name} is not an expression matrix: no column holds numbers. It starts with: {start}.")


def _is_heading(label: str) -> bool:
    """AGE and GI are genes."""
    is_symbol = label.isupper() and len(label) < 4
    return not is_symbol and bool(ID_HEADING.fullmatch(label) or SAMPLE_TRAIT.fullmatch(label))


def _names_samples(row: list[str], columns: list[Column], numeric: list[int]) -> bool:
    """Whether a row of numbers is a header, such as time points, and not the first gene."""
    if len(row) < len(columns) or not row[0] or ID_HEADING.fullmatch(row[0]) or SAMPLE_TRAIT.fullmatch(row[0]):
        return True
    values = [to_number(row[at], ".") or 0 for at in numeric]
    below = [cell for at in numeric for cell in columns[at]]
    n_fractions = sum(not cell.lstrip("-").isdecimal() for cell in below if cell)
    if all(row[at].isdecimal() for at in numeric) and 2 * n_fractions > len(below):
        return len(set(values)) > 1
    return len(values) > 5 and all(a < b for a, b in pairwise(values))


def _under_groups(header: list[str], above: list[str]) -> list[str]:
    """The header, completed from merged cells above it: rep1 under both WT and KO becomes WT rep1 and KO rep1."""
    if len(above) != len(header) or sum(map(bool, above)) < 2:
        return header
    counts = Counter(header)
    names, group = [], ""
    for head, cell in zip(header, above, strict=True):
        group = cell or group
        names.append(f"{group} {head}" if head and counts[head] > 1 else head or cell)
    return names


def _lacks_first_name(header: list[str], columns: list[Column]) -> bool:
    """Whether a header that is one name short lacks the first, as R writes it, and not the last."""
    if ID_HEADING.fullmatch(header[0]):
        # It belongs to the second column only if that holds names too.
        return not holds_numbers(columns[1])
    # A spreadsheet pads R's header at its end.
    return holds_numbers(columns[-1]) or all(header)

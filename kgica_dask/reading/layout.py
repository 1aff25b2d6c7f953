"""Finding the matrix in the first rows of a table."""

from collections import Counter
from dataclasses import dataclass, field

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import find_decimal_mark
from kgica_dask.reading.columns import Column, choose_samples, find_id_column, holds_numbers, may_name_genes, trait_of
from kgica_dask.reading.formats import Annotations, Declared
from kgica_dask.reading.header import column_names, find_rows, judged_columns
from kgica_dask.reading.likeness import Numbers
from kgica_dask.reading.measurements import find_genes, find_samples, name_shape
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import Rows, find_column

DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Layout:
    """What each column of a table holds. Columns are given by their positions."""

    name: str
    """The source, for messages."""
    heads: list[str]
    ids: int | None
    """None if the rows have no names, and are numbered."""
    samples: list[int]
    """The columns of measurements. If the table is transposed, they are genes."""
    beside: list[int]
    """Columns that say more about a row: a gene's other names and traits, or a sample's annotations."""
    notes: list[str]
    mark: str | None = None
    first_row: int = 1
    width: int = 0
    """Cells in a usual row, with empty ones at its end."""
    trimmed: bool = False
    """Whether rows lack their last cells where those are empty."""
    annotations: Annotations = field(default_factory=dict)
    n_genes: int | None = None
    """As the file declares it."""

    @property
    def texts(self) -> list[int]:
        """The columns to read as text."""
        return self.beside if self.ids is None else [self.ids, *self.beside]


def find_layout(rows: Rows, declared: Declared, settings: ReadSettings, name: str, delimiter: str = "") -> Layout:
    if sum(map(any, rows)) < 2:
        raise InputError(f"{name} is empty: it has no genes{' under its header' if any(map(any, rows)) else ''}.")
    header, first = find_rows(rows, declared, name)
    body = _data_rows(rows[first:], name)
    width = Counter(map(len, body)).most_common(1)[0][0]
    columns = judged_columns(body)
    heads = rows[header] if declared.aligned else column_names(rows, header, columns, width)
    empty: Column = [""] * len(columns[0])
    columns = (columns + [empty] * len(heads))[: len(heads)]

    is_numeric = [*map(holds_numbers, columns)]
    ids = _id_column(heads, columns, is_numeric, declared, settings, name)
    filled = [at for at, head in enumerate(heads) if at != ids and (head or any(columns[at]))]
    # Unnamed numbers to the left of the ids are row numbers.
    numeric = [at for at in filled if is_numeric[at] and at >= declared.first_column and (heads[at] or at > (ids or 0))]
    cells = (cell for at in numeric for cell in columns[at])
    mark = DECIMAL_MARKS[settings.decimal] if settings.decimal else find_decimal_mark(cells, delimiter, name)
    numbers = Numbers(name, {at: heads[at] for at in numeric}, body, mark)

    extra_rows = [rows[at] for at in range(header + 1, first) if any(rows[at]) and at not in declared.skipped_rows]
    annotations = {} if settings.transpose else _annotations(heads, extra_rows, ids or 0, declared)
    passed_over: list[int] = []
    if settings.transpose:
        samples = find_genes(numbers)
    else:
        samples, passed_over = _chosen_samples(numbers, heads, annotations, settings, declared)
    left_out = sorted(set(filled) - set(samples) - set(passed_over))
    _check_samples(samples, left_out, heads, name)
    if ids and samples[0] < ids < samples[-1] and settings.id_column is None and len(set(columns[ids])) < 4 < len(body):
        raise InputError(f"{name} has no column of gene ids: '{heads[ids]}' holds flags. Add one, or give --id-column.")

    return Layout(
        name=name,
        heads=heads,
        ids=ids,
        samples=samples,
        beside=_beside(left_out, samples, heads, columns, transposed=settings.transpose),
        notes=_notes([heads[at] for at in left_out if heads[at]], extra_rows),
        mark=mark,
        first_row=first,
        width=max(width, len(heads)),
        trimmed=_is_trimmed(body, columns, samples),
        annotations={key: [values[at] for at in samples] for key, values in annotations.items()},
        n_genes=declared.n_genes,
    )


def _data_rows(rows: Rows, name: str) -> Rows:
    """The rows that have more than a footnote, if any has."""
    body = [row for row in rows if sum(map(bool, row)) > 1] or [*filter(any, rows)]
    if not body:
        raise InputError(f"{name} is empty: it has no genes under its header.")
    return body


def _id_column(
    heads: list[str], columns: list[Column], numeric: list[bool], declared: Declared, settings: ReadSettings, name: str
) -> int | None:
    if settings.id_column is not None:
        return find_column(heads, settings.id_column, name)
    if declared.id_column is not None:
        return declared.id_column
    may_lack_names = settings.transpose and all(numeric)
    if may_lack_names and name_shape(heads[0]) in map(name_shape, heads[1:]):
        return None
    try:
        return find_id_column(heads, columns, numeric, name)
    except InputError:
        if may_lack_names:
            return None
        raise


def _annotations(heads: list[str], extra_rows: Rows, ids: int, declared: Declared) -> Annotations:
    """A value for each column, from above the table and from the rows between its header and its data."""
    found = {key: [values.get(head, "") for head in heads] for key, values in declared.by_sample.items()}
    for row in extra_rows:
        padded = (row + [""] * len(heads))[: len(heads)]
        if padded[ids]:
            found[padded[ids]] = padded
    return found


def _chosen_samples(
    numbers: Numbers, heads: list[str], annotations: Annotations, settings: ReadSettings, declared: Declared
) -> tuple[list[int], list[int]]:
    """The columns to read, and those that the user's choice passes over."""
    chosen = set(choose_samples(heads, annotations, settings, numbers.name))
    candidates = [at for at in numbers.heads if at in chosen]
    if numbers.heads and not candidates:
        raise InputError(f"--keep-samples and --drop-samples leave no column of numbers in {numbers.name}.")
    # GEO's samples are all named above the table.
    samples = candidates if declared.by_sample else find_samples(numbers, candidates, settings.keep_samples or ())
    passed_over = [at for at in numbers.heads if at not in chosen and not _describes_genes(numbers, at)]
    return samples, passed_over


def _describes_genes(numbers: Numbers, at: int) -> bool:
    return trait_of(numbers.heads[at]) is not None or may_name_genes(numbers.heads[at], numbers.cells(at))


def _check_samples(samples: list[int], left_out: list[int], heads: list[str], name: str) -> None:
    if not samples:
        raise InputError(f"{name} has no column of expression values. Its columns are: {listing(heads, 8)}.")
    if len(samples) == 1 and any(heads[at].lower().startswith("sample") for at in left_out):
        raise InputError(f"{name} is in long format, with one value a row. Pivot it to one column for each sample.")
    if unnamed := [at + 1 for at in samples if not heads[at]]:
        raise InputError(f"In {name}, column {listing(unnamed)} has numbers but no name. Name it, or remove it.")


def _beside(
    left_out: list[int], samples: list[int], heads: list[str], columns: list[Column], *, transposed: bool
) -> list[int]:
    if transposed:
        return [at for at in left_out if heads[at]]
    # Text between the samples is about each of them, as P/A calls are.
    outside = [at for at in left_out if not samples[0] < at < samples[-1]]
    return [at for at in outside if trait_of(heads[at]) or may_name_genes(heads[at], columns[at])]


def _notes(left_out: list[str], extra_rows: Rows) -> list[str]:
    notes = []
    if left_out:
        notes.append(f"These columns are annotations or statistics, not measurements: {listing(left_out, 12)}.")
    if extra_rows:
        names = listing(next(filter(None, row)) for row in extra_rows)
        notes.append(f"These rows under the header are annotations, not measurements: {names}.")
    return notes


def _is_trimmed(body: Rows, columns: list[Column], samples: list[int]) -> bool:
    """Whether no row ends in an empty cell, though there are so many that some would."""
    inner = slice(samples[0], samples[-1])
    n_spacers = sum(not any(column) for column in columns[inner])
    n_gaps = sum(row[inner].count("") for row in body) - n_spacers * len(body)
    return all(row[-1] for row in body) and n_gaps >= 3 * len(samples)

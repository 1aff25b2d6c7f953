"""Finding the matrix in the first rows of a table."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from kgica_dask.errors import InputError, listing
from kgica_dask.reading import columns as roles
from kgica_dask.reading.cells import Kind, find_decimal_mark, kind_of, to_number
from kgica_dask.reading.formats import Annotations, Declared
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import Rows, find_column

SYMBOL_HEADING = re.compile(
    r"(pr.)?(gene|hgnc|hugo|mgi)?.?symbols?|(external.)?(gene|feature).?name|identifier", re.IGNORECASE
)
_JUDGED_CELLS = 8_000


@dataclass(frozen=True)
class Layout:
    name: str
    """The source, for messages."""
    first_row: int
    heads: list[str]
    width: int
    """Cells in a usual row, with empty ones at its end."""
    samples: list[int]
    texts: dict[str, int]
    """Columns to read as text: `id`, and a gene's `symbol` or, if transposed, the samples' annotations."""
    mark: str | None
    trimmed: bool
    """Whether rows lack their last cells where those are empty."""
    annotations: Annotations
    n_genes: int | None
    notes: list[str]


def find_layout(rows: Rows, declared: Declared, settings: ReadSettings, name: str, delimiter: str = "") -> Layout:
    if sum(map(any, rows)) < 2:
        raise InputError(f"{name} is empty: it has no genes{' under its header' if any(map(any, rows)) else ''}.")
    header, first = _find_rows(rows, declared, name)
    body = [row for row in rows[first:] if sum(map(bool, row)) > 1] or [row for row in rows[first:] if any(row)]
    if not body:
        raise InputError(f"{name} is empty: it has no genes under its header.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    columns = _columns(body)
    heads = rows[header] if declared.aligned else _align(_under_groups(rows, header), columns, width)
    columns += [("",) * len(columns[0])] * (len(heads) - len(columns))
    numeric = [roles.holds_numbers(column) for column in columns[: len(heads)]]
    if settings.id_column is not None:
        id_at = find_column(heads, settings.id_column, name)
    elif (id_at := declared.id_column if declared.id_column is not None else -1) < 0:
        id_at = roles.find_id_column(heads, columns[: len(heads)], numeric, name)
    filled = [at for at, head in enumerate(heads) if at != id_at and (head or any(columns[at]))]
    numbers = [at for at in filled if numeric[at] and at >= declared.first_column and (heads[at] or at > id_at)]
    mark = {"point": ".", "comma": ","}.get(settings.decimal or "") or find_decimal_mark(
        (cell for at in numbers for cell in columns[at]), delimiter, name
    )
    others = roles.find_annotations({at: heads[at] for at in numbers}, columns, mark, transposed=settings.transpose)
    samples = [at for at in numbers if at not in others or heads[at] in (settings.keep_samples or ())]
    left_out = sorted(set(filled) - set(samples))
    if not samples:
        raise InputError(f"{name} has no column of expression values. Its columns are: {listing(heads, 8)}.")
    extra = [rows[at] for at in range(header + 1, first) if any(rows[at]) and at not in declared.skipped_rows]
    annotations = {key: [values.get(head, "") for head in heads] for key, values in declared.by_sample.items()}
    annotations |= {row[id_at]: [*row, *[""] * len(heads)][: len(heads)] for row in extra if any(row[id_at:][:1])}
    texts = {"id": id_at}
    if settings.transpose:
        texts, annotations = {heads[at]: at for at in left_out if heads[at]} | texts, {}
    else:
        # GTEx keeps its symbols under Description.
        words = [at for at in left_out if not numeric[at] and " " not in "".join(columns[at])]
        symbols = [at for at in left_out if SYMBOL_HEADING.fullmatch(heads[at])]
        if symbols := symbols or [at for at in words if heads[at].lower() in ("gene", "name", "description")]:
            texts["symbol"] = symbols[0]
        samples = sorted(set(samples) & set(roles.choose_samples(heads, annotations, settings, name)))
        _check_samples([heads[at] for at in samples], [heads[at] for at in left_out], settings, name)
    if unnamed := [at + 1 for at in samples if not heads[at]]:
        raise InputError(f"In {name}, column {listing(unnamed)} has numbers but no name. Name it, or remove it.")
    notes = []
    if named := [heads[at] for at in left_out if heads[at]]:
        notes.append(f"These columns are annotations, not measurements: {listing(named, 12)}.")
    if extra:
        names = listing(next(filter(None, row)) for row in extra)
        notes.append(f"These rows under the header are annotations, not measurements: {names}.")
    # With so many empty cells, some rows would end in one.
    gaps = sum(row[samples[0] : samples[-1]].count("") for row in body)
    gaps -= len(body) * sum(not any(columns[at]) for at in range(samples[0], samples[-1]))
    trimmed = all(row[-1] for row in body) and gaps >= 3 * len(samples)
    annotations = {key: [values[at] for at in samples] for key, values in annotations.items()}
    width = max(width, len(heads))
    return Layout(name, first, heads, width, samples, texts, mark, trimmed, annotations, declared.n_genes, notes)


def _columns(rows: Rows) -> list[tuple[str, ...]]:
    """The columns of enough evenly spaced rows to judge them by."""
    step = max(1, len(rows) // max(12, _JUDGED_CELLS // len(rows[0])))
    return list(zip_longest(*rows[::step], fillvalue=""))


def _find_rows(rows: Rows, declared: Declared, name: str) -> tuple[int, int]:
    """The header, and the first row of data. Titles may lie above the header, and annotations below it."""
    if declared.header is not None and declared.first_row is not None:
        return declared.header, declared.first_row
    full = [row for row in rows if sum(map(bool, row)) > 1]
    columns = _columns(full[len(full) // 2 :][-40:]) if full else []
    numbers = [at for at, column in enumerate(columns) if Kind.NUMBER in map(kind_of, column)]
    numbers = [at for at in numbers if roles.holds_numbers(columns[at]) and at >= max(1, declared.first_column)]
    if not numbers:
        raise InputError(
            f"{name} is not an expression matrix: no column holds numbers. "
            f"It starts with: {listing((cell[:30] for cell in next(filter(any, rows))), 4)}."
        )

    def cells(row: list[str]) -> list[str]:
        shift = len(row) == len(columns) - 1
        return [cell for at in numbers if at - shift < len(row) and (cell := row[at - shift])]

    def is_data(at: int) -> bool:
        kinds = Counter(map(kind_of, cells(rows[at])))
        label = next(filter(None, rows[at]), "")
        is_heading = roles.ID_HEADING.fullmatch(label) or roles.SAMPLE_TRAIT.fullmatch(label)
        if (
            at in declared.skipped_rows
            or not label
            or (is_heading and not (label.isupper() and len(label) < 4) and at < top + 10)
        ):
            return False
        return kinds[Kind.TEXT] <= kinds[Kind.NUMBER]

    top = declared.header or next((at for at, row in enumerate(rows) if 2 * len(cells(row)) > len(numbers)), 0)
    first = next((at for at in range(top + 1, len(rows)) if is_data(at)), len(rows))
    if declared.header is not None:
        return declared.header, first
    header = max(range(top, first), key=lambda at: (len(set(cells(rows[at]))), any(rows[at][:1])))
    if Kind.TEXT not in map(kind_of, cells(rows[header])) and not _names_samples(rows[header], columns, numbers):
        raise InputError(
            f"{name} seems to have no header: its first row is {listing(rows[header][:4])}. "
            "Add a row of sample names, with 'gene' in its first cell."
        )
    return header, first


def _names_samples(row: list[str], columns: list[tuple[str, ...]], numbers: list[int]) -> bool:
    """Whether a row of numbers is a header, such as time points, and not the first gene."""
    if len(row) < len(columns) or not row[0] or roles.ID_HEADING.fullmatch(row[0]):
        return True
    if roles.SAMPLE_TRAIT.fullmatch(row[0]):
        return True
    values = [to_number(row[at], ".") or 0 for at in numbers]
    fractions = sum(not cell.lstrip("-").isdecimal() for at in numbers for cell in columns[at] if cell)
    if all(row[at].isdecimal() for at in numbers) and 2 * fractions > len(numbers) * len(columns[0]):
        return len(set(values)) > 1
    return len(values) > 5 and all(a < b for a, b in pairwise(values))


def _under_groups(rows: Rows, at: int) -> list[str]:
    """The header, completed from merged cells above it: rep1 under both WT and KO becomes WT rep1 and KO rep1."""
    header, above = rows[at], rows[at - 1] if at else []
    if len(above) != len(header) or sum(map(bool, above)) < 2:
        return header
    counts, groups = Counter(header), above[:1]
    for cell in above[1:]:
        groups.append(cell or groups[-1])
    return [
        f"{group} {head}" if head and counts[head] > 1 else head or cell
        for head, cell, group in zip(header, above, groups, strict=True)
    ]


def _align(header: list[str], columns: list[tuple[str, ...]], width: int) -> list[str]:
    """A name for each column. R leaves out the first, and a spreadsheet then pads the header at its end."""
    used = max(at + 1 for at, column in enumerate(columns) if at == 0 or (at < width and any(column)))
    named = max((at + 1 for at, head in enumerate(header) if head), default=0)
    if header[0] and named == used - 1 and not roles.ID_HEADING.fullmatch(header[0]):
        if roles.holds_numbers(columns[used - 1]) or (len(header) == named and header.count("") == 0):
            return ["", *header[:named]]
    elif header[0] and named == used - 1 and not roles.holds_numbers(columns[1]):
        return ["", *header[:named]]
    return [header[0].lstrip("# "), *header[1:named], *[""] * (used - max(named, 1))]


def _check_samples(samples: list[str], left_out: list[str], settings: ReadSettings, name: str) -> None:
    if not samples:
        raise InputError(f"--keep-samples and --drop-samples leave no column of numbers in {name}.")
    if not settings.keep_samples:
        roles.check_one_unit(samples, name)
    if len(samples) == 1 and any(head.lower().startswith("sample") for head in left_out):
        raise InputError(f"{name} is in long format, with one value a row. Pivot it to one column for each sample.")

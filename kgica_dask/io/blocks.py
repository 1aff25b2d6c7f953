"""The rows under a header, as blocks of ids and numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from kgica_dask.errors import InputError
from kgica_dask.io.cells import MISSING, to_number
from kgica_dask.io.formats import read_declared
from kgica_dask.io.layout import Layout, find_layout
from kgica_dask.io.limits import LARGEST_VALUE, LONGEST_LINE, check_size
from kgica_dask.io.settings import ReadSettings
from kgica_dask.io.text import NOT_TEXT, Rows, find_delimiter, split_lines

BLOCK_CHARACTERS = 2**25
HEAD_LINES = 200


@dataclass(frozen=True)
class Block:
    texts: dict[str, list[str]]
    values: NDArray[Any]


def read_blocks(file: IO[str], settings: ReadSettings, name: str, dtype: Any) -> tuple[Layout, Iterator[Block]]:
    """Judge the layout from the first lines; the blocks are read on demand."""
    preamble, head = read_head(file, name)
    delimiter = find_delimiter(head[-HEAD_LINES // 2 :] if len(head) >= HEAD_LINES else head, "\t;,| ")
    if preamble and preamble[-1][0] == "#" and _is_header(preamble[-1], head, delimiter):
        head.insert(0, preamble.pop())
    check_size(1, max((line.count(delimiter) for line in head[:3]), default=0), name)
    end = next((at for at, line in enumerate(head) if line.startswith("!")), len(head))
    rows = split_lines(head[:end], delimiter)
    layout = find_layout(rows, read_declared(rows, preamble, name), settings, name, delimiter)

    def blocks() -> Iterator[Block]:
        line = len(preamble) + layout.first_row + 1
        for text in chain(["".join(head[layout.first_row :]) + _read_lines(file)], iter(lambda: _read_lines(file), "")):
            lines = text.count("\n")
            block = _parse_regular(text, lines, layout, delimiter, dtype)
            yield block or parse_rows(split_lines(text.split("\n"), delimiter), layout, line, dtype)
            line += lines

    return layout, blocks()


def read_head(file: IO[str], name: str) -> tuple[list[str], list[str]]:
    """The comment lines above a table, and its first lines."""
    preamble: list[str] = []
    head: list[str] = []
    size, in_geo = 0, False
    while len(head) < HEAD_LINES and (size < 2**22 or len(head) < 20) and (line := file.readline(LONGEST_LINE)):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{name} has a line beyond the limit of {LONGEST_LINE:,} characters.")
        if not head and line.count("\0") > 1:
            raise InputError(f"{name} {NOT_TEXT}")
        bare = line.lstrip('" \t\n,;')
        is_comment = not bare or bare.startswith(("#", "!", "^", "%%", "sep=", "```"))
        in_geo = (in_geo or bare.startswith(("!Series_", "^"))) and "_table_begin" not in bare[:40]
        if in_geo and not (head or is_comment or bare.startswith("ID")):
            preamble[-1] = f"{preamble[-1].rstrip()} {line}"  # Submitters' prose has line breaks in it.
        elif head or not is_comment:
            head.append(line)
            # GCT files may have many rows of annotations before the first gene.
            size += 0 if preamble[:1] and preamble[0].startswith("#1.3") else len(line)
        else:
            preamble.append(line)
    return preamble, head


def _is_header(comment: str, head: list[str], delimiter: str) -> bool:
    """Whether the last comment is the header, as in `#gene,a,b`."""
    names, first = (split_lines([line], delimiter)[0] for line in (comment, "".join(head[:1])))
    return len(names) == len(first) > 1 and all(names[1:]) and to_number(first[-1], ".") is not None


def _read_lines(file: IO[str]) -> str:
    """About a block of whole records."""
    text = file.read(BLOCK_CHARACTERS) + file.readline(LONGEST_LINE)
    if '"' in text and text.count('"') % 2:
        for _, line in zip(range(50), file, strict=False):
            text += line
            if line.count('"') % 2:
                break
    return text


def _parse_regular(text: str, lines: int, layout: Layout, delimiter: str, dtype: Any) -> Block | None:
    """Arrow's reading of a block, or None if it has anything irregular in it."""
    start = text.rfind("\n", 0, -1) + 1
    if text.startswith("!", start):
        text, lines = text[:start], lines - text.endswith("\n")
    types = {str(at): pa.from_numpy_dtype(dtype) for at in layout.samples}
    types |= {str(at): pa.string() for at in layout.texts.values()}
    try:
        table = csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(column_names=[*map(str, range(layout.width))], block_size=max(2**20, layout.width << 11)),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                column_types=types, include_columns=[*types], null_values=[*MISSING], decimal_point=layout.mark or "."
            ),
        )
    except pa.ArrowInvalid:
        return None
    # An unclosed quote swallows lines without an error.
    if table.num_rows != lines + (not text.endswith("\n")):
        return None
    batches = table.select(range(len(layout.samples))).to_batches()
    values = np.concatenate([batch.to_tensor(null_to_nan=True).to_numpy() for batch in batches])
    if (np.abs(values) > LARGEST_VALUE).any():
        return None
    texts = {key: [cell.strip() for cell in table[str(at)].to_pylist()] for key, at in layout.texts.items()}
    return Block(texts, values)


def parse_rows(rows: Rows, layout: Layout, first_line: int, dtype: Any) -> Block:
    """Read cells one by one, allowing what can be allowed and naming the place of anything else."""
    texts: dict[str, list[str]] = {key: [] for key in layout.texts}
    values = np.empty((len(rows), len(layout.samples)), dtype)
    needed = max(layout.samples[-1], layout.texts["id"]) + 1
    for line, row in enumerate(rows, first_line):
        # A lone cell is a footnote, unless it is what is left of a gene.
        if not any(row) or row[0].startswith(("# ", "!", "```")) or (len(row) == 1 and " " in row[0]):
            continue
        if (len(row) < needed and not layout.trimmed and any(row[1:])) or any(
            row[max(layout.width, len(layout.heads)) :]
        ):
            raise InputError(
                f"{layout.name}, line {line} ({row[0]}): {len(row)} cells, where other rows have {layout.width}. "
                "The file is cut short, or a separator is missing or stray."
            )
        row = row + [""] * (layout.width - len(row))
        numbers = [to_number(row[at], layout.mark) for at in layout.samples]
        for at, number in zip(layout.samples, numbers, strict=True):
            if number is None or abs(number) > LARGEST_VALUE:
                place = f"{layout.name}, line {line}, gene {row[layout.texts['id']]}, column {layout.heads[at]}"
                raise bad_cell(place, row[at], number)
        values[len(texts["id"])] = numbers
        for key, at in layout.texts.items():
            texts[key].append(row[at])
    return Block(texts, values[: len(texts["id"])])


def bad_cell(place: str, cell: str, number: float | None) -> InputError:
    if number is not None:
        return InputError(f"{place}: {cell} is infinite or too large. If it is the log of 0, add 1 before the log.")
    remedy = "Set --decimal" if to_number(cell, ",") or to_number(cell, ".") else "Correct it, write NA"
    return InputError(f"{place}: '{cell[:40]}' is text, not a number. {remedy}, or use --drop-samples on the column.")

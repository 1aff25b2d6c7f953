"""The rows under a header, as blocks of ids and numbers."""

import re
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from kgica_dask.errors import InputError
from kgica_dask.reading.cells import MISSING, to_number
from kgica_dask.reading.delimited import IGNORED, QUOTED_LINES, TEXT, parse_lines
from kgica_dask.reading.formats import read_declared
from kgica_dask.reading.layout import Layout, find_layout
from kgica_dask.reading.limits import LARGEST_VALUE, LONGEST_LINE, check_size
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import NOT_TEXT, Rows, find_delimiter, is_binary, split_lines

BLOCK_CHARACTERS = 2**23
HEAD_LINES = 200
_MISSING = np.array([int.from_bytes(word.encode()) for word in MISSING])


@dataclass(frozen=True)
class Block:
    """A row for each line. Lines without data have no id and no values."""

    texts: dict[int, NDArray[np.object_]]
    """By the column's position."""
    values: NDArray[Any]


def read_blocks(file: IO[str], settings: ReadSettings, name: str, dtype: Any) -> tuple[Layout, Generator[Block]]:
    """Judge the layout from the first lines; the blocks are read on demand."""
    preamble, head = read_head(file, name)
    delimiter = find_delimiter(head, "| ")
    if preamble and preamble[-1][0] == "#" and _is_header(preamble[-1], head, delimiter):
        head.insert(0, preamble.pop())
    check_size(1, max((line.count(delimiter) for line in head[:3]), default=0), name)
    end = next((at for at, line in enumerate(head) if line.startswith("!")), len(head))
    rows = split_lines(head[:end], delimiter)
    layout = find_layout(rows, read_declared(rows, preamble, name), settings, name, delimiter)

    unread = "".join(head[layout.first_row :])
    return layout, read_rows_as(file, unread, len(preamble) + layout.first_row + 1, layout, delimiter, dtype)


def read_rows_as(file: IO[str], unread: str, line: int, layout: Layout, delimiter: str, dtype: Any) -> Generator[Block]:
    """The text `unread`, which starts at this line, and then the rest of the file."""
    data, n_lines = _read_lines(file, unread)
    # The next block is read and decompressed while this one is parsed.
    with ThreadPoolExecutor(1) as reader:
        while data:
            ahead = reader.submit(_read_lines, file, "")
            yield parse_block(data, range(line, line + n_lines), layout, delimiter, dtype)
            line += n_lines
            data, n_lines = ahead.result()


def read_head(file: IO[str], name: str, n_lines: int = HEAD_LINES) -> tuple[list[str], list[str]]:
    """The comment lines above a table, and its first lines."""
    preamble: list[str] = []
    head: list[str] = []
    size, in_geo = 0, False
    while len(head) < n_lines and (size < 2**22 or len(head) < 20) and (line := file.readline(LONGEST_LINE)):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{name} has a line beyond the limit of {LONGEST_LINE:,} characters.")
        if not (head or preamble) and is_binary(line):
            raise InputError(f"{name} {NOT_TEXT}")
        bare = line.lstrip('" ')
        is_comment = not bare.strip('"\t\n,; ') or bare.startswith(("#", "!", "^", "%%", "sep=", "```"))
        in_geo = (in_geo or bare.startswith(("!Series_", "^"))) and "_table_begin" not in bare[:40]
        if in_geo and not head and preamble and _continues(preamble[-1], line, is_comment=is_comment):
            preamble[-1] = f"{preamble[-1].rstrip()} {line}"
        elif head or not is_comment:
            head.append(line)
            # GCT files may have many rows of annotations before the first gene.
            size += 0 if preamble[:1] and preamble[0].startswith("#1.3") else len(line)
        else:
            preamble.append(line)
    return preamble, head


def _continues(before: str, line: str, *, is_comment: bool) -> bool:
    """Whether a line above a GEO table is the rest of the one before. Submitters' text has line breaks in it."""
    is_in_quotes = before.count('"') % 2 == 1 and not line.startswith(("!", "^"))
    return is_in_quotes or not (is_comment or line.lstrip('" ').startswith("ID"))


def _is_header(comment: str, head: list[str], delimiter: str) -> bool:
    """Whether the last comment is the header, as in `#gene,a,b`."""
    names, first = (split_lines([line], delimiter)[0] for line in (comment, "".join(head[:1])))
    return len(names) == len(first) > 1 and all(names[1:]) and to_number(first[-1], ".") is not None


def _read_lines(file: IO[str], before: str) -> tuple[bytes, int]:
    """About a block of whole records, and its number of lines."""
    parts = [before, file.read(BLOCK_CHARACTERS), file.readline(LONGEST_LINE)]
    if any('"' in part for part in parts) and sum(part.count('"') for part in parts) % 2:
        for line in islice(file, QUOTED_LINES):
            parts.append(line)
            if line.count('"') % 2:
                break
    data = "".join(parts).encode()
    if data[-1:] not in (b"", b"\n"):
        data += b"\n"
    return data, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def parse_block(data: bytes, lines: range, layout: Layout, delimiter: str, dtype: Any) -> Block:
    """The kernel reads the plain lines. The others are read cell by cell, which also names any fault."""
    text_columns = sorted(layout.texts)
    slots = np.full(layout.width, IGNORED)
    slots[layout.samples] = np.arange(len(layout.samples))
    slots[text_columns] = TEXT
    values = np.empty((len(lines), len(layout.samples)), dtype)
    is_plain = np.empty(len(lines), bool)
    joined = np.empty(len(data) + len(lines) * len(text_columns), np.uint8)
    marks = ord(delimiter), ord(layout.mark or ".")
    used = parse_lines(np.frombuffer(data, np.uint8), *marks, slots, _MISSING, values, joined, is_plain)
    cells = [*map(str.strip, joined[:used].tobytes().decode().split("\n")[:-1])]
    texts = {at: np.array(cells[place :: len(text_columns)], object) for place, at in enumerate(text_columns)}
    if len(odd := np.flatnonzero(~is_plain)):
        every_line = data.split(b"\n")
        rows = split_lines([every_line[at].decode() for at in odd], delimiter)
        rest = parse_rows(rows, odd + lines.start, layout, dtype)
        values[odd] = rest.values
        for at in text_columns:
            texts[at][odd] = rest.texts[at]
    return Block(texts, values)


def parse_rows(rows: Rows, lines: Iterable[int], layout: Layout, dtype: Any) -> Block:
    """Read cells one by one, allowing what can be allowed and naming the place of anything else."""
    texts = {at: np.full(len(rows), "", object) for at in layout.texts}
    values = np.full((len(rows), len(layout.samples)), np.nan, dtype)
    for number, (line, row) in enumerate(zip(lines, rows, strict=True)):
        if not any(row) or row[0].startswith(("# ", "!", "```")):
            continue
        _check_length(row, line, layout)
        row = row + [""] * (layout.width - len(row))
        numbers = [to_number(row[at], layout.mark) for at in layout.samples]
        for at, value in zip(layout.samples, numbers, strict=True):
            if value is None or abs(value) > LARGEST_VALUE:
                place = f"{layout.name}, line {line}, row {row[layout.ids or 0]}, column {layout.heads[at]}"
                raise bad_cell(place, row[at], value)
        values[number] = numbers
        for at in layout.texts:
            texts[at][number] = row[at]
    return Block(texts, values)


def _check_length(row: list[str], line: int, layout: Layout) -> None:
    is_short = len(row) <= max(layout.samples[-1], layout.ids or 0)
    if is_short and len(row) > 1:
        is_short = any(row[1:]) and not layout.trimmed
    elif is_short:
        # A lone cell is a footnote, unless it is a whole row with another separator.
        n_numbers = len(re.findall(r"[ ,;]-?[\d.]+(?=[ ,;]|$)", row[0]))
        is_short = n_numbers >= max(3, len(layout.samples))
    if is_short or any(row[layout.width :]):
        raise InputError(
            f"{layout.name}, line {line} ({row[0]}): {len(row)} cells, where other rows have {layout.width}. "
            "The file is cut short, or a separator is missing or stray."
        )


def bad_cell(place: str, cell: str, number: float | None) -> InputError:
    if number is not None:
        return InputError(f"{place}: {cell} is infinite or too large. If it is the log of 0, add 1 before the log.")
    remedy = "Set --decimal" if to_number(cell, ",") or to_number(cell, ".") else "Correct it, write NA"
    return InputError(f"{place}: '{cell[:40]}' is text, not a number. {remedy}, or use --drop-samples on the column.")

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

    texts: dict[str, NDArray[np.object_]]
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

    def blocks() -> Generator[Block]:
        line = len(preamble) + layout.first_row + 1
        data, lines = _read_lines(file, "".join(head[layout.first_row :]))
        # The next block is read and decompressed while this one is parsed.
        with ThreadPoolExecutor(1) as reader:
            while data:
                ahead = reader.submit(_read_lines, file)
                yield _parse(data, range(line, line + lines), layout, delimiter, dtype)
                line += lines
                data, lines = ahead.result()

    return layout, blocks()


def read_head(file: IO[str], name: str) -> tuple[list[str], list[str]]:
    """The comment lines above a table, and its first lines."""
    preamble: list[str] = []
    head: list[str] = []
    size, in_geo = 0, False
    while len(head) < HEAD_LINES and (size < 2**22 or len(head) < 20) and (line := file.readline(LONGEST_LINE)):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{name} has a line beyond the limit of {LONGEST_LINE:,} characters.")
        if not (head or preamble) and is_binary(line):
            raise InputError(f"{name} {NOT_TEXT}")
        bare = line.lstrip('" ')
        is_comment = not bare.strip('"\t\n,; ') or bare.startswith(("#", "!", "^", "%%", "sep=", "```"))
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


def _read_lines(file: IO[str], before: str = "") -> tuple[bytes, int]:
    """About a block of whole records, and its number of lines."""
    parts = [before, file.read(BLOCK_CHARACTERS), file.readline(LONGEST_LINE)]
    if any('"' in part for part in parts) and sum(part.count('"') for part in parts) % 2:
        for line in islice(file, QUOTED_LINES):
            parts.append(line)
            if line.count('"') % 2:
                break
    data = "".join(parts).encode()
    data += b"\n" if data[-1:] not in (b"", b"\n") else b""
    return data, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _parse(data: bytes, lines: range, layout: Layout, delimiter: str, dtype: Any) -> Block:
    slots = np.full(layout.width, IGNORED)
    slots[layout.samples], slots[[*layout.texts.values()]] = np.arange(len(layout.samples)), TEXT
    values, plain = np.empty((len(lines), len(layout.samples))), np.empty(len(lines), bool)
    joined = np.empty(len(data) + len(lines) * len(layout.texts), np.uint8)
    marks = ord(delimiter), ord(layout.mark or ".")
    used = parse_lines(np.frombuffer(data, np.uint8), *marks, slots, _MISSING, values, joined, plain)
    cells = [*map(str.strip, joined[:used].tobytes().decode().split("\n"))][:-1]
    keys = sorted(layout.texts, key=layout.texts.__getitem__)
    texts = {key: np.array(cells[at :: len(keys)], object) for at, key in enumerate(keys)}
    if len(odd := np.flatnonzero(~plain)):
        each = data.split(b"\n")
        rows = split_lines([each[at].decode() for at in odd], delimiter)
        rest = parse_rows(rows, odd + lines.start, layout, dtype)
        values[odd] = rest.values
        for key in keys:
            texts[key][odd] = rest.texts[key]
    return Block(texts, values.astype(dtype, copy=False))


def parse_rows(rows: Rows, lines: Iterable[int], layout: Layout, dtype: Any) -> Block:
    """Read cells one by one, allowing what can be allowed and naming the place of anything else."""
    texts = {key: np.full(len(rows), "", object) for key in layout.texts}
    values = np.full((len(rows), len(layout.samples)), np.nan, dtype)
    needed = max(layout.samples[-1], layout.texts["id"]) + 1
    for number, (line, row) in enumerate(zip(lines, rows, strict=True)):
        if not any(row) or row[0].startswith(("# ", "!", "```")):
            continue
        # A lone cell is a footnote, unless it is a whole row with another separator.
        has_values = any(row[1:]) or len(re.findall(r"[ ,;]-?[\d.]+(?=[ ,;]|$)", row[0])) >= max(3, len(layout.samples))
        if (len(row) < needed and has_values and not (layout.trimmed and len(row) > 1)) or any(row[layout.width :]):
            raise InputError(
                f"{layout.name}, line {line} ({row[0]}): {len(row)} cells, where other rows have {layout.width}. "
                "The file is cut short, or a separator is missing or stray."
            )
        row = row + [""] * (layout.width - len(row))
        numbers = [to_number(row[at], layout.mark) for at in layout.samples]
        for at, value in zip(layout.samples, numbers, strict=True):
            if value is None or abs(value) > LARGEST_VALUE:
                place = f"{layout.name}, line {line}, row {row[layout.texts['id']]}, column {layout.heads[at]}"
                raise bad_cell(place, row[at], value)
        values[number] = numbers
        for key, at in layout.texts.items():
            texts[key][number] = row[at]
    return Block(texts, values)


def bad_cell(place: str, cell: str, number: float | None) -> InputError:
    if number is not None:
        return InputError(f"{place}: {cell} is infinite or too large. If it is the log of 0, add 1 before the log.")
    remedy = "Set --decimal" if to_number(cell, ",") or to_number(cell, ".") else "Correct it, write NA"
    return InputError(f"{place}: '{cell[:40]}' is text, not a number. {remedy}, or use --drop-samples on the column.")

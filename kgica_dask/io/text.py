"""Opening files, and reading small tables of text."""

import csv
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile

import fsspec
import pandas as pd

from kgica_dask.errors import InputError, listing

Path = str | os.PathLike[str]
Rows = list[list[str]]

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")


def suffix(source: Path) -> str:
    """The extension in lower case, looking past that of the compression."""
    name = PurePosixPath(re.sub(r"^(https?://[^?]*)\?.*", r"\1", os.fspath(source)).lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix


def split_part(source: Path) -> tuple[str, str | None]:
    """Split `sets.gmt#NAME` into the file and the part of it that is meant: a set, a column or a sheet."""
    text = os.fspath(source)
    found = re.fullmatch(r"(.*?\.\w+)#(.+)", text)
    return (found[1], found[2]) if found and not os.path.exists(text) else (text, None)


@contextmanager
def open_bytes(source: Path) -> Iterator[IO[bytes]]:
    """Open a path or URL, decompressed. Faults of the file become InputErrors, also while it is read."""
    try:
        filesystem, path = fsspec.core.url_to_fs(os.fspath(source))
        file = filesystem.open(path, "rb", compression="infer")
    except FileNotFoundError:
        raise InputError(f"There is no file {source}.") from None
    except (OSError, ImportError, ValueError, BadZipFile) as error:
        raise InputError(f"Cannot open {source}: {error}") from None
    try:
        with file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{source} is not UTF-8 text. Save it as UTF-8, or give it its format's extension.") from None
    except (OSError, EOFError, zlib.error, BadZipFile, csv.Error) as error:
        raise InputError(f"{source} is damaged or cut short: {error}") from None


@contextmanager
def open_text(source: Path) -> Iterator[IO[str]]:
    """Open a path or URL as UTF-8 text with any line ends."""
    with open_bytes(source) as file:
        yield io.TextIOWrapper(file, encoding="utf-8-sig")


def read_text(source: Path) -> str:
    with open_text(source) as file:
        return file.read()


def split_lines(lines: Iterable[str], delimiter: str) -> Rows:
    """Cells without quotes and outer spaces."""
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]


def find_delimiter(lines: Sequence[str], candidates: str = "\t;,|") -> str:
    """The first candidate that splits most lines. Commas come late because they are also decimal marks."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" \n") for line in lines if line.strip()]
    bare = [line for line in bare if line[:1] not in "#!^"] or bare
    for delimiter in candidates:
        counts = Counter(line.count(delimiter) for line in bare)
        # Tabs are never part of a cell, so ragged lines don't speak against them.
        agreeing = len(bare) - counts[0] if delimiter == "\t" else max([0, *(n for c, n in counts.items() if c)])
        if 2 * agreeing > len(bare):
            return delimiter
    return max("\t;,", key=lambda delimiter: sum(delimiter in line for line in bare))


def read_rows(source: Path, sheet: str | None = None) -> Rows:
    """The rows of a small text file or workbook, without empty ones."""
    if suffix(source) in WORKBOOKS:
        rows = read_workbook(source, sheet)
    else:
        lines = read_text(source).split("\n")
        rows = split_lines([line + "\n" for line in lines], find_delimiter(lines[:2000]))
    return [row for row in rows if any(row)]


def read_workbook(source: Path, sheet: str | None = None) -> Rows:
    """The cells of one sheet as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    with open_bytes(source) as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
        except CalamineError as error:
            raise InputError(f"{source} is not a workbook ({error}). If it is text, rename it to .txt.") from None
    filled = [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
    if sheet is None and len(filled) > 1:
        raise InputError(f"{source} has the sheets {listing(filled, 20)}. Choose one: {source}#NAME, or --sheet.")
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"{source} has no sheet '{sheet}'. It has: {listing(filled, 20)}.")
    cells = book.get_sheet_by_name(sheet or (filled or book.sheet_names)[0]).to_python()
    return [[as_text(cell) for cell in row] for row in cells]


def as_text(cell: Any) -> str:
    """A cell as its owner sees it: the id 7157.0 is 7157, and a missing cell is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def read_table(source: Path | pd.DataFrame) -> pd.DataFrame:
    """A small table with a header, all as text. Titles, comments and empty rows and columns are left out."""
    if isinstance(source, pd.DataFrame):
        frame = source if isinstance(source.index, pd.RangeIndex) else source.reset_index(allow_duplicates=True)
        return frame.astype(object).map(as_text).astype(object).rename(columns=as_text)
    return as_table(read_rows(*split_part(source)), str(source))


def as_table(rows: Rows, name: str) -> pd.DataFrame:
    """Find the header among rows of text, and make the table under it."""
    if not rows:
        raise InputError(f"{name} is empty.")
    filled = [len(row) - row.count("") for row in rows[:500]]
    usual = Counter(filled).most_common(1)[0][0]
    least = 1 if max(filled) == 1 or (usual == 1 and filled.count(1) > 0.9 * len(filled)) else max(2, usual // 2)

    def is_header(at: int) -> bool:
        row = rows[at]
        is_comment = row[0].startswith(("# ", "##", "!", "^", "sep=")) or (row[0][:1] == "#" and filled[at] < usual)
        lacks_corner = filled[at] == usual - 1 and (not row[0] or " " not in row[0])
        if lacks_corner and at + 1 < len(filled) and filled[at] == 1:
            lacks_corner = not row[0]
        return not is_comment and (filled[at] >= least or lacks_corner)

    start = next((at for at in range(len(filled)) if is_header(at)), 0)
    header, body = rows[start], [row for row in rows[start + 1 :] if not row[0].startswith(("# ", "!"))]
    if body and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        header = ["", *header]
    frame = pd.DataFrame([header, *body], dtype=object)
    frame = frame.where(frame.notna(), "")
    frame = frame.loc[:, (frame != "").any()]
    return frame.iloc[1:].set_axis([cell.lstrip("#") for cell in frame.iloc[0]], axis=1).reset_index(drop=True)


def find_column(columns: Iterable[str], wanted: str, name: str) -> int:
    """The position of a column, or of a set, that the user named in any letter case."""
    names = list(columns)
    for spellings in (names, [each.casefold() for each in names]):
        for spelling in (wanted.strip(), wanted.strip().casefold()):
            if spelling in spellings:
                return spellings.index(spelling)
    near = [each for each in names if wanted.casefold() in each.casefold()]
    raise InputError(f"{name} has no '{wanted}'. Choose from: {listing(near or names, 20)}.")

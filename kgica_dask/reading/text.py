"""Opening files, and reading small tables of text."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from gzip import BadGzipFile
from lzma import LZMAError
from typing import IO, Any
from unicodedata import normalize
from zipfile import BadZipFile, ZipFile

import charset_normalizer
import pandas as pd
from fsspec.utils import infer_compression

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import Kind, kind_of
from kgica_dask.reading.limits import LARGEST_TABLE
from kgica_dask.storage.locations import Location, is_lasting, locate, read_error, redact
from kgica_dask.storage.sources import WORKBOOKS, split_part, suffix

Rows = list[list[str]]

NOT_TEXT = "is not UTF-8 text. Save it as UTF-8, or give it the extension of its format, such as .gz or .xlsx."
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
"""In order of preference. Each can decode more than the one before."""
_JUDGED_BYTES = 2**20
_PROSE = re.compile(r"read.?me|legends?|notes?|about|info(rmation)?|description|contents", re.IGNORECASE)


@contextmanager
def open_bytes(source: Location) -> Iterator[IO[bytes]]:
    """Open a path or URL, decompressed. Faults of the file become InputErrors, also while it is read."""
    with _open(source) as file:
        if _compression(source) != "zip":
            yield file
            return
        archive = ZipFile(file)
        names = _members(archive)
        if len(names) != 1:
            raise InputError(f"{redact(source)} holds {len(names)} files: {listing(names)}. Unpack it, and give one.")
        with archive.open(names[0]) as member:
            yield member


@contextmanager
def _open(source: Location) -> Iterator[IO[bytes]]:
    """A zip archive is left packed, because fsspec would open its first file and pass over the rest."""
    compression = _compression(source)
    if suffix(source) in (".tar", ".tgz"):
        raise InputError(f"{redact(source)} is a tar archive. Unpack it, and give the file that it holds.")
    try:
        filesystem, path = locate(source)
        file = filesystem.open(path, "rb", compression=None if compression == "zip" else compression)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and is_lasting(error):
            raise InputError(f"There is no file {redact(source)}.") from None
        raise read_error(source, error) from None
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {redact(source)}: {redact(str(error))}") from None
    try:
        with file:
            yield file
    except (OSError, EOFError, zlib.error, LZMAError, BadZipFile, csv.Error) as error:
        # Bz2 and HDF5 report damage as a plain OSError without a number.
        is_damage = isinstance(error, BadGzipFile) or (type(error) is OSError and not error.errno)
        if isinstance(error, OSError) and not is_damage:
            raise read_error(source, error) from None
        raise InputError(f"{redact(source)} is damaged or cut short: {redact(str(error))}") from None


def _compression(source: Location) -> str | None:
    path = str(source)
    compression: str | None = infer_compression(path.partition("?")[0] if "://" in path else path)
    return compression


def _members(archive: ZipFile) -> list[str]:
    """The files of an archive, without the hidden ones that a Mac adds."""
    names = [member.filename for member in archive.infolist() if not member.is_dir()]
    return sorted(name for name in names if not name.rpartition("/")[2].startswith("."))


@contextmanager
def open_text(source: Location) -> Iterator[IO[str]]:
    """Open a path or URL as text with any line ends. Its first megabyte decides the encoding."""
    with open_bytes(source) as file:
        buffered = io.BufferedReader(file, _JUDGED_BYTES)  # type: ignore[type-var]
        start = buffered.peek()
        # The sample must not end inside a character: it ends on an ASCII byte, at an even length.
        end = next((at for at in range(len(start) // 2 * 2, 0, -2) if start[at - 1] < 128), 0)
        encoding = _encoding(start if len(start) < _JUDGED_BYTES else start[:end])
        yield io.TextIOWrapper(buffered, encoding, errors="replace")


def _encoding(content: bytes) -> str:
    # Tables of numbers and names look like noise to the library, so no limit is set on that.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=_ENCODINGS.index).replace("utf_8", "utf_8_sig")


def read_text(source: Location) -> str:
    with open_bytes(source) as file:
        return _decode(file.read(LARGEST_TABLE + 1), source)


def read_texts(source: Location) -> dict[str, str]:
    """The text of each file in a zip archive, by name; or that of a single file, under the name ''."""
    if _compression(source) != "zip":
        return {"": read_text(source)}
    with _open(source) as file:
        archive = ZipFile(file)
        _check_size(sum(member.file_size for member in archive.infolist()), source)
        return {name: _decode(archive.read(name), source) for name in _members(archive)}


def _decode(content: bytes, source: Location) -> str:
    _check_size(len(content), source)
    return io.TextIOWrapper(io.BytesIO(content), _encoding(content)).read()


def _check_size(size: int, source: Location) -> None:
    if size > LARGEST_TABLE:
        raise InputError(f"{redact(source)} is beyond the limit of {LARGEST_TABLE:,} bytes for such a file.")


def is_workbook(source: Location) -> bool:
    """Sequencing companies call their text files .xls."""
    if suffix(source) not in WORKBOOKS:
        return False
    with open_bytes(source) as file:
        return file.read(2) in (b"PK", b"\xd0\xcf")


def is_binary(start: str) -> bool:
    return bool(re.match(r".{0,3}[\0-\x08]", start))


def split_lines(lines: Sequence[str], delimiter: str) -> Rows:
    """Cells without quotes and outer spaces, one row a line. Lines that continue a quoted cell give empty rows."""
    rows: Rows = []
    while (at := len(rows)) < len(lines):
        cells, used = lines[at].split(None if delimiter == " " else delimiter), 1
        if '"' in lines[at]:
            ahead = (line.strip(" \n") + "\n" for line in lines[at : at + 50])
            reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True)
            quoted = next(reader)
            # A quote that is never closed would swallow the rows after it.
            if not any("\n" in cell and cell.count(delimiter) >= len(quoted) - 1 for cell in quoted):
                cells, used = quoted, reader.line_num
        rows += [[*map(str.strip, cells)], *[[]] * (used - 1)]
    return rows


def find_delimiter(lines: Sequence[str], others: str = "") -> str:
    """A tab; or the semicolon or comma, whichever splits more lines alike; or else one of the `others`."""
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" \n") for line in lines if line.strip()]
    bare = [line for line in bare if not line.startswith(("#", "!", "^"))] or bare

    def agreeing(delimiter: str) -> int:
        counts = Counter(len(line.split()) - 1 if delimiter == " " else line.count(delimiter) for line in bare)
        if delimiter == "\t":  # Tabs are never part of a cell, so ragged lines don't speak against them.
            return len(bare) - counts[0]
        # R's header is one cell short.
        return max(
            (lines + (count > 1 and counts[count - 1] > 0) for count, lines in counts.items() if count), default=0
        )

    for delimiter in ("\t", max(";,", key=agreeing), *others):
        if 2 * agreeing(delimiter) > len(bare):
            return delimiter
    return next((each for each in "\t;," if 3 * sum(each in line for line in bare) > len(bare)), "\t")


def read_rows(source: Location, sheet: str | None = None, *, spaces: bool = False) -> Rows:
    """The rows of a small text file or workbook; of a GEO file, its first table. `spaces` may separate cells."""
    if is_workbook(source):
        return read_workbook(source, sheet)
    text = read_text(source)
    if is_binary(text):
        raise InputError(f"{redact(source)} {NOT_TEXT}")
    text = text.split("_table_begin\n", 1)[-1].split("_table_end\n", 1)[0]
    lines = [line for line in text.split("\n") if not line.startswith("```")]
    return split_lines(lines, find_delimiter(lines[:2000], " " if spaces or '" "' in text[:1000] else ""))


def read_workbook(source: Location, sheet: str | None = None) -> Rows:
    """The cells of one sheet as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    with open_bytes(source) as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
        except CalamineError as error:
            raise InputError(f"{redact(source)} is damaged, or is not a workbook: {error}") from None
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    filled = [name for name, cells in sheets.items() if cells.height]
    if sheet is None:
        filled = [name for name in filled if not _PROSE.fullmatch(name)] or filled
    if sheet is None and len(filled) > 1:
        raise InputError(f"{redact(source)} has the sheets {listing(filled, 20)}. Choose one: FILE#NAME, or --sheet.")
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f"{redact(source)} has no sheet '{sheet}'. It has: {listing(filled, 20)}.")
    cells = sheets[sheet or (filled or book.sheet_names)[0]].to_python(skip_empty_area=False)
    return [[as_text(cell) for cell in row] for row in cells]


def as_text(cell: Any) -> str:
    """A cell as its owner sees it: the id 7157.0 is 7157, and a missing cell is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return "" if pd.isna(cell) else str(cell)


def read_table(source: Location | pd.DataFrame, *, even: bool = False) -> pd.DataFrame:
    """A small table with a header, all as text. Titles, comments and empty rows and columns are left out."""
    if isinstance(source, pd.DataFrame):
        frame = source if isinstance(source.index, pd.RangeIndex) else source.reset_index(allow_duplicates=True)
        texts = frame.astype(object).map(as_text).astype(object)
        return texts.rename(columns=as_text).reset_index(drop=True)
    return as_table(read_rows(*split_part(source), spaces=True), redact(source), even=even)


def as_table(rows: Rows, name: str, *, even: bool = False) -> pd.DataFrame:
    """Find the header among rows of text, and make the table under it. If `even`, no row may be longer."""
    rows = [row for row in rows if any(row) and not row[0].startswith(("# ", "##", "!", "^", "sep="))]
    if not rows:
        raise InputError(f"{name} is empty.")
    header, *body = _without_comments(rows[_first_full_row(rows) :])
    # R's header lacks its first cell.
    if body and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        header = ["", *header]
    if even and (long := next((row for row in body if any(row[len(header) :])), None)):
        raise InputError(
            f"In {name}, the row {listing(long, 8)} has more cells than the header. "
            "Put quotes around text that holds the separator, or use tabs."
        )
    width = max(map(len, [header, *body]))
    frame = pd.DataFrame([row + [""] * (width - len(row)) for row in (header, *body)], dtype=object)
    frame = frame.loc[:, (frame != "").any()]
    heads = [cell.lstrip("#") for cell in frame.iloc[0]]
    return frame.iloc[1:].set_axis(heads, axis=1).reset_index(drop=True)


def _first_full_row(rows: Rows) -> int:
    """Where the titles end. A header may be one cell short; a title has fewer cells still, or is a phrase."""
    filled = [len(row) - row.count("") for row in rows[:500]]
    usual = sorted(filled)[len(filled) * 3 // 4]
    full = [
        at
        for at, count in enumerate(filled)
        if count >= usual or (count == usual - 1 and (count > 1 or " " not in rows[at][0]))
    ]
    start = full[0] if len(full) > 1 or len(rows) < 3 else 0
    # Names of groups of columns leave gaps, and the true header follows them.
    has_groups = "" in rows[start][1:] and _has_text_over_numbers(rows[start + 1 : start + 50])
    return start + 1 if has_groups else start


def _has_text_over_numbers(rows: Rows) -> bool:
    kinds = ([*map(kind_of, column)] for column in zip(*rows, strict=False))
    return (
        len(rows) > 2
        and all(rows[0][1:])
        and any(first == Kind.TEXT and set(rest) == {Kind.NUMBER} for first, *rest in kinds)
    )


def _without_comments(rows: Rows) -> Rows:
    """Rows that start with # may describe the header under them, as at cBioPortal, or the first may be the header."""
    marked = next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)
    if marked < 2:
        return rows
    first, *rest = rows[marked:]
    # A heading is no number, and does not come back in its column.
    recurs = any(cell and cell == other for row in rest for cell, other in zip(first, row, strict=False))
    is_record = recurs or Kind.NUMBER in map(kind_of, first)
    return [rows[0], first, *rest] if is_record else [first, *rest]


def usual_spellings(cells: Iterable[str]) -> dict[str, str]:
    """The most frequent spelling of each cell. Tumor and tumor are one word, but the genotypes Aa and AA are two."""
    counts = Counter(cells)
    keys = {}
    for cell in counts:
        text = re.sub(r"^(\d+)\.0$", r"\1", normalize("NFKC", cell).rstrip("."))
        keys[cell] = text.casefold() if len(text) > 2 else text
    usual = {keys[cell]: cell for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    return {cell: usual[key] for cell, key in keys.items()}


def find_column(columns: Iterable[str], wanted: str, name: str) -> int:
    """The position of a column, or of a set, that the user named in any letter case."""
    names = list(columns)
    for spellings in (names, [each.casefold() for each in names]):
        for spelling in (wanted.strip(), wanted.strip().casefold()):
            if spelling in spellings:
                return spellings.index(spelling)
    near = [each for each in names if wanted.casefold() in each.casefold()]
    raise InputError(f"{name} has no '{wanted}'. Choose from: {listing(near or names, 20)}.")

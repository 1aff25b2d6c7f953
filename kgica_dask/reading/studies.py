"""Which matrices a folder or a table of studies names."""

import os
import re

import pandas as pd

from kgica_dask.errors import InputError
from kgica_dask.reading.folders import is_one_matrix
from kgica_dask.reading.text import read_table
from kgica_dask.storage.locations import absolute, join, list_names, locate, redact
from kgica_dask.storage.sources import WORKBOOKS, split_part, suffix

LARGEST_TABLE_BYTES = 2**22
_TABLES = (".tsv", ".csv", ".txt", ".tab", *WORKBOOKS)
_MATRICES = (*_TABLES, ".gct", ".res", ".pcl", ".soft", ".h5ad", ".h5", ".loom", ".parquet", ".feather", ".zarr")
_ABOUT_THE_FOLDER = re.compile(r"[.~]|(readme|licen[cs]e|md5sums?|sha\d+sums?)\b", re.IGNORECASE)
_FILE_HEADINGS = ("expression", "matrix", "file", "path", "filename", "file_name", "url", "source", "study")
_OTHER_HEADINGS = {"name": "study", "sample_sheet": "samples", "samplesheet": "samples", "idmap": "id_map"}
_PEEK_BYTES = 1024


def is_folder_of_studies(source: str) -> bool:
    if source.startswith(("http://", "https://")):  # A web server has no folders.
        return False
    filesystem, path = locate(source)
    return bool(filesystem.isdir(path)) and not is_one_matrix(source)


def matrices_in(folder: str) -> list[str]:
    """The files and stores that may be matrices, without looking into other folders."""
    entries = [join(folder, name) for name in list_names(folder) if not _ABOUT_THE_FOLDER.match(name)]
    found = [entry for entry in entries if suffix(entry) in _MATRICES or is_one_matrix(entry)]
    if not found:
        raise InputError(f"{redact(folder)} is a folder that holds no matrix.")
    return found


def study_name(source: str) -> str:
    """The file's name without its extensions, and with the sheet or layer that is meant."""
    path, part = split_part(source)
    name = redact(path).rstrip("/").rpartition("/")[2]
    if (extension := suffix(name)) in _MATRICES:
        name = name[: name.lower().rindex(extension)]
    return f"{name}#{part}" if part else name


def read_study_table(source: str | pd.DataFrame) -> pd.DataFrame | None:
    """The table with headings as keywords and its matrices under `expression`; None if the source is no such table."""
    if isinstance(source, pd.DataFrame):
        if not {_keyword(heading) for heading in source.columns} & set(_FILE_HEADINGS):
            return None
    elif not _may_be_table(source):
        return None
    try:
        table = read_table(source).rename(columns=_keyword)
    except InputError:  # Then it is taken for a matrix, whose reader names the fault.
        return None
    if table.columns.has_duplicates:
        return None
    for heading in _FILE_HEADINGS:
        if heading in table and _names_files(table[heading], source):
            return table.drop(columns=heading).assign(expression=table[heading])
    return None


def beside(table: str | pd.DataFrame, cell: str) -> str:
    """A table's paths count from its own folder."""
    if isinstance(table, pd.DataFrame) or "://" in cell or os.path.isabs(os.path.expanduser(cell)):
        return absolute(cell)
    return absolute(join(absolute(split_part(table)[0]).rpartition("/")[0], cell))


def _keyword(heading: object) -> str:
    word = re.sub(r"[\s-]+", "_", str(heading).strip(" -").casefold())
    return _OTHER_HEADINGS.get(word, word)


def _may_be_table(source: str) -> bool:
    """A quick look, because every matrix gets one. A pipe is left unread."""
    path = split_part(source)[0]
    if not path.lower().endswith(_TABLES):
        return False
    filesystem, inner = locate(path)
    try:
        info = filesystem.info(inner)
        if info["type"] != "file" or (info["size"] or 0) > LARGEST_TABLE_BYTES:
            return False
        start = filesystem.cat_file(inner, 0, _PEEK_BYTES).replace(b"\0", b"").lower()
    except OSError:
        return False
    return suffix(path) in WORKBOOKS or any(heading.encode() in start for heading in _FILE_HEADINGS)


def _names_files(cells: pd.Series[str], table: str | pd.DataFrame) -> bool:
    first = [cell for cell in cells[:20] if cell]
    files = [cell for cell in first if suffix(split_part(cell)[0]) in _MATRICES or os.path.exists(beside(table, cell))]
    return 2 * len(files) > len(first)

"""What the name of an input says: whether it is a file, of what kind, and which part of it is meant."""

import os
import re
from pathlib import Path, PurePosixPath

from kgica_dask.storage.locations import Location

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".grp", ".gmt", ".gmx", ".list", *WORKBOOKS)
_MARKS_OF_A_PATH = re.compile(r"[./\\]")


def suffix(source: Location) -> str:
    """The extension in lower case, looking past that of the compression."""
    name = PurePosixPath(re.sub(r"^(https?://[^?]*)\?.*", r"\1", os.fspath(source)).lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix


def split_part(source: Location) -> tuple[str, str | None]:
    """Split `sets.gmt#NAME` into the file and the part of it that is meant: a set, a column or a sheet."""
    text = os.fspath(source)
    # The names of folders and files may hold a # too.
    for at in reversed([found.start() for found in re.finditer("#|$", text)]):
        if os.path.exists(text[:at]) and (at == len(text) or "/" not in text[at:] or os.path.isfile(text[:at])):
            return text[:at], text[at + 1 :] or None
    found = re.fullmatch(r"(.*?\.\w+)#(.+)", text)
    return (found[1], found[2]) if found else (text, None)


def is_file(item: object) -> bool:
    """Whether an item of a list is a file. A bare name such as TP53 is a gene, whatever the working folder holds."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if not _MARKS_OF_A_PATH.search(item):
        return False
    path = split_part(item)[0]
    if path.startswith(("/", "./", "../", "~/")) or "://" in path or suffix(path) in _LIST_SUFFIXES:
        return True
    # HLA-A/B and NKX2.5 are genes too.
    could_be = os.path.dirname(path) or suffix(path)[1:2].isalpha()
    return bool(could_be) and os.path.exists(path)


def as_argument(text: str) -> Location:
    """An item of a list as the command line means it: there a bare name is a file if there is one."""
    return Path(text) if not is_file(text) and os.path.isfile(split_part(text)[0]) else text

"""Hashes that follow what a file, a store or a folder holds."""

import hashlib
import os
import secrets
import time
from functools import lru_cache
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.storage.locations import is_lasting, join, list_names, locate, read_error
from kgica_dask.storage.record import read_record

RESULTS = "results.zarr"
WORK = ".kgica"
"""Inside an output: its lock, its journal, its checkpoints and the files that are not yet in place."""

NO_CONTENT = (WORK, ".DS_Store", ".git", ".ipynb_checkpoints", ".snakemake_timestamp")
_CLOCK_STEP_SECONDS = 2.0
"""A file that was written this recently may change again without its time changing."""


def content_hash(url: str) -> str:
    """For a file, what `sha256sum` prints. A store or a result has its record's hash, another folder its files'."""
    try:
        return _hash_entry(url)
    except Exception as error:
        if not isinstance(error, InputError) and not is_lasting(error):
            raise read_error(url, error) from error
        if "://" not in url and not os.path.exists(url):
            return hash_text(url)  # The name of a motif collection, say.
        return _unread()  # The reader will name the fault.


def input_size(url: str) -> int | None:
    """The bytes of a file, or of a folder's files. None if it cannot be seen from here."""
    try:
        fs, path = locate(url)
        fs.invalidate_cache()
        info = fs.info(path)
        return int(fs.du(path) if info["type"] == "directory" else info["size"] or 0)
    except Exception:  # Each object store has its own errors for missing credentials.
        return None


def hash_file(url: str) -> str:
    fs, path = locate(url)
    digest = hashlib.sha256()
    with fs.open(path, "rb") as file:
        while block := file.read(2**22):
            digest.update(block)
    return digest.hexdigest()


def hash_text(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="surrogateescape")).hexdigest()


def _hash_entry(url: str) -> str:
    fs, path = locate(url)
    fs.invalidate_cache()
    # A web server has no folders, so there a store is known by its name.
    if url.rstrip("/").endswith(".zarr") and (record := read_record(url)):
        return str(record["sha256"])
    info = fs.info(path)
    if info["type"] == "file" and not url.rstrip("/").endswith(".zarr"):
        return _remembered_hash(url, str(sorted(info.items()))) if _shows_changes(info) else hash_file(url)
    if record := read_record(url) or read_record(join(url, RESULTS)):
        return str(record["sha256"])
    if info["type"] != "directory":
        return _unread()  # A pipe can be read only once, and that is the reader's turn.
    names = [name for name in list_names(url) if name not in NO_CONTENT]
    return hash_text(*(f"{name} {content_hash(join(url, name))}" for name in names))


def _shows_changes(info: dict[str, Any]) -> bool:
    if isinstance(modified := info.get("mtime"), float):
        return time.time() - modified > _CLOCK_STEP_SECONDS
    return bool(info.get("ETag") or info.get("etag"))


@lru_cache(maxsize=2**14)
def _remembered_hash(url: str, _info: str) -> str:
    """The analyses of a batch share their inputs."""
    return hash_file(url)


def _unread() -> str:
    """Equal to no other hash, so that nothing is skipped or reused on its word."""
    return f"unread-{secrets.token_hex(8)}"

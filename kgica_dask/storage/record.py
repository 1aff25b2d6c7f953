"""A store's completion record: its kind, its format and the hash of every file."""

import hashlib
import json
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.storage.locations import Location, join, locate, read_bytes, redact, write_bytes

FORMAT_VERSION = 1
RECORD, METADATA = "kgica_store", "zarr.json"


def write_record(url: str, kind: str, keys: list[str]) -> str:
    """Check that every chunk is among the arrays' files, and mark the store as finished. Returns its hash."""
    fs, path = locate(url)
    chunks = Counter(key.partition("/")[0] for key in keys if not key.endswith(METADATA))

    def hash_file(key: str) -> str:
        content = fs.cat_file(f"{path}/{key}")
        if key.endswith(METADATA):
            array = json.loads(content)
            grid = zip(array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"], strict=True)
            if chunks[key.partition("/")[0]] != math.prod(math.ceil(size / step) for size, step in grid):
                raise OSError(f"Chunks written to {redact(url)} did not arrive. Do all workers share this file system?")
        return hashlib.sha256(content).hexdigest()

    with ThreadPoolExecutor(4) as pool:
        files = dict(zip(keys, pool.map(hash_file, keys), strict=True))
    root = json.loads(fs.cat_file(f"{path}/{METADATA}"))
    digest = _digest(root["attributes"], files)
    root["attributes"][RECORD] = {"kind": kind, "format": FORMAT_VERSION, "sha256": digest, "files": files}
    write_bytes(join(url, METADATA), json.dumps(root, indent=1).encode())
    return digest


def read_record(url: Location) -> dict[str, Any] | None:
    """The kind, format, files, sha256 and attributes of a finished store; None for anything else."""
    try:
        attributes = json.loads(read_bytes(join(url, METADATA)) or b"")["attributes"]
        record: dict[str, Any] = attributes.pop(RECORD)
        is_whole = record["format"] > FORMAT_VERSION or record["sha256"] == _digest(attributes, record["files"])
        return record | {"attributes": attributes} if is_whole and record["kind"] else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def required_record(url: Location, kind: str) -> dict[str, Any]:
    record = read_record(url)
    if record is None:
        raise InputError(f"There is no {kind} store at {redact(url)}, or it is damaged or was never finished.")
    if record["kind"] != kind:
        raise InputError(f"{redact(url)} holds {record['kind']}, where {kind} should be.")
    if record["format"] > FORMAT_VERSION:
        raise InputError(f"{redact(url)} has format version {record['format']}. Upgrade kgica_dask to read it.")
    return record


def check_file(url: Location, record: dict[str, Any], key: str, content: bytes | memoryview | None) -> None:
    if content is None or hashlib.sha256(content).hexdigest() != record["files"].get(key):
        fault = "is missing" if content is None else "has changed since it was written"
        raise InputError(f"The store {redact(url)} is damaged: {key} {fault}. Make the store again.")


def _digest(attributes: dict[str, Any], files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps([attributes, files], sort_keys=True).encode()).hexdigest()

"""A store's completion record: its kind, its format and the hash of every file."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.storage.locations import Location, join, read_bytes, redact

FORMAT_VERSION = 1
RECORD, METADATA = "kgica_store", "zarr.json"


def with_record(root: bytes, kind: str, files: Mapping[str, str], owner: str | None = None) -> tuple[bytes, str]:
    """The root's metadata as a finished store has it, and the store's hash."""
    metadata = json.loads(root)
    files = dict(sorted(files.items()))
    digest = _digest(metadata["attributes"], files)
    record = {"kind": kind, "format": FORMAT_VERSION, "sha256": digest, "files": files}
    metadata["attributes"][RECORD] = record | ({"owner": owner} if owner else {})
    return json.dumps(metadata, indent=1).encode(), digest


def read_record(url: Location) -> dict[str, Any] | None:
    """The kind, format, files, sha256 and attributes of a finished store; None for anything else."""
    try:
        attributes = json.loads(read_bytes(join(url, METADATA)) or b"")["attributes"]
        record: dict[str, Any] = attributes.pop(RECORD)
        is_whole = record["format"] > FORMAT_VERSION or record["sha256"] == _digest(attributes, record["files"])
        return record | {"attributes": attributes} if is_whole and record["kind"] else None
    except ValueError, KeyError, TypeError, AttributeError:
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
        raise InputError(f"The store {redact(url)} is damaged: {key} {fault}. Make it again, with --overwrite.")


def _digest(attributes: dict[str, Any], files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps([attributes, files], sort_keys=True).encode()).hexdigest()

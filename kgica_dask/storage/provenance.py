"""What a result was made from: hashes of the inputs, and versions. Never credentials."""

import hashlib
import json
import os
import platform
import secrets
import sys
from functools import lru_cache
from typing import Any

import msgspec
from dask.tokenize import tokenize

import kgica_dask
from kgica_dask.errors import InputError
from kgica_dask.settings import Settings
from kgica_dask.storage.locations import join, list_names, locate, redact
from kgica_dask.storage.sources import is_file, split_part
from kgica_dask.storage.store import read_record

RESULTS = "results.zarr"
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "xarray", "zarr", "dask", "distributed", "sklearn")


def provenance(analysis: str, request: Settings) -> dict[str, Any]:
    """`request` is a hash of all that decides the result: where an input lies is no part of it."""
    record = {
        "analysis": analysis,
        "settings": plain(request.settings()),
        "inputs": {name: fingerprint(value) for name, value in request.inputs().items()},
    }
    text = json.dumps(_without_sources(record), sort_keys=True)
    return record | {"request": hashlib.sha256(text.encode()).hexdigest()}


def versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"kgica_dask": kgica_dask.__version__, "python": platform.python_version(), **loaded}


def plain(value: Any) -> Any:
    """As JSON holds it: NaN is None, and URLs have no credentials."""
    return _redacted(msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda array: array.tolist())))


def fingerprint(value: Any) -> Any:
    """A file's SHA-256 is the one that `sha256sum` prints. A Python object has Dask's token."""
    if isinstance(value, str | os.PathLike):
        url, part = split_part(value)
        return {"source": redact(value), "sha256": _hash_source(url)} | ({"part": part} if part else {})
    if isinstance(value, list | tuple) and any(map(is_file, value)):
        return [fingerprint(item) for item in value] if len(value) > 1 else fingerprint(value[0])
    return {"source": f"a Python {type(value).__name__}", "token": tokenize(value)}


def _hash_source(url: str) -> str:
    """A name that is no file, such as a gene or a motif collection, stands for itself."""
    try:
        fs, path = locate(url)
        fs.invalidate_cache()
        info = fs.info(path)
        if info["type"] == "file" and not url.endswith((".zarr", ".zarr/")):
            return _hash_file(url, str(sorted(info.items())))
        if record := read_record(url) or read_record(join(url, RESULTS)):
            return str(record["sha256"])
        if {"zarr.json", ".zgroup"}.intersection(list_names(url)):  # Another program's store.
            return _hash_text(*(_hash_source(fs.unstrip_protocol(file)) for file in sorted(fs.find(path))))
        return f"unread-{secrets.token_hex(8)}"  # A pipe can be read only once, and that is the reader's turn.
    except (OSError, InputError):  # The reader will name the fault.
        return _hash_text(redact(url))


@lru_cache(maxsize=256)
def _hash_file(url: str, _state: str) -> str:
    fs, path = locate(url)
    digest = hashlib.sha256()
    with fs.open(path, "rb") as file:
        while block := file.read(2**22):
            digest.update(block)
    return digest.hexdigest()


def _hash_text(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _without_sources(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_sources(item) for key, item in value.items() if key != "source"}
    return [_without_sources(item) for item in value] if isinstance(value, list) else value

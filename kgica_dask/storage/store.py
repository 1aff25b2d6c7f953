"""Zarr stores that are either whole or refused.

Zarr reads a missing chunk as zeros. So a store's root attributes hold a record, written last, with the hash of every
file, and each read is checked against it.
"""

import json
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from kgica_dask.errors import InputError
from kgica_dask.storage.checked import CheckedStore, zarr_store
from kgica_dask.storage.locations import PARTIAL, Location, absolute, join, locate, read_bytes, redact, remove
from kgica_dask.storage.lock import locked
from kgica_dask.storage.record import METADATA, RECORD, check_file, read_record, required_record, write_record

__all__ = ["RECORD", "check_replaceable", "check_store", "open_store", "read_record", "write_store"]

_ONE_CHUNK_BYTES = 2**26
_KEYS = {"name": "default", "separator": "."}  # No folder per row of chunks: clusters limit the number of files.
_ARRAY_FILE = re.compile(r".+/(zarr\.json|c(\.\d+)*)")


def write_store(dataset: xr.Dataset, url: Location, kind: str, *, scheduler: Callable[..., Any] | None = None) -> str:
    """Write a Dataset and return its hash. An older store of the same kind is replaced once the new one is whole.

    Dask-backed variables stream chunk by chunk, and keep their chunks; others may name theirs in `encoding`.
    They run on `scheduler`, as from `Graph.scheduler`.
    """
    url = absolute(url)
    check_replaceable(url, kind)
    dataset, staged = _storable(dataset), url + PARTIAL
    with locked(f"{url}.lock", url) as check_lock:
        remove(staged)
        try:
            _write_arrays(dataset, staged, scheduler)
            keys = sorted(key for key in _files(staged) if _ARRAY_FILE.fullmatch(key))
            digest = write_record(staged, kind, keys)
        except BaseException:
            remove(staged)
            raise
        check_lock()
        remove(url)
        _move(staged, url, keys)
    return digest


def open_store(url: Location, kind: str, *, lazy: bool = True) -> xr.Dataset:
    """A Dask-backed Dataset, or with `lazy=False` a loaded one. Reading a damaged chunk raises InputError."""
    store = CheckedStore(zarr_store(absolute(url), read_only=True), redact(url), required_record(url, kind))
    dataset: xr.Dataset = xr.open_zarr(store, zarr_format=3, consolidated=False, chunks={} if lazy else None)
    for name, variable in list(dataset.variables.items()):
        if variable.dtype.kind == "T":
            dataset[name] = variable.astype(object)
    del dataset.attrs[RECORD]
    return dataset if lazy else dataset.load()


def check_store(url: Location, kind: str) -> str:
    """Read every file of a store, and return the store's hash. Damage raises InputError."""
    record = required_record(url, kind)
    for key in record["files"]:
        check_file(url, record, key, read_bytes(join(url, key)))
    return str(record["sha256"])


def check_replaceable(url: Location, kind: str) -> None:
    """Refuse to write over anything but a store of this kind, or the remains of one."""
    ours = re.compile(r"(.+/)?(zarr\.json|(?<=/)c(\.\d+)*|\.DS_Store)(\.\w+\.partial)?")
    try:
        held = json.loads(read_bytes(join(url, METADATA)) or b"").get("attributes", {}).get(RECORD, {}).get("kind")
    except ValueError:
        held = kind
    if held != kind or not all(map(ours.fullmatch, _files(url))):
        raise InputError(f"{redact(url)} exists, and is not just a store of {kind}. Remove it or choose another name.")


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    asked = {name: variable.encoding.get("chunks", ()) for name, variable in dataset.variables.items()}
    dataset = dataset.drop_encoding()
    for name, variable in list(dataset.variables.items()):
        if variable.chunks:  # Zarr needs equal chunks.
            dataset[name] = variable.chunk({dim: max(sizes) for dim, sizes in variable.chunksizes.items()})
        elif variable.dtype == object and not variable.size:  # Xarray would take it for numbers.
            dataset[name] = variable.astype(np.dtypes.StringDType())
    for name, variable in dataset.variables.items():
        # The negative level still removes runs, and spends no time on the noise in measured values.
        variable.encoding = {"chunk_key_encoding": _KEYS, "compressors": [ZstdCodec(level=-1)]}
        if not variable.chunks and len(asked[name]) == variable.ndim:
            variable.encoding["chunks"] = asked[name]
        elif not variable.chunks and variable.nbytes <= _ONE_CHUNK_BYTES:
            variable.encoding["chunks"] = tuple(max(size, 1) for size in variable.shape)
    return dataset


def _write_arrays(dataset: xr.Dataset, url: str, scheduler: Callable[..., Any] | None) -> None:
    options: dict[str, Any] = {"zarr_format": 3, "consolidated": False, "write_empty_chunks": True}
    (fs, path), is_lazy = locate(url), any(variable.chunks for variable in dataset.variables.values())
    if is_lazy or "file" in fs.protocol:
        dataset.to_zarr(zarr_store(url), chunkmanager_store_kwargs={"scheduler": scheduler}, **options)
    else:  # Xarray would wait for a dozen requests for each variable in turn.
        files: dict[str, Any] = {}
        dataset.to_zarr(MemoryStore(files), **options)
        fs.pipe({f"{path}/{key}": content.to_bytes() for key, content in files.items()})


def _move(source: str, target: str, keys: list[str]) -> None:
    """An object store cannot rename. It copies on the server, and the record goes last."""
    (fs, old), new = locate(source), locate(target)[1]
    if "file" in fs.protocol:
        os.rename(old, new)
        return
    for names in (keys, [METADATA]):
        fs.copy([f"{old}/{name}" for name in names], [f"{new}/{name}" for name in names])
    remove(source)


def _files(url: Location) -> set[str]:
    fs, path = locate(url)
    fs.invalidate_cache()
    return {file[len(path) + 1 :] for file in fs.find(path)}

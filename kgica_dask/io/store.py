"""Zarr stores that are either whole or refused.

Zarr reads a missing chunk as zeros. So a store's root attributes hold a record, written last, with the hash of every
file, and each read is checked against it.
"""

import hashlib
import json
import math
import re
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import xarray as xr
from zarr.abc.store import ByteRequest, Store
from zarr.codecs import ZstdCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from kgica_dask.errors import InputError
from kgica_dask.io.locations import PARTIAL, Location, absolute, join, locate, read_bytes, redact, remove, write_bytes
from kgica_dask.io.lock import locked

FORMAT_VERSION = 1
RECORD = "kgica_store"
_ROOT = "zarr.json"
_ONE_CHUNK_BYTES = 2**26
_KEYS = {"name": "default", "separator": "."}  # No folder per row of chunks: clusters limit the number of files.


def write_store(dataset: xr.Dataset, url: Location, kind: str, *, compute: Callable[[Any], Any] | None = None) -> str:
    """Write a Dataset and return its hash. An older store of the same kind is replaced once the new one is whole.

    Dask-backed variables stream chunk by chunk, and keep their chunks; others may name theirs in `encoding`.
    `compute` runs the graph, as in `lambda node: graph.compute(node, "Scanning")`.
    """
    url = absolute(url)
    check_replaceable(url, kind)
    dataset, staged = _storable(dataset), url + PARTIAL
    options: dict[str, Any] = {"zarr_format": 3, "consolidated": False, "write_empty_chunks": True}
    with locked(f"{url}.lock", url) as check_lock:
        remove(staged)
        try:
            if compute and any(variable.chunks for variable in dataset.variables.values()):
                compute(dataset.to_zarr(_zarr_store(staged), compute=False, **options))
            else:
                dataset.to_zarr(_zarr_store(staged), **options)
            digest = _write_record(staged, kind)
        except BaseException:
            remove(staged)
            raise
        check_lock()
        remove(url)
        fs, path = locate(url)
        fs.mv(path + PARTIAL, path, recursive=True)
    return digest


def open_store(url: Location, kind: str, *, lazy: bool = True) -> xr.Dataset:
    """A Dask-backed Dataset, or with `lazy=False` a loaded one. Reading a damaged chunk raises InputError."""
    record = _required_record(url, kind)
    store = _CheckedStore(_zarr_store(absolute(url), read_only=True), redact(url), record)
    dataset: xr.Dataset = xr.open_zarr(store, zarr_format=3, consolidated=False, chunks={} if lazy else None)
    for name, variable in list(dataset.variables.items()):
        if variable.dtype.kind == "T":
            dataset[name] = variable.astype(object)
    del dataset.attrs[RECORD]
    return dataset if lazy else dataset.load()


def check_store(url: Location, kind: str) -> str:
    """Read every file of a store, and return the store's hash. Damage raises InputError."""
    record = _required_record(url, kind)
    for key in record["files"]:
        _check_file(redact(url), record, key, read_bytes(join(url, key)))
    return str(record["sha256"])


def read_record(url: Location) -> dict[str, Any] | None:
    """The kind, format, files and sha256 of a finished store; None for anything else."""
    try:
        attributes = json.loads(read_bytes(join(url, _ROOT)) or b"")["attributes"]
        record: dict[str, Any] = attributes.pop(RECORD)
        return record if record["sha256"] == _digest(attributes, record["files"]) else None
    except (ValueError, KeyError, TypeError):
        return None


def check_replaceable(url: Location, kind: str) -> None:
    """Refuse to write over anything but a store of this kind, or the remains of one."""
    fs, path = locate(url)
    fs.invalidate_cache()
    ours = re.compile(r"(.*/)?(zarr\.json|c(\.\d+)*|\.DS_Store)")
    try:
        held = json.loads(read_bytes(join(url, _ROOT)) or b"").get("attributes", {}).get(RECORD, {}).get("kind")
    except ValueError:
        held = kind
    if held != kind or not all(ours.fullmatch(file.removeprefix(path)) for file in fs.find(path)):
        raise InputError(f"{redact(url)} exists, and is not just a store of {kind}. Remove it or choose another name.")


def _required_record(url: Location, kind: str) -> dict[str, Any]:
    record = read_record(url)
    if record is None:
        raise InputError(f"There is no {kind} store at {redact(url)}, or it is damaged or was never finished.")
    if record["kind"] != kind:
        raise InputError(f"{redact(url)} holds {record['kind']}, where {kind} should be.")
    if record["format"] > FORMAT_VERSION:
        raise InputError(f"{redact(url)} has format version {record['format']}. Upgrade kgica_dask to read it.")
    return record


def _check_file(name: str, record: dict[str, Any], key: str, content: bytes | None) -> None:
    if content is None or hashlib.sha256(content).hexdigest() != record["files"].get(key):
        fault = "is missing" if content is None else "has changed since it was written"
        raise InputError(f"The store {name} is damaged: {key} {fault}. Make the store again.")


def _zarr_store(url: str, read_only: bool = False) -> Store:
    fs, path = locate(url)
    if "file" in fs.protocol:
        return LocalStore(path, read_only=read_only)
    return FsspecStore.from_url(url, read_only=read_only)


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


def _digest(attributes: dict[str, Any], files: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps([attributes, files], sort_keys=True).encode()).hexdigest()


def _write_record(url: str, kind: str) -> str:
    fs, path = locate(url)
    fs.invalidate_cache()
    keys = [key for file in fs.find(path) if re.search(r"/(zarr\.json|c[.\d]*)$", key := file[len(path) + 1 :])]
    for folder in (key.removesuffix(_ROOT) for key in keys if key.endswith(_ROOT)):
        array = json.loads(fs.cat_file(f"{path}/{folder}{_ROOT}"))
        grid = zip(array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"], strict=True)
        if sum(key.startswith(folder) for key in keys) - 1 != math.prod(math.ceil(size / step) for size, step in grid):
            raise OSError(f"Chunks written to {redact(url)} did not arrive. Do all workers share this file system?")
    with ThreadPoolExecutor(4) as pool:
        hashes = pool.map(lambda key: hashlib.sha256(fs.cat_file(f"{path}/{key}")).hexdigest(), keys)
    files, root = dict(zip(keys, hashes, strict=True)), json.loads(fs.cat_file(f"{path}/{_ROOT}"))
    digest = _digest(root["attributes"], files)
    root["attributes"][RECORD] = {"kind": kind, "format": FORMAT_VERSION, "sha256": digest, "files": files}
    write_bytes(join(url, _ROOT), json.dumps(root, indent=1).encode())
    return digest


class _CheckedStore(WrapperStore[Store]):
    """Serves the files that the record names, as they were written. It needs no listing, so HTTP works too."""

    def __init__(self, store: Store, name: str, record: dict[str, Any]) -> None:
        super().__init__(store)
        self.name, self.record = name, record

    def _with_store(self, store: Store) -> Self:
        return type(self)(store, self.name, self.record)

    def __str__(self) -> str:
        return self.name

    def __dask_tokenize__(self) -> str:
        """Tasks are keyed by content, so a changed store never meets old checkpoints."""
        return str(self.record["sha256"])

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        content = await self._store.get(key, prototype)
        if key != _ROOT:
            _check_file(self.name, self.record, key, None if content is None else content.to_bytes())
        return content

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in sorted({key.partition("/")[0] for key in self.record["files"]}):
            yield name

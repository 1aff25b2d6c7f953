"""Zarr stores that are either whole or refused.

Zarr reads a missing chunk as zeros. So a store's root attributes hold a record, written last, with the hash of every
file, and each read is checked against it.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from zarr.codecs import ZstdCodec
from zarr.storage import MemoryStore

from kgica_dask.errors import InputError
from kgica_dask.storage.checked import CheckedStore, zarr_store
from kgica_dask.storage.claim import Place, claimed
from kgica_dask.storage.content import NO_CONTENT
from kgica_dask.storage.locations import (
    Location,
    absolute,
    join,
    list_files,
    list_names,
    read_bytes,
    read_json,
    redact,
    remove_if_empty,
)
from kgica_dask.storage.ownership import UNPROVEN, current_hashes, safe_listing
from kgica_dask.storage.record import METADATA, RECORD, check_file, read_record, required_record, with_record
from kgica_dask.storage.staging import hashes_of

__all__ = ["RECORD", "check_store", "claimed_store", "open_store", "read_record", "remove_store", "write_store"]

Scheduler = Callable[..., Any]

_ONE_CHUNK_BYTES = 2**26
_KEYS = {"name": "default", "separator": "."}  # No folder per row of chunks: clusters limit the number of files.
_ARRAY_FILE = re.compile(r".+/(zarr\.json|c(\.\d+)*)")
_OPTIONS: dict[str, Any] = {"zarr_format": 3, "consolidated": False, "write_empty_chunks": True}


@dataclass(frozen=True)
class StorePlace:
    """A store that this run may write."""

    place: Place
    kind: str

    def write(self, dataset: xr.Dataset, scheduler: Scheduler | None = None, owner: str | None = None) -> str:
        """Write a Dataset and return its hash. The older store stays whole until the new one is.

        Dask-backed variables stream chunk by chunk, and keep their chunks; others may name theirs in `encoding`.
        They run on `scheduler`, as from `Graph.scheduler`.
        """
        with self.place.staging() as stage:
            if any(variable.chunks for variable in dataset.variables.values()):
                stage.incoming = _stream(dataset, stage.new, scheduler, self.place.url)
                root = read_bytes(join(stage.new, METADATA)) or b""
                root, digest = with_record(root, self.kind, stage.incoming, owner)
                files = {METADATA: root}
            else:
                files, digest = store_files(dataset, self.kind, owner)
            listing = store_listing(self.place.url, self.kind)
            self.place.replace(files, METADATA, listing, obsolete=listing, stage=stage)
        return digest


@contextmanager
def claimed_store(
    url: Location, kind: str, *, overwrite: bool = False, inputs: Iterable[object] = ()
) -> Iterator[StorePlace]:
    """Lock a store's place for a run that is to write it."""
    with claimed(url, overwrite=overwrite, inputs=inputs) as place:
        admit_store(place, kind)
        yield StorePlace(place, kind)


def admit_store(place: Place, kind: str) -> None:
    """Refuse before any work what could not be replaced at the end."""
    listing = store_listing(place.url, kind)
    if not listing and set(list_names(place.url)).difference(NO_CONTENT):
        name = redact(place.url)
        raise InputError(f"{name} exists, and is not a store of {kind}. Name the store itself, as in NAME.zarr.")
    place.check(listing, needed=listing)


def write_store(
    dataset: xr.Dataset, url: Location, kind: str, *, scheduler: Scheduler | None = None, overwrite: bool = False
) -> str:
    """Write a store, or replace an unchanged one of the same kind. Returns its hash."""
    with claimed_store(url, kind, overwrite=overwrite) as store:
        return store.write(dataset, scheduler)


def remove_store(url: Location, kind: str, *, overwrite: bool = False) -> None:
    """Delete a store's own files, as far as they are unchanged, and what a killed run left. Anything else stays."""
    if list_names(url):
        with claimed(url, overwrite=overwrite) as place:
            place.delete(store_listing(place.url, kind), METADATA)
        remove_if_empty(url)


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


def store_listing(url: str, kind: str) -> dict[str, str]:
    """The files that a store of ours says it has. Empty for anything else."""
    attributes = read_json(join(url, METADATA)).get("attributes")
    record = attributes.get(RECORD) if isinstance(attributes, dict) else None
    if not isinstance(record, dict) or record.get("kind") != kind:
        return {}
    own = current_hashes(url, [METADATA]) if read_record(url) else {METADATA: UNPROVEN}
    return safe_listing(record.get("files")) | own


def store_files(dataset: xr.Dataset, kind: str, owner: str | None = None) -> tuple[dict[str, bytes], str]:
    """A loaded Dataset as the files of a finished store, and the store's hash."""
    buffers: dict[str, Any] = {}
    _storable(dataset).to_zarr(MemoryStore(buffers), **_OPTIONS)
    files = {key: buffer.to_bytes() for key, buffer in buffers.items()}
    root, digest = with_record(files.pop(METADATA), kind, hashes_of(files), owner)
    return files | {METADATA: root}, digest


def _stream(dataset: xr.Dataset, folder: str, scheduler: Scheduler | None, name: str) -> dict[str, str]:
    """Let tasks write the chunks, check that each one is there, and return the hashes of the arrays' files."""
    _storable(dataset).to_zarr(zarr_store(folder), chunkmanager_store_kwargs={"scheduler": scheduler}, **_OPTIONS)
    keys = [key for key in list_files(folder) if _ARRAY_FILE.fullmatch(key)]
    chunks = Counter(key.partition("/")[0] for key in keys if not key.endswith(METADATA))
    for variable in map(str, dataset.variables):
        array = json.loads(read_bytes(join(folder, variable, METADATA)) or b"")
        grid = zip(array["shape"], array["chunk_grid"]["configuration"]["chunk_shape"], strict=True)
        if chunks[variable] != math.prod(math.ceil(size / step) for size, step in grid):
            raise OSError(f"Chunks written to {redact(name)} did not arrive. Do all workers share this file system?")
    return current_hashes(folder, keys)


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

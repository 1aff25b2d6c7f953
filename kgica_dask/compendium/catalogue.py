"""An index on disk: a catalogue at its root, a store for each study, and one store that merges them.

The stores are named by their content and never change. Replacing the catalogue, which is one file, is the only step
that a reader can see.
"""

import os
from dataclasses import asdict, dataclass, field
from typing import Any

import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.storage.locations import join, list_names, redact
from kgica_dask.storage.record import read_record, required_record
from kgica_dask.storage.store import StorePlace, remove_store

FORMAT_VERSION = 1
KIND, ENTRY_KIND, MERGED_KIND = "index", "indexed study", "merged studies"
_ENTRIES, _MERGED = "studies", "merged"


@dataclass(frozen=True)
class Catalogue:
    merged: str | None = None
    """The key of the merged store. None until the first build ends."""
    studies: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each study that could be read: its entry's `key`, its `settings`, and its `inputs` with their hashes."""
    unread: dict[str, str] = field(default_factory=dict)
    """Why each of the others could not."""


def is_index(source: object) -> bool:
    if not isinstance(source, str | os.PathLike) or os.path.isfile(source):
        return False
    try:
        record = read_record(source)
    except OSError:  # Whoever reads the source next names the fault.
        return False
    return record is not None and record["kind"] == KIND


def read_catalogue(url: str) -> Catalogue:
    attributes = required_record(url, KIND)["attributes"]
    if (version := attributes["index_format"]) > FORMAT_VERSION:
        raise InputError(f"The index {redact(url)} has format version {version}. Upgrade kgica_dask to read it.")
    return Catalogue(**attributes["catalogue"])


def write_catalogue(store: StorePlace, catalogue: Catalogue, owner: str | None) -> None:
    store.write(xr.Dataset(attrs={"index_format": FORMAT_VERSION, "catalogue": asdict(catalogue)}), owner=owner)


def entry_url(url: str, key: str) -> str:
    return join(url, _ENTRIES, f"{key}.zarr")


def merged_url(url: str, key: str) -> str:
    return join(url, _MERGED, f"{key}.zarr")


def remove_unlisted(url: str, catalogue: Catalogue) -> None:
    """Delete the stores that the catalogue no longer names."""
    entries = {study["key"] for study in catalogue.studies.values()}
    for folder, kind, keys in ((_ENTRIES, ENTRY_KIND, entries), (_MERGED, MERGED_KIND, {catalogue.merged})):
        for name in list_names(join(url, folder)):
            if name.endswith(".zarr") and name.removesuffix(".zarr") not in keys:
                remove_store(join(url, folder, name), kind)

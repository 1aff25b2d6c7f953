"""AnnData's files, read in parts: the tables of cells and genes first, then the values of the wanted cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError, import_extra, listing
from kgica_dask.numeric.arrays import Integers
from kgica_dask.reading.text import open_bytes
from kgica_dask.storage.locations import locate
from kgica_dask.storage.sources import suffix


@dataclass(frozen=True)
class AnnotatedMatrix:
    """Samples in rows, as AnnData has them."""

    values: Any
    """Anything with a shape, that gives a dense or sparse matrix for sorted row numbers."""
    obs: pd.DataFrame
    var: pd.DataFrame
    is_sparse: bool


def choose_layer(layers: list[str], wanted: str | None, name: str) -> str:
    if (chosen := wanted or "X") not in layers:
        raise InputError(f"{name} has no layer '{chosen}'. Choose one with --layer: {listing(layers, 20)}.")
    return chosen


def layer_of(data: Any, wanted: str | None, name: str) -> AnnotatedMatrix:
    """One matrix of an AnnData object."""
    layers = {"X": data.X, **data.layers, "raw": None if data.raw is None else data.raw.X}
    chosen = choose_layer([key for key, layer in layers.items() if layer is not None], wanted, name)
    values = layers[chosen]
    layout = getattr(values, "format", None)
    if layout not in (None, "csr"):
        values = (values.to_memory() if hasattr(values, "to_memory") else values).tocsr()
    return AnnotatedMatrix(values, data.obs, data.raw.var if chosen == "raw" else data.var, layout is not None)


def open_anndata(path: str, wanted: str | None, name: str) -> AnnotatedMatrix:
    """One matrix of an h5ad file or of AnnData's zarr store, with its values unread."""
    anndata = import_extra("anndata", "anndata")
    with _root(path, name) as root:
        if "encoding-type" in root.attrs:
            keys = {"X": "X", **{key: f"layers/{key}" for key in root.get("layers", ())}, "raw": "raw/X"}
            chosen = choose_layer([layer for layer, key in keys.items() if key in root], wanted, name)
            obs = anndata.io.read_elem(root["obs"])
            var = anndata.io.read_elem(root["raw/var" if chosen == "raw" else "var"])
            encoding = root[keys[chosen]].attrs.get("encoding-type")
            values = _StoredLayer(path, name, keys[chosen], encoding, (len(obs), len(var)))
            return AnnotatedMatrix(values, obs, var, is_sparse=encoding != "array")
    # Files from before AnnData 0.8 can only be read whole.
    if suffix(path) != ".h5ad":
        return layer_of(anndata.read_zarr(_url(path)), wanted, name)
    with open_bytes(path) as file:
        return layer_of(anndata.read_h5ad(file), wanted, name)


@dataclass(frozen=True)
class _StoredLayer:
    """The file is opened for each read, so that nothing is left open and any process can read."""

    path: str
    name: str
    key: str
    encoding: str
    shape: tuple[int, int]

    def __getitem__(self, rows: Integers) -> Any:
        if self.encoding == "csc_matrix":
            return self._by_rows[rows]
        is_run = rows[-1] - rows[0] + 1 == len(rows)
        with _root(self.path, self.name) as root:
            stored = root[self.key] if self.encoding == "array" else _sparse_dataset(root[self.key])
            return stored[slice(int(rows[0]), int(rows[-1]) + 1) if is_run else rows]

    @cached_property
    def _by_rows(self) -> Any:
        """A matrix that is stored gene by gene has to be read whole."""
        with _root(self.path, self.name) as root:
            return _sparse_dataset(root[self.key]).to_memory().astype(np.float32, copy=False).tocsr()


def _sparse_dataset(group: Any) -> Any:
    return import_extra("anndata", "anndata").io.sparse_dataset(group)


def _url(path: str) -> str:
    filesystem, inside = locate(path)
    return str(filesystem.unstrip_protocol(inside))


@contextmanager
def _root(path: str, name: str) -> Iterator[Any]:
    if suffix(path) != ".h5ad":
        import zarr

        yield zarr.open_group(_url(path), mode="r")
        return
    with open_bytes(path) as file, import_extra("h5py", "anndata").File(file) as root:
        if "obs" not in root or "var" not in root:
            raise InputError(f"{name} is an HDF5 file, but not AnnData.")
        yield root

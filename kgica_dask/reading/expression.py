"""Reading an expression matrix from any source, and importing it into a store."""

import os
from contextlib import closing
from dataclasses import replace
from tempfile import NamedTemporaryFile
from typing import IO, Any

import dask
import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, import_extra
from kgica_dask.keywords import keywords_of
from kgica_dask.reading import objects
from kgica_dask.reading.blocks import HEAD_LINES, bad_cell, parse_rows, read_blocks
from kgica_dask.reading.columns import choose_samples
from kgica_dask.reading.formats import read_declared
from kgica_dask.reading.layout import find_layout
from kgica_dask.reading.limits import LARGEST_VALUE
from kgica_dask.reading.matrix import assemble, tile_shape
from kgica_dask.reading.settings import ImportRequest, ReadRequest, ReadSettings
from kgica_dask.reading.text import is_workbook, open_text, read_workbook
from kgica_dask.storage.locations import Location, join, locate, name_of, read_bytes, redact
from kgica_dask.storage.sources import split_part, suffix
from kgica_dask.wording import logger

log = logger(__name__)

ExpressionSource = Any
"""A path, URL, DataFrame, DataArray or AnnData object."""

KIND = "expression"
_MARK = "kgica_kind"
_FOREIGN = {
    ".rds": "R",
    ".rda": "R",
    ".rdata": "R",
    ".cel": "raw array",
    ".gctx": "HDF5",
    ".h5": "HDF5",
    ".loom": "HDF5",
}


@keywords_of(ReadRequest)
def read_expression(request: ReadRequest) -> xr.DataArray:
    """Read a matrix, with its values as stored. The source may also be a DataFrame, DataArray or AnnData object.

    Returns
    -------
    xarray.DataArray
        Over (gene, sample), with any sample annotations as coordinates. A store stays lazy.

    Examples
    --------
    >>> read_expression("expression.tsv").dims
    ('gene', 'sample')
    """
    return read_matrix(request.source, request)


@keywords_of(ImportRequest)
def import_expression(request: ImportRequest) -> xr.DataArray:
    """Write a matrix to a chunked zarr store as float32. Text is read in blocks.

    Returns
    -------
    xarray.DataArray
        The stored matrix, unloaded.

    Examples
    --------
    >>> import_expression("expression.tsv", "expression.zarr").dtype
    dtype('float32')
    """
    return import_matrix(request.source, request.store, request, overwrite=request.overwrite)


def import_matrix(
    source: ExpressionSource, store: Location, settings: ReadSettings, *, overwrite: bool
) -> xr.DataArray:
    from kgica_dask.storage.store import claimed_store, open_store, read_record

    # Other machines cannot see the temporary file.
    with (
        claimed_store(store, KIND, overwrite=overwrite, inputs=[source]) as place,
        NamedTemporaryFile(prefix="kgica-") as spill,
        dask.config.set(scheduler="threads"),
    ):
        matrix = read_matrix(source, settings, np.float32, spill).astype(np.float32)
        matrix = matrix.chunk(dict(zip(matrix.dims, tile_shape(matrix.sizes["sample"]), strict=True)))
        if overwrite or read_record(store) is None:
            place.write(matrix.assign_attrs({_MARK: KIND}).to_dataset())
        elif not open_store(store, KIND)[KIND].equals(matrix):
            raise InputError(f"{redact(store)} holds another matrix. Choose another name, or give --overwrite.")
    return open_store(store, KIND)[KIND]


def read_matrix(
    source: ExpressionSource, settings: ReadSettings, dtype: Any = np.float64, spill: IO[bytes] | None = None
) -> xr.DataArray:
    """Read any source. Text is parsed to `dtype`; what was left out is logged, and kept in the attribute `notes`."""
    name = name_of(source, "The matrix")
    if isinstance(source, str | os.PathLike):
        path, part = split_part(source)
        settings = replace(settings, sheet=part or settings.sheet)
        source = _open(path, name)
    if isinstance(source, xr.Dataset):
        source = _only_matrix(source, settings, name)
    is_table = isinstance(source, str | pd.DataFrame)
    if isinstance(source, str):
        matrix = _read_table(source, settings, name, dtype, spill)
    elif isinstance(source, pd.DataFrame):
        matrix = objects.from_frame(source, settings, name, dtype)
    elif isinstance(source, xr.DataArray):
        matrix = objects.from_array(source, settings, name)
    elif hasattr(source, "obs_names"):
        matrix = objects.from_anndata(source, settings, name)
    else:
        raise InputError(f"A matrix is a path, DataFrame, DataArray or AnnData object, not {type(source).__name__}.")
    # A table's columns are chosen before they are parsed.
    if (settings.keep_samples or settings.drop_samples) and (settings.transpose or not is_table):
        annotations = {key: each.tolist() for key, each in sample_annotations(matrix).items()}
        matrix = matrix.isel(sample=choose_samples(matrix["sample"].values.tolist(), annotations, settings, name))
    if not matrix.size:
        raise InputError(f"{name} is empty: it has {matrix.shape[0]} genes and {matrix.shape[1]} samples.")
    if not isinstance(source, str) and not (
        isinstance(source, xr.DataArray) and source.attrs.get(_MARK) and source.chunks
    ):
        _check_finite(matrix, name)
    for note in matrix.attrs["notes"]:
        log.info("%s", note)
    return matrix


def sample_annotations(matrix: xr.DataArray) -> dict[str, Any]:
    return {str(key): each.values for key, each in matrix.coords.items() if each.dims == ("sample",)}


def _check_finite(matrix: xr.DataArray, name: str) -> None:
    if (beyond := np.abs(matrix.data) > LARGEST_VALUE).any():
        cell = matrix[np.unravel_index(int(beyond.argmax()), matrix.shape)]
        raise bad_cell(f"{name}, gene {cell['gene'].item()}, sample {cell['sample'].item()}", str(cell.values), np.inf)


def _read_table(path: str, settings: ReadSettings, name: str, dtype: Any, spill: IO[bytes] | None) -> xr.DataArray:
    if is_workbook(path):
        rows = read_workbook(path, settings.sheet)
        start = next((at for at, row in enumerate(rows) if row[0][:1] not in ("!", "^") and row[0][:3] != "#1."), 0)
        head = rows[start : start + HEAD_LINES]
        layout = find_layout(head, read_declared(head, [*map("\t".join, rows[:start])], name), settings, name)
        first = start + layout.first_row
        block = parse_rows(rows[first:], range(first + 1, len(rows) + 1), layout, dtype)
        return assemble(layout, [block], dtype, transpose=settings.transpose)
    # Prose in a header or an annotation is often in an old encoding, and is not used.
    with open_text(path, errors="replace") as file:
        layout, blocks = read_blocks(file, settings, name, dtype)
        with closing(blocks):
            return assemble(layout, blocks, dtype, transpose=settings.transpose, spill=spill)


def _open(path: str, name: str) -> Any:
    """The object that a binary file holds; for text, its path."""
    kind = suffix(path)
    if kind in _FOREIGN:
        raise InputError(f"{name} is in an {_FOREIGN[kind]} format. Save the matrix as TSV, Parquet or h5ad.")
    if kind in (".parquet", ".pq"):
        return objects.read_parquet(path, name)
    if kind == ".h5ad":
        return objects.read_h5ad(path, name)
    is_folder = "://" not in path and os.path.isdir(path)
    return _open_zarr(path, name) if kind == ".zarr" or is_folder else path


def _open_zarr(path: str, name: str) -> Any:
    from kgica_dask.storage.store import open_store, read_record

    root = read_bytes(join(path, "zarr.json")) or read_bytes(join(path, ".zattrs"))
    ours = b"kgica" in (root or b"") + (read_bytes(join(path, KIND, "zarr.json")) or b"")
    if root is None or ours or read_record(path):
        return open_store(path, KIND)[KIND]
    filesystem, inside = locate(path)
    try:
        if b'"anndata"' in root:
            return import_extra("anndata", "anndata").read_zarr(filesystem.unstrip_protocol(inside))
        return xr.open_zarr(path, consolidated=False)
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"{name} is damaged, or is not a zarr store of xarray or AnnData: {error}") from None


def _only_matrix(dataset: xr.Dataset, settings: ReadSettings, name: str) -> xr.DataArray:
    names = [key for key, each in dataset.data_vars.items() if each.ndim == 2 and settings.sheet in (None, key)]
    if len(names) != 1:
        raise InputError(f"{name} does not hold just one matrix. Choose one with --sheet: {[*dataset.data_vars]}.")
    return dataset[names[0]]

"""Opening a matrix's file or folder, whatever its format."""

from collections.abc import Sequence
from contextlib import closing
from itertools import chain, permutations
from typing import IO, Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.reading.annotated import AnnotatedMatrix, open_anndata
from kgica_dask.reading.blocks import HEAD_LINES, parse_rows, read_blocks
from kgica_dask.reading.folders import is_10x, is_folder, is_zarr, read_10x, read_sample_files
from kgica_dask.reading.formats import read_declared
from kgica_dask.reading.frames import read_parquet
from kgica_dask.reading.layout import find_layout
from kgica_dask.reading.matrix import KIND, assemble, group_samples, sample_annotations
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import is_workbook, open_text, read_table, read_workbook
from kgica_dask.storage.content import content_hash
from kgica_dask.storage.locations import Location, join, read_bytes, redact
from kgica_dask.storage.sources import suffix

_FOREIGN = {
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R"),
    **dict.fromkeys([".gctx", ".h5", ".loom"], "an HDF5"),
    ".cel": "a raw array",
}


def open_stored(path: str, settings: ReadSettings, name: str) -> xr.DataArray | xr.Dataset | AnnotatedMatrix | None:
    """What a file or folder holds if its format says which are genes and which samples. None for a table."""
    kind = suffix(path)
    if kind in _FOREIGN:
        raise InputError(f"{name} is in {_FOREIGN[kind]} format. Save the matrix as TSV, Parquet or h5ad.")
    if kind == ".h5ad":
        return open_anndata(path, settings.layer or settings.sheet, name)
    if kind != ".zarr" and not is_folder(path):
        return None
    if is_zarr(path):
        return _open_zarr(path, settings, name)
    return read_10x(path, name) if is_10x(path) else read_sample_files(path, name, np.float64)


def read_table_file(
    path: str, settings: ReadSettings, name: str, dtype: Any, spill: IO[bytes] | None = None
) -> xr.DataArray:
    """The matrix in a file of text, a workbook or a Parquet file. Text can go through the file `spill`."""
    if suffix(path) in (".parquet", ".pq"):
        return read_parquet(path, settings, name, dtype)
    if is_workbook(path):
        return _read_sheet(path, settings, name, dtype)
    with open_text(path) as file:
        layout, blocks = read_blocks(file, settings, name, dtype)
        with closing(blocks):
            return assemble(layout, blocks, dtype, transpose=settings.transpose, spill=spill)


def read_annotations(path: str, samples: Sequence[str] = ()) -> pd.DataFrame:
    """The samples of a matrix and their annotations, as a table of text. Values are read only from a table.

    If `samples` are named as sums of the matrix's cells are, the table is of those sums.
    """
    name, settings = redact(path), ReadSettings()
    stored = open_stored(path, settings, name)
    if isinstance(stored, AnnotatedMatrix):
        table = stored.obs.rename(columns={"sample": "sample_"}).set_axis(pd.Index(stored.obs.index, name="sample"))
    else:
        matrix = only_matrix(stored, None, name) if isinstance(stored, xr.Dataset) else stored
        matrix = read_table_file(path, settings, name, np.float32) if matrix is None else matrix
        if "sample" not in matrix.dims:
            matrix = matrix.rename({matrix.dims[matrix.dims[1] != "gene"]: "sample"})
        table = pd.DataFrame(sample_annotations(matrix))
    table = read_table(table)
    return _as_summed(table, samples) if len(samples) and not table.iloc[:, 0].isin(samples).any() else table


def _as_summed(cells: pd.DataFrame, samples: Sequence[str]) -> pd.DataFrame:
    """The table of the groups that have these names, if some columns give them; or else the table as it is."""
    annotations = cells.iloc[:, 1:]
    heads = [head for head, column in annotations.items() if any(f"_{x}_" in f"_{samples[0]}_" for x in set(column))]
    for chosen in chain.from_iterable(permutations(heads[:8], size) for size in range(1, 5)):
        combinations = annotations[list(chosen)].drop_duplicates().to_numpy()
        if set(samples) <= set(map("_".join, combinations)):
            return group_samples(annotations, [*map(str, chosen)])[0].reset_index()
    return cells


def only_matrix(dataset: xr.Dataset, wanted: str | None, name: str) -> xr.DataArray:
    names = [key for key, each in dataset.data_vars.items() if each.ndim == 2 and wanted in (None, key)]
    if len(names) != 1:
        raise InputError(f"{name} does not hold just one matrix. Choose one with --layer: {[*dataset.data_vars]}.")
    return dataset[names[0]]


def _read_sheet(path: str, settings: ReadSettings, name: str, dtype: Any) -> xr.DataArray:
    rows = read_workbook(path, settings.sheet)
    # A GEO or GCT file that was saved as a workbook keeps the lines above its table.
    start = next((at for at, row in enumerate(rows) if not row[0].startswith(("!", "^", "#1."))), 0)
    head, preamble = rows[start : start + HEAD_LINES], [*map("\t".join, rows[:start])]
    layout = find_layout(head, read_declared(head, preamble, name), settings, name)
    first = start + layout.first_row
    block = parse_rows(rows[first:], range(first + 1, len(rows) + 1), layout, dtype)
    return assemble(layout, [block], dtype, transpose=settings.transpose)


def open_imported(store: Location) -> xr.DataArray:
    """Whatever lies beside the matrix labels it. Xarray can't mark a name with a space as a coordinate on disk."""
    from kgica_dask.storage.store import open_store

    dataset = open_store(store, KIND)
    return dataset.set_coords([name for name in dataset.data_vars if name != KIND])[KIND]


def _open_zarr(path: str, settings: ReadSettings, name: str) -> xr.DataArray | xr.Dataset | AnnotatedMatrix:
    from kgica_dask.storage.store import read_record

    root = read_bytes(join(path, "zarr.json")) or read_bytes(join(path, ".zattrs"))
    is_ours = b"kgica" in (root or b"") + (read_bytes(join(path, KIND, "zarr.json")) or b"")
    if root is None or is_ours or read_record(path):
        return open_imported(path)
    try:
        if b'"anndata"' in root:
            return open_anndata(path, settings.layer or settings.sheet, name)
        dataset: xr.Dataset = xr.open_zarr(path, consolidated=False, chunks=None)
    except InputError:
        raise
    except (ValueError, KeyError, FileNotFoundError) as error:
        raise InputError(f"{name} is damaged, or is not a zarr store of xarray or AnnData: {error}") from None
    # Xarray would name the Dask arrays after the path, and checkpoints of an earlier content would be taken as current.
    token = content_hash(path)
    for key, each in dataset.data_vars.items():
        dataset[key] = each.chunk(each.encoding.get("preferred_chunks", {}), token=f"{token}-{key}")
    return dataset

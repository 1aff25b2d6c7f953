"""Matrices that other libraries hold: DataFrames, DataArrays and AnnData, and their files."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, import_extra, listing
from kgica_dask.reading.blocks import HEAD_LINES, Block, bad_cell
from kgica_dask.reading.cells import to_number
from kgica_dask.reading.formats import Declared
from kgica_dask.reading.layout import SYMBOL_HEADING, find_layout
from kgica_dask.reading.limits import check_size
from kgica_dask.reading.matrix import assemble, label
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import as_text, find_column, open_bytes
from kgica_dask.storage.locations import Location


def from_frame(frame: pd.DataFrame, settings: ReadSettings, name: str, dtype: Any) -> xr.DataArray:
    index = frame.iloc[:, :0].reset_index(allow_duplicates=True)
    heads = [as_text(each) for each in frame.index.names]
    heads += ["_".join(map(as_text, each)) if isinstance(each, tuple) else as_text(each) for each in frame.columns]
    table = pd.concat([index, frame.reset_index(drop=True)], axis=1, ignore_index=True)
    step = max(1, len(table) // max(12, min(HEAD_LINES, 8000 // len(heads))))
    rows = [heads, *([*map(as_text, row)] for row in table.iloc[::step].to_numpy(object))]
    has_ids = frame.index.dtype.kind not in "iu" or frame.index.name is not None
    declared = Declared(0, 1, id_column=0 if has_ids else None, aligned=True)
    layout = find_layout(rows, declared, settings, name)
    texts = {key: np.array(_texts(table.iloc[:, at]), object) for key, at in layout.texts.items()}
    samples = table.iloc[:, layout.samples]
    for at in (at for at, kind in enumerate(samples.dtypes) if kind.kind not in "iuf"):
        cells = _texts(samples.iloc[:, at])
        numbers = [to_number(cell, layout.mark) for cell in cells]
        if None in numbers:
            row = numbers.index(None)
            raise bad_cell(f"{name}, gene {texts['id'][row]}, column {heads[layout.samples[at]]}", cells[row], None)
        samples.isetitem(at, np.array(numbers))
    block = Block(texts, samples.to_numpy(dtype, na_value=np.nan))
    return assemble(layout, [block], dtype, transpose=settings.transpose)


def _texts(column: Any) -> list[str]:
    cells = column.tolist()
    return [*map(str.strip if set(map(type, cells)) == {str} else as_text, cells)]


def read_parquet(source: Location, name: str) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    with open_bytes(source) as file:
        try:
            table = parquet.ParquetFile(file)
            check_size(table.metadata.num_rows, table.metadata.num_columns, name, in_memory=True)
            frame: pd.DataFrame = table.read().to_pandas()
        except ArrowException as error:
            raise InputError(f"{name} is not a whole Parquet file: {error}") from None
    return frame


def from_array(array: xr.DataArray, settings: ReadSettings, name: str) -> xr.DataArray:
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold numbers over (gene, sample); it holds {array.dtype} over {array.dims}.")
    if (array.dims[0] == "sample" or array.dims[1] == "gene") != settings.transpose:
        array = array.T
    genes, samples = array.dims
    texts = {
        dim: {str(key): _texts(each.values) for key, each in array.coords.items() if each.dims == (dim,)}
        for dim in array.dims
    }
    ids, names = (texts[dim].pop(str(dim), []) or [*map(str, range(array.sizes[dim]))] for dim in array.dims)
    if settings.id_column is not None:
        ids = [*texts[genes].values()][find_column(texts[genes], settings.id_column, name)]
    return label(array.data, ids, names, texts[samples], texts[genes].get("symbol"), array.attrs.get("notes", ()))


def from_anndata(data: Any, settings: ReadSettings, name: str) -> xr.DataArray:
    """AnnData has samples in rows. `sheet` names a layer, or `raw`."""
    layers = {"X": data.X, **data.layers} | ({"raw": data.raw.X} if data.raw is not None else {})
    layers = {key: layer for key, layer in layers.items() if layer is not None}
    if (chosen := settings.sheet or "X") not in layers:
        raise InputError(f"{name} has no layer '{chosen}'. Choose one with --sheet: {listing(layers, 20)}.")
    values, genes = layers[chosen], data.raw.var if chosen == "raw" else data.var
    check_size(values.shape[0], values.shape[1], name, in_memory=True)
    values = values.to_memory() if hasattr(values, "to_memory") else values
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    coords = {str(key): ("gene", each.to_numpy(object)) for key, each in genes.items()}
    if symbols := [*filter(SYMBOL_HEADING.fullmatch, coords)]:
        coords["symbol"] = coords[symbols[0]]
    coords |= {str(key): ("sample", each.to_numpy(object)) for key, each in data.obs.items() if key not in coords}
    coords |= {"gene": ("gene", genes.index.to_numpy(object)), "sample": ("sample", data.obs_names.to_numpy(object))}
    return from_array(xr.DataArray(values, coords, ("sample", "gene")), settings, name)


def read_h5ad(source: Location, name: str) -> Any:
    anndata = import_extra("anndata", "anndata")
    with open_bytes(source) as file, import_extra("h5py", "anndata").File(file) as content:
        if "obs" not in content or "var" not in content:
            raise InputError(f"{name} is an HDF5 file, but not AnnData.")
        file.seek(0)
        return anndata.read_h5ad(file)

"""Reading an expression matrix from any source."""

from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.io.settings import ReadSettings
from kgica_dask.io.text import Path, suffix

ExpressionSource = Any
"""A path, URL, DataFrame, DataArray or AnnData object."""


def read_expression(source: ExpressionSource, **options: Any) -> xr.DataArray:
    return read_matrix(source, ReadSettings.parse(options))


def read_matrix(source: ExpressionSource, settings: ReadSettings) -> xr.DataArray:
    if isinstance(source, xr.DataArray):
        return source
    if not isinstance(source, pd.DataFrame):
        if suffix(source) == ".zarr":
            from kgica_dask.io.store import open_store

            return open_store(source, "expression")["expression"]
        source = pd.read_csv(source, sep="," if suffix(source) == ".csv" else "\t", index_col=0, comment="!")
    names = {"gene": source.index, "sample": source.columns}
    coords = {name: index.astype(str).to_numpy(object) for name, index in names.items()}
    return xr.DataArray(source.to_numpy(float), coords, ("gene", "sample"), name="expression")


def import_expression(source: ExpressionSource, store: Path, *, overwrite: bool = False, **options: Any) -> xr.DataArray:
    from kgica_dask.io.store import write_store

    write_store(read_expression(source, **options).astype("float32").to_dataset(), store, "expression")
    return read_expression(store)

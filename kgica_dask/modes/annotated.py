"""Modes in an AnnData, where scanpy's plots and neighbours find them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import open_result
from kgica_dask.errors import InputError, listing
from kgica_dask.modes.description import mode_table
from kgica_dask.modes.find import find_modes
from kgica_dask.numeric.arrays import Floats
from kgica_dask.storage.locations import Location

if TYPE_CHECKING:
    from anndata import AnnData


def add_modes(adata: "AnnData", modes: xr.Dataset | Location | None = None, *, key: str = "modes") -> None:  # noqa: UP037
    """Put modes into an AnnData, matched by the names of its samples and genes. Nothing else in it changes.

    Activities go to `obsm["X_modes"]`, with NaN for a sample that the result lacks. Loadings go to `varm["modes"]`,
    with 0 for a gene that was left out. The table of modes goes to `uns["modes"]`.

    Parameters
    ----------
    adata : AnnData
        It is changed in place.
    modes : xarray.Dataset, path or None, default None
        A result of `find_modes`, or its folder. By default, `find_modes(adata)` is run.
    key : str, default 'modes'
        The name in `obsm`, `varm` and `uns`.

    Returns
    -------
    None

    Examples
    --------
    >>> from anndata import AnnData
    >>> adata = AnnData(expression.T)
    >>> add_modes(adata)
    >>> adata.obsm["X_modes"].shape, adata.varm["modes"].shape
    ((12, 2), (400, 2))
    """
    if modes is None:
        modes = find_modes(adata)
    result = modes if isinstance(modes, xr.Dataset) else open_result(modes)
    if "mode_activity" not in result:
        raise InputError("Expected a result of find_modes, or its folder.")
    activities = _aligned(result["mode_activity"], "sample", adata.obs_names, np.nan)
    loadings = _aligned(result["mode_loading"], "gene", adata.var_names, 0)
    adata.obsm[f"X_{key}"], adata.varm[key] = activities, loadings
    adata.uns[key] = mode_table(result).rename(index=str)


def _aligned(values: xr.DataArray, axis: str, names: pd.Index[str], filler: float) -> Floats:
    """Over (name, mode)."""
    own = pd.Index(values[axis].values)
    if len(repeated := names[names.duplicated()].append(own[own.duplicated()]).unique()):
        remedy = "obs_names_make_unique" if axis == "sample" else "var_names_make_unique"
        raise InputError(f"Several {axis}s are called {listing(repeated)}. Call {remedy}() before finding modes.")
    places = own.get_indexer(names)
    if (places < 0).all():
        raise InputError(f"No {axis} of the AnnData ({listing(names, 3)}) is in the result ({listing(own, 3)}).")
    return np.where(places[:, None] >= 0, values.values.T[places], filler).astype(np.float32)

"""A result's variables: each is declared once, and read back as columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray


@dataclass(frozen=True)
class Variables:
    declared: Mapping[str, tuple[str, str]]
    """By name: the dimensions, with spaces between them, and the description."""
    coordinates: tuple[str, ...] = ()
    """Those that label a dimension of another name, as a symbol does a gene."""

    def dataset(self, **arrays: Any) -> xr.Dataset:
        """A list of strings is stored as objects, like all text in a result."""
        made = {}
        for name, values in arrays.items():
            dimensions, description = self.declared[name]
            if isinstance(values, list) and all(isinstance(each, str) for each in values):
                values = np.array(values, object)
            made[name] = xr.Variable(dimensions.split(), values, {"description": description})
        return xr.Dataset(made).set_coords(made.keys() & self.coordinates)


def to_table(result: xr.Dataset, *names: str, **renamed: str) -> pd.DataFrame:
    """Variables of one dimension as columns: first `names`, then column=variable."""
    columns = {name: name for name in names} | renamed
    return pd.DataFrame({column: result[name].values for column, name in columns.items()})


def gene_names(result: xr.Dataset | xr.DataArray) -> NDArray[np.object_]:
    """Each row's symbol, or its id where it has none."""
    ids = result["gene"].values.astype(object)
    return np.where(result["symbol"].values == "", ids, result["symbol"].values) if "symbol" in result.coords else ids

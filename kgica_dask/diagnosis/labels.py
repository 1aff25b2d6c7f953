"""Each sample's class, and the table that it came from."""

import os
from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.reading.matrix import sample_annotations
from kgica_dask.reading.samples import read_labels, read_sample_sheet
from kgica_dask.reading.text import is_workbook
from kgica_dask.storage.sources import split_part


class Labels:
    """The labels of a matrix's samples. Given as the matrix's own source, they are its annotations as it was read.

    That is how samples summed from cells get their classes.
    """

    def __init__(self, source: Any, matrix: xr.DataArray, matrix_source: Any) -> None:
        self.samples = matrix["sample"].values
        self.own = pd.DataFrame(sample_annotations(matrix), dtype=object).set_index("sample")
        self.source, self.named_column = source, None
        if isinstance(source, str | os.PathLike) and not is_workbook(split_part(source)[0]):
            self.source, self.named_column = split_part(source)
        is_own = source is matrix_source or (isinstance(self.source, str) and self.source == _path(matrix_source))
        if is_own and len(self.own.columns):
            self.source = self.own.reset_index()

    def read(self, column: str | None) -> pd.Series[str]:
        return read_labels(self.source, self.samples, column or self.named_column)

    def annotations(self) -> pd.DataFrame:
        """All that the labels' table and the matrix say of each sample, as text."""
        if not isinstance(self.source, str | os.PathLike | pd.DataFrame):
            return self.own
        sheet = pd.concat([read_sample_sheet(self.source, self.samples), self.own], axis=1)
        return sheet.loc[:, ~sheet.columns.duplicated()]


def _path(source: Any) -> str | None:
    return split_part(source)[0] if isinstance(source, str | os.PathLike) else None

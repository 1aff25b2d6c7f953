"""Sample sheets and class labels, joined to a matrix by name."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.io.text import Path, find_column, read_table

SheetSource = Path | pd.DataFrame


def read_sample_sheet(source: SheetSource, samples: Iterable[str]) -> pd.DataFrame:
    """A table of text indexed by `samples`, in their order."""
    names = [str(each) for each in samples]
    table = read_table(source)
    at = max(range(table.shape[1]), key=lambda at: table.iloc[:, at].isin(names).sum())
    table = table.set_index(table.columns[at])
    if missing := [name for name in names if name not in table.index]:
        raise InputError(f"The sample sheet lacks {listing(missing)}.")
    return table.loc[names].rename_axis("sample")


def read_labels(source: Any, samples: Iterable[str], column: str | None = None) -> "pd.Series[str]":
    """Each sample's class, as text."""
    sheet = read_sample_sheet(source.to_frame() if isinstance(source, pd.Series) else source, samples)
    return sheet.iloc[:, find_column(sheet.columns, column, "The sample sheet") if column else 0]

"""Writing tables that a spreadsheet cannot be made to run."""

import os

import fsspec
import pandas as pd

from kgica_dask.io.text import Path

# A lone sign or a signed number is no formula.
_FORMULA = r"^(?=\s*[=@]|\s*[+-](?!(\d+\.?\d*([eE][+-]?\d+)?)?$)|[\t\r])"


def write_table(frame: pd.DataFrame, url: Path) -> None:
    """Write a TSV without the index. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    safe = frame.rename(columns=lambda name: _as_text(pd.Series([name])).iloc[0])
    for at, dtype in enumerate(safe.dtypes):
        if dtype.kind in "OUT":
            safe.isetitem(at, _as_text(safe.iloc[:, at]).to_numpy())
    with fsspec.open(os.fspath(url), "wt", encoding="utf-8", newline="") as file:
        safe.to_csv(file, sep="\t", index=False, lineterminator="\n")


def _as_text(column: "pd.Series[str]") -> "pd.Series[str]":
    return column.astype(object).replace(_FORMULA, "'", regex=True)

"""What was given in place of one matrix, item by item."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kgica_dask.expression.source import ExpressionSource
from kgica_dask.reading.studies import beside, read_study_table
from kgica_dask.storage.locations import absolute

StudiesSource = ExpressionSource | Sequence[ExpressionSource] | Mapping[str, ExpressionSource]
FILE_COLUMNS = ("expression", "id_map", "samples")
NOTHING = ("none", "-")
"""In a table's cell, these turn off what the whole run was given. An empty cell keeps it."""


def files_in_tables(source: StudiesSource) -> list[str]:
    files = set()
    for _, item in named_items(source):
        if (table := as_table(item)) is not None:
            cells = table.filter(FILE_COLUMNS).to_numpy().ravel()
            files |= {beside(item, cell) for cell in cells if cell and cell.casefold() not in NOTHING}
    return sorted(files)


def named_items(source: Any) -> list[tuple[str, Any]]:
    """With the names that the caller gave."""
    if isinstance(source, Mapping) and not hasattr(source, "dims"):  # A Dataset is a mapping too.
        return [(str(name), placed(item)) for name, item in source.items()]
    return [("", placed(item)) for item in (source if isinstance(source, list | tuple) else [source])]


def placed(item: Any) -> Any:
    """An input whose paths a worker can find."""
    if isinstance(item, list | tuple):  # Several id maps.
        return [placed(each) for each in item]
    return absolute(item) if isinstance(item, str | os.PathLike) else item


def as_table(item: Any) -> pd.DataFrame | None:
    return read_study_table(placed(item)) if isinstance(item, str | os.PathLike | pd.DataFrame) else None

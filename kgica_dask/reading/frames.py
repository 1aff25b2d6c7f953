"""Tables whose columns have types: DataFrames, and the Parquet files that hold them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.reading.blocks import HEAD_LINES, Block, bad_cell
from kgica_dask.reading.cells import to_number
from kgica_dask.reading.formats import Declared
from kgica_dask.reading.layout import Layout, find_layout
from kgica_dask.reading.limits import LARGEST_VALUE, check_size
from kgica_dask.reading.matrix import assemble
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import as_text, open_bytes


def texts_of(column: Any) -> list[str]:
    cells = column.tolist()
    return [*map(str.strip if set(map(type, cells)) == {str} else as_text, cells)]


def flatten(frame: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """The headings and the columns of a frame, with its index in front."""
    heads = [*map(as_text, frame.index.names)]
    heads += ["_".join(map(as_text, each)) if isinstance(each, tuple) else as_text(each) for each in frame.columns]
    index = frame.iloc[:, :0].reset_index(allow_duplicates=True)
    return heads, pd.concat([index, frame.reset_index(drop=True)], axis=1, ignore_index=True)


def is_numbered(frame: pd.DataFrame) -> bool:
    """Whether the index may be the row numbers that pandas gives."""
    return frame.index.dtype.kind in "iu" and frame.index.name is None


def frame_matrix(table: pd.DataFrame, layout: Layout, dtype: Any, *, transpose: bool) -> xr.DataArray:
    """The matrix in a flattened frame."""

    def cell_name(row: int, place: int) -> str:
        gene, sample = as_text(table.iat[row, layout.ids or 0]), layout.heads[layout.samples[place]]
        return f"{layout.name}, row {gene}, column {sample}"

    texts = {at: np.array(texts_of(table[at]), object) for at in layout.texts}
    samples = table.iloc[:, layout.samples]
    for place in [place for place, kind in enumerate(samples.dtypes) if kind.kind not in "iuf"]:
        cells = texts_of(samples.iloc[:, place])
        numbers = [to_number(cell, layout.mark) for cell in cells]
        if None in numbers:
            row = numbers.index(None)
            raise bad_cell(cell_name(row, place), cells[row], None)
        samples.isetitem(place, np.array(numbers))
    values = samples.to_numpy(dtype, na_value=np.nan)
    if (beyond := np.abs(values) > LARGEST_VALUE).any():
        row, place = np.argwhere(beyond)[0]
        raise bad_cell(cell_name(row, place), str(samples.iat[row, place]), np.inf)
    return assemble(layout, [Block(texts, values)], dtype, transpose=transpose)


def read_parquet(path: str, settings: ReadSettings, name: str, dtype: Any) -> xr.DataArray:
    from pyarrow import ArrowException, parquet

    with open_bytes(path) as file:
        try:
            content = parquet.ParquetFile(file)
            check_size(content.metadata.num_rows, content.metadata.num_columns, name, in_memory=True)
            frame: pd.DataFrame = content.read().to_pandas()
        except ArrowException as error:
            raise InputError(f"{name} is not a whole Parquet file: {error}") from None
    heads, table = flatten(frame)
    n_judged = max(20, min(HEAD_LINES, 40_000 // len(heads)))
    judged = table.iloc[:: max(1, len(table) // n_judged)].to_numpy(object)
    rows = [heads, *([*map(as_text, row)] for row in judged)]
    declared = Declared(header=0, first_row=1, id_column=None if is_numbered(frame) else 0, aligned=True)
    return frame_matrix(table, find_layout(rows, declared, settings, name), dtype, transpose=settings.transpose)

"""Matrices that other libraries hold: DataFrames, DataArrays and AnnData. Their types say what is what."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.expression.sparse import SparseMatrix, sparse_of
from kgica_dask.reading.cells import find_decimal_mark
from kgica_dask.reading.columns import (
    ID_HEADING,
    MOST_ROW_NUMBERS,
    SAMPLE_TRAIT,
    choose_samples,
    holds_numbers,
    may_name_genes,
    trait_of,
)
from kgica_dask.reading.frames import flatten, frame_matrix, is_numbered, texts_of
from kgica_dask.reading.layout import DECIMAL_MARKS, Layout
from kgica_dask.reading.matrix import gene_columns, label
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.reading.text import find_column

ORDER = "kgica_order"
"""The attribute that lists a store's coordinates in the order of the file's columns, which zarr forgets."""
_JUDGED_ROWS = 200


def from_frame(frame: pd.DataFrame, settings: ReadSettings, name: str, dtype: Any) -> xr.DataArray:
    """Every column of numbers is a sample, whatever it is called."""
    if frame.empty:
        raise InputError(f"{name} is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns.")
    heads, table = flatten(frame)
    columns = range(frame.index.nlevels, len(heads))
    untyped = [at for at, kind in enumerate(table.dtypes) if kind.kind not in "iuf" or at not in columns]
    cells = {at: texts_of(table[at].iloc[:: max(1, len(table) // _JUDGED_ROWS)]) for at in untyped}
    texts = [at for at in cells if at in columns and not holds_numbers(cells[at])]
    ids = find_column(heads, settings.id_column, name) if settings.id_column else _id_column(frame, heads, texts)
    if settings.transpose:
        # A class that became a gene would give itself away.
        texts += [at for at in columns if at not in texts and SAMPLE_TRAIT.fullmatch(heads[at])]
    chosen = set(columns if settings.transpose else choose_samples(heads, {}, settings, name))
    samples = sorted(chosen.intersection(columns) - {ids, *texts})
    if not samples:
        raise InputError(f"{name} has no column of expression values. Its columns are: {listing(heads[1:], 8)}.")
    beside = [at for at in (*range(is_numbered(frame), columns.start), *texts) if at != ids]
    notes = []
    if left_out := [heads[at] for at in texts if at != ids and at in chosen]:
        notes.append(f"These columns are annotations, not measurements: {listing(left_out, 12)}.")
    if not settings.transpose:
        beside = [at for at in beside if may_name_genes(heads[at], cells[at])]
    written = (cell for at in samples for cell in cells.get(at, ()))
    mark = DECIMAL_MARKS[settings.decimal] if settings.decimal else find_decimal_mark(written, "", name)
    layout = Layout(name, heads, ids, samples, beside, notes, mark)
    return frame_matrix(table, layout, dtype, transpose=settings.transpose)


def _id_column(frame: pd.DataFrame, heads: list[str], texts: list[int]) -> int:
    """The index, unless it only numbers the rows and a column names them."""
    if not is_numbered(frame) or frame.index.max() > max(MOST_ROW_NUMBERS, 2 * len(frame)):
        return 0
    if frame.dtypes.iloc[0].kind in "iu" and ID_HEADING.fullmatch(heads[1]):
        return 1
    is_varied = {at: 2 * frame.iloc[:, at - 1].nunique() > len(frame) for at in texts}
    return min(texts, key=lambda at: (not ID_HEADING.fullmatch(heads[at]), not is_varied[at]), default=0)


def from_array(array: xr.DataArray, settings: ReadSettings, name: str) -> xr.DataArray:
    if array.ndim != 2 or array.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold numbers over (gene, sample); it holds {array.dtype} over {array.dims}.")
    if (array.dims[0] == "sample" or array.dims[1] == "gene") != settings.transpose:
        array = array.T
    keys = [key for key in dict.fromkeys([*array.attrs.get(ORDER, ()), *array.coords]) if key in array.coords]
    tables = []
    for dim in array.dims:
        columns = {str(key): array[key].values for key in keys if array[key].dims == (dim,)}
        tables.append(pd.DataFrame(columns, columns.pop(str(dim), np.arange(array.sizes[dim]))))
    matrix = label_tables(tables[0], tables[1], settings, name, array.data)
    matrix.attrs |= {key: value for key, value in array.attrs.items() if key.startswith("kgica_")}
    matrix.attrs["notes"] = [*array.attrs.get("notes", ()), *matrix.attrs["notes"]]
    # The caller's matrix must outlive ours, which is used up.
    sparse = sparse_of(array)
    return SparseMatrix(list(sparse.blocks), sparse.left, sparse.right).label(matrix) if sparse else matrix


def label_tables(
    genes: pd.DataFrame, samples: pd.DataFrame, settings: ReadSettings, name: str, values: Any = None
) -> xr.DataArray:
    """A matrix from tables of the genes and of the samples, each indexed by name. Without values it takes no memory."""
    if values is None:
        import dask.array as da

        values = da.empty((len(genes), len(samples)), chunks=-1)
    ids, columns = texts_of(genes.index), _texts(genes)
    if settings.id_column is not None:
        head = list(columns)[find_column(columns, settings.id_column, name)]
        ids, columns["index"] = columns.pop(head), ids
    step = max(1, len(ids) // _JUDGED_ROWS)
    kept = [(head, cells) for head, cells in columns.items() if trait_of(head) or may_name_genes(head, cells[::step])]
    return label(values, ids, texts_of(samples.index), by_gene=gene_columns(kept), by_sample=_texts(samples))


def _texts(table: pd.DataFrame) -> dict[str, list[str]]:
    return {str(head): texts_of(column) for head, column in table.items()}

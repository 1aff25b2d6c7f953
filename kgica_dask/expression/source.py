"""Reading an expression matrix from any source. Every command comes through here."""

import inspect
import os
import re
import warnings
from dataclasses import replace
from typing import IO, Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.expression import objects
from kgica_dask.expression.cells import pseudobulk, read_cells
from kgica_dask.expression.probes import sum_transcripts
from kgica_dask.expression.scale import MANY_CELLS, read_here
from kgica_dask.expression.sparse import SparseMatrix, blocks_of, sparse_of
from kgica_dask.genes.identifiers import IdMapSource
from kgica_dask.keywords import keywords_of
from kgica_dask.reading.annotated import AnnotatedMatrix, layer_of
from kgica_dask.reading.blocks import bad_cell
from kgica_dask.reading.columns import choose_samples
from kgica_dask.reading.files import only_matrix, open_stored, read_table_file
from kgica_dask.reading.limits import LARGEST_VALUE, check_size
from kgica_dask.reading.matrix import sample_annotations
from kgica_dask.reading.settings import ReadRequest, ReadSettings
from kgica_dask.storage.locations import Location, name_of
from kgica_dask.storage.sources import split_part
from kgica_dask.wording import logger, worded

log = logger(__name__)

STORED = "kgica_kind"
"""The attribute that marks one of our stores, whose values have been checked."""
# HTSeq, STAR and featureCounts each have their spelling, and R puts an X before an underscore.
_TALLY = re.compile(
    r"\n(X?__\w+|(?:N_|Unassigned_)?(?i:no_?features?|ambiguous|unmapped|multimapping|not_aligned|too_low_aqual"
    r"|alignment_not_unique)|Unassigned_\w+)(?=\n)"
)
_GENES = "Gene Expression"
"""Cell Ranger's word for the features that are genes."""


class AnnDataLike(Protocol):
    """An AnnData object, named so that the package is needed only by those who have one."""

    @property
    def obs_names(self) -> Any: ...

    @property
    def layers(self) -> Any: ...


ExpressionSource = Location | pd.DataFrame | xr.DataArray | xr.Dataset | AnnDataLike


@keywords_of(ReadRequest)
def read_expression(request: ReadRequest) -> xr.DataArray:
    """Read a matrix, with its values as stored. The source may also be a DataFrame, DataArray or AnnData object.

    Returns
    -------
    xarray.DataArray
        Over (gene, sample), with the genes' other names and the samples' annotations as coordinates. A store stays
        lazy.

    Examples
    --------
    >>> read_expression("expression.tsv").dims
    ('gene', 'sample')
    """
    return read_matrix(request.source, request)


def read_matrix(
    source: ExpressionSource,
    settings: ReadSettings,
    dtype: Any = np.float64,
    spill: IO[bytes] | None = None,
    *,
    id_map: IdMapSource | None = None,
) -> xr.DataArray:
    """Read any source. Text is parsed to `dtype`; what was left out is logged, and kept in the attribute `notes`.

    `id_map` serves to sum transcripts. Single cells that are stored sparse stay so: see `sparse_of`.
    """
    name = name_of(source, "The matrix")
    matrix = _read(source, settings, name, dtype, spill)
    if not matrix.size:
        raise InputError(f"{name} is empty: it has {matrix.shape[0]} genes and {matrix.shape[1]} samples.")
    matrix = _genes_only(matrix)
    if spill is None:  # A store keeps the transcripts, so that it serves with any map.
        matrix = sum_transcripts(matrix, id_map)
    for note in matrix.attrs["notes"]:
        log.info("%s", note)
        if isinstance(source, pd.DataFrame):  # Python callers seldom see the log.
            warnings.warn(worded(note), stacklevel=_levels_to_caller())
    return matrix


def _levels_to_caller() -> int:
    """Python shows a warning once for each place, so it must point at the caller's line and not at ours."""
    modules = [frame.frame.f_globals.get("__name__", "") for frame in inspect.stack(0)[1:]]
    return next((level for level, name in enumerate(modules, 1) if not name.startswith("kgica_dask")), 1)


def _read(source: Any, settings: ReadSettings, name: str, dtype: Any, spill: IO[bytes] | None) -> xr.DataArray:
    path = None
    if isinstance(source, str | os.PathLike):
        path, part = split_part(source)
        settings = replace(settings, sheet=part or settings.sheet)
        source = open_stored(path, settings, name)
    if isinstance(source, xr.Dataset):
        source = only_matrix(source, settings.layer or settings.sheet, name)
    elif not isinstance(source, pd.DataFrame) and hasattr(source, "obs_names"):
        source = layer_of(source, settings.layer or settings.sheet, name)

    if isinstance(source, AnnotatedMatrix):
        return _from_annotated(source, settings, name)
    if isinstance(source, xr.DataArray):
        matrix = _checked(objects.from_array(source, settings, name), name)
    elif isinstance(source, pd.DataFrame):
        matrix = objects.from_frame(source, settings, name, dtype)
    elif path is not None:
        matrix = read_table_file(path, settings, name, dtype, spill)
    else:
        raise InputError(f"A matrix is a path, DataFrame, DataArray or AnnData object, not {type(source).__name__}.")
    # A table's columns were chosen before they were parsed.
    if (settings.keep_samples or settings.drop_samples) and (settings.transpose or isinstance(source, xr.DataArray)):
        matrix = matrix.isel(sample=_chosen(matrix, settings, name))
    return pseudobulk(matrix, blocks_of(matrix), settings.pseudobulk, name) if settings.pseudobulk else matrix


def _from_annotated(data: AnnotatedMatrix, settings: ReadSettings, name: str) -> xr.DataArray:
    """Samples are chosen by their annotations before any value is read."""
    if settings.transpose:
        data = AnnotatedMatrix(data.values[np.arange(len(data.obs))].T, data.var, data.obs, data.is_sparse)
    labels = objects.label_tables(data.var, data.obs, settings, name)
    chosen = np.array(_chosen(labels, settings, name) if labels.size else [], np.intp)
    labels = labels.isel(sample=chosen)
    if not labels.size:
        return labels
    if settings.pseudobulk:
        return pseudobulk(labels, read_cells(data.values, chosen, name), settings.pseudobulk, name)
    if data.is_sparse and len(chosen) >= MANY_CELLS:
        return SparseMatrix.of(read_cells(data.values, chosen, name)).label(labels)
    check_size(len(labels), len(chosen), name, in_memory=True)
    values = data.values[chosen]
    return _checked(labels.copy(data=np.asarray(values.toarray() if data.is_sparse else values).T), name)


def _chosen(matrix: xr.DataArray, settings: ReadSettings, name: str) -> list[int]:
    annotations = {key: each.tolist() for key, each in sample_annotations(matrix).items()}
    return choose_samples(annotations["sample"], annotations, settings, name)


def _checked(matrix: xr.DataArray, name: str) -> xr.DataArray:
    """The matrix, unless a value is infinite. A lazy one of ours was checked when it was made."""
    if sparse_of(matrix) or (matrix.chunks and matrix.attrs.get(STORED)):
        return matrix
    beyond = np.abs(matrix.data) > LARGEST_VALUE
    if read_here(beyond.any()):
        cell = matrix[np.unravel_index(int(read_here(beyond.argmax())), matrix.shape)].compute(scheduler="threads")
        raise bad_cell(f"{name}, gene {cell['gene'].item()}, sample {cell['sample'].item()}", str(cell.values), np.inf)
    return matrix


def _genes_only(matrix: xr.DataArray) -> xr.DataArray:
    """Without the rows that count unassigned reads, and those that a 10x run has for antibodies or guides."""
    ids, notes = matrix["gene"].values, []
    keep = np.ones(len(ids), bool)
    if tallies := _TALLY.findall("\n".join(["", *ids, ""])):
        keep &= ~pd.Index(ids).isin(tallies)
        notes.append(f"Left out tallies of unassigned reads: {listing(tallies)}.")
    for column in matrix.coords.values():
        if column.dims == ("gene",) and column.dtype == object and _GENES in column.values[[0, -1]]:
            keep &= (is_gene := column.values == _GENES)
            if not is_gene.all():
                notes.append(f"Left out features that are not genes: {listing(np.unique(column.values[~is_gene]))}.")
    if keep.all():
        return matrix
    kept = matrix.isel(gene=keep).assign_attrs(notes=[*matrix.attrs["notes"], *notes])
    return SparseMatrix.of(block[keep] for block in blocks_of(matrix)).label(kept) if sparse_of(matrix) else kept

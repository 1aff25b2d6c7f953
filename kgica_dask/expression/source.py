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
    r"^(?:X?__\w+|(?:N_|Unassigned_)?(?i:no_?features?|ambiguous|unmapped|multimapping|not_aligned|too_low_aqual"
    r"|alignment_not_unique)|Unassigned_\w+)$",
    re.MULTILINE,
)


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
    source: ExpressionSource, settings: ReadSettings, dtype: Any = np.float64, spill: IO[bytes] | None = None
) -> xr.DataArray:
    """Read any source. Text is parsed to `dtype`; what was left out is logged, and kept in the attribute `notes`."""
    name = name_of(source, "The matrix")
    matrix = _without_tallies(_read(source, settings, name, dtype, spill))
    if not matrix.size:
        raise InputError(f"{name} is empty: it has {matrix.shape[0]} genes and {matrix.shape[1]} samples.")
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
    if isinstance(source, str | os.PathLike):
        path, part = split_part(source)
        settings = replace(settings, sheet=part or settings.sheet)
        source = open_stored(path, settings, name)
        if source is None:
            matrix = read_table_file(path, settings, name, dtype, spill)
            # A table's columns are chosen before they are parsed, and its cells are checked as they are.
            return _chosen(matrix, settings, name) if settings.transpose else matrix
    if isinstance(source, pd.DataFrame):
        matrix = objects.from_frame(source, settings, name, dtype)
        return _chosen(matrix, settings, name) if settings.transpose else matrix
    if isinstance(source, xr.Dataset):
        source = only_matrix(source, settings.layer or settings.sheet, name)
    if isinstance(source, xr.DataArray):
        return _checked(_chosen(objects.from_array(source, settings, name), settings, name), name)
    if hasattr(source, "obs_names"):
        source = layer_of(source, settings.layer or settings.sheet, name)
    if not isinstance(source, AnnotatedMatrix):
        raise InputError(f"A matrix is a path, DataFrame, DataArray or AnnData object, not {type(source).__name__}.")
    check_size(len(source.var), len(source.obs), name, in_memory=True)
    values = source.values[np.arange(len(source.obs))]
    values = values.toarray() if source.is_sparse else np.asarray(values)
    if settings.transpose:
        matrix = objects.from_tables(values, source.obs, source.var, settings, name)
    else:
        matrix = objects.from_tables(values.T, source.var, source.obs, settings, name)
    return _checked(_chosen(matrix, settings, name), name)


def _chosen(matrix: xr.DataArray, settings: ReadSettings, name: str) -> xr.DataArray:
    if not (settings.keep_samples or settings.drop_samples):
        return matrix
    annotations = {key: each.tolist() for key, each in sample_annotations(matrix).items()}
    return matrix.isel(sample=choose_samples(annotations["sample"], annotations, settings, name))


def _checked(matrix: xr.DataArray, name: str) -> xr.DataArray:
    """The matrix, unless a value is infinite. A lazy one of ours was checked when it was made."""
    if matrix.chunks and matrix.attrs.get(STORED):
        return matrix
    if (beyond := np.abs(matrix.data) > LARGEST_VALUE).any():
        cell = matrix[np.unravel_index(int(beyond.argmax()), matrix.shape)]
        raise bad_cell(f"{name}, gene {cell['gene'].item()}, sample {cell['sample'].item()}", str(cell.values), np.inf)
    return matrix


def _without_tallies(matrix: xr.DataArray) -> xr.DataArray:
    """Counting programs add rows for the reads that they gave to no gene."""
    ids = matrix["gene"].values
    tallies = _TALLY.findall("\n".join(ids))
    if not tallies:
        return matrix
    note = f"Left out tallies of unassigned reads: {listing(tallies)}."
    return matrix.isel(gene=~pd.Index(ids).isin(tallies)).assign_attrs(notes=[*matrix.attrs["notes"], note])

"""Reading and checking the labelled samples of a fit."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.diagnosis.labels import Labels
from kgica_dask.diagnosis.patients import (
    FEWEST_PATIENTS,
    Patients,
    coinciding_columns,
    find_patients,
    patients_by_class,
)
from kgica_dask.diagnosis.preprocessing import Preprocessing, by_gene
from kgica_dask.diagnosis.settings import NO_PATIENTS, FitRequest
from kgica_dask.errors import InputError, listing
from kgica_dask.expression.prepare import Expression
from kgica_dask.expression.scale import decide_scale, mask_undetected, read_here
from kgica_dask.expression.source import ExpressionSource, read_matrix
from kgica_dask.expression.sparse import check_fits_dense
from kgica_dask.genes.identifiers import IdMapSource, index_genes
from kgica_dask.numeric.arrays import Integers
from kgica_dask.reading.settings import ReadSettings

# Words for the unaffected class, the surest first: "triple negative" is a disease when the other class is "normal".
_UNAFFECTED = (
    "(?<!non )(normal|control|ctrl|healthy|benign|adjacent|untreated|unaffected|vehicle|mock|wt|wild ?type)s?",
    r"negative|neg|non\w*|no|not|n|false",
)


@dataclass(frozen=True)
class Cohort:
    stored: NDArray[Any]
    """Over (sample, gene), as in the file, with genes sorted by id."""
    logged: bool
    zero_is_missing: bool
    genes: NDArray[np.object_]
    samples: NDArray[np.object_]
    classes: list[str]
    labels: Integers
    patients: Integers
    positive: int | None
    """The class that the headline sensitivity refers to; None for the mean over classes."""
    symbols: dict[str, str]
    """By id, where the file has a column of them."""
    coinciding: dict[str, float]
    """Other columns of the sheet that nearly tell the class, with the balanced accuracy of each."""
    listed: frozenset[str] | None
    """The known genes, or the fixed list."""
    notes: list[str]

    def listed_genes(self) -> Integers | None:
        """Their columns."""
        if self.listed is None:
            return None
        columns = np.flatnonzero(pd.Index(self.genes).isin(self.listed))
        if not len(columns):
            raise InputError(f"The second cohort measures none of the listed genes: {listing(sorted(self.listed))}.")
        return columns


def read_whole(source: ExpressionSource, settings: ReadSettings, id_map: IdMapSource | None) -> xr.DataArray:
    """A matrix with all its values in memory."""
    matrix = read_matrix(source, settings, id_map=id_map)
    check_fits_dense(matrix, "Diagnosis")
    return matrix.copy(deep=False, data=read_here(matrix.data))


def read_cohort(request: FitRequest) -> Cohort:
    matrix = read_whole(request.expression, request, request.id_map)
    samples = matrix["sample"].values
    described = Labels(request.labels, matrix, request.expression)
    given = described.read(request.label_column)
    classes, labels = np.unique(given, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"Every sample has the label '{classes[0]}'. Diagnosis needs at least two classes.")
    _check_sizes(list(classes), np.bincount(labels), "samples")

    as_given = matrix.values
    scale = decide_scale(as_given) if request.scale == "auto" else request.scale
    values, logged = mask_undetected(as_given, scale), scale == "log"
    measured = np.isfinite(values) if logged else values > 0
    if len(empty := samples[~measured.any(0)]):
        raise InputError(f"Nothing was measured in {listing(empty)}. Leave them out with --drop-samples.")
    index = index_genes(matrix, request.id_map)
    names = index.ids if request.id_map is None else index.labels
    frame = by_gene(values, names, ~index.unmapped)
    if len(frame) < 2:
        raise InputError("A panel needs at least two genes, and the matrix has one.")
    has_symbols = index.symbols and request.id_map is None
    stored = frame.to_numpy().T

    notes = [*matrix.attrs["notes"], *index.notes]
    if index.unmapped.any():
        notes.append(f"Left out {index.unmapped.sum():,} control probes and probes to which the id map gives no gene.")
    if values is not as_given:
        notes.append("Zeros stand far below every other value, so they were taken as missing.")
    listed = None
    for source, what in ((request.known, "Known genes"), (request.genes, "Listed genes")):
        if source is not None:
            rows = Expression(matrix, np.arange(len(names)), index, scale, notes).match_genes(source, what).rows
            listed = frozenset(names[row] for row in rows)

    sheet = described.annotations().drop(columns=given.name, errors="ignore")
    patients = _patients(request.patient, described, sheet, stored, logged, labels)
    held_together = f"Samples {' and those '.join(patients.reasons)} were held out together (see --patient)."
    _check_sizes(list(classes), patients_by_class(labels, patients.codes), "patients", held_together)
    return Cohort(
        stored=stored,
        logged=logged,
        zero_is_missing=values is not as_given,
        genes=frame.index.to_numpy(),
        samples=samples,
        classes=list(classes),
        labels=labels,
        patients=patients.codes,
        positive=_positive_class(list(classes), request.positive),
        symbols=dict(zip(index.ids, index.symbols or (), strict=True)) if has_symbols else {},
        coinciding=coinciding_columns(sheet, labels, patients.codes),
        listed=listed,
        notes=[*notes, *([held_together] if patients.reasons else [])],
    )


def _patients(
    column: str | None, described: Labels, sheet: pd.DataFrame, stored: NDArray[Any], logged: bool, labels: Integers
) -> Patients:
    """A patient on both sides of a fold is a leak, so patients are looked for without being asked."""
    if column == NO_PATIENTS:
        return Patients(np.arange(len(labels)), [])
    named = None if column is None else described.read(column)
    values = Preprocessing.default(logged=logged, relative=True, genes=stored.shape[1]).apply(stored)
    return find_patients(values, labels, sheet, named)


def _check_sizes(classes: list[str], sizes: Integers, unit: str, cause: str = "") -> None:
    few = [f"'{name}' has {size}" for name, size in zip(classes, sizes, strict=True) if size < FEWEST_PATIENTS]
    if not few:
        return
    remedy = (
        f"{cause} If the samples are independent, give --patient 'none'."
        if cause
        else "Check the labels' spelling and --label-column, or leave a class out with --drop-samples."
    )
    raise InputError(f"Too few {unit}: each class needs at least {FEWEST_PATIENTS}, and {listing(few)}. {remedy}")


def _positive_class(classes: list[str], wanted: str | None) -> int | None:
    if wanted in classes:
        return classes.index(wanted)
    if wanted is not None:
        raise InputError(f"There is no class '{wanted}' to call positive. Choose from: {listing(classes, 20)}.")
    if len(classes) > 2:
        return None
    for words in _UNAFFECTED:
        first, second = (bool(re.search(rf"\b({words})\b", re.sub("[_-]", " ", name.lower()))) for name in classes)
        if first != second:
            return int(first)
    return 1

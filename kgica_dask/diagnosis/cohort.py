"""Reading and checking the labelled samples of a fit."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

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
from kgica_dask.expression.scale import decide_scale
from kgica_dask.expression.source import read_matrix, sample_annotations
from kgica_dask.genes.identifiers import index_genes
from kgica_dask.numeric.arrays import Integers
from kgica_dask.reading.samples import read_labels, read_sample_sheet
from kgica_dask.reading.text import is_workbook
from kgica_dask.storage.sources import split_part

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
    notes: list[str]


def read_cohort(request: FitRequest) -> Cohort:
    matrix = read_matrix(request.expression, request)
    samples = matrix["sample"].values
    given = read_labels(request.labels, samples, request.label_column)
    classes, labels = np.unique(given, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"Every sample has the label '{classes[0]}'. Diagnosis needs at least two classes.")
    _check_sizes(list(classes), np.bincount(labels), "samples")

    values = matrix.values
    logged = (decide_scale(values) if request.scale == "auto" else request.scale) == "log"
    measured = np.isfinite(values) if logged else values > 0
    if len(empty := samples[~measured.any(0)]):
        raise InputError(f"Nothing was measured in {listing(empty)}. Leave them out with --drop-samples.")
    index = index_genes(matrix, request.id_map)
    frame = by_gene(values, index.ids if request.id_map is None else index.labels)
    if len(frame) < 2:
        raise InputError("A panel needs at least two genes, and the matrix has one.")
    has_symbols = index.symbols and request.id_map is None
    stored = frame.to_numpy().T

    sheet = _annotations(request.labels, matrix).drop(columns=given.name, errors="ignore")
    patients = _patients(request, stored, logged, labels, sheet)
    held_together = f"Samples {' and those '.join(patients.reasons)} were held out together (see --patient)."
    _check_sizes(list(classes), patients_by_class(labels, patients.codes), "patients", held_together)
    return Cohort(
        stored=stored,
        logged=logged,
        genes=frame.index.to_numpy(),
        samples=samples,
        classes=list(classes),
        labels=labels,
        patients=patients.codes,
        positive=_positive_class(list(classes), request.positive),
        symbols=dict(zip(index.ids, index.symbols or (), strict=True)) if has_symbols else {},
        coinciding=coinciding_columns(sheet, labels, patients.codes),
        notes=[*matrix.attrs["notes"], *([held_together] if patients.reasons else [])],
    )


def _annotations(labels: Any, matrix: xr.DataArray) -> pd.DataFrame:
    """All that the labels' table and the matrix say of each sample, as text."""
    samples = matrix["sample"].values
    own = pd.DataFrame(sample_annotations(matrix), dtype=object).set_index(pd.Index(samples, dtype=object))
    if isinstance(labels, str | os.PathLike):
        path = split_part(labels)[0]
        labels = labels if is_workbook(path) else path
    elif not isinstance(labels, pd.DataFrame):
        return own
    sheet = pd.concat([read_sample_sheet(labels, samples), own], axis=1)
    return sheet.loc[:, ~sheet.columns.duplicated()]


def _patients(
    request: FitRequest, stored: NDArray[Any], logged: bool, labels: Integers, sheet: pd.DataFrame
) -> Patients:
    """A patient on both sides of a fold is a leak, so patients are looked for without being asked."""
    if request.patient == NO_PATIENTS:
        return Patients(np.arange(len(labels)), [])
    named = None if request.patient is None else read_labels(request.labels, sheet.index, request.patient)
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

"""Reading and checking the labelled samples of a fit."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgica_dask.diagnosis.preprocessing import by_gene
from kgica_dask.diagnosis.settings import NO_PATIENTS, FitRequest
from kgica_dask.errors import InputError, listing
from kgica_dask.expression.prepare import index_genes
from kgica_dask.expression.scale import decide_scale
from kgica_dask.genes.identifiers import IdMapSource
from kgica_dask.numeric.arrays import Integers
from kgica_dask.reading.expression import ExpressionSource, read_matrix
from kgica_dask.reading.individuals import individual_columns
from kgica_dask.reading.samples import read_labels

FEWEST_PATIENTS = 3
"""In a class: one to hold out, one to choose the panel's size and one to fit."""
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
    notes: list[str]


def read_cohort(expression: ExpressionSource, labels: Any, id_map: IdMapSource | None, settings: FitRequest) -> Cohort:
    matrix = read_matrix(expression, settings)
    samples, values = matrix["sample"].values, matrix.values
    given = read_labels(labels, samples, settings.label_column)
    classes, codes = np.unique(given, return_inverse=True)
    # A patient on both sides of a fold is a leak, so a column of patients is used without being asked for.
    column = settings.patient or next(
        (each for each in individual_columns(labels, samples) if each != given.name), NO_PATIENTS
    )
    grouped = column != NO_PATIENTS
    patients = pd.factorize(read_labels(labels, samples, column))[0] if grouped else np.arange(len(samples))
    _check_classes(list(classes), codes, patients, f"patients in '{column}' (see --patient)" if grouped else "samples")
    logged = (decide_scale(values) if settings.scale == "auto" else settings.scale) == "log"
    if len(empty := samples[~(np.isfinite(values) if logged else values > 0).any(0)]):
        raise InputError(f"Nothing was measured in {listing(empty)}. Leave them out with --drop-samples.")
    index = index_genes(matrix, id_map)
    frame = by_gene(values, index.ids if id_map is None else index.labels)
    symbols = dict(zip(index.ids, index.symbols, strict=True)) if index.symbols and id_map is None else {}
    if len(frame) < 2:
        raise InputError("A panel needs at least two genes, and the matrix has one.")
    positive = _positive_class(list(classes), settings.positive)
    stored, genes, notes = frame.to_numpy().T, frame.index.to_numpy(), list(matrix.attrs["notes"])
    if grouped:
        notes.append(f"Samples with one value of '{column}' were held out together (see --patient).")
    return Cohort(stored, logged, genes, samples, list(classes), codes, patients, positive, symbols, notes)


def _check_classes(classes: list[str], labels: Integers, patients: Integers, unit: str) -> None:
    if len(classes) < 2:
        raise InputError(f"Every sample has the label '{classes[0]}'. Diagnosis needs at least two classes.")
    counts = [len(set(patients[labels == k])) for k in range(len(classes))]
    if few := [f"'{name}' has {count}" for name, count in zip(classes, counts, strict=True) if count < FEWEST_PATIENTS]:
        raise InputError(
            f"Too few {unit}: each class needs at least {FEWEST_PATIENTS}, and {listing(few)}. Check the labels' "
            "spelling and --label-column, or leave a class out with --drop-samples."
        )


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

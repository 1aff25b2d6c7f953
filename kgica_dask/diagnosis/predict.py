"""Diagnosing new samples. By default a call depends on the sample's own values of the panel genes alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.diagnosis import metrics
from kgica_dask.diagnosis.agreement import FIGURES, agreement, class_numbers
from kgica_dask.diagnosis.labels import Labels
from kgica_dask.diagnosis.model import Model, read_model
from kgica_dask.diagnosis.settings import PredictRequest
from kgica_dask.diagnosis.shift import FEWEST_SAMPLES, departures, measure_shift, recentred
from kgica_dask.diagnosis.tables import prediction_files, prediction_headline
from kgica_dask.diagnosis.variables import VARIABLES
from kgica_dask.errors import InputError, listing
from kgica_dask.expression.scale import decide_scale, read_here
from kgica_dask.expression.source import read_matrix
from kgica_dask.genes.identifiers import GeneIndex, index_genes
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.wording import logger

log = logger(__name__)


@keywords_of(PredictRequest)
def predict_diagnosis(request: PredictRequest) -> xr.Dataset:
    """Give each sample the class of its nearest pattern, and say whether the cohort as a whole has shifted.

    The model may also be the result of `fit_diagnosis`.

    Returns
    -------
    xarray.Dataset
        `sample_called`, `margin` and `distance`, by sample. The attribute `summary` has `cohort_shifted` and, if
        there are labels, the accuracy and AUC with their intervals, and the samples that were called `wrong`.

    Examples
    --------
    >>> model = fit_diagnosis(tumours, labels, repeats=1, permutations=0)
    >>> calls = predict_diagnosis(model, tumours, labels.replace("tumour", "case"), class_map={"case": "tumour"})
    >>> calls["sample_called"].dims
    ('sample',)
    >>> calls.attrs["summary"]["cohort_shifted"]
    False
    """
    return ANALYSIS.run(request)


@dataclass(frozen=True)
class NewCohort:
    """Samples to diagnose, as they are stored."""

    matrix: xr.DataArray
    index: GeneIndex
    scale: str
    """As the user gave it, or 'auto'."""
    scale_option: str = "--scale"

    def rows(self, genes: Sequence[str]) -> list[list[int]]:
        """The rows that measure each gene; none where the matrix lacks it."""
        exact: dict[str, list[int]] = {}
        for row, names in enumerate(zip(self.index.ids, self.index.labels, strict=True)):
            for name in set(names):
                exact.setdefault(name, []).append(row)
        return [exact.get(gene) or self.index.positions(gene) for gene in genes]

    def stored(self, genes: Sequence[str], zero_is_missing: bool) -> Doubles:
        """Values over (sample, gene). As in a fit, the rows of one gene are averaged."""
        rows = self.rows(genes)
        if missing := [gene for gene, found in zip(genes, rows, strict=True) if not found]:
            raise InputError(
                f"The matrix lacks {len(missing)} of the model's {len(genes)} genes: {listing(missing, 20)}. Its ids "
                f"look like {listing(self.index.ids[:3])}. Give --id-map for ids of another kind, or try an "
                "alternative model."
            )
        values = read_here(self.matrix.data[np.concatenate(rows)]).astype(np.float64)
        if zero_is_missing:
            values[values == 0] = np.nan
        starts = np.cumsum([0, *map(len, rows[:-1])])
        counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.intp)
        means: Doubles = np.add.reduceat(np.nan_to_num(values), starts) / np.where(counts, counts, np.nan)
        return means.T


def predict(request: PredictRequest) -> xr.Dataset:
    model = read_model(request.model)
    matrix = read_matrix(request.expression, request, id_map=request.id_map)
    truth = None
    if request.labels is not None:
        given = Labels(request.labels, matrix, request.expression).read(request.label_column)
        truth = class_numbers(given, list(model.patterns), request.class_map)
    cohort = NewCohort(matrix, index_genes(matrix, request.id_map), request.scale)
    result = diagnose_cohort(model, cohort, truth, recentre=request.recentre)
    for note in result.attrs["notes"]:
        log.warning("%s", note)
    return describe(result, summary=result.attrs["summary"], notes=[*matrix.attrs["notes"], *result.attrs["notes"]])


def diagnose_cohort(model: Model, cohort: NewCohort, truth: Integers | None, *, recentre: bool = False) -> xr.Dataset:
    """The calls, with the attributes `summary` and `notes`."""
    samples, classes = cohort.matrix["sample"].values, list(model.patterns)
    stored = cohort.stored(model.genes, model.zero_is_missing)
    if cohort.scale == "auto":
        _check_scale(model, stored, cohort)
    logged = model.preprocessing.logged if cohort.scale == "auto" else cohort.scale == "log"
    values = _preprocessed(model, stored, logged)
    distances = _distances(model, values)
    departure = departures(model, values, distances)
    shift = measure_shift(model, departure, distances)
    is_called = ~np.isnan(distances[:, 0])
    if recentre:
        if is_called.sum() < FEWEST_SAMPLES:
            raise InputError(f"--recentre needs a cohort of {FEWEST_SAMPLES} or more samples, from all the classes.")
        values[is_called] = recentred(model, values[is_called])
        distances = _distances(model, values)

    called = np.where(is_called, distances.argmin(1), len(classes))
    far = distances.min(1) > model.distance_limit
    variables = {
        "sample_called": np.array([*classes, ""], object)[called],
        "distance": distances,
        "margin": metrics.class_margins(distances).max(1),
        "far": far,
        "missing_genes": np.isnan(stored).sum(1),
        "expression": values.T,
        "departure": departure.T,
        "pattern": model.panel().patterns,
    }
    summary: dict[str, Any] = {
        "n_samples": len(samples),
        "counts": {name: np.sum(called == k) for k, name in enumerate(classes)},
        "n_far": far.sum(),
        "distance_limit": model.distance_limit,
        "relative": model.preprocessing.relative,
        "cohort_shifted": shift.is_clear,
        "cohort_shift": shift.size,
        "recentred": recentre,
        **dict.fromkeys(FIGURES),
    }
    if truth is not None:
        variables["sample_label"] = np.array(classes, object)[truth]
        variables["confusion"] = metrics.confusion(called, truth, len(classes) + 1)[:-1, :-1]
        summary |= agreement(distances, called, truth, list(samples))
    notes = []
    if gappy := [gene for gene, column in zip(model.genes, stored.T, strict=True) if np.isnan(column).any()]:
        notes.append(f"Panel genes with missing values, left out of those samples' distances: {listing(gappy, 20)}.")
    result = VARIABLES.dataset(**variables, sample=samples, label=classes, called=classes, gene=model.genes)
    return result.assign_attrs(summary=summary, notes=notes)


def _preprocessed(model: Model, stored: Doubles, logged: bool) -> Floats:
    if logged and not model.preprocessing.logged:
        stored = np.exp2(np.minimum(stored, 1000))
    elif model.preprocessing.logged and not logged:
        # Logs that a model was fitted on were made with an unknown floor; 1 is the usual one, where values reach zero.
        stored = np.log2(np.where(stored <= 0, 1, stored))
    return model.preprocessing.apply(stored)


def _distances(model: Model, values: Floats) -> Doubles:
    """They are NaN for a sample that lacks half of the panel."""
    distances = model.panel().own_distances(values)
    distances[2 * np.isnan(values).sum(1) >= len(model.genes)] = np.nan
    return distances


def _check_scale(model: Model, stored: Doubles, cohort: NewCohort) -> None:
    """Values are read as the model's were. Guessing from the file would let one sample change another's result."""
    logged = model.preprocessing.logged
    same, other = (_distances(model, _preprocessed(model, stored, each)).min(1) for each in (logged, not logged))
    if np.sum(other < same) > np.sum(same < other) and _look_logged(cohort.matrix) != logged:
        theirs, ours = ("unlogged", "logged") if logged else ("logged", "unlogged")
        raise InputError(
            f"The model was fitted on {ours} values, and these look {theirs}. Say which they are: "
            f"{cohort.scale_option} log for log2 values, or {cohort.scale_option} intensity for unlogged ones."
        )


def _look_logged(matrix: xr.DataArray) -> bool:
    """Intensities from a dim scanner may be as small as logs, but they keep their long upper tail."""
    values = read_here(matrix.data[:, :50])
    quartile, top = np.quantile(values[values > 0], [0.75, 0.99]) if (values > 0).any() else (1, 1)
    return decide_scale(values) == "log" and bool(top < 5 * quartile)


ANALYSIS = Analysis("predict", PredictRequest, predict, prediction_files, prediction_headline)

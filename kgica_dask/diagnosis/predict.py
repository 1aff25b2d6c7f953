"""Diagnosing new samples. A result depends on the sample's own values of the panel genes, and on nothing else."""

import numpy as np
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.diagnosis import metrics
from kgica_dask.diagnosis.model import Model, read_model
from kgica_dask.diagnosis.settings import PredictRequest
from kgica_dask.diagnosis.tables import prediction_files, prediction_headline
from kgica_dask.diagnosis.variables import VARIABLES
from kgica_dask.errors import InputError, listing
from kgica_dask.expression.scale import decide_scale
from kgica_dask.expression.source import read_matrix
from kgica_dask.genes.identifiers import IdMapSource, index_genes
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Doubles, Floats
from kgica_dask.reading.samples import read_labels
from kgica_dask.wording import logger

log = logger(__name__)


@keywords_of(PredictRequest)
def predict_diagnosis(request: PredictRequest) -> xr.Dataset:
    """Give each sample the class of its nearest pattern, and the accuracy if there are labels.

    The model may also be the result of `fit_diagnosis`.

    Returns
    -------
    xarray.Dataset
        `sample_called`, `margin` and `distance`, by sample.

    Examples
    --------
    >>> model = fit_diagnosis(tumours, labels, repeats=1, permutations=0)
    >>> predict_diagnosis(model, tumours)["sample_called"].dims
    ('sample',)
    """
    return ANALYSIS.run(request)


def predict(request: PredictRequest) -> xr.Dataset:
    fitted = read_model(request.model)
    matrix = read_matrix(request.expression, request)
    samples, classes = matrix["sample"].values, list(fitted.patterns)
    stored = _panel_values(matrix, fitted.genes, request.id_map)
    if request.scale == "auto":
        _check_scale(fitted, stored, matrix)
    logged = fitted.preprocessing.logged if request.scale == "auto" else request.scale == "log"
    values, distances = _measure(fitted, stored, logged)
    known = ~np.isnan(distances[:, 0])
    called = np.where(known, distances.argmin(1), len(classes))
    variables = {
        "sample_called": np.array([*classes, ""], object)[called],
        "distance": distances,
        "margin": metrics.class_margins(distances).max(1),
        "far": distances.min(1) > fitted.distance_limit,
        "missing_genes": np.isnan(stored).sum(1),
        "expression": values.T,
        "pattern": fitted.panel().patterns,
    }
    summary = {
        "n_samples": len(samples),
        "counts": {name: np.sum(called == k) for k, name in enumerate(classes)},
        "n_far": variables["far"].sum(),
        "distance_limit": fitted.distance_limit,
        "relative": fitted.preprocessing.relative,
        **dict.fromkeys(["n_correct", "accuracy", "balanced_accuracy"]),
    }
    if request.labels is not None:
        given = variables["sample_label"] = read_labels(request.labels, samples, request.label_column).to_numpy(object)
        if strange := sorted(set(given) - set(classes)):
            raise InputError(f"The labels {listing(strange)} are not the model's classes: {listing(classes, 20)}.")
        truth = np.array([classes.index(label) for label in given])
        variables["confusion"] = metrics.confusion(called, truth, len(classes) + 1)[:-1, :-1]
        summary["n_correct"], summary["accuracy"] = np.sum(called == truth), np.mean(called == truth)
        summary["balanced_accuracy"] = metrics.balanced_accuracy(called, truth)
    notes = []
    if gappy := [gene for gene, column in zip(fitted.genes, stored.T, strict=True) if np.isnan(column).any()]:
        notes.append(f"Panel genes with missing values, left out of those samples' distances: {listing(gappy, 20)}.")
    for note in notes:
        log.warning("%s", note)
    result = VARIABLES.dataset(**variables, sample=samples, label=classes, called=classes, gene=fitted.genes)
    return describe(result, summary=summary, notes=[*matrix.attrs["notes"], *notes])


def _panel_values(matrix: xr.DataArray, genes: list[str], id_map: IdMapSource | None) -> Doubles:
    """Stored values over (sample, panel gene). As in a fit, the rows of one gene are averaged."""
    index = index_genes(matrix, id_map)
    ids, symbols = np.array(index.ids, object), np.array(index.labels, object)
    found = {}
    for gene in genes:
        exact = np.flatnonzero((ids == gene) | (symbols == gene))
        found[gene] = exact if len(exact) else index.match([gene]).rows
    if missing := [gene for gene in genes if not len(found[gene])]:
        raise InputError(
            f"The matrix lacks {len(missing)} of the model's {len(genes)} genes: {listing(missing, 20)}. Its ids look "
            f"like {listing(index.ids[:3])}. Give --id-map for ids of another kind, or try an alternative model."
        )
    means = [matrix[found[gene]].astype(np.float64).mean("gene").values for gene in genes]
    return np.stack(means, axis=1)


def _measure(model: Model, stored: Doubles, logged: bool) -> tuple[Floats, Doubles]:
    """Preprocessed values, and distances, which are NaN for a sample that lacks half of the panel."""
    if logged and not model.preprocessing.logged:
        stored = np.exp2(np.minimum(stored, 1000))
    elif model.preprocessing.logged and not logged:
        # Logs that a model was fitted on were made with an unknown floor; 1 is the usual one, where values reach zero.
        stored = np.log2(np.where(stored > 0, stored, np.where(np.isnan(stored), np.nan, 1)))
    values, distances = model.panel().measure(stored)
    distances[2 * np.isnan(values).sum(1) >= len(model.genes)] = np.nan
    return values, distances


def _check_scale(model: Model, stored: Doubles, matrix: xr.DataArray) -> None:
    """Values are read as the model's were. Guessing from the file would let one sample change another's result."""
    logged = model.preprocessing.logged
    same, other = (_measure(model, stored, each)[1].min(1) for each in (logged, not logged))
    if np.sum(other < same) > np.sum(same < other) and _look_logged(matrix) != logged:
        theirs, ours = ("unlogged", "logged") if logged else ("logged", "unlogged")
        raise InputError(
            f"The model was fitted on {ours} values, and these look {theirs}. Say which they are: --scale log for "
            "log2 values, or --scale intensity for unlogged ones."
        )


def _look_logged(matrix: xr.DataArray) -> bool:
    """Intensities from a dim scanner may be as small as logs, but they keep their long upper tail."""
    values = matrix[:, :50].values
    quartile, top = np.quantile(values[values > 0], [0.75, 0.99]) if (values > 0).any() else (1, 1)
    return decide_scale(values) == "log" and bool(top < 5 * quartile)


ANALYSIS = Analysis("predict", PredictRequest, predict, prediction_files, prediction_headline)

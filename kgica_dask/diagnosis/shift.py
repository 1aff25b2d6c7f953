"""A new cohort as a whole, without its labels: whether it has moved from the training cohort, and moving it back."""

from dataclasses import dataclass

import numpy as np

from kgica_dask.diagnosis.model import Model
from kgica_dask.diagnosis.panel import Panel
from kgica_dask.numeric.arrays import Doubles, Floats

FEWEST_SAMPLES = 5
LEAST_SHIFT = 0.5
"""A smaller shift is not reported, however sure it is."""
CHANCE_FACTOR = 2.0
"""A shift must be this many times the size that sampling alone is expected to give."""
ASSUMED_CLASS_SIZE = 10
"""For a model that doesn't say how many samples it was fitted on."""
RECENTRING_ROUNDS = 10


@dataclass(frozen=True)
class Shift:
    size: float | None
    """The cohort's mean departure from the patterns, over the spread of its samples. None if it can't be measured."""
    is_clear: bool


def departures(model: Model, values: Floats, distances: Doubles) -> Doubles:
    """Over (sample, gene): each value less the nearest pattern's, at the same overall level. NaN without a call."""
    panel, is_called = model.panel(), ~np.isnan(distances[:, 0])
    called, found = distances[is_called].argmin(1), np.full(values.shape, np.nan)
    found[is_called] = panel.levelled(values[is_called], called) - panel.patterns[called]
    return found


def measure_shift(model: Model, residuals: Doubles, distances: Doubles) -> Shift:
    """Only departures that no mix of the classes could cause are counted, so a cohort of one class is not shifted."""
    is_called = ~np.isnan(distances[:, 0])
    residuals, distances, count = residuals[is_called], distances[is_called], int(is_called.sum())
    if count < FEWEST_SAMPLES:
        return Shift(None, False)
    mostly_far = bool(np.mean(distances.min(1) > model.distance_limit) > 0.5)
    panel, called = model.panel(), distances.argmin(1)
    mean = _gene_means(residuals)
    unexplained = _unexplained_directions(panel)
    # The paper's patterns are not on the data's scale, so every cohort departs from them.
    if model.protocol == "paper" or not unexplained.shape[1]:
        return Shift(None, mostly_far)
    scatter = np.nan_to_num(residuals - mean) @ unexplained
    size = float(np.linalg.norm(mean @ unexplained) / np.sqrt(np.sum(scatter**2) / (count - 1) + 1e-12))
    # Both the cohort's mean and the patterns are estimates. The fewer the directions, the wilder their errors.
    shares = np.bincount(called, minlength=len(panel.patterns)) / count
    chance = np.sqrt(1 / count + np.sum(shares**2 / np.array(model.class_sizes or ASSUMED_CLASS_SIZE)))
    bar = max(LEAST_SHIFT, chance * CHANCE_FACTOR * (1 + 1 / unexplained.shape[1] ** 2))
    return Shift(size, mostly_far or bool(size > bar))


def recentred(model: Model, values: Floats) -> Floats:
    """Move each gene so that the cohort's centre is the patterns' mean.

    The centre starts as the samples' mean. It then becomes the mean of the classes as called, so that a large class
    doesn't pull it.
    """
    panel = model.panel()
    levelled = panel.levelled(values, None)
    centre = _gene_means(levelled)
    for _ in range(RECENTRING_ROUNDS):
        moved: Floats = (levelled - centre + panel.patterns.mean(0)).astype(np.float32)
        called = panel.own_distances(moved).argmin(1)
        filled = np.where(np.isnan(levelled), centre, levelled)
        centre = np.mean([filled[called == k].mean(0) for k in np.unique(called)], 0)
    return moved


def _gene_means(values: Floats | Doubles) -> Doubles:
    means: Doubles = np.nansum(values, 0, np.float64) / np.maximum(np.sum(~np.isnan(values), 0), 1)
    return means


def _unexplained_directions(panel: Panel) -> Doubles:
    """Columns that measure, in units of noise, what is neither a difference of classes nor a sample's overall level."""
    whitening = np.linalg.inv(np.linalg.cholesky(panel.covariance))
    explained = list(panel.patterns[1:] - panel.patterns[0])
    if panel.preprocessing.relative:
        explained.append(panel.response(panel.patterns).mean(0))
    axes = np.linalg.svd(whitening @ np.transpose(explained))[0]
    directions: Doubles = whitening.T @ axes[:, len(explained) :]
    return directions

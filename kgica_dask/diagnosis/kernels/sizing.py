"""Fitting a panel and choosing its size, in one call: with many short calls, threads only queue for the GIL."""

from typing import NamedTuple

import numpy as np

from kgica_dask.diagnosis.kernels.markers import class_moments
from kgica_dask.diagnosis.kernels.panels import Goal, Grown, fit_panel
from kgica_dask.diagnosis.kernels.patterns import pattern_distances
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers
from kgica_dask.numeric.compiled import inner, kernel, pasted


class Folded(NamedTuple):
    """A labelled cohort in folds, with the moments of each fold and of all samples."""

    values: Floats
    by_gene: Floats
    gram: Doubles
    labels: Integers
    fold_of: Integers
    fold_moments: Floats
    moments: Floats


@kernel
def fit_sized(
    cohort: Folded, held: Flags, barred: Flags, goal: Goal, sizes: Integers, target: float, keep_markers: bool
) -> tuple[Integers, Doubles, Doubles, int]:
    """The largest panel without the `held` samples, and which of the sizes to keep of it.

    That is the smallest whose balanced accuracy over the remaining folds reaches the target, or else the largest.
    With `keep_markers` it is no smaller than the number of clear markers: more genes average out a laboratory's biases.
    """
    panel = _fit(cohort, held, barred, goal)
    labels, largest, step = cohort.labels, len(sizes) - 1, 0
    while keep_markers and step < largest and sizes[step] < panel.markers:
        step += 1

    counts, errors, present = np.zeros(len(cohort.moments)), np.zeros(len(sizes)), 0
    for row in range(len(held)):
        if not held[row]:
            present += counts[labels[row]] == 0
            counts[labels[row]] += 1
    allowed = (1 - target) * present + 1e-9
    both, rows = np.empty(len(held), np.bool_), np.empty(len(held), np.int64)
    for fold in range(len(cohort.fold_moments)):
        count = 0
        for row in range(len(held)):
            both[row] = held[row] or cohort.fold_of[row] == fold
            rows[count] = row
            count += both[row] and not held[row]
        # Errors only grow, so the first fold or two usually settle it.
        if count and step < largest:
            genes, patterns, covariance, _ = _fit(cohort, both, barred, goal)
            found = pattern_distances(
                cohort.values, rows[:count], genes, patterns, covariance, sizes[:largest], goal.relative, goal.floor
            )
            for size in range(largest):
                for at in range(count):
                    if found[size, at].argmin() != labels[rows[at]]:
                        errors[size] += 1 / counts[labels[rows[at]]]
            while errors[step] > allowed:
                step += 1
    return panel.genes, panel.patterns, panel.covariance, step


@pasted
def _fit(cohort: Folded, held: Flags, barred: Flags, goal: Goal) -> Grown:
    return fit_panel(_training_moments(cohort, held), cohort.by_gene, cohort.gram, cohort.labels, held, barred, goal)


@inner
def _training_moments(cohort: Folded, held: Flags) -> Floats:
    moments, rows = cohort.moments.copy(), np.empty(len(held), np.int64)
    rest = moments.ravel()
    for fold in range(len(cohort.fold_moments)):
        count = members = 0
        for row in range(len(held)):
            rows[count] = row
            members += cohort.fold_of[row] == fold
            count += cohort.fold_of[row] == fold and held[row]
        if count:
            part = cohort.fold_moments[fold].ravel()
            if count < members:
                part = class_moments(cohort.values, cohort.labels, rows[:count], len(moments)).ravel()
            for at in range(len(rest)):
                rest[at] -= part[at]
    return moments

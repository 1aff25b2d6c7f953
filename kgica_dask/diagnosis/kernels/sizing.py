"""Fitting a panel and choosing its size, in one call: with many short calls, threads only queue for the GIL."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.kernels.markers import class_moments
from kgica_dask.diagnosis.kernels.panels import fit_panel
from kgica_dask.diagnosis.kernels.patterns import pattern_distances
from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.numeric.compiled import kernel

Mask = NDArray[np.bool_]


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
    cohort: Folded, held: Mask, barred: Mask, sizes: Integers, target: float, relative: bool, floor: float
) -> tuple[Integers, Doubles, Doubles, int]:
    """The largest panel without the `held` samples, and which of the sizes to keep of it.

    That is the smallest whose balanced accuracy over the remaining folds reaches the target, or else the largest.
    """
    labels, largest = cohort.labels, len(sizes) - 1
    counts, errors, present = np.zeros(len(cohort.moments)), np.zeros(len(sizes)), 0
    for row in range(len(held)):
        if not held[row]:
            present += counts[labels[row]] == 0
            counts[labels[row]] += 1
    allowed, step = (1 - target) * present + 1e-9, 0
    both, rows = np.empty(len(held), np.bool_), np.empty(len(held), np.int64)
    for fold in range(len(cohort.fold_moments)):
        count = 0
        for row in range(len(held)):
            both[row] = held[row] or cohort.fold_of[row] == fold
            rows[count] = row
            count += both[row] and not held[row]
        # Errors only grow, so the first fold or two usually settle it.
        if count and step < largest:
            genes, patterns, covariance = _fit(cohort, both, barred, sizes[largest], relative, floor)
            found = pattern_distances(
                cohort.values, rows[:count], genes, patterns, covariance, sizes[:largest], relative, floor
            )
            for size in range(largest):
                for at in range(count):
                    if found[size, at].argmin() != labels[rows[at]]:
                        errors[size] += 1 / counts[labels[rows[at]]]
            while errors[step] > allowed:
                step += 1
    genes, patterns, covariance = _fit(cohort, held, barred, sizes[largest], relative, floor)
    return genes, patterns, covariance, step


@kernel
def _fit(
    cohort: Folded, held: Mask, barred: Mask, size: int, relative: bool, floor: float
) -> tuple[Integers, Doubles, Doubles]:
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
    return fit_panel(moments, cohort.by_gene, cohort.gram, cohort.labels, held, barred, size, relative, floor)

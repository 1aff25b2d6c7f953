"""The default rule: a noise-aware panel, judged on its genes' levels relative to each other."""

import numpy as np

from kgica_dask.diagnosis.kernels.markers import class_moments
from kgica_dask.diagnosis.kernels.patterns import sample_gram
from kgica_dask.diagnosis.kernels.sizing import Folded, fit_sized
from kgica_dask.diagnosis.panel import Mask, Panel, Recipe
from kgica_dask.numeric.arrays import Arrays, Floats, Integers


def default_arrays(values: Floats) -> Arrays:
    """What every fit reuses. An entry of the Gram matrix depends on its two samples alone."""
    return {"gram": sample_gram(values), "by_gene": np.ascontiguousarray(values.T)}


class DefaultRule:
    """Fits on any part of one labelled cohort. The folds that remain in that part choose the panel's size."""

    def __init__(self, cohort: Arrays, labels: Integers, folds: Integers, recipe: Recipe) -> None:
        cells, count = folds * recipe.classes + labels, folds.max() + 1
        moments = class_moments(cohort["values"], cells, np.arange(len(labels)), count * recipe.classes)
        moments = moments.reshape(count, recipe.classes, 3, -1)
        self.cohort = Folded(
            cohort["values"], cohort["by_gene"], cohort["gram"], labels, folds, moments, moments.sum(0)
        )
        self.recipe, self.sizes = recipe, recipe.sizes()

    def fit(self, held: Mask, barred: Mask) -> Panel:
        steps = self.recipe.preprocessing
        genes, patterns, covariance, step = fit_sized(
            self.cohort, held, barred, self.sizes, float(self.recipe.target), steps.relative, steps.moving_floor
        )
        return Panel(genes, patterns, covariance, steps, step)

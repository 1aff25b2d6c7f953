"""The default rule: a noise-aware panel, judged on its genes' levels relative to each other."""

import numpy as np
from msgspec.structs import replace

from kgica_dask.diagnosis.kernels.markers import class_moments
from kgica_dask.diagnosis.kernels.panels import Goal
from kgica_dask.diagnosis.kernels.patterns import sample_gram
from kgica_dask.diagnosis.kernels.sizing import Folded, fit_sized
from kgica_dask.diagnosis.metrics import true_margins
from kgica_dask.diagnosis.panel import Panel, Recipe
from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Floats, Integers

CLEAR_GAIN = 1.25


def default_arrays(values: Floats) -> Arrays:
    """What every fit reuses. An entry of the Gram matrix depends on its two samples alone."""
    return {"gram": sample_gram(values), "by_gene": np.ascontiguousarray(values.T)}


class DefaultRule:
    """Fits on any part of one labelled cohort. The folds that remain in that part choose the panel's size."""

    def __init__(self, cohort: Arrays, labels: Integers, folds: Integers, recipe: Recipe) -> None:
        cells, count = folds * recipe.classes + labels, int(folds.max()) + 1
        moments = class_moments(cohort["values"], cells, np.arange(len(labels)), count * recipe.classes)
        moments = moments.reshape(count, recipe.classes, 3, -1)
        self.cohort = Folded(
            cohort["values"], cohort["by_gene"], cohort["gram"], labels, folds, moments, moments.sum(0)
        )
        steps = self.preprocessing = recipe.preprocessing
        self.goal = Goal(recipe.max_genes, steps.relative, steps.moving_floor, recipe.caution)
        self.sizing = recipe.sizes(), float(recipe.target or 1), recipe.target is None

    def fit(self, held: Flags, barred: Flags) -> Panel:
        genes, patterns, covariance, step = fit_sized(self.cohort, held, barred, self.goal, *self.sizing)
        return Panel(genes, patterns, covariance, self.preprocessing, step)

    def distances(self, panel: Panel, rows: Integers, sizes: Integers) -> Doubles:
        return panel.distances(self.cohort.values, rows, sizes)


class EitherRule:
    """For a list of genes. If they all move one way, as a pathway's do, their relative levels say little.

    A training set then takes the panel that goes by absolute levels, but only for a clear gain: it travels worse.
    """

    def __init__(self, cohort: Arrays, labels: Integers, folds: Integers, recipe: Recipe) -> None:
        absolute = {name: cohort[f"absolute_{name}"] for name in ("values", "gram", "by_gene")}
        self.relative = DefaultRule(cohort, labels, folds, recipe)
        self.absolute = DefaultRule(absolute, labels, folds, replace(recipe, preprocessing=recipe.absolute))
        self.labels = labels

    @staticmethod
    def arrays(values: Floats) -> Arrays:
        """What this rule needs besides, from the values with their absolute levels."""
        return {f"absolute_{name}": array for name, array in {"values": values, **default_arrays(values)}.items()}

    def fit(self, held: Flags, barred: Flags) -> Panel:
        relative, absolute = self.relative.fit(held, barred), self.absolute.fit(held, barred)
        rows = np.flatnonzero(~held)
        is_better = self._separation(absolute, rows) > CLEAR_GAIN * self._separation(relative, rows)
        return absolute if is_better else relative

    def distances(self, panel: Panel, rows: Integers, sizes: Integers) -> Doubles:
        return (self.relative if panel.preprocessing.relative else self.absolute).distances(panel, rows, sizes)

    def _separation(self, panel: Panel, rows: Integers) -> float:
        """The training samples' mean margin, in standard deviations."""
        distances = self.distances(panel, rows, np.array([len(panel.genes)]))[0]
        margins = true_margins(distances, self.labels[rows])
        return float(margins.mean() / (margins.std() + 1e-12))

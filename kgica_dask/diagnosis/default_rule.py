"""The default rule: a noise-aware panel, judged on its genes' levels relative to each other."""

import numpy as np

from kgica_dask.diagnosis.panel import Arrays, Mask, Panel, Recipe
from kgica_dask.kernels.markers import class_moments
from kgica_dask.kernels.panels import fit_panel
from kgica_dask.kernels.patterns import Ints, Values, sample_gram


def default_arrays(values: Values) -> Arrays:
    """What every fit reuses. An entry of the Gram matrix depends on its two samples alone."""
    return {"gram": sample_gram(values), "by_gene": np.ascontiguousarray(values.T)}


class DefaultRule:
    """Fits on any part of one labelled cohort. The folds that remain in that part choose the panel's size."""

    def __init__(self, cohort: Arrays, labels: Ints, folds: Ints, recipe: Recipe) -> None:
        self.values, self.gram, self.labels, self.recipe = cohort["values"], cohort["gram"], labels, recipe
        self.by_gene, self.fold_of, self.fold_sizes = cohort["by_gene"], folds, np.bincount(folds).tolist()
        self.folds = [folds == fold for fold in range(folds.max() + 1)]
        self.sizes = recipe.sizes()
        cells, count = folds * recipe.classes + labels, len(self.folds)
        moments = class_moments(self.values, cells, np.arange(len(labels)), count * recipe.classes)
        self._fold_moments = moments.reshape(count, recipe.classes, 3, -1)
        self._total = self._fold_moments.sum(0)
        self._grown: dict[tuple[bytes, bytes], Panel] = {}

    def fit(self, held: Mask, barred: Mask) -> Panel:
        panel = self._grow(held, barred)
        panel.step = self._choose_size(held, barred)
        return panel

    def _choose_size(self, held: Mask, barred: Mask) -> int:
        """The smallest panel whose balanced accuracy over the inner folds reaches the target, or else the largest."""
        counts = np.bincount(self.labels[~held])
        errors = np.zeros(len(self.sizes) - 1)
        allowed = (1 - self.recipe.target) * np.count_nonzero(counts) + 1e-9
        # Holding out a fold and its neighbour serves both as an inner fit, and usually settles the matter.
        neighbour = int(self.fold_of[held.argmax()]) ^ 1
        for at in range(len(self.folds)):
            if min(errors.tolist(), default=np.inf) > allowed:
                break
            fold = self.folds[(neighbour + at) % len(self.folds)]
            if len(rows := (fold & ~held).nonzero()[0]):
                called = self._grow(held | fold, barred).distances(self.values, rows, self.sizes[:-1]).argmin(2)
                errors += (called != self.labels[rows]) @ (1 / counts[self.labels[rows]])
        return int(np.append(errors <= allowed, True).argmax())

    def _grow(self, held: Mask, barred: Mask) -> Panel:
        key = held.tobytes(), barred.nonzero()[0].tobytes()
        if key not in self._grown:
            steps = self.recipe.preprocessing
            samples = self._moments_without(held), self.by_gene, self.gram, self.labels, held
            fitted = fit_panel(*samples, barred, self.recipe.max_genes, steps.relative, steps.moving_floor)
            self._grown[key] = Panel(*fitted, steps)
        return self._grown[key]

    def _moments(self, samples: Mask) -> Values:
        return class_moments(self.values, self.labels, np.flatnonzero(samples), self.recipe.classes)

    def _moments_without(self, held: Mask) -> Values:
        rest: Values = self._total
        for at, count in enumerate(np.bincount(self.fold_of[held]).tolist()):
            if count:
                whole = count == self.fold_sizes[at]
                rest = rest - (self._fold_moments[at] if whole else self._moments(self.folds[at] & held))
        return rest

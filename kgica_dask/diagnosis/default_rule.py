"""The default rule: a noise-aware panel, judged on its genes' levels relative to each other."""

import numpy as np

from kgica_dask.diagnosis.panel import Arrays, Mask, Panel, Recipe
from kgica_dask.kernels.markers import class_moments, gene_scores, shortlist
from kgica_dask.kernels.panels import class_patterns, grow_panel
from kgica_dask.kernels.patterns import Ints, Values, sample_gram, unmixing_weights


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
        self._fold_moments = [self._moments(fold) for fold in self.folds]
        self._total = self._fold_moments[0].copy()
        for moments in self._fold_moments[1:]:
            self._total += moments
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
            if min(errors, default=np.inf) > allowed:
                break
            fold = self.folds[(neighbour + at) % len(self.folds)]
            if len(rows := np.flatnonzero(fold & ~held)):
                called = self._grow(held | fold, barred).distances(self.values, rows, self.sizes[:-1]).argmin(2)
                errors += (called != self.labels[rows]) @ (1 / counts[self.labels[rows]])
        return int(np.append(errors <= allowed, True).argmax())

    def _grow(self, held: Mask, barred: Mask) -> Panel:
        key = held.tobytes(), barred.nonzero()[0].tobytes()
        if key not in self._grown:
            recipe, rows = self.recipe, np.flatnonzero(~held)
            relative, floor = recipe.preprocessing.relative, recipe.preprocessing.moving_floor
            counts = np.bincount(self.labels[rows], minlength=recipe.classes)
            scores, steadiness, typical = gene_scores(self._moments_without(held), counts, floor)
            genes = shortlist(scores, steadiness, max(5 * max(recipe.max_genes, 10) // recipe.classes, 5), barred)
            weights = unmixing_weights(self.gram, self.labels, rows, recipe.classes)
            patterns, residuals, seen = class_patterns(self.by_gene, self.labels, rows, genes, weights)
            chosen, covariance = grow_panel(
                patterns[counts > 0], residuals, seen, typical, recipe.max_genes, relative, floor
            )
            self._grown[key] = Panel(genes[chosen], patterns.take(chosen, 1), covariance, recipe.preprocessing)
        return self._grown[key]

    def _moments(self, samples: Mask) -> Values:
        return class_moments(self.values, self.labels, np.flatnonzero(samples), self.recipe.classes)

    def _moments_without(self, held: Mask) -> Values:
        rest = self._total
        for at, count in enumerate(np.bincount(self.fold_of[held]).tolist()):
            if count:
                whole = count == self.fold_sizes[at]
                rest = rest - (self._fold_moments[at] if whole else self._moments(self.folds[at] & held))
        return rest

"""The protocol of Zhang et al. (2005), step by step."""

from dataclasses import dataclass, replace

import numpy as np

from kgica_dask.diagnosis.folds import assign_folds
from kgica_dask.diagnosis.kernels.patterns import unmixing_weights
from kgica_dask.diagnosis.kernels.ratios import try_halves
from kgica_dask.diagnosis.panel import Mask, Panel, Recipe
from kgica_dask.numeric.arrays import Arrays, Doubles, Floats, Integers


@dataclass(frozen=True)
class Search:
    panel: Panel
    accuracy: float
    """On the half that chose the panel's size, so it is optimistic."""
    passed: bool
    gram: Doubles
    """Covariances between samples, over the genes that passed the filter."""


def paper_arrays(values: Floats, recipe: Recipe) -> Arrays:
    """The core genes pass the filter in every sample, so every training set keeps them and can reuse their sums.

    Another gene is kept by a training set that has none of its failing samples. A missing cell fails.
    """
    fails = ~(values >= np.float32(np.log2(recipe.min_level)))
    core, others = np.flatnonzero(~fails.any(0)), np.flatnonzero(fails.any(0))
    others = others[np.argsort(fails.sum(0)[others], kind="stable")]
    precise = values[:, core].astype(np.float64)
    return {
        "core": core,
        "core_values": values.take(core, 1),
        "core_sums": precise.sum(1),
        "core_products": precise @ precise.T,
        "others": others,
        "fails": fails.take(others, 1),
        "fail_counts": fails.sum(0)[others],
    }


class PaperRule:
    def __init__(self, cohort: Arrays, labels: Integers, recipe: Recipe, rng: np.random.Generator) -> None:
        self.cohort, self.values, self.labels, self.recipe = cohort, cohort["values"], labels, recipe
        self.halves = np.array([assign_folds(labels, cohort["patients"], 2, rng) == 0 for _ in range(recipe.splits)])
        self.sizes = recipe.sizes()

    def fit(self, held: Mask, barred: Mask) -> Panel:
        return self.search(held, barred).panel

    def search(self, held: Mask, barred: Mask) -> Search:
        """Try halves until a panel reaches the target on the other half and in leave-one-out; else take the best."""
        recipe, labels = self.recipe, self.labels
        genes, values, gram = self._filter(held)
        weights = [unmixing_weights(gram, labels, half.nonzero()[0], recipe.classes) for half in self.halves & ~held]
        components = (np.concatenate(weights, dtype=np.float32) @ values).reshape(recipe.splits, recipe.classes, -1)
        tests = ~self.halves & ~held
        chosen, by_size = try_halves(self.values, labels, tests, genes, components, recipe.max_genes, barred[genes])
        by_size = by_size[:, self.sizes - 1]
        steps = np.minimum(by_size, recipe.target).argmax(1)
        accuracy = by_size[np.arange(recipe.splits), steps]

        def panel(split: int) -> Panel:
            columns = chosen[split][chosen[split] >= 0]
            patterns = components[split].take(columns, 1).astype(np.float64)
            return Panel(genes[columns], patterns, np.eye(len(columns)), recipe.preprocessing, int(steps[split]))

        for split in np.flatnonzero(accuracy >= recipe.target).tolist():
            if self.leave_one_out(panel(split), gram, held) >= recipe.target:
                return Search(panel(split), accuracy[split], True, gram)
        return Search(panel(int(accuracy.argmax())), accuracy.max(), False, gram)

    def leave_one_out(self, panel: Panel, gram: Doubles, held: Mask) -> float:
        """The genes stay, so this too is optimistic; only the patterns are made again without each sample."""
        rows, size = np.flatnonzero(~held), self.sizes[[panel.step]]
        levels, correct = self.values[np.ix_(rows, panel.genes)], 0
        for row in rows:
            patterns = unmixing_weights(gram, self.labels, rows[rows != row], self.recipe.classes)[:, rows] @ levels
            distances = replace(panel, patterns=patterns).distances(self.values, np.array([row]), size)
            correct += int(distances.argmin() == self.labels[row])
        return correct / len(rows)

    def _filter(self, held: Mask) -> tuple[Integers, Floats, Doubles]:
        """The genes that pass in every training sample, their values, and the samples' covariances over them."""
        cohort = self.cohort
        few = np.searchsorted(cohort["fail_counts"], np.count_nonzero(held), "right")
        extra = cohort["others"][:few][~cohort["fails"][~held, :few].any(0)]
        values = self.values.take(extra, 1)
        values[held] = 0
        precise, count = values.astype(np.float64), len(cohort["core"]) + len(extra)
        means = (cohort["core_sums"] + precise.sum(1)) / count
        gram = (cohort["core_products"] + precise @ precise.T) / count - means[:, None] * means
        return np.concatenate([cohort["core"], extra]), np.hstack([cohort["core_values"], values]), gram

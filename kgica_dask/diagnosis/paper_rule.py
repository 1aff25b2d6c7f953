"""The protocol of Zhang et al. (2005), step by step."""

from dataclasses import dataclass, replace

import numpy as np

from kgica_dask.diagnosis.folds import assign_folds
from kgica_dask.diagnosis.panel import Arrays, Mask, Panel, Recipe
from kgica_dask.kernels.patterns import Floats, Ints, Values, sample_gram, unmixing_weights
from kgica_dask.kernels.ratios import ratio_panel


@dataclass(frozen=True)
class Search:
    """Both accuracies are optimistic: they come from samples that chose the genes, the size or the split."""

    panel: Panel
    split_accuracy: float
    loo_accuracy: float
    passed: bool
    n_filtered: int


def passes_filter(values: Values, min_level: float) -> Mask:
    """Over (sample, gene). A missing cell fails."""
    return values >= np.float32(np.log2(min_level))


class PaperRule:
    def __init__(self, cohort: Arrays, labels: Ints, recipe: Recipe, rng: np.random.Generator) -> None:
        self.values, self.labels, self.recipe = cohort["values"], labels, recipe
        self.halves = np.array([assign_folds(labels, cohort["patients"], 2, rng) == 0 for _ in range(recipe.splits)])
        self.passes = passes_filter(self.values, recipe.min_level)
        self.sizes = recipe.sizes()

    def fit(self, held: Mask, barred: Mask) -> Panel:
        return self.search(held, barred).panel

    def search(self, held: Mask, barred: Mask) -> Search:
        """Try halves until a panel reaches the target on the other half and in leave-one-out; else take the best."""
        recipe, labels = self.recipe, self.labels[~held]
        genes = np.flatnonzero(self.passes[~held].all(0))
        values, barred = self.values.take(genes, 1)[~held], barred[genes]
        gram = sample_gram(values)
        halves = self.halves[:, ~held]
        weights = np.array([unmixing_weights(gram, labels, np.flatnonzero(half), recipe.classes) for half in halves])
        components = weights.astype(np.float32).reshape(-1, len(labels)) @ values
        identity, tried = np.eye(recipe.max_genes), []
        for half, component in zip(halves, np.split(components, len(halves)), strict=True):
            chosen, rows = ratio_panel(component, recipe.max_genes, barred), np.flatnonzero(~half)
            panel = Panel(chosen, component.take(chosen, 1).astype(np.float64), identity, recipe.preprocessing)
            correct = (panel.distances(values, rows, self.sizes).argmin(2) == labels[rows]).sum(1) / max(len(rows), 1)
            panel.step = int(np.minimum(correct, recipe.target).argmax())
            accuracy = float(correct[panel.step])
            tried.append((accuracy, panel))
            if accuracy >= recipe.target and self._leave_one_out(panel, values, gram, labels) >= recipe.target:
                break
        else:
            accuracy, panel = max(tried, key=lambda each: each[0])
        loo = np.nan if held.any() else self._leave_one_out(panel, values, gram, labels)
        passed = accuracy >= recipe.target and loo >= recipe.target
        return Search(replace(panel, genes=genes[panel.genes]), accuracy, loo, passed, len(genes))

    def _leave_one_out(self, panel: Panel, values: Values, gram: Floats, labels: Ints) -> float:
        """The genes stay; the patterns are made again without each sample."""
        rows, size = np.arange(len(labels)), self.sizes[[panel.step]]
        levels, correct = values[:, panel.genes], 0
        for row in rows:
            patterns = unmixing_weights(gram, labels, rows[rows != row], self.recipe.classes) @ levels
            correct += replace(panel, patterns=patterns).distances(values, rows[[row]], size).argmin() == labels[row]
        return correct / len(rows)

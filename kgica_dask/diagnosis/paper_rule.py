"""The protocol of Zhang et al. (2005), step by step."""

from dataclasses import dataclass

import numpy as np

from kgica_dask.diagnosis.folds import assign_folds
from kgica_dask.diagnosis.kernels.ratios import Filtered, search_halves
from kgica_dask.diagnosis.panel import Panel, Recipe
from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Floats, Integers
from kgica_dask.numeric.tiles import tile

TARGET = 0.9


@dataclass(frozen=True)
class Search:
    panel: Panel
    accuracy: float
    """On the half that chose the panel's size, so it is optimistic."""
    loo_accuracy: float
    """Optimistic too. NaN unless it was needed or asked for."""
    passed: bool


def paper_arrays(values: Floats, recipe: Recipe) -> Arrays:
    """The fields of Filtered, but for the values. A missing cell fails the filter."""
    fails = ~(values >= np.float32(np.log2(recipe.min_level)))
    fail_counts = fails.sum(0)
    core = np.flatnonzero(fail_counts == 0)
    others = np.argsort(fail_counts, kind="stable")[len(core) :]
    precise = values[:, core].astype(np.float64)
    return {
        "core": core,
        "core_tiles": tile(values.T, core)[0],
        "core_sums": precise.sum(1),
        "core_products": precise @ precise.T,
        "others": others,
        "fails": fails.take(others, 1),
        "fail_counts": fail_counts[others],
    }


class PaperRule:
    def __init__(self, cohort: Arrays, labels: Integers, recipe: Recipe, rng: np.random.Generator) -> None:
        self.cohort = Filtered(**{name: cohort[name] for name in Filtered._fields})
        self.labels, self.recipe, self.sizes = labels, recipe, recipe.sizes()
        self.halves = np.array([assign_folds(labels, cohort["patients"], 2, rng) == 0 for _ in range(recipe.splits)])

    def fit(self, held: Flags, barred: Flags) -> Panel:
        return self.search(held, barred).panel

    def distances(self, panel: Panel, rows: Integers, sizes: Integers) -> Doubles:
        return panel.distances(self.cohort.values, rows, sizes)

    def search(self, held: Flags, barred: Flags, *, always_check: bool = False) -> Search:
        """Try halves until a panel reaches the target on the other half and in leave-one-out; else take the best."""
        classes, target = self.recipe.classes, float(self.recipe.target or TARGET)
        genes, patterns, step, accuracy, loo_accuracy = search_halves(
            self.cohort, self.labels, classes, self.halves, held, barred, self.sizes, target, always_check
        )
        panel = Panel(genes, patterns, np.eye(len(genes)), self.recipe.preprocessing, step)
        return Search(panel, accuracy, loo_accuracy, accuracy >= target and loo_accuracy >= target)

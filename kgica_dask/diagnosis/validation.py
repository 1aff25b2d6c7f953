"""The tasks of a fit. Cross-validation repeats the filter and the choice of genes and size in every fold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.default_rule import DefaultRule, default_arrays
from kgica_dask.diagnosis.folds import assign_folds, shuffle_labels
from kgica_dask.diagnosis.metrics import balanced_accuracy, true_margins
from kgica_dask.diagnosis.panel import Mask, Panel, Recipe, Rule
from kgica_dask.diagnosis.paper_rule import PaperRule, paper_arrays
from kgica_dask.numeric.arrays import Arrays, Doubles, Integers
from kgica_dask.numeric.random import stream


def repeat_folds(cohort: Arrays, recipe: Recipe, repeat: int) -> Integers:
    return assign_folds(cohort["labels"], cohort["patients"], recipe.folds, stream(recipe.seed, "folds", repeat))


def cohort_arrays(stored: NDArray[Any], labels: Integers, patients: Integers, recipe: Recipe) -> Arrays:
    """What the tasks share."""
    values = recipe.preprocessing.apply(stored)
    reused = paper_arrays(values, recipe) if recipe.paper else default_arrays(values)
    return {"values": values, "labels": labels, "patients": patients, **reused}


def fit_panels(cohort: Arrays, recipe: Recipe, models: int) -> list[Panel]:
    """The final panels, from all samples."""
    sizes, (held, _) = recipe.sizes(), _nothing(cohort)
    panels = _disjoint_panels(_repeat_rule(cohort, recipe, 0), cohort, held, sizes, models)
    return [panel.first(sizes[panel.step]) for panel in panels]


def cross_validate(cohort: Arrays, recipe: Recipe, repeat: int, models: int) -> Arrays:
    folds = repeat_folds(cohort, recipe, repeat)
    return _hold_out(_repeat_rule(cohort, recipe, repeat), cohort, recipe, folds, models)


def leave_out(cohort: Arrays, recipe: Recipe, start: int, stop: int) -> Arrays:
    """Hold out each of a range of patients, and count the samples called right."""
    rows = (cohort["patients"] >= start) & (cohort["patients"] < stop)
    folds = np.where(rows, cohort["patients"] - start, -1)
    distances = _hold_out(_repeat_rule(cohort, recipe, 0), cohort, recipe, folds, 1)["distances"][0]
    return {"correct": np.array([(distances.argmin(1) == cohort["labels"])[rows].sum()])}


def permute(cohort: Arrays, recipe: Recipe, start: int, stop: int) -> Arrays:
    """Run the whole procedure, folds included, on each of a range of shuffles."""
    statistics, passed = [], []
    for permutation in range(start, stop):
        rng = stream(recipe.seed, "labels", permutation)
        labels = shuffle_labels(cohort["labels"], cohort["patients"], rng)
        folds = assign_folds(labels, cohort["patients"], recipe.folds, rng)
        rule = _rule(cohort, labels, folds, recipe, rng)
        statistics.append(tested_statistic(_hold_out(rule, cohort, recipe, folds, 1)["distances"][0], labels))
        passed.append(isinstance(rule, PaperRule) and rule.search(*_nothing(cohort)).passed)
    return {"statistics": np.array(statistics), "passed": np.array(passed)}


def tested_statistic(distances: Doubles, labels: Integers) -> tuple[float, float]:
    """Balanced accuracy, and the median margin to break its ties, which would otherwise inflate p."""
    return round(balanced_accuracy(distances.argmin(1), labels), 12), float(np.median(true_margins(distances, labels)))


def paper_protocol(cohort: Arrays, recipe: Recipe) -> Arrays:
    """The paper's own figures, from all samples."""
    rule = PaperRule(cohort, cohort["labels"], recipe, stream(recipe.seed, "halves", 0))
    held, barred = _nothing(cohort)
    search = rule.search(held, barred)
    return {
        "genes": search.panel.genes[: recipe.sizes()[search.panel.step]],
        "split_accuracy": np.array([search.accuracy]),
        "loo_accuracy": np.array([rule.leave_one_out(search.panel, search.gram, held)]),
        "passed": np.array([search.passed]),
        "n_filtered": np.array([len(cohort["core"])]),
    }


def _nothing(cohort: Arrays) -> tuple[Mask, Mask]:
    samples, genes = cohort["values"].shape
    return np.zeros(samples, bool), np.zeros(genes, bool)


def _rule(cohort: Arrays, labels: Integers, folds: Integers, recipe: Recipe, rng: np.random.Generator) -> Rule:
    return PaperRule(cohort, labels, recipe, rng) if recipe.paper else DefaultRule(cohort, labels, folds, recipe)


def _repeat_rule(cohort: Arrays, recipe: Recipe, repeat: int) -> Rule:
    folds = repeat_folds(cohort, recipe, repeat)
    return _rule(cohort, cohort["labels"], folds, recipe, stream(recipe.seed, "halves", repeat))


def _disjoint_panels(rule: Rule, cohort: Arrays, held: Mask, sizes: Integers, models: int) -> Iterator[Panel]:
    _, barred = _nothing(cohort)
    for _ in range(models):
        panel = rule.fit(held, barred)
        barred[panel.genes[: sizes[panel.step]]] = True
        yield panel


def _hold_out(rule: Rule, cohort: Arrays, recipe: Recipe, folds: Integers, models: int) -> Arrays:
    sizes, samples, count = recipe.sizes(), len(folds), folds.max() + 1
    by_size = np.zeros((models, len(sizes), samples, recipe.classes))
    distances = np.zeros((models, samples, recipe.classes))
    genes, steps = np.full((models, count, recipe.max_genes), -1), np.zeros((models, count), np.int64)
    for fold in range(count):
        held = folds == fold
        rows = held.nonzero()[0]
        for model, panel in enumerate(_disjoint_panels(rule, cohort, held, sizes, models)):
            by_size[model][:, rows] = found = panel.distances(cohort["values"], rows, sizes)
            distances[model, rows], steps[model, fold] = found[panel.step], panel.step
            chosen = panel.genes[: sizes[panel.step]]
            genes[model, fold, : len(chosen)] = chosen
    return {"distances": distances, "by_size": by_size, "genes": genes, "steps": steps}

"""The tasks of a fit. Cross-validation repeats the filter and the choice of genes and size in every fold.

`pools` restrict a panel to their `genes`. There is none, one for all training sets, or one for each fold.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.default_rule import DefaultRule, EitherRule, default_arrays
from kgica_dask.diagnosis.folds import assign_folds, shuffle_labels
from kgica_dask.diagnosis.metrics import balanced_accuracy, true_margins
from kgica_dask.diagnosis.panel import Panel, Recipe, Rule
from kgica_dask.diagnosis.paper_rule import PaperRule, paper_arrays
from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Integers
from kgica_dask.numeric.random import stream

Pools = Sequence[Arrays]


def repeat_folds(cohort: Arrays, recipe: Recipe, repeat: int) -> Integers:
    return assign_folds(cohort["labels"], cohort["patients"], recipe.folds, stream(recipe.seed, "folds", repeat))


def repeat_rule(cohort: Arrays, recipe: Recipe, repeat: int) -> Rule:
    folds = repeat_folds(cohort, recipe, repeat)
    return _rule(cohort, cohort["labels"], folds, recipe, stream(recipe.seed, "halves", repeat))


def cohort_arrays(stored: NDArray[Any], labels: Integers, patients: Integers, recipe: Recipe) -> Arrays:
    """What the tasks share."""
    values = recipe.preprocessing.apply(stored)
    reused = paper_arrays(values, recipe) if recipe.paper else default_arrays(values)
    if recipe.absolute:
        reused |= EitherRule.arrays(recipe.absolute.apply(stored))
    return {"values": values, "labels": labels, "patients": patients, **reused}


def fit_panels(cohort: Arrays, recipe: Recipe, models: int, pools: Pools = ()) -> list[Panel]:
    """The final panels, from all samples."""
    sizes, held = recipe.sizes(), np.zeros(len(cohort["labels"]), bool)
    panels = _disjoint_panels(repeat_rule(cohort, recipe, 0), held, _barred(cohort, pools, 0), sizes, models)
    return [panel.first(sizes[panel.step]) for panel in panels]


def cross_validate(cohort: Arrays, recipe: Recipe, repeat: int, models: int, pools: Pools = ()) -> Arrays:
    folds = repeat_folds(cohort, recipe, repeat)
    return _hold_out(repeat_rule(cohort, recipe, repeat), cohort, recipe, folds, models, pools)


def leave_out(cohort: Arrays, recipe: Recipe, start: int, stop: int, pools: Pools = ()) -> Arrays:
    """Hold out each of a range of patients, and count the samples called right."""
    patients = cohort["patients"]
    rows = (patients >= start) & (patients < stop)
    if len(pools) > 1:
        # The pool of a patient's fold in the first repeat never saw that patient.
        fold_of = dict(zip(patients, repeat_folds(cohort, recipe, 0), strict=True))
        pools = [pools[fold_of[patient]] for patient in range(start, stop)]
    held = _hold_out(repeat_rule(cohort, recipe, 0), cohort, recipe, np.where(rows, patients - start, -1), 1, pools)
    is_right = held["distances"][0].argmin(1) == cohort["labels"]
    return {"correct": np.array([is_right[rows].sum()])}


def permute(cohort: Arrays, recipe: Recipe, start: int, stop: int, pools: Pools = ()) -> Arrays:
    """Run the whole procedure, folds included, on each of a range of shuffles.

    Pools that were ranked fold by fold fix the folds. Labels are then shuffled within folds, which stay stratified.
    """
    statistics, passed = [], []
    fixed = repeat_folds(cohort, recipe, 0) if len(pools) > 1 else None
    for permutation in range(start, stop):
        rng = stream(recipe.seed, "labels", permutation)
        labels = shuffle_labels(cohort["labels"], cohort["patients"], rng, within=fixed)
        folds = assign_folds(labels, cohort["patients"], recipe.folds, rng) if fixed is None else fixed
        rule = _rule(cohort, labels, folds, recipe, rng)
        distances = _hold_out(rule, cohort, recipe, folds, 1, pools)["distances"][0]
        statistics.append(tested_statistic(distances, labels))
        passed.append(isinstance(rule, PaperRule) and rule.search(*_nothing(cohort)).passed)
    return {"statistics": np.array(statistics), "passed": np.array(passed)}


def tested_statistic(distances: Doubles, labels: Integers) -> tuple[float, float]:
    """Balanced accuracy, and the median margin to break its ties, which would otherwise inflate p."""
    accuracy = round(balanced_accuracy(distances.argmin(1), labels), 12)
    return accuracy, float(np.median(true_margins(distances, labels)))


def paper_protocol(cohort: Arrays, recipe: Recipe) -> Arrays:
    """The paper's own figures, from all samples."""
    rule = PaperRule(cohort, cohort["labels"], recipe, stream(recipe.seed, "halves", 0))
    search = rule.search(*_nothing(cohort), always_check=True)
    return {
        "genes": search.panel.genes[: recipe.sizes()[search.panel.step]],
        "split_accuracy": np.array([search.accuracy]),
        "loo_accuracy": np.array([search.loo_accuracy]),
        "passed": np.array([search.passed]),
        "n_filtered": np.array([len(cohort["core"])]),
    }


def _nothing(cohort: Arrays) -> tuple[Flags, Flags]:
    samples, genes = cohort["values"].shape
    return np.zeros(samples, bool), np.zeros(genes, bool)


def _barred(cohort: Arrays, pools: Pools, fold: int) -> Flags:
    barred = np.full(cohort["values"].shape[1], bool(pools))
    if pools:
        barred[pools[fold if len(pools) > 1 else 0]["genes"]] = False
    return barred


def _rule(cohort: Arrays, labels: Integers, folds: Integers, recipe: Recipe, rng: np.random.Generator) -> Rule:
    if recipe.paper:
        return PaperRule(cohort, labels, recipe, rng)
    return (EitherRule if recipe.absolute else DefaultRule)(cohort, labels, folds, recipe)


def _disjoint_panels(rule: Rule, held: Flags, barred: Flags, sizes: Integers, models: int) -> Iterator[Panel]:
    for _ in range(models):
        panel = rule.fit(held, barred)
        barred[panel.genes[: sizes[panel.step]]] = True
        yield panel


def _hold_out(rule: Rule, cohort: Arrays, recipe: Recipe, folds: Integers, models: int, pools: Pools) -> Arrays:
    sizes, samples, count = recipe.sizes(), len(folds), folds.max() + 1
    by_size = np.zeros((models, len(sizes), samples, recipe.classes))
    distances = np.zeros((models, samples, recipe.classes))
    genes = np.full((models, count, recipe.max_genes), -1)
    steps = np.zeros((models, count), np.int64)
    for fold in range(count):
        held = folds == fold
        rows = held.nonzero()[0]
        for model, panel in enumerate(_disjoint_panels(rule, held, _barred(cohort, pools, fold), sizes, models)):
            found = rule.distances(panel, rows, sizes)
            by_size[model][:, rows] = found
            distances[model, rows] = found[panel.step]
            steps[model, fold] = panel.step
            chosen = panel.genes[: sizes[panel.step]]
            genes[model, fold, : len(chosen)] = chosen
    return {"distances": distances, "by_size": by_size, "genes": genes, "steps": steps}

"""Panels in a second cohort, and the choice of the default rule's constants: python -m benchmarks.diagnosis_transfer"""

from itertools import permutations, product

import numpy as np
import pandas as pd

from benchmarks.diagnosis_quality import SETS
from benchmarks.timing import data_folder, header, row
from kgica_dask import fit_diagnosis, predict_diagnosis
from kgica_dask.diagnosis import validation
from kgica_dask.diagnosis.kernels.noise import Caution
from kgica_dask.diagnosis.metrics import balanced_accuracy
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.patients import find_patients
from kgica_dask.diagnosis.preprocessing import Preprocessing

TASKS = {
    "breast_er": ("expo", "scanb", "vdx"),
    "heart": ("barth", "cardiogenomics"),
    "ovary": ("lili", "yoshihara"),
    "prostate": ("chandran", "singh"),
}
TRANSFERS = [
    *((f"{task}__{a}", f"{task}__{b}") for task, cohorts in TASKS.items() for a, b in permutations(cohorts, 2)),
    ("prostate", "prostate_independent"),
]
TRAINED = list(dict.fromkeys(first for first, _ in TRANSFERS))
IN_TRANSFERS = ("GDS2545", "GSE1145", "GSE12470", "GSE3585", "GSE38666", "GSE96058")
QUICK = {"permutations": 0, "repeats": 1, "peers": False, "models": 1}
PLAIN = (Caution(0.5, 0.5, 0.0, 0.0), 1.0)
GRID = [
    Caution(*each)
    for each in product((0.25, 0.375, 0.5), (0.25, 0.375, 0.5), (0.0, 0.2, 0.4, 0.6), (0.0, 0.5, 1.0, 1.5))
]


def load(name):
    folder = data_folder() / ("cohorts" if "__" in name else "tumours")
    expression = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t", index_col=0).sort_index()
    return expression, pd.read_csv(folder / f"{name}_labels.tsv", sep="\t", index_col=0).iloc[:, 0][expression.columns]


def task_of(name):
    return name.split("__")[0]


def score_rules(data, rules):
    """For each rule and transfer: the balanced accuracy of the final panel, its mean over the panels of 20 training
    sets, and that of those panels within their own cohort."""
    scores = np.empty((len(rules), len(TRANSFERS), 3))
    stored = {name: expression.to_numpy().T for name, (expression, _) in data.items()}
    codes = {name: labels.factorize(sort=True)[0] for name, (_, labels) in data.items()}
    for name in TRAINED:
        steps = Preprocessing.default(logged="__" in name, relative=True, genes=stored[name].shape[1])
        settings = {"preprocessing": steps, "classes": 2, "max_genes": 10, "folds": 10, "seed": 0}
        own = codes[name]
        cohort = validation.cohort_arrays(stored[name], own, np.arange(len(own)), Recipe(target=None, **settings))
        targets = {at: other for at, (first, other) in enumerate(TRANSFERS) if first == name}
        for number, (caution, target) in enumerate(rules):
            recipe = Recipe(target=target, caution=caution, **settings)
            panels, called = validation.fit_panels(cohort, recipe, 1), np.empty((2, len(own)), int)
            for repeat in range(2):
                rule, folds = (
                    validation.repeat_rule(cohort, recipe, repeat),
                    validation.repeat_folds(cohort, recipe, repeat),
                )
                for held in folds == np.unique(folds)[:, None]:
                    panel = rule.fit(held, np.zeros(stored[name].shape[1], bool))
                    panels.append(panel := panel.first(recipe.sizes()[panel.step]))
                    called[repeat, held] = panel.measure(stored[name][np.ix_(held, panel.genes)]).argmin(1)
            for at, other in targets.items():
                calls = [panel.measure(stored[other][:, panel.genes]).argmin(1) for panel in panels]
                final, *resampled = [balanced_accuracy(each, codes[other]) for each in calls]
                scores[number, at] = final, np.mean(resampled), balanced_accuracy(called, own)
    return scores


def nested(expression, labels, rules, repeats):
    """Each rule's held-out calls over (repeat, sample), and the true classes."""
    stored, codes = expression.to_numpy().T, labels.factorize(sort=True)[0]
    steps = Preprocessing.default(logged=bool(stored.max() < 30), relative=True, genes=stored.shape[1])
    settings = {"preprocessing": steps, "classes": int(codes.max()) + 1, "max_genes": 10, "folds": 10, "seed": 0}
    patients = find_patients(steps.apply(stored), codes, pd.DataFrame(index=labels.index), None).codes
    cohort = validation.cohort_arrays(stored, codes, patients, Recipe(target=None, **settings))
    recipes = [Recipe(target=target, caution=caution, **settings) for caution, target in rules]
    held = [[validation.cross_validate(cohort, recipe, at, 1) for at in range(repeats)] for recipe in recipes]
    return np.array([[each["distances"][0].argmin(1) for each in rule] for rule in held]), codes


def losses():
    """Over (rule of the grid, tumour set): the nested accuracy that it loses. These sets feel the shrinkages alone."""
    shrinkages = list(dict.fromkeys(caution[:2] for caution in GRID))
    rules = [PLAIN, *((Caution(*each), None) for each in shrinkages)]
    calls = [nested(*load(name), rules, 10) for name in SETS]
    before, *after = np.transpose([(called == codes).mean((1, 2)) for called, codes in calls])
    return np.array([before - after[shrinkages.index(caution[:2])] for caution in GRID])


def choose_rule(data):
    """The best over 20 training sets, among the rules that lose no more than 0.005 within any tumour set."""
    scores, lost = score_rules(data, [PLAIN, *((caution, None) for caution in GRID)]), losses()
    before, scores = scores[0], scores[1:]
    tasks = np.array([task_of(first) for first, _ in TRANSFERS])

    def best_without(task):
        allowed = (lost[:, np.array(SETS) != task] <= 0.005).all(1)
        return np.where(allowed, scores[:, tasks != task, 1].mean(1), 0).argmax()

    header("Task left out", "Constants chosen without it", "Its transfers", "Over 20 training sets", "Within cohorts")
    left_out = np.empty_like(before)
    for task in TASKS:
        left_out[tasks == task] = scores[best_without(task), tasks == task]
        row(task, tuple(GRID[best_without(task)]), *left_out[tasks == task].mean(0))
    row("All thirteen, each by the others' constants", "", *left_out.mean(0))
    unbound = [scores[scores[:, tasks != task, 1].mean(1).argmax(), at] for at, task in enumerate(tasks)]
    row("The same, were a loss within the tumour sets allowed", "", *np.mean(unbound, 0))
    row("None left out, so optimistic", tuple(GRID[best_without("")]), *scores[best_without("")].mean(0))
    row("No allowance for laboratories, --target-accuracy 1", tuple(PLAIN[0]), *before.mean(0))
    return scores


def other_studies():
    """The compendium's two-class studies that share no sample with the transfers."""
    folder, table = data_folder() / "compendium", []
    for path in sorted((folder / "human").glob("*.tsv.gz")):
        labels = pd.read_csv(folder / "labels" / path.stem, sep="\t", index_col=0, dtype=str).iloc[:, 0]
        if labels.nunique() == 2 and not path.name.startswith(IN_TRANSFERS):
            expression = pd.read_csv(path, sep="\t", index_col=0)
            called, codes = nested(expression, labels[expression.columns], [PLAIN, (Caution(), None)], 5)
            table.append([balanced_accuracy(each, codes) for each in called])
    header("Nested balanced accuracy", "No allowance for laboratories", "Default")
    row(f"Mean of {len(table)} other studies", *np.mean(table, 0))


def transfers(data):
    """With the default constants, which were chosen on these transfers."""
    header("Transfer", "Held out", "Second cohort", "Right", "AUC", "Shift", "Flagged", "Recentred")
    table = []
    for first, second in TRANSFERS:
        expression, labels = data[second]
        fit = fit_diagnosis(*data[first], validate=expression, validate_labels=labels, **QUICK | {"repeats": 5})
        found = fit.summary["validation"]
        moved = predict_diagnosis(fit, expression, labels, recentre=True).summary["balanced_accuracy"]
        table.append([fit.summary["balanced_accuracy"], found["balanced_accuracy"], found["auc"], moved])
        right = f"{found['n_correct']} of {found['n_samples']}"
        shift = found["cohort_shift"], found["cohort_shifted"]
        row(f"{first} to {second}", *table[-1][:2], right, found["auc"], *shift, moved)
    held_out, there, auc, moved = np.mean(table, 0)
    row("Mean", held_out, there, "", auc, "", "", moved)


def random_halves(data, runs=20):
    """Fit on half of each class, and predict the rest of the same cohort."""
    header(f"{runs} random halves", "Flagged as shifted", "Largest shift")
    flagged = []
    for name, (expression, labels) in data.items():
        found, scale = [], "log" if "__" in name else "intensity"
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            half = [each for _, group in labels.groupby(labels) for each in rng.permutation(group.index)[::2]]
            fit = fit_diagnosis(expression[half], labels[half], patient="none", scale=scale, **QUICK)
            found.append(predict_diagnosis(fit, expression.drop(columns=half), scale=scale).summary)
        flagged += [each["cohort_shifted"] for each in found]
        row(name, sum(flagged[-runs:]), max(each["cohort_shift"] or 0.0 for each in found))
    row("Share of all", np.mean(flagged), "")


if __name__ == "__main__":
    cohorts = {name: load(name) for name in [*TRAINED, "prostate_independent"]}
    choose_rule(cohorts)
    other_studies()
    transfers(cohorts)
    random_halves(cohorts | {name: load(name) for name in SETS})

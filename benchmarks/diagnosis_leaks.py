"""Whether repeated samples pass for a signal, and who is grouped: python -m benchmarks.diagnosis_leaks"""

import numpy as np
import pandas as pd

from benchmarks.diagnosis_quality import load
from benchmarks.timing import data_folder, header, row
from kgica_dask import fit_diagnosis
from kgica_dask.simulate.tumours import simulate_repeats

RUNS = 200
QUICK = {"repeats": 1, "peers": False, "models": 1}


def noise(samples_each, likeness, columns):
    def make(seed):
        expression, sheet = simulate_repeats(samples_each, likeness=likeness, seed=seed)
        return expression, sheet[columns]

    return make


def colon_with_second_arrays():
    """Real samples under shuffled labels. Half are there twice, with a third of the genes' spread as new noise."""
    logs = np.log2(load("colon")[0].iloc[::4])

    def make(seed):
        rng = np.random.default_rng(seed)
        labels = pd.Series(rng.permutation(["a", "b"] * 31), logs.columns)
        twice = rng.choice(logs.columns, 31, replace=False)
        again = logs[twice] + rng.normal(size=(len(logs), 31)) * logs.std(axis=1).to_numpy()[:, None] / 3
        return pd.concat([logs, again.add_prefix("x")], axis=1), [*labels, *labels[twice]]

    return make


def null_rates():
    conditions = {
        "30 samples, each twice": noise([2] * 30, 1.0, ["label"]),
        "8 patients x 3, sharing 90%, no column": noise([3] * 8, 0.9, ["label"]),
        "20 patients x 1 to 4, sharing 50%, no column": noise([1, 2, 3, 4] * 5, 0.5, ["label"]),
        "The same, sharing 15%, in a column headed 'source'": noise([1, 2, 3, 4] * 5, 0.15, ["label", "source"]),
        "The same, sharing 15%, no column": noise([1, 2, 3, 4] * 5, 0.15, ["label"]),
        "Colon, half of it on a second array": colon_with_second_arrays(),
    }
    header(f"No signal, {RUNS} runs of 39 permutations", "Mean balanced accuracy", "Share with p <= 0.05")
    for name, make in conditions.items():
        runs = [fit_diagnosis(*make(seed), permutations=39, seed=seed, **QUICK).summary for seed in range(RUNS)]
        row(
            name, np.mean([run["balanced_accuracy"] for run in runs]), np.mean([run["p_value"] <= 0.05 for run in runs])
        )


def candidates():
    """The known genes are the first 20 rows, which no label chose."""
    colon, labels = load("colon")
    rng, options = np.random.default_rng(0), {"candidates": 30, "folds": 4, "permutations": 39, **QUICK}
    conditions = {
        "Colon, shuffled labels": [(colon, rng.permutation(labels)) for _ in range(40)],
        "24 samples of noise": [simulate_repeats([1] * 24, likeness=0, genes=100, seed=seed) for seed in range(RUNS)],
    }
    header("Panels from candidates", "Runs", "Mean balanced accuracy", "Share with p <= 0.05")
    for name, cases in conditions.items():
        runs = [
            fit_diagnosis(expression, each, known=list(expression.index[:20]), seed=seed, **options).summary
            for seed, (expression, each) in enumerate(cases)
        ]
        accuracy = np.mean([run["balanced_accuracy"] for run in runs])
        row(name, len(runs), accuracy, np.mean([run["p_value"] <= 0.05 for run in runs]))


def grouped_cohorts():
    data = data_folder()
    files = {path: path.with_name(path.name.replace(".tsv.gz", "_labels.tsv")) for path in data.glob("*/*.tsv.gz")}
    files |= {path: data / "compendium/labels" / path.stem for path in data.glob("compendium/human/*.tsv.gz")}
    files = {path: labels for path, labels in sorted(files.items()) if labels.exists()}
    header(
        f"Grouped, of {len(files)} human cohorts", "Samples", "Correlation of their log values", "Median of all pairs"
    )
    for path, labels in files.items():
        expression = pd.read_csv(path, sep="\t", index_col=0)
        patients = fit_diagnosis(expression, labels, permutations=0, **QUICK)["sample_patient"].to_series()
        correlations = (np.log(expression.clip(lower=1e-3)) if expression.max().max() > 30 else expression).corr()
        for _, group in patients[patients.duplicated(keep=False)].groupby(patients):
            least = correlations.loc[group.index, group.index].min().min()
            row(path.name, ", ".join(group.index), f"{least:.4f}", np.median(correlations))


if __name__ == "__main__":
    null_rates()
    candidates()
    grouped_cohorts()

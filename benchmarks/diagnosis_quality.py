"""The figures of Zhang et al. (2005), and held-out accuracy beside peers: python -m benchmarks.diagnosis_quality"""

import numpy as np
import pandas as pd

from benchmarks.timing import data_folder, header, row
from kgica_dask import fit_diagnosis, predict_diagnosis
from kgica_dask.diagnosis.kernels.patterns import sample_gram, unmixing_weights
from kgica_dask.diagnosis.kernels.ratios import ratio_panel
from kgica_dask.diagnosis.preprocessing import Preprocessing

SETS = ("colon", "prostate", "shipp_dlbcl", "khan_srbct")
PAPER_COLON = {f"g{number}" for number in (1843, 1423, 897, 1387, 1635, 1810, 1473, 1771, 1935, 1671)}


def load(name):
    folder = data_folder() / "tumours"
    expression = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t", index_col=0)
    return expression, pd.read_csv(folder / f"{name}_labels.tsv", sep="\t", index_col=0)["label"][expression.columns]


def ratio_ends(expression, labels, pairs):
    """Genes from both ends of the ratio of the two classes' components, on all samples."""
    expression = expression[expression.min(axis=1) >= 2]
    values, codes = Preprocessing.paper(logged=False).apply(expression.to_numpy().T), labels.factorize(sort=True)[0]
    components = unmixing_weights(sample_gram(values), codes, np.arange(len(codes)), 2).astype(np.float32) @ values
    return list(expression.index[ratio_panel(components, 2 * pairs, np.zeros(len(expression), bool))])


def paper():
    colon, prostate, other = load("colon"), load("prostate"), load("prostate_independent")
    fits = {
        "colon": fit_diagnosis(*colon, protocol="paper", peers=False),
        "prostate": fit_diagnosis(*prostate, protocol="paper", max_genes=6, peers=False),
    }
    header("The paper's protocol", "Paper", "Here")
    row("Prostate genes after the filter", 1662, fits["prostate"].summary["paper_protocol"]["n_filtered"])
    row("Ends of the prostate ratio", "adipsin, hepsin", ", ".join(ratio_ends(*prostate, 1)))
    row("The paper's ten colon genes in six pairs", 10, len(PAPER_COLON.intersection(ratio_ends(*colon, 6))))
    for name, size, claimed, chance in (("colon", 10, "0.90 to 1", 0.016), ("prostate", 6, "up to 1", 0.021)):
        summary = fits[name].summary
        # The paper tries splits until one passes.
        longer = {"splits": 500, "permutations": 0, "repeats": 1, "models": 1, "peers": False}
        searched = fit_diagnosis(*load(name), protocol="paper", max_genes=size, **longer).summary["paper_protocol"]
        own = summary["paper_protocol"]
        for figure, what, said in (
            ("split_accuracy", "test half", claimed),
            ("loo_accuracy", "leave-one-out", "over 0.9"),
        ):
            row(f"{name}: {what}, optimistic; 10 and 500 splits", said, f"{own[figure]:.3f}, {searched[figure]:.3f}")
        row(f"{name}: the protocol nested in folds", "", summary["accuracy"])
        row(f"{name}: shuffles that pass both checks", chance, own["chance_rate"])
    right = [predict_diagnosis(model, *other).summary["n_correct"] for model in fits["prostate"].models]
    row("Other laboratory, of 34, three models", "30, 33, 31", ", ".join(map(str, right)))


def plain_svm(expression, labels):
    """The peer on plain logs, as most scripts have it, and on folds of its own."""
    from sklearn.feature_selection import SelectKBest, VarianceThreshold
    from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    raw = expression.to_numpy().T
    logs = np.log2(raw if raw.min() > 0 else np.maximum(raw, 1))
    peer = make_pipeline(VarianceThreshold(), SelectKBest(k=10), StandardScaler(), SVC(kernel="linear"))
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=5, random_state=0)
    return cross_val_score(peer, logs, labels.to_numpy(str), cv=folds).mean()


def accuracy():
    peers = ("Shrunken centroids", "F-test and SVM", "The same on plain logs")
    header("Nested accuracy, at most 10 genes", "Default", *peers, "Default, seeds 1 to 5")
    table, fits = [], {}
    for name in SETS:
        data = load(name)
        fits[name] = fit_diagnosis(*data, permutations=0)
        again = [fit_diagnosis(*data, permutations=0, peers=False, models=1, seed=seed) for seed in range(1, 6)]
        spread = [fit.summary["accuracy"] for fit in again]
        table.append([*fits[name]["accuracy"].values, plain_svm(*data)])
        row(name, *table[-1], f"{min(spread):.3f} to {max(spread):.3f}")
    row("Mean", *np.mean(table, 0), "")
    header("Fitted on prostate, applied to the other laboratory", "Right, of 34", "Flagged as far")
    for number, model in enumerate(fits["prostate"].models, 1):
        summary = predict_diagnosis(model, *load("prostate_independent")).summary
        row(f"Model {number}", summary["n_correct"], summary["n_far"])


def shuffled(runs=200):
    from scipy.stats import kstest

    expression, labels = load("colon")
    rng, options = np.random.default_rng(0), {"permutations": 39, "repeats": 2, "peers": False, "models": 1}
    shuffles = [pd.Series(rng.permutation(labels), labels.index) for _ in range(runs)]
    summaries = [fit_diagnosis(expression, each, seed=seed, **options).summary for seed, each in enumerate(shuffles)]
    p = np.array([summary["p_value"] for summary in summaries])
    # A p-value from 39 shuffles is a multiple of 1/40, so spread each over its step for the test of uniformity.
    uniform = kstest(p - rng.random(runs) / 40, "uniform").pvalue
    header("Shuffled colon labels", "Mean balanced accuracy", "Mean p", "Share with p <= 0.05", "K-S p for uniformity")
    balanced = np.mean([summary["balanced_accuracy"] for summary in summaries])
    row(f"{runs} runs of 39 permutations", balanced, p.mean(), np.mean(p <= 0.05), uniform)


if __name__ == "__main__":
    paper()
    accuracy()
    shuffled()

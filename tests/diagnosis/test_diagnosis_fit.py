import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import binomtest, kstest
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from benchmarks.diagnosis_quality import PAPER_COLON, load, ratio_ends
from kgica_dask import Execution, InputError, fit_diagnosis, predict_diagnosis
from kgica_dask.diagnosis import metrics
from kgica_dask.simulate.tumours import simulate_tumours

QUICK = {"permutations": 0, "repeats": 1, "peers": False, "models": 1}
MADE = simulate_tumours(genes=300, effect=1.2)


def fit(expression=MADE.expression, labels=MADE.labels, **options):
    return fit_diagnosis(expression, labels, **QUICK | options)


def test_planted_markers_are_found():
    result = fit(permutations=30, repeats=2, models=3, peers=True)
    summary = result.attrs["summary"]
    assert len(set(summary["genes"]) - set(MADE.markers)) <= 1
    assert summary["accuracy"] > 0.95
    assert summary["p_value"] == 1 / 31
    assert summary["positive"] == "tumour"
    assert "optimistic" in summary["paper_protocol"]["caution"]
    assert len(set(result["gene"].values)) == result.sizes["gene"]
    assert list(result["confusion"].sum("called")) == [30, 40]
    assert result["model_accuracy"][2] < result["model_accuracy"][0]
    assert result["selection_frequency"][0] > 0.8


def with_gaps(frame):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)


@pytest.mark.parametrize(
    "form",
    [
        lambda raw: np.log2(raw.clip(lower=1)),
        lambda raw: (
            np.log2(raw.clip(lower=1)) - np.log2(MADE.expression.clip(lower=1)).mean(axis=1).to_numpy()[:, None]
        ),
        lambda raw: raw.div(MADE.expression.mean(axis=1).clip(lower=20), axis=0).clip(lower=0.01),
        lambda raw: raw * 0 + np.random.default_rng(0).poisson(raw.clip(lower=0) / 10),
        lambda raw: raw - 100,
        with_gaps,
    ],
    ids=["logs", "log ratios", "ratios", "counts", "negative intensities", "missing cells"],
)
def test_every_kind_of_value_diagnoses_a_new_cohort(form):
    new = simulate_tumours(genes=300, effect=1.2, cohort=1)
    result = fit(form(MADE.expression))
    assert result.attrs["summary"]["accuracy"] > 0.85
    assert predict_diagnosis(result, form(new.expression), new.labels).attrs["summary"]["accuracy"] > 0.85


def test_many_unbalanced_classes():
    made = simulate_tumours({"a": 40, "b": 5, "c": 8, "d": 20, "e": 6}, genes=300, markers=15, effect=2.2)
    result = fit(made.expression, made.labels, peers=True)
    assert result.attrs["summary"]["n_genes"] <= 10
    assert result["sensitivity"].min() >= 0.8


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_the_smallest_cohort_runs(protocol):
    made = simulate_tumours({"a": 3, "b": 3}, genes=100, effect=6)
    result = fit(made.expression, made.labels, protocol=protocol, permutations=60, peers=True, models=3)
    # Twenty ways to label six samples: no test can find them significant.
    assert result.attrs["summary"]["p_value"] > 0.03
    assert result.attrs["summary"]["accuracy"] > 0.8


def test_shuffled_labels_give_chance_and_uniform_p_values():
    made, rng = simulate_tumours({"a": 9, "b": 15}, genes=60), np.random.default_rng(0)
    shuffles = [pd.Series(rng.permutation(made.labels), made.labels.index) for _ in range(60)]
    runs = [fit(made.expression, each, permutations=9, folds=4, seed=at).summary for at, each in enumerate(shuffles)]
    assert np.mean([run["balanced_accuracy"] for run in runs]) == pytest.approx(0.5, abs=0.05)
    assert kstest([run["p_value"] - rng.random() / 10 for run in runs], "uniform").pvalue > 0.01


def test_a_column_of_patients_is_found_in_a_file(tmp_path):
    MADE.labels.to_frame("kind").assign(patient=np.arange(70) % 35).to_csv(tmp_path / "labels.csv")
    assert fit(labels=f"{tmp_path}/labels.csv#kind").summary["n_patients"] == 35


@pytest.mark.parametrize(
    ("unaffected", "affected"),
    [
        ("healthy", "non-small cell"),
        ("control", "triple negative"),
        ("WT", "KO"),
        ("untreated", "treated"),
        ("non_responder", "Responder"),
        ("no relapse", "early relapse"),
        ("normal", "abnormal"),
        ("0", "1"),
    ],
)
def test_sensitivity_refers_to_the_affected_class(unaffected, affected):
    assert fit(labels=MADE.labels.map({"normal": unaffected, "tumour": affected})).summary["positive"] == affected


def test_the_result_ignores_workers_and_the_order_of_rows(two_process_client):
    options = {"permutations": 3, "repeats": 2, "models": 2}
    one = fit(execution=Execution(workers=1), **options)
    with two_process_client():
        other = fit(MADE.expression.iloc[::-1], MADE.labels.iloc[::-1], **options)
    xr.testing.assert_equal(one, other)
    assert one.attrs["models"] == other.attrs["models"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": MADE.labels.replace("normal", "tumour")}, "at least two classes"),
        ({"labels": MADE.labels.mask(np.arange(70) < 2, "rare")}, "Too few samples.*'rare' has 2"),
        ({"labels": MADE.labels.iloc[1:]}, "S0_001"),
        ({"expression": MADE.expression.assign(S0_002=0.0)}, "S0_002"),
        ({"expression": with_gaps(MADE.expression), "protocol": "paper"}, "Zhang.*cannot run"),
        ({"positive": "cancer"}, "normal, tumour"),
        ({"permutations": 10**9}, "permutations.*<= 1000000"),
        ({"permutations": 10**6, "folds": 1000}, "the limit is"),
        ({"quantile": True}, "no setting 'quantile'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fit(**arguments)


def test_metrics_are_scikit_learn_s():
    rng = np.random.default_rng(0)
    labels, distances = (rng.random(50) < 0.3).astype(int), rng.random((50, 2)).round(1)
    called = distances.argmin(1)
    assert metrics.balanced_accuracy(called, labels) == pytest.approx(balanced_accuracy_score(labels, called))
    assert metrics.auc(distances, labels) == pytest.approx(roc_auc_score(labels, distances[:, 0] - distances[:, 1]))
    sensitivity, specificity = metrics.sensitivity_and_specificity(metrics.confusion(called, labels, 2))
    assert [specificity[1], sensitivity[1]] == pytest.approx(recall_score(labels, called, average=None))
    assert metrics.wilson_interval(0.9, 50) == pytest.approx(tuple(binomtest(45, 50).proportion_ci(method="wilson")))


@pytest.mark.usefixtures("data")
def test_the_paper_s_genes_and_the_default_s_accuracy():
    colon, prostate = load("colon"), load("prostate")
    assert ratio_ends(*prostate, 1) == ["40282_s_at", "37639_at"]  # Adipsin and hepsin.
    assert len(PAPER_COLON.intersection(ratio_ends(*colon, 6))) >= 7
    summary = fit(*prostate, repeats=10).summary
    assert summary["paper_protocol"]["n_filtered"] == 1662
    assert summary["accuracy"] >= 0.91
    assert fit(*colon, repeats=10).summary["accuracy"] >= 0.87

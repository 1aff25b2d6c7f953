"""A panel in another cohort: validation, intervals, shifts and recentring."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import brentq
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from benchmarks import diagnosis_transfer as transfer
from kgica_dask import InputError, fit_diagnosis, import_expression, open_result, predict_diagnosis, save_result
from kgica_dask.diagnosis.metrics import auc_interval
from kgica_dask.diagnosis.tables import fit_files
from kgica_dask.diagnosis.variables import second_cohort
from kgica_dask.simulate.tumours import simulate_tumours

QUICK = {"permutations": 0, "repeats": 1, "peers": False, "models": 1}
OLD, NEW = (simulate_tumours(genes=300, cohort=cohort) for cohort in (0, 1))
BIASED = NEW.expression.mul(2 ** np.random.default_rng(0).normal(0, 1.5, 300), axis=0)


def fit(expression=OLD.expression, **options):
    return fit_diagnosis(expression, OLD.labels, **QUICK | options)


@pytest.fixture(scope="module")
def model():
    return fit()


def test_validation_uses_the_shared_genes_and_nothing_else(model):
    lacking, blank = model.summary["genes"][:2]
    second = NEW.expression.drop(lacking)
    second.loc[blank] = np.nan
    expected = fit(OLD.expression.drop([lacking, blank]))
    for values, labels in ((second, NEW.labels), (second.iloc[::-1] * 7 + 50, NEW.labels.to_numpy()[::-1])):
        result = fit(validate=values, validate_labels=labels)
        assert result.models == expected.models
        assert result.summary["accuracy"] == expected.summary["accuracy"]


def test_validation_is_prediction_even_with_missing_cells():
    gappy = NEW.expression.mask(np.random.default_rng(0).random(NEW.expression.shape) < 0.25)
    result = fit(validate=gappy, validate_labels=NEW.labels)
    expected = predict_diagnosis(result, gappy, NEW.labels)
    assert "" in expected["sample_called"].values
    xr.testing.assert_equal(second_cohort(result), expected)
    assert result.summary["validation"] == expected.summary | {"seen_in_training": []}


def test_stores_give_what_their_tables_give(tmp_path):
    for name, made in (("old", OLD), ("new", NEW)):
        import_expression(made.expression.round(), tmp_path / f"{name}.zarr")
    stored = fit(tmp_path / "old.zarr", validate=tmp_path / "new.zarr")
    xr.testing.assert_equal(stored, fit(OLD.expression.round(), validate=NEW.expression.round()))
    xr.testing.assert_equal(second_cohort(stored), predict_diagnosis(stored, tmp_path / "new.zarr"))


def test_training_samples_in_the_second_cohort_are_named():
    second = NEW.expression.assign(again=2 * OLD.expression["S0_005"])
    assert fit(validate=second).summary["validation"]["seen_in_training"] == ["again"]


def test_figures_intervals_and_wrong_calls(model):
    labels = NEW.labels.mask(np.arange(70) < 3, "tumour")
    result = predict_diagnosis(model, NEW.expression, labels)
    summary, distances = result.summary, result["distance"].values
    assert summary["wrong"] == list(labels.index[labels != result["sample_called"].values])
    assert {"S1_001", "S1_002", "S1_003"} <= set(summary["wrong"])
    wilson = binomtest(70 - len(summary["wrong"]), 70).proportion_ci(method="wilson")
    assert summary["accuracy_interval"] == pytest.approx(tuple(wilson))
    assert summary["auc"] == pytest.approx(roc_auc_score(labels == "tumour", distances[:, 0] - distances[:, 1]))
    assert summary["auc_interval"][0] < summary["auc"] < summary["auc_interval"][1]
    assert predict_diagnosis(model, NEW.expression.iloc[:, :9], NEW.labels).summary["auc"] is None


@pytest.mark.parametrize("area", [0.6, 0.95])
def test_the_auc_s_interval_covers_the_truth(area):
    gap = brentq(lambda shift: norm.cdf(shift / np.sqrt(2)) - area, 0, 5)
    scores = np.random.default_rng(0).normal(size=(400, 34))
    areas = (scores[:, :25, None] + gap > scores[:, None, 25:]).mean((1, 2))
    low, high = np.transpose([auc_interval(each, np.array([25, 9])) for each in areas])
    assert 0.93 <= np.mean((low <= area) & (area <= high)) <= 0.995


def test_class_names_are_mapped(model):
    expected = predict_diagnosis(model, NEW.expression, NEW.labels).summary
    renamed = NEW.labels.replace({"normal": "Normal", "tumour": "grade>=2"})
    for class_map in ("grade>=2=tumour", {"grade>=2": "tumour"}):
        assert predict_diagnosis(model, NEW.expression, renamed, class_map=class_map).summary == expected
    with pytest.raises(InputError, match="class_map='grade>=2=normal'"):
        predict_diagnosis(model, NEW.expression, renamed)
    with pytest.raises(InputError, match="one of the model's classes"):
        predict_diagnosis(model, NEW.expression, renamed, class_map="grade>=2=cancer")


def test_a_shift_is_flagged_but_another_mix_of_classes_is_not(model):
    assert predict_diagnosis(model, BIASED).summary["cohort_shifted"] is True
    assert predict_diagnosis(model, BIASED.iloc[:, 25:35]).summary["cohort_shifted"] is True
    for part in (slice(None), slice(30), slice(30, None), slice(25, 35), slice(1)):
        assert predict_diagnosis(model, 5 * NEW.expression.iloc[:, part]).summary["cohort_shifted"] is False


def test_the_paper_s_patterns_do_not_pass_for_a_shift():
    assert not fit(protocol="paper", validate=NEW.expression).summary["validation"]["cohort_shifted"]


def test_recentring_undoes_a_shift_between_unequal_classes(model):
    gaps = np.diff(model["pattern"].values, axis=0)[0]
    leaning = NEW.expression.loc[model.summary["genes"]].mul(2 ** (1.5 * gaps), axis=0).iloc[:, 18:]
    assert predict_diagnosis(model, leaning, NEW.labels).summary["balanced_accuracy"] < 0.6
    assert predict_diagnosis(model, leaning, NEW.labels, recentre=True).summary["balanced_accuracy"] > 0.9
    with pytest.raises(InputError, match="5 or more"):
        predict_diagnosis(model, leaning.iloc[:, :2], recentre=True)


def test_bright_markers_are_preferred_only_when_there_are_some_to_spare():
    rng, is_tumour = np.random.default_rng(0), (OLD.labels == "tumour").to_numpy()
    levels = np.linspace(3, 13, 400)[:, None]
    logs = pd.DataFrame(levels + rng.normal(0, 0.5, (400, 70)), columns=OLD.labels.index).rename(index="G{:03d}".format)
    signs = np.resize([1, -1], (40, 1))
    logs.iloc[:40] += 1.5 * signs * is_tumour
    assert max(fit(logs).summary["genes"]) < "G040"
    logs.iloc[-40:] += 1.0 * signs * is_tumour
    assert min(fit(logs).summary["genes"]) >= "G360"


def test_undetected_proteins_are_missing_in_fit_and_prediction():
    rng = np.random.default_rng(0)
    old, new = ((made.expression.clip(lower=1) * 1e5).mask(rng.random((300, 70)) < 0.1) for made in (OLD, NEW))
    zeros, gaps = (fit(old.fillna(filler), validate=new.fillna(filler)) for filler in (0, np.nan))
    xr.testing.assert_equal(zeros, gaps)


def test_the_folder_and_its_report(tmp_path):
    labels = NEW.labels.mask(np.arange(70) < 1, "tumour")
    result = fit(validate=BIASED, validate_labels=labels, genes=OLD.markers)
    save_result(result, tmp_path / "fit")
    table, page = pd.read_table(tmp_path / "fit/validation.tsv"), (tmp_path / "fit/report.html").read_text()
    assert list(table["sample"][table["wrong"]]) == open_result(tmp_path / "fit").summary["validation"]["wrong"]
    assert "has shifted" in page
    assert "WRONG" in page


def test_a_gene_s_frequency_is_the_same_in_every_table():
    files = fit_files(fit(models=3, repeats=2))
    selection = files["selection.tsv"].set_index("gene")["selection_frequency"]
    for name in ("panel.tsv", "alternatives.tsv"):
        assert list(files[name]["selection_frequency"]) == list(selection.reindex(files[name]["gene"], fill_value=0))


def test_a_model_of_format_2_still_predicts():
    """model_format_2.json is never regenerated. Its genes are independent, with a noise of 0.5, 1 and 2."""
    path = Path(__file__).with_name("model_format_2.json")
    samples = pd.DataFrame({"near": [8.5, 9, 7], "gappy": [10, 0, 7]}, ["A", "B", "C"])
    result = predict_diagnosis(path, samples, scale="log")
    np.testing.assert_allclose(result["distance"], np.sqrt([[1 / 3, (9 + 4) / 3], [16 / 2, 0]]))
    assert json.loads(path.read_text())["format_version"] == 2


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("first", "second"), [("prostate__chandran", "prostate__singh"), ("heart__cardiogenomics", "heart__barth")]
)
def test_public_transfers_between_platforms_are_flagged(first, second):
    result = fit_diagnosis(*transfer.load(first), validate=transfer.load(second)[0], **QUICK)
    assert result.summary["validation"]["cohort_shifted"]

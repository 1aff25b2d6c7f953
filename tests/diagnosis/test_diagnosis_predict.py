import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kgica_dask import DiagnosticPatternClassifier, InputError, fit_diagnosis, predict_diagnosis
from kgica_dask.simulate.tumours import simulate_tumours

OLD, NEW = (simulate_tumours(genes=300, cohort=cohort) for cohort in (0, 1))


def fit(expression):
    return fit_diagnosis(expression, OLD.labels, permutations=0, repeats=2, peers=False, models=1).attrs["models"][0]


@pytest.fixture(scope="module")
def model():
    return fit(OLD.expression)


def test_a_result_depends_on_the_sample_s_own_panel_values_alone(model):
    expected = predict_diagnosis(model, NEW.expression)["distance"]
    brightness = 10 ** np.linspace(-3, 3, 70)
    for changed in (
        NEW.expression.iloc[::-1, [40]],
        NEW.expression.loc[model["genes"]],
        NEW.expression.rename(index=str.lower),
        NEW.expression * brightness,
        NEW.expression * 12,
        NEW.expression / 1000,
    ):
        found = predict_diagnosis(model, changed)["distance"]
        np.testing.assert_allclose(found, expected.sel(sample=found["sample"]), atol=1e-4)


def test_values_on_the_other_scale_are_refused_until_it_is_named(model):
    logs = np.log2(NEW.expression.clip(lower=1))
    for fitted, values, scale in (
        (model, logs, "log"),
        (fit(np.log2(OLD.expression.clip(lower=1))), 2**logs, "intensity"),
    ):
        with pytest.raises(InputError, match="scale="):
            predict_diagnosis(fitted, values)
        assert predict_diagnosis(fitted, values, NEW.labels, scale=scale).summary["accuracy"] > 0.9


def test_strange_and_empty_samples_stand_out(model):
    expression = NEW.expression.copy()
    expression.iloc[:, 0] = np.random.default_rng(0).permutation(expression.iloc[:, 0])
    expression.iloc[:, 1] = 0.0
    expression.loc[model["genes"][1:], expression.columns[2]] = np.nan
    expression.loc[model["genes"][-1], expression.columns[3]] = np.nan
    result = predict_diagnosis(model, expression, NEW.labels)
    assert list(np.flatnonzero(result["far"])) == [0]
    assert list(result["sample_called"].values[1:4]) == ["", "", "normal"]
    assert result.summary["n_correct"] == np.sum(result["sample_called"].values == NEW.labels.to_numpy())


def test_an_id_map_carries_a_model_to_another_platform(model):
    probes = pd.concat([(NEW.expression * share).rename(index=f"{{}}_{share}_at".format) for share in (1, 3)])
    id_map = pd.DataFrame({"probe": probes.index, "symbol": [*NEW.expression.index] * 2})
    found = predict_diagnosis(model, probes, id_map=id_map)["distance"]
    np.testing.assert_allclose(found, predict_diagnosis(model, NEW.expression)["distance"], atol=1e-4)


def test_missing_genes_and_unknown_labels_are_named(model):
    with pytest.raises(InputError, match=model["genes"][1]):
        predict_diagnosis(model, NEW.expression.drop(model["genes"][1]))
    with pytest.raises(InputError, match="relapse"):
        predict_diagnosis(model, NEW.expression, NEW.labels.replace("tumour", "relapse"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: json.dumps(model)[:200], "not a whole model"),
        (lambda model: json.dumps({"accuracy": 1}), "not a model"),
        (lambda model: json.dumps(model | {"format_version": 3}), "format version 3"),
        (lambda model: json.dumps(model | {"genes": model["genes"][1:]}), "one value a gene"),
    ],
)
def test_a_damaged_model_is_refused(model, tmp_path, damage, message):
    (tmp_path / "model.json").write_text(damage(model))
    with pytest.raises(InputError, match=message):
        predict_diagnosis(tmp_path / "model.json", NEW.expression)


def test_the_commands(kgica, tmp_path):
    for name, made in (("old", OLD), ("new", NEW)):
        made.expression.to_csv(tmp_path / f"{name}.tsv", sep="\t")
        made.labels.iloc[::-1].to_csv(tmp_path / f"{name}_labels.csv")
    fitting = "diagnose fit old.tsv --labels old_labels.csv --out fit --permutations 19 --no-peers --no-report"
    assert "optimistic" in kgica(*fitting.split(), cwd=tmp_path).stderr
    kgica(*["diagnose", "predict", "fit/model.json", "new.tsv", "--out", "new", "--no-report"], cwd=tmp_path)
    summary = json.loads((tmp_path / "fit/summary.json").read_text())
    assert summary["p_value"] == 0.05
    assert len(pd.read_table(tmp_path / "fit/panel.tsv")["gene"]) == summary["n_genes"]
    called = pd.read_table(tmp_path / "new/predictions.tsv", index_col="sample")["label"]
    assert np.mean(called.to_numpy() == NEW.labels[called.index].to_numpy()) > 0.9


@parametrize_with_checks([DiagnosticPatternClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_classifier_is_the_command_s_rule(model):
    classifier = DiagnosticPatternClassifier().fit(OLD.expression.T, OLD.labels)
    assert list(classifier.feature_names_in_[classifier.genes_]) == model["genes"]
    expected = predict_diagnosis(model, NEW.expression)["distance"]
    np.testing.assert_allclose(classifier.distances(NEW.expression.T), expected, atol=1e-4)


def test_random_state_takes_the_place_of_seed():
    def size(**seeding):
        classifier = DiagnosticPatternClassifier(target_accuracy=0.9, folds=3, **seeding)
        return len(classifier.fit(OLD.expression.T, OLD.labels).genes_)

    by_seed = [size(seed=seed) for seed in range(8)]
    assert len(set(by_seed)) > 1
    assert [size(seed=99, random_state=seed) for seed in range(8)] == by_seed
    assert size(random_state=np.random.RandomState(0)) <= 10


def test_the_classifier_works_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), DiagnosticPatternClassifier(max_genes=8))
    logs = np.log2(OLD.expression.clip(lower=1)).T
    assert cross_val_score(pipeline, logs, OLD.labels.to_numpy(str), scoring="roc_auc").mean() > 0.9

"""Samples of one individual stay together, whatever the sheet calls them, and unrelated samples don't."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from benchmarks.diagnosis_quality import load
from kgica_dask import InputError, fit_diagnosis
from kgica_dask.diagnosis.tables import fit_headline
from kgica_dask.simulate.tumours import simulate_repeats, simulate_tumours

QUICK = {"permutations": 0, "repeats": 1, "peers": False, "models": 1}
MADE = simulate_tumours(genes=300)


def fit(expression, sheet, **options):
    return fit_diagnosis(expression, sheet, **QUICK | options)


def found_exactly(result, truth):
    return np.array_equal(pd.factorize(result["sample_patient"].values)[0], pd.factorize(truth)[0])


@pytest.mark.parametrize(("each", "likeness"), [(2, 1.0), (2, 0.6), (3, 0.9), (5, 0.5)])
def test_repeats_are_found_from_the_values_alone(each, likeness):
    expression, sheet = simulate_repeats([each] * 30, likeness=likeness)
    fooled = fit(expression, sheet["label"], patient="none", repeats=2)
    result = fit(expression, sheet["label"], permutations=19, repeats=2)
    assert found_exactly(result, sheet["source"])
    assert result.summary["accuracy"] < min(0.7, fooled.summary["accuracy"] - 0.1)
    assert result.summary["p_value"] > 0.05
    assert "copies or as one individual's" in " ".join(result.notes)


def test_one_copy_is_found_at_another_brightness():
    expression = MADE.expression.assign(again=3 * MADE.expression["S0_007"])
    result = fit(expression, pd.concat([MADE.labels, pd.Series({"again": "normal"})]))
    assert result.summary["n_patients"] == 70
    assert "S0_007 = again" in " ".join(result.notes)


def test_copies_within_a_patient_s_biopsies_do_not_hide_the_patient():
    expression, sheet = simulate_repeats([2] * 20, likeness=0.7)
    twice = pd.concat([expression, expression.add_suffix("b")], axis=1)
    assert fit(twice, [*sheet["label"]] * 2).summary["n_patients"] == 20


@pytest.mark.parametrize("heading", ["bcr_patient_barcode", "Characteristics[individual]", "Spender"])
def test_a_column_that_keeps_to_the_classes_is_found_under_any_heading(heading):
    expression, sheet = simulate_repeats([1, 2, 3, 4] * 4, likeness=0)
    result = fit(expression, sheet.rename(columns={"source": heading}))
    assert found_exactly(result, sheet["source"])
    assert heading in " ".join(result.notes)


def test_numbers_and_names_mark_patients_if_the_values_faintly_agree():
    expression, sheet = simulate_repeats([1, 2, 3, 4] * 5, likeness=0.12)
    assert fit(expression, sheet["label"]).summary["n_patients"] == 50
    numbered = sheet.assign(source=pd.factorize(sheet["source"])[0])
    assert found_exactly(fit(expression, numbered), sheet["source"])
    names = sheet["source"] + "-" + sheet.index
    assert found_exactly(fit(expression.rename(columns=names), [*sheet["label"]]), sheet["source"])


def test_the_patient_wins_over_the_biopsy_and_over_the_age():
    expression, sheet = simulate_repeats([4] * 12, likeness=0.12)
    ages = np.repeat([50, 51, 50, 53, 54, 55, 56, 57, 58, 59, 60, 61], 4)
    described = sheet.assign(age=ages, biopsy=[f"B{at // 2}" for at in range(48)])
    assert found_exactly(fit(expression, described), sheet["source"])


def test_ordinary_columns_group_nobody():
    rng, is_tumour = np.random.default_rng(0), (MADE.labels == "tumour").to_numpy()
    plates = np.arange(70) % 7
    sheet = MADE.labels.to_frame().assign(
        age=rng.integers(50, 75, 70),
        score=rng.integers(0, 8, 70) + 10 * is_tumour,
        town=rng.choice(list("ABCDEFGHIJKLMNOPQRST"), 70),
        grade=np.where(is_tumour, rng.choice(["I", "II", "III", "IV"], 70), "none"),
        plate=plates,
    )
    by_plate = 2 ** rng.normal(0, 0.15, (300, 7))[:, plates]
    summary = fit(MADE.expression * by_plate, sheet).summary
    assert summary["n_patients"] == 70
    assert set(summary["coinciding_columns"]) == {"score", "grade"}


def test_a_batch_that_nearly_coincides_with_the_class_is_named():
    # Of 30 normal samples 27 are in the first batch, and of 40 tumours 36 in the second.
    batch = np.repeat(["one", "two", "one", "two"], [27, 3, 4, 36])
    result = fit(MADE.expression, MADE.labels.to_frame().assign(run=batch, sex=["F", "M"] * 35))
    assert result.summary["coinciding_columns"] == {"run": pytest.approx(0.9)}
    assert "'run' nearly coincides with the class" in fit_headline(result)


def test_too_few_individuals_are_refused_with_the_reason():
    expression, sheet = simulate_repeats([3] * 5, likeness=0.95)
    with pytest.raises(InputError, match=r"Too few patients.*copies.*patient='none'"):
        fit(expression, sheet["label"])


def test_cells_are_summed_and_labelled_from_their_own_file(tmp_path):
    anndata, rng = pytest.importorskip("anndata"), np.random.default_rng(0)
    obs = pd.DataFrame({"who": np.repeat(list("ABCDEFGH"), 40), "kind": ["T", "B"] * 160}, map(str, range(320)))
    obs["state"] = np.where(obs["who"] < "E", "ill", "well")
    rates = rng.lognormal(0, 1, 100) * np.repeat(rng.lognormal(0, 0.5, (8, 100)), 40, axis=0)
    genes = pd.DataFrame(index=[*(f"G{number}" for number in range(99)), "__no_feature"])
    anndata.AnnData(csr_matrix(rng.poisson(rates), dtype=np.float32), obs, genes).write_h5ad(tmp_path / "cells.h5ad")
    result = fit(tmp_path / "cells.h5ad", f"{tmp_path}/cells.h5ad#state", pseudobulk=["who", "kind"])
    assert (result.summary["n_samples"], result.summary["n_patients"]) == (16, 8)
    assert "Left out tallies" in " ".join(result.notes)


@pytest.mark.parametrize("sheet", ["cbio_clinical_sample.txt", "tcga_bcr_labels.tsv", "sdrf_labels.txt"])
def test_portals_sheets_keep_patients_together(data, sheet):
    summary = fit(data / "reported/cbio_repeated_expression.txt", data / "reported" / sheet).summary
    assert summary["n_patients"] == 8
    assert summary["accuracy"] < 0.5


@pytest.mark.usefixtures("data")
def test_public_cohorts_are_grouped_only_where_an_array_is_there_twice():
    for name in ("colon", "prostate_outcome"):
        summary = fit(*load(name)).summary
        assert summary["n_patients"] == summary["n_samples"]
    expression, labels = load("khan_srbct")
    twins = np.argwhere(np.triu(np.log(expression).corr() > 0.99, 1))
    patients = fit(expression, labels)["sample_patient"].values
    assert np.array_equal(np.argwhere(np.triu(patients[:, None] == patients, 1)), twins)

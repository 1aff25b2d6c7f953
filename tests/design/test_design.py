from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse import csr_array

from kgica_dask import InputError
from kgica_dask.expression.design.adjust import adjust_expression
from kgica_dask.expression.design.contrast import contrast_effects
from kgica_dask.expression.design.effects import Responses, combine_effects
from kgica_dask.expression.design.follows import Variation
from kgica_dask.expression.design.model import read_design
from kgica_dask.expression.design.settings import DesignSettings
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.expression.sparse import SparseMatrix

SAMPLES = [f"s{number}" for number in range(12)]
SHEET = pd.DataFrame(
    {
        "sample": SAMPLES,
        "line": list("AAAABBBBCCCC"),
        "hours": [0, 4, 8, 12] * 3,
        "tissue:ch1": ["Lung, left"] * 5 + ["lung, left"] + ["None"] * 6,
        "donor": [1, 2, 3, 4, 5, 6] * 2,
        "age": [34.0, 61, 45, 52, 70, 29, 48, 66, 57, 39, 73, 41],
        "grade": ["low", "high"] * 5 + ["NA", ""],
        "title": [f"sample {name}" for name in "abcdefghijkl"],
    }
)


def prepared(signal=0, seed=0, genes=300):
    values = np.random.default_rng(seed).normal(8, 0.3, (genes, 12))
    values[:20] += signal
    return prepare_expression(pd.DataFrame(values, [f"g{row:03}" for row in range(genes)], SAMPLES), InputSettings())


def design(matrix=None, sheet=SHEET, **settings):
    return read_design((matrix or prepared()).values, sheet, DesignSettings.parse(settings))


@pytest.mark.parametrize(
    ("contrast", "signal", "change"),
    [
        ("line:B,A", SHEET["line"] == "B", 1),
        ("LINE: a , b", SHEET["line"] == "B", -1),
        ("hours:12.0,0", SHEET["hours"] / 6, 2),
        ("hours", SHEET["hours"] / 4, 0.25),
        ("tissue:ch1:lung, left,None", np.arange(12) < 6, 1),
        ("grade:high,low", np.r_[[0, 1] * 5, 50, -50] / 2, 0.5),
    ],
)
def test_a_contrast_is_the_first_group_less_the_second(contrast, signal, change):
    matrix = prepared(np.asarray(signal, float))
    effects = contrast_effects(matrix, design(matrix, contrast=contrast))
    assert effects["log_fold_change"][:20].mean() == pytest.approx(change, rel=0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"contrast": "line"}, "contrast='line:B,A'"),
        ({"contrast": "line:A,D"}, "two groups of 'line'. It has: A, B, C"),
        ({"contrast": "lines:A,B"}, "no 'lines'"),
        ({"contrast": "line:A,B", "adjust": ["age", "line"]}, "told apart from line:"),
        ({"contrast": "hours:4,0", "adjust": "donor"}, "told apart from donor"),
        ({"contrast": "title:sample a,sample b"}, "no replicates"),
        ({"adjust": "title"}, "leaves no variation"),
        ({"adjust": "grade"}, "no 'grade' for s10, s11"),
        ({"adjust": "line:numeric"}, "not numeric"),
        ({"adjust": "line", "sheet": None}, "no annotations"),
    ],
)
def test_an_impossible_design_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        design(**settings)


@pytest.mark.parametrize(("column", "terms"), [("donor", 5), ("donor:numeric", 1), ("age", 1), ("hours", 3)])
def test_numbered_groups_are_told_from_amounts(column, terms):
    assert design(adjust=column).nuisance.shape[1] == terms


def test_adjusting_keeps_the_contrast_of_an_unbalanced_batch():
    is_lung = np.arange(12) < 6
    matrix = prepared(2.0 * is_lung + 5 * (SHEET["hours"] < 8).to_numpy())
    sheet = SHEET.assign(batch=SHEET["hours"] < 8)
    adjusted = adjust_expression(matrix, design(matrix, sheet, adjust="batch", contrast="tissue:ch1:lung, left,None"))
    profile = adjusted.values.values[:20].mean(axis=0)
    np.testing.assert_allclose(profile - profile[~is_lung].mean(), 2 * is_lung, atol=0.25)


def follows(profiles, design):
    return Variation.of(profiles, design).follows(slice(None))


def test_shares_are_those_of_an_analysis_of_variance():
    matrix = prepared(3.0 * (SHEET["line"] == "A").to_numpy())
    profile = matrix.values.values[0].astype(float)
    variation = Variation.of(profile[None], design(matrix))
    share, _, p_value = variation.test(variation.between[0], variation.total[0])
    assert p_value[variation.names.index("line")] == pytest.approx(stats.f_oneway(*profile.reshape(3, 4)).pvalue)
    assert share[variation.names.index("age")] == pytest.approx(stats.pearsonr(profile, SHEET["age"]).statistic ** 2)
    assert "title" not in variation.names
    found = follows(matrix.values.values[:20], design(matrix, SHEET[["sample", "hours", "line"]]))
    # The signal has variance 2, and the noise 0.09.
    assert found.sentence() == "These genes follow line (97%), not hours (1%)."
    assert not follows(matrix.values.values[20:40], design(matrix)).followed


def test_a_matrix_brings_its_own_annotations():
    values = prepared().values.assign_coords(line=("sample", SHEET["line"].to_numpy(object)))
    matrix = prepare_expression(values, InputSettings())
    assert design(matrix, None, adjust="line").nuisance.shape[1] == 2


def test_studies_are_combined_by_inverse_variance():
    changes, errors = np.array([[1.0, 0.5], [2.0, -0.2], [0.4, 0.3]]), np.array([[0.5], [1.0], [0.25]])
    p = 2 * stats.norm.sf(np.abs(changes / errors))
    found = combine_effects([(np.array([0, 2]), *study) for study in zip(changes, p, strict=True)], 3)
    np.testing.assert_allclose(found["log_fold_change"], [12.4 / 21, np.nan, 6.6 / 21])
    np.testing.assert_allclose(found["contrast_t"][0], 12.4 / np.sqrt(21))
    np.testing.assert_allclose(found["contrast_agreement"], [1, np.nan, 2 / 3])


def test_a_coherent_set_responds_only_if_it_follows_the_contrast():
    def response(signal, seed):
        matrix = prepared(signal, seed, genes=100)
        return Responses.of(contrast_effects(matrix, design(matrix, contrast="line:A,B"))).among(np.arange(20))

    found = response(2.0 * (SHEET["line"] == "A").to_numpy(), 0)
    assert (found.n_up, found.n_down, found.excess_p < 1e-6) == (20, 0, True)
    unrelated = np.random.default_rng(1).normal(0, 0.3, (100, 12))
    assert np.mean([response(signal, seed).p_value < 0.05 for seed, signal in enumerate(unrelated)]) <= 0.1


def test_single_cells_are_adjusted_alike_and_stay_sparse():
    dense = prepared(3.0 * (SHEET["line"] == "A").to_numpy())
    cells = SparseMatrix.of(csr_array(block) for block in np.split(dense.values.values, 2, axis=1))
    asked = design(dense, adjust=["line", "age"], contrast="hours")
    adjusted = adjust_expression(replace(dense, values=cells.label(dense.values)), asked)
    np.testing.assert_allclose(adjusted.sparse[:, :], adjust_expression(dense, asked).values, atol=1e-4)

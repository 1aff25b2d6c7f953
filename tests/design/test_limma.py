"""Against limma 3.54, whose output oracle.R stored."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kgica_dask.expression.design.adjust import adjust_expression
from kgica_dask.expression.design.contrast import contrast_effects
from kgica_dask.expression.design.model import read_design
from kgica_dask.expression.design.settings import DesignSettings
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings

HERE = Path(__file__).parent
TOLERANCE = 1e-4
DESIGNS = {
    "unpaired": {"contrast": "drug:high,none"},
    "paired": {"contrast": "drug:high,none", "adjust": ["donor"]},
    "covariate": {"contrast": "drug:high,none", "adjust": ["age", "batch"]},
    "slope": {"contrast": "age", "adjust": ["drug"]},
}


def read(matrix, design, lazy=False):
    prepared = prepare_expression(HERE / f"{matrix}.tsv", InputSettings(min_count=0))
    if lazy:
        prepared = replace(prepared, values=prepared.values.chunk(sample=5))
    return prepared, read_design(prepared.values, HERE / "sheet.tsv", DesignSettings.parse(DESIGNS[design]))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("matrix", ["logged", "counts"])
def test_fold_changes_t_and_p_are_limmas(design, matrix):
    expected = pd.read_csv(HERE / "limma.tsv", sep="\t").query("design == @design and input == @matrix")
    found = contrast_effects(*read(matrix, design))
    np.testing.assert_allclose(found["log_fold_change"], expected["logFC"], atol=TOLERANCE / 5)
    np.testing.assert_allclose(found["contrast_t"], expected["t"], rtol=TOLERANCE, atol=TOLERANCE)
    for ours, theirs in (("contrast_p", "P.Value"), ("contrast_q", "adj.P.Val")):
        np.testing.assert_allclose(np.log(found[ours]), np.log(expected[theirs]), rtol=TOLERANCE, atol=2 * TOLERANCE)


@pytest.mark.parametrize("lazy", [False, True])
def test_adjusting_is_remove_batch_effect(lazy):
    expected = pd.read_csv(HERE / "removed.tsv", sep="\t")
    found = pd.DataFrame(adjust_expression(*read("logged", "covariate", lazy)).values.values[:30])
    # limma doesn't centre covariates, so its genes end at other levels.
    np.testing.assert_allclose(*(each.sub(each.mean(axis=1), axis=0) for each in (found, expected)), atol=2e-4)


def test_a_lazy_matrix_gives_the_same_effects():
    lazy, eager = (contrast_effects(*read("counts", "paired", lazy)) for lazy in (True, False))
    np.testing.assert_allclose(lazy["contrast_t"], eager["contrast_t"])

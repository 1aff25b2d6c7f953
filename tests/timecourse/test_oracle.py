"""Against R: oracle.R made the tables beside this file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kgica_dask import analyse_timecourse
from kgica_dask.timecourse.kernels.qvalues import storey_q

HERE = Path(__file__).parent
DESIGNS = {
    "within": {},
    "within_repeated": {"individual": "subject"},
    "series": {"group": "group", "test": "within"},
    "between": {"group": "group"},
    "between_crossed": {"group": "group", "individual": "donor"},
    "between_nested": {"group": "group", "individual": "subject"},
}


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
@pytest.mark.parametrize("design", DESIGNS)
def test_statistics_equal_anova_of_lm(design, dimension):
    table = pd.read_csv(HERE / "anova.tsv", sep="\t", index_col="gene")
    expected = table[(table.design == design) & (table.dimension == dimension)]
    options = {"dimension": dimension, "independent": "individual" not in DESIGNS[design], **DESIGNS[design]}
    result = analyse_timecourse(HERE / "expression.tsv", HERE / "sheet.tsv", time="time", bootstraps=1, **options)
    result = result.sel(gene=list(expected.index))
    assert len(expected) == 10
    np.testing.assert_array_equal(result.model_df, expected.model_df)
    np.testing.assert_array_equal(result.residual_df, expected.residual_df)
    np.testing.assert_allclose(result.statistic, expected.F * expected.model_df / expected.residual_df, rtol=1e-8)


@pytest.mark.parametrize("share", [1, 0.8, 0.3])
def test_q_values_equal_the_qvalue_package(share):
    expected = pd.read_csv(HERE / "qvalue.tsv", sep="\t").query("share == @share")
    q, pi0 = storey_q(expected.p.to_numpy())
    assert pi0 == pytest.approx(expected.pi0.iloc[0], abs=1e-3)
    np.testing.assert_allclose(q, expected.q, rtol=1e-3)


@pytest.mark.parametrize("p", [np.linspace(1e-6, 0.5, 500), np.r_[np.full(30, 0.01), 0.97]])
def test_pi0_is_one_when_it_cannot_be_estimated(p):
    assert storey_q(p)[1] == 1

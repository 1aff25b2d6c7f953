import numpy as np
import pytest
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

from benchmarks import pool_test
from kgica_dask import rank_genes
from kgica_dask.ranking.leaning import logistic_odds
from kgica_dask.simulate.expression import simulate_expression


def test_the_log_odds_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    traits = rng.standard_normal((2000, 3))
    listed = traits[:, 0] + traits[:, 1] ** 2 / 2 + rng.logistic(size=2000) > 3
    terms = PolynomialFeatures(2, include_bias=False).fit_transform(traits)
    expected = LogisticRegression(alpha=1e-5, tol=1e-10).fit(terms, listed).decision_function(terms)
    assert logistic_odds(traits, np.flatnonzero(listed)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("size", [1, 50, 1999])
def test_a_pool_that_is_cut_at_a_threshold_is_told_from_all_other_genes(size):
    traits = np.column_stack([np.linspace(2, -2, 2000), np.zeros(2000)])
    odds = logistic_odds(traits, np.arange(size))
    assert odds[:size].min() > odds[size:].max()


def test_lists_cut_from_the_order_by_variance_are_no_signal_in_noise():
    found = [pool_test.extreme_p_values(np.random.default_rng([seed, 99])) for seed in range(3)]
    p_values = np.concatenate([each for kinds in found for each in kinds.values()])
    assert (p_values < 0.05).sum() <= binom.ppf(0.95, len(p_values), 0.05)


def test_a_strong_module_is_still_found_though_it_crowds_the_most_variable_genes():
    made = simulate_expression(1000, n_modules=1, module_size=100, n_known=100, signal=3)
    spread = made.expression.std("sample").to_pandas()
    assert spread.nlargest(100).index.isin(made.known).mean() > 0.8
    assert rank_genes(made.expression, made.known, restarts=2, permutations=199).attrs["summary"]["p_value"] < 0.01

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.stats import binom

from kgica_dask.timecourse.kernels.depth import thinned_log
from kgica_dask.timecourse.kernels.nested import (
    compare_models,
    count_as_extreme,
    nested_basis,
    null_statistics,
    weighted_basis,
)
from kgica_dask.timecourse.kernels.splines import spline_basis, spline_knots


def refit(design, values):
    """Residual sum of squares and rank."""
    coefficients, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-10)
    return np.sum((values - design @ coefficients) ** 2, axis=0), rank


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_basis_interpolates_as_a_natural_spline(seed, dimension):
    rng = np.random.default_rng(seed)
    time = rng.lognormal(size=30)
    knots, values = spline_knots(time, dimension), rng.normal(size=dimension + 1)
    expected = CubicSpline(knots, values, bc_type="natural")(time)
    np.testing.assert_allclose(spline_basis(time, knots) @ values, expected, atol=1e-8)


def test_knots_stay_apart_when_most_samples_share_a_time():
    np.testing.assert_allclose(spline_knots(np.array([0.0] * 20 + [1, 2, 3]), 3), [0, 1, 2, 3])


@given(st.integers(0, 10**6), st.floats(0, 0.9))
def test_genes_with_gaps_equal_a_refit_on_their_observed_cells(seed, missing):
    rng = np.random.default_rng(seed)
    time = np.tile([0.0, 1, 3, 8, 24], 4)
    null = np.repeat(np.eye(4), 5, axis=0)
    full = np.hstack([null, spline_basis(time, spline_knots(time, 3))])
    values = np.where(rng.random((20, 20)) < missing, np.nan, rng.normal(10, 1, (20, 20)))
    fit = compare_models(values, *nested_basis(null, full))
    for gene, row in enumerate(values):
        seen = ~np.isnan(row)
        (rss0, rank0), (rss1, rank1) = refit(null[seen], row[seen]), refit(full[seen], row[seen])
        assert fit.tested[gene] == (rank0 < rank1 < seen.sum())
        if fit.tested[gene]:
            assert (fit.model_df[gene], fit.residual_df[gene]) == (rank1 - rank0, seen.sum() - rank1)
            np.testing.assert_allclose(fit.statistic[gene], (rss0 - rss1) / rss1, rtol=1e-6)


def test_bootstrap_statistics_equal_refits_of_resampled_arrays():
    rng = np.random.default_rng(0)
    null = np.column_stack([np.ones(14), rng.normal(size=14)])
    full = np.hstack([null, rng.normal(size=(14, 3))])
    pool, draws, spread = rng.normal(size=(14, 3000)), rng.integers(14, size=(20, 14)), rng.uniform(1, 3, 14)
    resampled = [pool[draw] * spread[:, None] for draw in draws]
    expected = [refit(null, each)[0] / refit(full, each)[0] - 1 for each in resampled]
    np.testing.assert_allclose(null_statistics(pool, *nested_basis(null, full), draws, spread), expected, rtol=1e-6)


def test_a_weighted_fit_equals_weighted_least_squares():
    rng = np.random.default_rng(0)
    null, weights = np.ones((12, 1)), rng.uniform(0.1, 3, 12)
    full = np.hstack([null, rng.normal(size=(12, 2))])
    values = np.where(rng.random((8, 12)) < 0.1, np.nan, rng.normal(5, 1, (8, 12)))
    basis, rank = nested_basis(null, full)
    fit = compare_models(values, weighted_basis(basis, weights), rank, weights)
    for gene, row in enumerate(values):
        seen, root = ~np.isnan(row), np.sqrt(weights)
        rss0, rss1 = (refit((design * root[:, None])[seen], (row * root)[seen])[0] for design in (null, full))
        np.testing.assert_allclose(fit.statistic[gene], rss0 / rss1 - 1)
        coefficients = np.linalg.lstsq((full * root[:, None])[seen], (row * root)[seen])[0]
        np.testing.assert_allclose(fit.fitted[gene], full @ coefficients)


@pytest.mark.parametrize("share", [1, 0.999, 0.5, 0.01])
@pytest.mark.parametrize("reads", [0, 1, 7, 300, 100_000])
def test_thinned_log_is_the_binomial_mean(reads, share):
    kept = np.arange(reads + 1)
    expected = binom.pmf(kept, reads, share) @ np.log2(kept + 0.5)
    assert thinned_log(np.array([float(reads)]), share, 0.5)[0] == pytest.approx(expected, abs=1e-5)


def test_counts_include_ties_and_skip_undefined_draws():
    as_extreme, total = count_as_extreme(np.array([[2, np.nan], [1, 3.0]]), np.array([0, 2, 4.0]))
    assert (as_extreme.tolist(), total) == ([3, 2, 0], 3)

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import chisquare
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics import roc_auc_score

from kgica_dask.study.kernels.affinity import Affinity, Pools, draw_in_strata, leave_one_out_aucs, score_pools
from kgica_dask.study.kernels.embedding import gaussian_scores, principal_scores, ridge_features
from kgica_dask.study.kernels.nearest import nearest


def random_affinity(rng, n_rows):
    """An Affinity, and the same as a full matrix of (scored row, known row)."""
    groups = np.unique(rng.integers(n_rows, size=n_rows), return_inverse=True)[1]
    features = rng.standard_normal((n_rows, 5), np.float32)
    full = features @ features.T + rng.standard_normal((n_rows, n_rows)) * (rng.random((n_rows, n_rows)) < 0.2)
    full[groups[:, None] == groups] = 0
    links = sparse.csr_array((full - features @ features.T).T.astype(np.float32))
    offsets = np.zeros(n_rows, np.float32)
    return Affinity(features, links.indptr.astype(np.intp), links.indices, links.data, groups, offsets), full


def mean_over_other_genes(full, groups, pool):
    by_gene = {gene: full[:, pool[groups[pool] == gene]].mean(axis=1) for gene in set(groups[pool])}
    return np.array([np.mean([v[row] for g, v in by_gene.items() if g != groups[row]]) for row in range(len(full))])


@given(st.integers(0, 1000))
def test_scores_and_aucs_follow_their_definitions(seed):
    rng = np.random.default_rng(seed)
    affinity, full = random_affinity(rng, 70)
    pools = [rng.choice(70, size, replace=False) for size in (8, 25, 12)]
    sample = np.sort(rng.choice(70, 50, replace=False))
    scores = score_pools(affinity, Pools.of(pools)).targets
    aucs = leave_one_out_aucs(Pools.of(pools), affinity.score(Pools.of(pools), affinity.sample(sample)))
    for pool, score, auc in zip(pools, scores, aucs, strict=True):
        expected, genes = mean_over_other_genes(full, affinity.groups, pool), affinity.groups[pool]
        np.testing.assert_allclose(score, expected, atol=1e-5)
        rows = np.r_[pool, sample[~np.isin(affinity.groups[sample], genes)]]
        weights = np.r_[1 / np.bincount(genes)[genes], np.ones(len(rows) - len(pool))]
        assert auc == pytest.approx(roc_auc_score(np.isin(rows, pool), expected[rows], sample_weight=weights))


def test_draws_are_uniform_within_strata_and_bring_whole_units():
    unit_rows = Pools.of([np.array([2 * unit, 2 * unit + 1]) for unit in range(8)])
    uniform = np.random.default_rng(0).random((6000, 3), np.float32)
    drawn = draw_in_strata(np.array([0, 0, 1]), np.arange(8), np.array([0, 5, 8]), unit_rows, np.ones(8), uniform)
    rows = np.sort(drawn.rows.reshape(-1, 6))
    assert (np.diff(drawn.starts) == 6).all()
    assert (rows[:, 1::2] == rows[:, ::2] + 1).all()
    counts = Counter(map(tuple, rows[:, ::2] // 2))
    assert set(counts) == {(a, b, c) for b in range(5) for a in range(b) for c in (5, 6, 7)}
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_units_are_drawn_in_proportion_to_their_chance():
    units, chance = np.array([2, 0, 1, 3]), np.array([1.0, 2, 3, 4])
    uniform = np.random.default_rng(0).random((5000, 1), np.float32)
    drawn = draw_in_strata(np.array([0]), units, np.array([0, 4]), Pools(np.arange(5), np.arange(4)), chance, uniform)
    assert chisquare(np.bincount(drawn.rows), 500 * chance).pvalue > 0.001


@given(st.integers(1, 300), st.integers(1, 40), st.integers(0, 100))
def test_nearest_equals_a_full_sort_ties_included(n_rows, count, seed):
    x = np.random.default_rng(seed).integers(-2, 3, (n_rows, 4)).astype(np.float32)
    count, rows = min(count, n_rows), range(n_rows // 3, n_rows)
    np.testing.assert_array_equal(nearest(x, rows, count), np.argsort(-x @ x.T, kind="stable")[rows, :count])


@pytest.mark.parametrize("kind", ["noise", "copies", "zeros", "rising", "opposed"])
def test_nearest_equals_a_full_sort_on_awkward_rows(kind):
    """Small whole numbers have exact products. In rising rows, each beats all that came before it."""
    rng = np.random.default_rng(0)
    x = rng.integers(-200, 200, (3001, 24))
    if kind == "copies":
        x = x[rng.integers(5, size=len(x))]
    elif kind == "zeros":
        x[rng.random(len(x)) < 0.98] = 0
    elif kind == "rising":
        x = np.arange(len(x))[:, None]
    elif kind == "opposed":
        x = np.abs(x) * np.where(np.arange(len(x)) < 2990, 1, -1)[:, None]
    given_rows = np.asfortranarray(x, np.float32)
    given_rows.flags.writeable = False
    expected = np.argsort(-x[2900:] @ x.T, kind="stable")[:, :128]
    np.testing.assert_array_equal(nearest(given_rows, range(2900, 3001), 128), expected)


def test_scores_of_more_rows_than_are_fitted_agree_with_scikit_learn():
    x = (5 + np.random.default_rng(0).standard_normal((20_001, 3)) * [9, 3, 1]).astype(np.float32)
    expected = PCA(2).fit_transform(x)
    np.testing.assert_allclose(np.abs(principal_scores(x, 2, np.random.default_rng(1))), np.abs(expected), atol=0.4)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 20), (300, 1100)])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_principal_scores_agree_with_scikit_learn(n_rows, n_columns, kind):
    rng = np.random.default_rng(0)
    signal = (rng.standard_normal((n_rows, 3)) * [5, 3, 2]) @ rng.standard_normal((3, n_columns))
    x = (3 + signal + rng.standard_normal((n_rows, n_columns))).astype(np.float32)
    expected = PCA(3, svd_solver="full").fit_transform(x)
    np.testing.assert_allclose(np.abs(principal_scores(kind(x), 3, rng)), np.abs(expected), atol=0.05)


def test_gaussian_scores_agree_with_kernel_pca():
    x = (np.random.default_rng(0).standard_normal((200, 3)) * [3, 2, 1]).astype(np.float32)
    expected = KernelPCA(4, kernel="rbf", gamma=2 / (2 * x.var(axis=0).sum())).fit_transform(x)
    np.testing.assert_allclose(np.abs(gaussian_scores(x, 2, 4, np.random.default_rng(1))), np.abs(expected), atol=1e-3)


def test_ridge_features_give_the_hat_matrix_with_the_degrees_of_freedom_asked_for():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 12)) * np.arange(1, 13)
    x -= x.mean(axis=0)
    hats = [x @ np.linalg.solve(x.T @ x + penalty * np.eye(12), x.T) for penalty in np.geomspace(1e3, 1e5, 1000)]
    hat = min(hats, key=lambda each: abs(np.trace(each) - 4))
    features = ridge_features(principal_scores(x.astype(np.float32), 12, rng), 4)
    np.testing.assert_allclose(features @ features.T, hat / np.sqrt(np.mean(hat**2)), atol=0.02)

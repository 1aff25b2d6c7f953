import numpy as np
import pytest
from sklearn.decomposition import PCA, FastICA

from kgica_dask.numeric.tiles import project
from kgica_dask.study.kernels.fastica import fastica, whiten


def mixture(n, n_sources, dimensions):
    rng = np.random.default_rng(n)
    sources = rng.laplace(size=(n, n_sources))
    x = sources @ rng.normal(size=(n_sources, dimensions)) + 0.01 * rng.normal(size=(n, dimensions)) + 3
    return sources, x.astype(np.float32)


@pytest.mark.parametrize(("n", "size", "dimensions"), [(500, 1, 3), (1001, 5, 12), (4000, 20, 30), (9000, 64, 90)])
def test_same_rotation_as_scikit_learn_from_the_same_start(n, size, dimensions):
    sources, x = mixture(n, size, dimensions)
    data, start = whiten(x, np.arange(n), size), np.random.default_rng(0).normal(size=(size, size))
    white = (x - x.mean(axis=0, dtype=float)) @ data.whitening.T
    np.testing.assert_allclose(white.T @ white / n, np.eye(size), atol=1e-3)
    np.testing.assert_allclose(data.variances * n / (n - 1), PCA(size).fit(x.astype(float)).explained_variance_, 1e-3)

    expected, found = FastICA(whiten=False, w_init=start).fit(white), fastica(data, start)
    assert found.converged
    assert abs(found.iterations - expected.n_iter_) <= 1
    np.testing.assert_allclose(np.abs(found.matrix @ expected.components_.T), np.eye(size), atol=0.01)
    assert np.abs(np.corrcoef(found.matrix @ white.T, sources.T)[:size, size:]).max(axis=1).min() > 0.97


def test_gaussian_data_are_reported_as_not_converged():
    x = np.random.default_rng(0).normal(size=(300, 20)).astype(np.float32)
    found = fastica(whiten(x, np.arange(300), 20), np.random.default_rng(1).normal(size=(20, 20)))
    assert (found.converged, found.iterations) == (False, 200)
    np.testing.assert_allclose(found.matrix @ found.matrix.T, np.eye(20), atol=1e-4)


@pytest.mark.parametrize("n", [200, 50_000])
@pytest.mark.parametrize("rank", [0, 1, 3])
def test_components_are_capped_at_the_rank(rank, n):
    rng = np.random.default_rng(rank)
    x = (rng.normal(size=(n, rank)) @ rng.normal(size=(rank, 9)) + rng.normal(size=9)).astype(np.float32)
    assert len(whiten(x, np.arange(n), 5).variances) == rank


def test_projection_is_the_matrix_product_and_equal_rows_tie():
    rng = np.random.default_rng(0)
    x, weights, rows = rng.normal(size=(9, 13)).astype(np.float32), rng.normal(size=(3, 13)), rng.integers(9, size=150)
    found = project(x, rows, weights)
    np.testing.assert_allclose(found, weights @ x[rows].T, atol=1e-5)
    assert np.unique(found, axis=1).shape[1] == 9

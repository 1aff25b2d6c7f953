import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from kgica_dask.study.kernels.kmeans import kmeans


def inertia(x, labels):
    return sum(((x[labels == k] - x[labels == k].mean(axis=0)) ** 2).sum(dtype=float) for k in np.unique(labels))


@pytest.mark.parametrize(("n", "dimensions", "k"), [(1000, 7, 4), (64, 1, 2), (129, 77, 9), (5000, 12, 50)])
def test_same_clusters_as_scikit_learn_from_the_same_centres(n, dimensions, k):
    x = make_blobs(n, dimensions, centers=k, cluster_std=3, random_state=0)[0].astype(np.float32) + 100
    expected = KMeans(k, init=x[:k], n_init=1).fit(x.astype(float))
    found = kmeans(x, k, x[:k])
    assert (found.labels == expected.labels_).mean() > 0.999
    assert found.converged


def test_own_seeds_are_as_good_as_scikit_learns():
    x = make_blobs(2000, 10, centers=12, random_state=1)[0].astype(np.float32)
    ours = np.mean([inertia(x, kmeans(x, 12, np.random.default_rng(seed)).labels) for seed in range(30)])
    theirs = np.mean([KMeans(12, n_init=1, random_state=seed).fit(x).inertia_ for seed in range(30)])
    assert ours < 1.1 * theirs


@pytest.mark.parametrize("distinct", [1, 3])
def test_more_clusters_than_distinct_rows(distinct):
    kinds = np.arange(70) % distinct
    labels = kmeans(np.eye(3, dtype=np.float32)[kinds], 8, np.random.default_rng(0)).labels
    assert np.array_equal(labels[:, None] == labels, kinds[:, None] == kinds)


def test_many_rows_are_clustered_as_well_from_a_sample():
    centres = 100 + 6 * np.eye(4, 6)
    x = make_blobs([40_000, 25_000, 4000, 1001], centers=centres, random_state=0)[0].astype(np.float32)
    expected = KMeans(4, init=centres, n_init=1).fit(x.astype(float))
    ours = min(inertia(x, kmeans(x, 4, np.random.default_rng(seed)).labels) for seed in range(5))
    assert ours == pytest.approx(expected.inertia_, rel=1e-3)

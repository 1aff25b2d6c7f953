import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control
from sklearn.metrics import roc_auc_score

from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.ranking.kernels.auc import multiscale_percentiles

few_values = st.lists(st.integers(-3, 3).map(float), min_size=1, max_size=30)


def oracle(positives, negatives):
    return roc_auc_score([1] * len(positives) + [0] * len(negatives), [*positives, *negatives])


@given(few_values, few_values)
def test_mean_percentile_is_the_auc(positives, negatives):
    assert percentiles(np.array(positives), np.array(negatives)).mean() == pytest.approx(oracle(positives, negatives))


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([2, 5, 1000]), st.integers(13, 90))
def test_fold_scoring_is_the_auc_of_equation_5(seed, n_clusters, levels, n):
    rng = np.random.default_rng(seed)
    labels, loadings = rng.integers(n_clusters, size=n), rng.integers(levels, size=(n, 3)).astype(np.float32)
    folds = rng.permutation(np.arange(12) % 4 - 1)
    ordered = [np.sort(loadings[12:][labels[12:] == cluster], axis=0) for cluster in range(n_clusters)]
    bounds, found = np.cumsum([0, *map(len, ordered)]), np.zeros((1, 12), np.float32)
    multiscale_percentiles(labels[:12], loadings[:12], np.vstack(ordered).T.copy(), bounds, folds[None], 3, found)

    for fold in range(3):
        training, scores = np.flatnonzero((folds >= 0) & (folds != fold)), np.zeros(n)
        for cluster in range(n_clusters):
            own = training[labels[training] == cluster]
            scores[labels == cluster] = len(own) * loadings[labels == cluster, loadings[own].sum(axis=0).argmax()]
        assert found[0, folds == fold].mean() == pytest.approx(
            oracle(scores[:12][folds == fold], scores[12:]), abs=1e-6
        )


@given(st.lists(st.sampled_from([1e-4, 0.01, 0.02, 0.3, 1.0]), min_size=1, max_size=20))
def test_q_values_are_scipys(p):
    np.testing.assert_allclose(benjamini_hochberg(np.array(p)), false_discovery_control(p))

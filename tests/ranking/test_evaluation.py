import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.ranking.evaluation import evaluate
from kgica_dask.ranking.pool import make_pool


def evaluated(scores, n_known):
    pool = make_pool(np.arange(n_known), np.arange(scores.shape[1]), 2, 1, 0)
    found = evaluate([percentiles(each[:n_known], each[n_known:])[None] for each in scores], pool, 0)
    return {name: found[name].values for name in found.variables}


def test_figures_match_their_definitions():
    truth = np.arange(640) < 40
    scores = np.random.default_rng(0).normal(size=(2, 640)) + np.outer([1.5, 1], truth)
    found = evaluated(scores, 40)
    curves = []
    for method, score in enumerate(scores):
        background = np.r_[np.sort(score[40:])[::-1], -np.inf]
        curves.append((score[:40] > background[:, None]).mean(axis=1))
        assert found["auc"][method] == pytest.approx(roc_auc_score(truth, score))
        assert found["average_precision"][method] == pytest.approx(average_precision_score(truth, score))
        assert found["recall_50"][method] == pytest.approx(np.mean(score[:40] > background[49]))
        assert np.trapezoid(found["roc"][method], found["fpr"]) == pytest.approx(found["auc"][method], abs=0.003)
    by_gene = found["percentile"]
    interval = stats.bootstrap((by_gene[0],), np.mean, method="percentile", rng=0).confidence_interval
    assert (found["auc_low"][0], found["auc_high"][0]) == pytest.approx(interval, abs=0.006)
    paired = stats.permutation_test((by_gene[0] - by_gene[1],), np.mean, permutation_type="samples", rng=0)
    assert found["paired_p"][1] == pytest.approx(paired.pvalue, abs=0.01)
    gap = stats.ks_2samp(*curves, alternative="less").statistic
    assert np.log(found["ks_p"][1]) == pytest.approx(-601 * gap**2)


def test_equally_good_methods_are_rarely_told_apart():
    scores = np.random.default_rng(1).normal(size=(150, 2, 230)) + (np.arange(230) < 30)
    assert 0.01 < np.mean([evaluated(each, 30)["paired_p"][1] < 0.05 for each in scores]) < 0.1

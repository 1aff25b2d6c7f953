import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from kgica_dask import rank_genes
from kgica_dask.ranking.pool import make_pool, nested_splits
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.study.decomposition import decompose

PAPERS_TEN = {
    "YPL256C",
    "YDL003W",
    "YBR088C",
    "YER070W",
    "YOL007C",
    "YKR013W",
    "YML027W",
    "YLR183C",
    "YIL140W",
    "YGR189C",
}
SMALL = {"restarts": 2, "repeats": 2, "folds": 3, "max_clusters": 3, "components": 3, "cluster_by": "euclidean"}


@pytest.fixture(scope="module")
def weak():
    return simulate_expression(400, 10, n_modules=3, module_size=40, n_known=14, signal=0.4)


def auc(scores, positives, pool):
    return roc_auc_score(
        np.r_[np.ones(len(positives)), np.zeros(len(scores) - len(pool))],
        np.r_[scores[positives], np.delete(scores, pool)],
    )


def papers_score(x, fit, training):
    scores = np.zeros(len(x))
    for cluster, unmixing in enumerate(fit["unmixing"]):
        inside, loadings = fit["labels"] == cluster, np.abs(x @ unmixing.T)
        own = training[inside[training]]
        scores[inside] = len(own) / len(training) * loadings[inside, loadings[own].sum(axis=0).argmax()]
    return scores


def cluster_correlation(x, fit, training):
    scores = np.zeros(len(x))
    for cluster in np.unique(fit["labels"][training]):
        inside = fit["labels"] == cluster
        own = training[inside[training]]
        scores[inside] = len(own) / len(training) * np.abs(np.corrcoef(x[own].mean(axis=0), x[inside])[0, 1:])
    return scores


def test_nested_protocol_matches_a_plain_script(weak):
    values = weak.expression.values
    x = values - values.mean(axis=1, keepdims=True, dtype=float).astype(np.float32)
    rows = np.flatnonzero(np.isin(weak.expression["gene"], weak.known))
    splits = nested_splits(make_pool(rows, np.arange(400), 3, 2, 0), range(2), 0)

    def held_out(score, fit, folds, fold):
        """The fold's AUC, times its size."""
        return (folds == fold).sum() * auc(
            score(x, fit, rows[(folds >= 0) & (folds != fold)]), rows[folds == fold], rows
        )

    fits = [[decompose(x, count, 3, 0, restart) for count in (1, 2, 3)] for restart in range(2)]
    nested, clustered, curve, chosen = 0, 0, np.zeros(3), np.zeros(3)
    for restart, repeat, fold in np.ndindex(2, 2, 3):
        outer, inner = splits[repeat, 0], splits[repeat, 1 + fold]
        assert np.array_equal(inner < 0, outer == fold)
        best = np.argmax([sum(held_out(papers_score, fit, inner, each) for each in range(3)) for fit in fits[restart]])
        at_each = np.array([held_out(papers_score, fit, outer, fold) for fit in fits[restart]]) / (4 * 14)
        nested, curve, chosen[best] = nested + at_each[best], curve + at_each, chosen[best] + 1
        clustered += held_out(cluster_correlation, fits[restart][best], outer, fold) / (4 * 14)

    result = rank_genes(weak.expression, weak.known, method="multiscale", **SMALL)
    summary = result.attrs["summary"]
    assert summary["auc"] == pytest.approx(nested, abs=1e-4)
    assert summary["auc_by_n_clusters"] == pytest.approx(curve, abs=1e-4)
    assert summary["n_clusters"] == curve.argmax() + 1
    assert list(result["times_chosen"]) == list(chosen)
    assert np.count_nonzero(chosen) > 1
    final = np.mean([papers_score(x, each[curve.argmax()], rows) for each in fits], axis=0)
    np.testing.assert_allclose(result["score"], final, atol=1e-4)
    baseline = rank_genes(weak.expression, weak.known, method="cluster-correlation", **SMALL)
    assert baseline.attrs["summary"]["auc"] == pytest.approx(clustered, abs=1e-4)


def test_simple_baselines_score_as_defined(weak):
    table = weak.expression.to_pandas().astype(float)
    expected = {
        "correlation": table.corrwith(table.loc[weak.known].mean(), axis=1).abs(),
        "variance": table.var(axis=1, ddof=0),
        "level": table.mean(axis=1),
    }
    for method, score in expected.items():
        result = rank_genes(table, weak.known, method=method, test=weak.hidden + weak.known[:2])
        np.testing.assert_allclose(result["score"], score, atol=1e-5)
        others = score.drop(weak.known)
        assert result.attrs["summary"]["test_auc"] == pytest.approx(
            roc_auc_score(others.index.isin(weak.hidden), others)
        )


def test_one_cluster_is_the_baseline_ica(weak):
    one = rank_genes(weak.expression, weak.known, method="multiscale", clusters=1, **SMALL)
    assert one["score"].equals(rank_genes(weak.expression, weak.known, method="ica", **SMALL)["score"])


def test_planted_genes_are_found():
    planted = simulate_expression(1500, signal=2)
    result = rank_genes(planted.expression, planted.known, test=planted.hidden, method="multiscale", restarts=3)
    assert result.attrs["summary"]["auc"] > 0.95
    assert set(result.attrs["summary"]["top_candidates"]) <= set(planted.hidden)
    pattern = planted.expression.sel(gene=planted.hidden).mean("gene")
    assert np.corrcoef(result["mode_profile"][0], pattern)[0, 1] > 0.8


def test_a_wide_matrix_is_reduced_and_still_finds_them():
    planted = simulate_expression(900, 400, signal=0.5)
    options = {"method": "multiscale", "max_dimensions": 30, "restarts": 2, "max_clusters": 3}
    result = rank_genes(planted.expression, planted.known, test=planted.hidden, **options)
    assert result.attrs["summary"]["test_auc"] > 0.95
    assert result["mode_profile"].sizes["sample"] == 400
    assert any("Reduced 400 samples to 30" in note for note in result.attrs["notes"])


def test_random_pools_on_noise_give_one_half():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(600, 10))).rename(index="g{}".format, columns="s{}".format)
    pools = [list(rng.choice(noise.index, 100, replace=False)) for _ in range(12)]
    aucs = [rank_genes(noise, pool, method="multiscale", **SMALL).attrs["summary"]["auc"] for pool in pools]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)


def test_probes_of_one_gene_share_every_fold():
    groups = np.arange(60) // 3
    splits = nested_splits(make_pool(np.arange(30), groups, 4, 3, 0), range(3), 0).reshape(-1, 10, 3)
    assert (splits == splits[..., :1]).all()


def test_yeast_as_in_the_paper(data):
    inputs = data / "yeast/spellman.tsv", data / "yeast/known104.txt"
    summary = rank_genes(*inputs, method="multiscale").attrs["summary"]
    assert summary["auc"] >= 0.895
    five = rank_genes(*inputs, method="multiscale", clusters=5)
    assert len(set(five["gene"].values[five["rank"] <= 10]) & PAPERS_TEN) >= 8

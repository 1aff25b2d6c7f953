"""The score over many studies, against plain formulas."""

import numpy as np
import pandas as pd
import pytest

from kgica_dask import InputError, build_index, open_index
from kgica_dask.compendium.kernels import neighbours, scoring
from kgica_dask.numeric.random import batches
from kgica_dask.simulate.studies import simulate_studies
from kgica_dask.study.kernels.affinity import Pools


@pytest.fixture(scope="module")
def index(stored):
    return open_index(stored)


def test_hidden_genes_come_first(index, truth):
    top = index.score(truth.known).drop(truth.known).nlargest(len(truth.hidden)).index
    assert top.isin(truth.hidden).mean() > 0.85
    with pytest.raises(InputError, match="None of the 1 genes"):
        index.score(["TP53"])


def test_a_known_gene_has_no_say_in_its_own_score(index, truth):
    whole = index.score(truth.known)
    for gene in truth.known[:5]:
        others = [each for each in truth.known if each != gene]
        assert whole[gene] == pytest.approx(index.score(others)[gene], rel=1e-4)


def test_many_pools_on_a_sample_score_as_each_does_alone(index):
    scorer, rng = index.merged.scorer, np.random.default_rng(0)
    pools = [np.sort(rng.choice(len(scorer), size, replace=False)) for size in range(2, 30, 3)]
    rows = np.arange(0, len(scorer), 3)
    together = scorer.score(Pools.of(pools), scorer.sample(rows))
    alone = np.array([scorer.score(Pools.of([pool])).targets[0] for pool in pools])
    np.testing.assert_allclose(together.targets, alone[:, rows], atol=1e-4)
    own = np.concatenate([scores[pool] for scores, pool in zip(alone, pools, strict=True)])
    np.testing.assert_allclose(together.members, own, atol=1e-4)


def test_weights_and_sums_follow_their_formulas():
    rng = np.random.default_rng(0)
    features = rng.integers(-20, 20, (55, scoring.FEATURES)).astype(np.int8)
    features[:6] += 15
    steps, reliability = np.full((2, scoring.FEATURES), 0.03, np.float32), np.array([0.5, 1], np.float32)
    places = np.array([np.arange(30), [-1] * 5 + list(range(30, 55))], np.int32)
    genes, pool = np.arange(30), np.arange(8)
    dense = np.where(places[..., None] >= 0, features[places] * 0.03, 0)
    affinity = dense @ dense.transpose(0, 2, 1) * (1 - np.eye(30))
    n = (places[:, pool] >= 0).sum(axis=1)
    coherence = affinity[:, :8, :8].sum(axis=(1, 2)) / np.sqrt(2 * n * (n - 1))
    expected = np.sqrt(reliability**2 + np.maximum(coherence - 3, 0))
    expected /= np.linalg.norm(expected)

    weights, queries, _ = scoring.weigh_studies(features, steps, places, reliability, np.array([0, 8]), pool)
    assert weights[0, 0] > weights[0, 1]
    np.testing.assert_allclose(weights[0], expected, rtol=1e-4)
    found = scoring.project(features, places, queries[0], genes)
    np.testing.assert_allclose(found[8:], expected @ affinity[:, 8:, :8].sum(axis=2), atol=1e-3)


@pytest.mark.parametrize(("n_rows", "least_share"), [(300, 1), (4500, 0.999)])
def test_neighbours_are_the_nearest(n_rows, least_share):
    points = np.random.default_rng(0).standard_normal((n_rows, 8), np.float32)
    trust = np.random.default_rng(1).uniform(0.5, 1, n_rows).astype(np.float32)
    parts = batches(n_rows, neighbours.TILE)
    floors = np.concatenate([neighbours.product_floors(points, trust, part, 20) for part in parts])
    found = neighbours.best_pairs([neighbours.passing_pairs(points, trust, floors, part) for part in parts], n_rows, 20)
    some = np.arange(0, n_rows, 15)
    products = points[some].astype(float) @ points.T * np.maximum.outer(trust[some], trust)
    products[np.arange(len(some)), some] = -np.inf
    assert np.mean(found[some] == np.argsort(-products)[:, :20]) >= least_share


def test_noise_gets_little_weight_and_a_lacking_gene_is_treated_like_any_other(quick, tmp_path):
    truth = simulate_studies(4, 600, 16, n_modules=3, module_size=60, n_relevant=4, signal=1.0, coverage=1.0)
    studies, rng = {name: study.to_pandas() for name, study in truth}, np.random.default_rng(0)
    rare = pd.Index(truth.genes[::3]).difference(truth.known)
    for name in ("study3", "study4"):
        studies[name] = studies[name].drop(rare)
    for name in ("study1", "study2", "study3", "study4"):
        like = studies[name]
        studies[f"noise {name}"] = pd.DataFrame(rng.normal(8, 1, like.shape), like.index, like.columns)
    index = build_index(studies, tmp_path / "index.zarr", **quick)
    reliability = index.studies["reliability"]
    assert reliability.filter(like="noise").max() < 0.35 < 0.6 < reliability.filter(regex="^study").min()

    scores = index.score(truth.known).drop(truth.known)
    assert scores.nlargest(len(truth.hidden)).index.isin(truth.hidden).mean() > 0.85
    unrelated = scores.drop([gene for module in truth.modules for gene in module], errors="ignore").rank(pct=True)
    assert unrelated[unrelated.index.isin(rare)].mean() == pytest.approx(0.5, abs=0.07)

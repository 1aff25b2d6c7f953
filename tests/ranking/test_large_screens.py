"""Collections large enough to share random pools, and the affinities of their genes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.metrics import roc_auc_score

from kgica_dask import Execution, screen_gene_sets
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.numeric.random import batches
from kgica_dask.ranking import set_aucs
from kgica_dask.ranking.pool import make_pool
from kgica_dask.ranking.sequential import p_values
from kgica_dask.ranking.shared_draws import shared_p
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.study import Study

PLANTED = simulate_expression(700, 20, n_modules=1, module_size=60, n_known=24, signal=1.5)
TABLE = PLANTED.expression.to_pandas()
QUICK = {"restarts": 2, "max_clusters": 3, "repeats": 1}
RNG = np.random.default_rng(0)
MODULE = [*PLANTED.known, *PLANTED.hidden]
RANDOM = {f"random {i}": list(RNG.choice(TABLE.index, 20, replace=False)) for i in range(100)}
TRUE = {f"true {i}": list(RNG.choice(MODULE, 20, replace=False)) for i in range(20)}
SETS = RANDOM | TRUE | {"alone in its band": MODULE[:40]}


@pytest.fixture(scope="module")
def result():
    return screen_gene_sets(TABLE, SETS, **QUICK)


def test_shared_draws_agree_with_exact_ones_and_say_where_they_were_used(result):
    exact = screen_gene_sets(TABLE, SETS, exact=True, **QUICK).sel(gene_set=result["gene_set"])
    approximated = result["approximated"].values
    assert not exact["approximated"].any()
    assert result.attrs["summary"]["n_approximated"] == approximated.sum() > len(TRUE)
    assert (result["permutations"][approximated] == 100).all()
    assert result["permutations"].sel(gene_set="alone in its band") == 999
    np.testing.assert_array_equal(result["p_value"][~approximated], exact["p_value"][~approximated])
    np.testing.assert_allclose(np.log(result["p_value"]), np.log(exact["p_value"]), atol=1)
    assert (result["p_value"].sel(gene_set=list(TRUE)) == 0.001).all()


def test_a_lone_true_set_goes_on_with_its_own_draws():
    best = screen_gene_sets(TABLE, RANDOM | {"true": TRUE["true 0"]}, **QUICK).isel(gene_set=0)
    assert best["gene_set"] == "true"
    assert not best["approximated"]
    assert best["p_value"] == 1 / (best["permutations"] + 1)
    assert best["q_value"] <= 0.01


@pytest.mark.parametrize(
    ("hits", "wanted", "expected"), [(0, 999, 1 / 1000), (0, 50_000, 1 / 2000), (8, 999, 0.08 / 4)]
)
def test_a_shared_p_value_is_bounded_by_its_band_and_by_the_set_s_own_draws(hits, wanted, expected):
    fields = "hits, permutations, wanted, reach, shared_p"
    tallies = np.rec.fromrecords([(hits, 100, wanted, 1999, 1e-6)], names=fields)
    assert p_values(tallies) == pytest.approx(expected)


def test_sharing_depends_on_neither_the_order_of_sets_nor_the_scheduler(result, two_process_client):
    backwards = screen_gene_sets(TABLE, dict(reversed(SETS.items())), execution=Execution(workers=1), **QUICK)
    xr.testing.assert_equal(backwards, result)
    with two_process_client():
        xr.testing.assert_equal(screen_gene_sets(TABLE, SETS, **QUICK), result)


@pytest.mark.parametrize("shape", [stats.norm(), stats.gamma(4), stats.t(5)])
def test_shared_p_values_are_uniform_whatever_the_shape_of_the_null(shape):
    rng = np.random.default_rng(0)
    mean, spread = rng.uniform(0.4, 0.7, 4000), rng.uniform(0.002, 0.01, 4000)
    aucs = mean + spread * shape.rvs((200, 4000), random_state=rng)
    p = shared_p(aucs[:100], aucs[100:].T)
    for level in (0.05, 0.01, 0.001):
        assert np.mean(p <= level) == pytest.approx(level, rel=0.15)


def test_sets_whose_draws_never_vary_do_not_thin_the_tail():
    drawn = np.random.default_rng(0).normal(0.5, 0.02, (60, 100))
    observed = np.full(120, 0.55)
    with_constant = shared_p(observed, np.vstack([drawn, np.full((60, 100), 0.9)]))
    np.testing.assert_array_equal(with_constant[:60], shared_p(observed[:60], drawn))


def test_summed_affinities_give_the_auc_of_each_fold_scored_alone(monkeypatch):
    """With several probes to a gene, constant genes, and sets that cannot be summed: small, or lacking a probe."""
    rng = np.random.default_rng(1)
    table = TABLE.iloc[:300].copy()
    table.iloc[:30] = 5.0
    table = table.loc[table.index.repeat(rng.integers(1, 4, 300))]
    id_map = pd.DataFrame({"probe": [f"p{row}" for row in range(len(table))], "symbol": table.index})
    table = table.set_axis(id_map["probe"])
    table += 0.3 * rng.standard_normal(table.shape) * (table.std(axis=1).to_numpy()[:, None] > 0)
    settings = DecompositionSettings(restarts=2, max_clusters=3, probes="keep")
    study = Study(prepare_expression(table, settings, id_map=id_map), settings, Graph())
    groups, scorer = study.groups, study.graph.compute(study.scorer, "Scoring")

    sizes = np.array([6, 25, *rng.integers(12, 40, 30)])
    sets = [np.flatnonzero(np.isin(groups, rng.choice(np.unique(groups), size, False))) for size in sizes]
    sets[1] = sets[1][np.unique(groups[sets[1]], return_index=True)[1]]
    monkeypatch.setattr(set_aucs, "BLOCK_ROWS", 100)
    assert set_aucs._worth_summing(study, Pools.of(sets), sizes, 5, 2).tolist() == [False, False] + [True] * 30
    found = study.graph.compute(set_aucs.held_out_aucs(study, Pools.of(sets), sizes, batches(32, 8), 5, 2), "Scoring")

    for rows, auc in zip(sets[:8], found, strict=False):
        pool, expected = make_pool(rows, groups, 5, 2, study.seed), 0
        for folds in pool["folds"]:
            for fold in range(5):
                score = scorer.score(Pools.of([rows[folds != fold]])).targets[0]
                weights = pool["background"].astype(float)
                weights[rows[folds == fold]] = pool["weights"][folds == fold]
                share = pool["weights"][folds == fold].sum() / 2
                expected += share * roc_auc_score(~pool["background"], score, sample_weight=weights)
        assert auc == pytest.approx(expected, abs=1e-4)

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from kgica_dask import rank_genes
from kgica_dask.ranking.output import headline, ranking_table
from kgica_dask.simulate.expression import simulate_expression

PLANTED = simulate_expression(800, 20, n_modules=3, module_size=60, n_known=24, signal=1.5)
TABLE = PLANTED.expression.to_pandas()
QUICK = {"restarts": 2, "max_clusters": 3, "repeats": 1}


def consensus(table=TABLE, known=PLANTED.known, **options):
    return rank_genes(table, known, method="consensus", **(QUICK | options))


@pytest.fixture(scope="module")
def result():
    return rank_genes(TABLE, PLANTED.known, **QUICK)


def test_the_default_finds_the_rest_of_the_module_and_says_so(result):
    score, summary = result["score"].to_series().drop(PLANTED.known), result.attrs["summary"]
    assert summary["method"] == "consensus"
    assert roc_auc_score(score.index.isin(PLANTED.hidden), score) > 0.98
    assert summary["p_value"] == 1 / 1000
    assert "share a signal beyond" in headline(result)


def test_one_method_runs_alone(result):
    alone = consensus()
    assert list(alone["ranker"].values) == ["consensus"]
    assert alone.attrs["summary"]["p_value"] is None
    np.testing.assert_array_equal(alone["score"], result["score"])


def test_a_score_does_not_depend_on_its_own_membership(result):
    member, outsider = PLANTED.known[0], PLANTED.modules[1][0]
    for gene, known in [(member, PLANTED.known[1:]), (outsider, [*PLANTED.known, outsider])]:
        changed = consensus(known=known)["score"]
        assert changed.sel(gene=gene).item() == pytest.approx(result["score"].sel(gene=gene).item(), abs=1e-4)
        assert np.abs(changed - result["score"]).max() > 0.01


def test_the_held_out_auc_is_that_of_rankings_made_without_the_genes():
    known, percentiles = PLANTED.known[:3], []
    for gene in known:
        score = consensus(known=[other for other in known if other != gene], folds=2)["score"].to_series()
        percentiles.append((score.drop(known) < score[gene]).mean())
    assert consensus(known=known, folds=3).attrs["summary"]["auc"] == pytest.approx(np.mean(percentiles), abs=1e-6)


def test_level_plays_no_part():
    # Sixteenths keep the sums exact, so that centring gives the very same profiles.
    table = (TABLE.iloc[:, :16] * 16).round() / 16
    raised = table.add(4.0 * table.index.isin(PLANTED.known), axis=0)
    np.testing.assert_array_equal(consensus(raised)["score"], consensus(table)["score"])


def test_probes_of_one_gene_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    genes = np.repeat(np.arange(300), 3)
    table = pd.DataFrame(rng.standard_normal((300, 30))[genes] + 0.1 * rng.standard_normal((900, 30)))
    table = table.rename(index="p{}".format, columns="S{}".format)
    id_map = pd.DataFrame({"probe": table.index, "symbol": [f"G{gene}" for gene in genes]})
    options = {"id_map": id_map, "probes": "keep"}
    grouped = consensus(table, [f"G{gene}" for gene in range(60)], **options)
    assert consensus(table, list(table.index[:180])).attrs["summary"]["auc"] > 0.7
    assert grouped.attrs["summary"]["auc"] == pytest.approx(0.5, abs=0.12)
    without = consensus(table, [f"G{gene}" for gene in range(1, 60)], **options)
    probes = ["p0", "p1", "p2"]
    np.testing.assert_allclose(without["score"].sel(gene=probes), grouped["score"].sel(gene=probes), atol=1e-4)
    similar = grouped["symbol"].values[grouped["similar_gene"].values]
    assert all(len({own, *others}) == 4 for own, others in zip(grouped["symbol"].values, similar, strict=True))


def test_similar_known_genes_are_the_best_correlated(result):
    correlations, table = TABLE.T.corr()[PLANTED.known], ranking_table(result).set_index("gene")
    for gene in [*PLANTED.known[:5], *PLANTED.hidden[:5]]:
        best = correlations.loc[gene].drop(gene, errors="ignore").nlargest(3)
        assert table.loc[gene, "similar_known"] == ", ".join(best.index)
        assert table.loc[gene, "best_r"] == pytest.approx(best.iloc[0], abs=1e-3)


def test_modes_and_signs_tell_the_parts_of_a_pool_apart():
    table, opposed, second = TABLE.copy(), PLANTED.hidden[:6], PLANTED.modules[1]
    table.loc[opposed] = 16 - table.loc[opposed]
    found = consensus(table, [*PLANTED.known, *second[:12]])
    for mode, genes in enumerate([PLANTED.hidden[6:], second[12:]], 1):
        assert (found["main_mode"].sel(gene=genes) == mode).mean() > 0.9
        assert np.corrcoef(found["mode_profile"].sel(mode=mode), table.loc[genes].mean())[0, 1] > 0.9
    assert (found["mode_sign"].sel(gene=opposed) == -1).all()
    assert (found["mode_sign"].sel(gene=PLANTED.known) == 1).all()


def test_known_genes_from_another_module_are_flagged():
    strangers = [PLANTED.modules[1][0], PLANTED.modules[2][0]]
    found = consensus(known=[*PLANTED.known, *strangers])
    score = found["score"].to_series()
    low = {gene for gene in strangers if score[gene] < score.drop([*PLANTED.known, *strangers]).median()}
    assert low
    assert set(found["gene"].values[found["misfit"].values]) == low


def test_intervals_hold_the_rank_and_narrow_with_more_known_genes(result):
    many = consensus(known=PLANTED.modules[0])
    widths = [(each["rank_high"] - each["rank_low"]).sel(gene=PLANTED.hidden).median() for each in (many, result)]
    assert widths[0] < widths[1]
    assert ((result["rank_low"] <= result["rank"]) & (result["rank"] <= result["rank_high"])).all()
    assert result["top_frequency"].sum() == pytest.approx(100)
    assert result["top_frequency"].sel(gene=PLANTED.hidden).median() == 1


def test_constant_genes_come_last_even_if_some_are_known():
    table, constant = TABLE.copy(), [*PLANTED.known[:8], *PLANTED.modules[2]]
    table.loc[constant] = 3.3
    found = consensus(table)
    assert found["rank"].sel(gene=constant).min() == len(table) - len(constant) + 1
    assert not found["main_mode"].sel(gene=constant).any()


@pytest.mark.parametrize(("n_genes", "n_samples", "n_varying"), [(6, 8, 6), (40, 2, 40), (40, 3, 1), (300, 230, 300)])
def test_extreme_shapes(n_genes, n_samples, n_varying):
    table = simulate_expression(n_genes, n_samples, n_modules=1, module_size=3).expression.to_pandas()
    table.iloc[n_varying:] = 1.5
    found = rank_genes(table, list(table.index[:2]), folds=2, components=1, **QUICK)
    assert np.isfinite(found["score"]).all()
    assert 0 < found.attrs["summary"]["p_value"] <= 1


def test_yeast(data):
    folder = data / "yeast"
    first, second = (
        rank_genes(folder / "spellman.tsv", folder / "known104.txt", test=folder / "test705.txt", seed=seed, **options)
        for seed, options in enumerate([{}, {"method": "consensus"}])
    )
    summary = first.attrs["summary"]
    # The figures to beat are those of the best peers.
    assert summary["auc"] >= 0.957
    assert summary["test_auc"] >= 0.92
    assert summary["p_value"] == 1 / 1000
    assert ((first["rank"] <= 100) & (second["rank"] <= 100)).sum() >= 90

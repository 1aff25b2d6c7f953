import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import false_discovery_control

from kgica_dask import Execution, InputError, rank_genes, screen_gene_sets
from kgica_dask.simulate.expression import simulate_expression

PLANTED = simulate_expression(800, 20, n_modules=3, module_size=60, n_known=24, signal=1.5)
TABLE = PLANTED.expression.to_pandas()
QUICK = {"restarts": 2, "max_clusters": 3, "repeats": 1}
RNG = np.random.default_rng(0)
SETS = {
    **{f"random {i}": list(RNG.choice(TABLE.index, 30, replace=False)) for i in range(40)},
    "planted": [*PLANTED.known, "not a gene"],
    "small": PLANTED.known[:4],
    "all": list(TABLE.index),
}


@pytest.fixture(scope="module")
def result():
    return screen_gene_sets(TABLE, SETS, **QUICK)


def test_a_lone_true_set_gets_the_draws_that_its_q_value_needs(result):
    best = result.isel(gene_set=0)
    assert (best["gene_set"], best["size"], best["listed"]) == ("planted", 24, 25)
    assert best["q_value"] < 0.01 < result["q_value"][1]
    assert best["permutations"] > 999 > result["permutations"].median()
    assert set(best["candidate"].values) <= set(PLANTED.hidden)
    assert list(result["skipped"].values) == ["small", "all"]
    np.testing.assert_allclose(result["q_value"], false_discovery_control(result["p_value"]))


@pytest.mark.parametrize("name", ["planted", "random 0"])
def test_a_set_gets_what_rank_gives_it(result, name):
    screened = result.sel(gene_set=name)
    draws = screened["permutations"].item()
    ranked = rank_genes(TABLE, SETS[name], permutations=draws, **QUICK)
    assert screened["auc"].item() == pytest.approx(ranked.attrs["summary"]["auc"])
    assert screened["null_auc"].item() == pytest.approx(ranked["null_auc"].values.mean(), abs=1e-5)
    assert screened["p_value"].item() == pytest.approx(ranked.attrs["summary"]["p_value"], abs=1 / draws)
    assert list(screened["candidate"].values) == ranked.attrs["summary"]["top_candidates"]


def test_the_order_of_sets_and_the_scheduler_make_no_difference(result, two_process_client):
    backwards = screen_gene_sets(TABLE, dict(reversed(SETS.items())), execution=Execution(workers=1), **QUICK)
    xr.testing.assert_equal(backwards.drop_dims("skipped"), result.drop_dims("skipped"))
    with two_process_client():
        xr.testing.assert_equal(screen_gene_sets(TABLE, SETS, **QUICK), result)


def noise(rng, n_genes):
    level, spread = rng.standard_normal((2, n_genes, 1))
    table = pd.DataFrame(8 + level + np.exp((level + spread) / 3) * rng.standard_normal((n_genes, 16)))
    return table.rename(index="G{}".format, columns="S{}".format), (level + spread).ravel()


@pytest.mark.parametrize("bias", [0, 1])
def test_calibration_on_noise_with_pools_biased_to_bright_variable_genes(bias):
    rng = np.random.default_rng(1)
    table, trait = noise(rng, 2000)
    chance = np.exp(bias * trait) / np.exp(bias * trait).sum()
    sets = {str(i): rng.choice(table.index, 40, False, chance) for i in range(200)}
    found = screen_gene_sets(table, sets, permutations=199, **QUICK)
    assert (found["auc"].mean() > 0.7) == bool(bias)
    assert (found["p_value"] < 0.05).mean() <= 0.08
    assert 0.35 < found["p_value"].median() < 0.65


@pytest.mark.parametrize("listed", ["symbol", "probe"])
def test_calibration_with_several_probes_to_a_gene(listed):
    rng = np.random.default_rng(2)
    genes = noise(rng, 800)[0]
    table = genes.loc[genes.index.repeat(rng.integers(1, 6, 800))]
    id_map = pd.DataFrame({"probe": [f"p{row}" for row in range(len(table))], "symbol": table.index})
    table = (table + 0.5 * rng.standard_normal(table.shape)).set_axis(id_map["probe"])
    sets = {str(i): rng.choice(id_map[listed], 30, replace=False) for i in range(200)}
    found = screen_gene_sets(table, sets, id_map=id_map, probes="keep", permutations=199, **QUICK)
    assert (found["p_value"] < 0.05).mean() <= 0.08
    assert 0.35 < found["p_value"].median() < 0.65
    assert all(len(set(each)) == 10 for each in found["candidate"].values)


def test_rank_says_when_there_is_nothing_to_find():
    table = noise(np.random.default_rng(3), 1000)[0]
    summary = rank_genes(table, table.std(axis=1).nlargest(120).index[::3], **QUICK).attrs["summary"]
    assert summary["auc"] > 0.85
    assert summary["verdict"] == "too little evidence"


@pytest.mark.parametrize(
    ("sets", "message"),
    [({}, "no gene sets"), ({"a": ["x", "y"]}, "None was found"), ({"a": PLANTED.known[:4]}, "largest has 4")],
)
def test_useless_sets_name_the_cause(sets, message):
    with pytest.raises(InputError, match=message):
        screen_gene_sets(TABLE, sets)


def test_the_command(kgica, tmp_path):
    TABLE.to_csv(tmp_path / "matrix.csv")
    (tmp_path / "sets.gmt").write_text("".join("\t".join([name, "", *genes]) + "\n" for name, genes in SETS.items()))
    options = ["--min-size", 4, "--restarts", 2, "--no-report"]
    done = kgica("screen", "matrix.csv", "--gene-sets", "sets.gmt", "--out", "out", *options, cwd=tmp_path)
    table = pd.read_csv(tmp_path / "out/gene_sets.tsv", sep="\t")
    assert list(table.columns[:5]) == ["gene_set", "size", "auc", "p_value", "q_value"]
    assert list(table["gene_set"][:2]) == ["planted", "small"]
    assert json.loads((tmp_path / "out/summary.json").read_text())["n_sets"] == 42
    assert "planted: AUC" in done.stderr


def test_lucky_null_sets_do_not_cut_short_the_draws_of_a_true_one():
    # With 9 first draws a tenth of the null sets beat them all, as a thousandth do with 999.
    rng = np.random.default_rng(4)
    sets = {str(i): rng.choice(TABLE.index, 10, replace=False) for i in range(300)} | {"planted": PLANTED.known[:10]}
    best = screen_gene_sets(TABLE, sets, permutations=9, **QUICK).isel(gene_set=0)
    assert best["gene_set"] == "planted"
    assert best["q_value"] <= 0.02


def test_sets_say_what_they_follow_and_whether_they_respond():
    rng = np.random.default_rng(5)
    table = noise(rng, 600)[0]
    sheet = pd.DataFrame({"line": list("ABCD") * 4, "drug": ["off"] * 8 + ["on"] * 8}, table.columns)
    table.iloc[:30] += 4 * (sheet["line"] == "A")
    table.iloc[30:60] -= 3 * (sheet["drug"] == "on")
    table.iloc[60:90] += 1.5 * rng.standard_normal(16)
    sets = {name: table.index[30 * at : 30 * at + 30] for at, name in enumerate(["lineage", "targets", "other", "no"])}
    plain = screen_gene_sets(table, sets, samples=sheet, **QUICK).sel(gene_set=list(sets))
    assert list(plain["follows"].values) == ["line", "drug", "", ""]
    assert list(plain["q_value"].values < 0.05) == [True, True, True, False]

    found = screen_gene_sets(table, sets, samples=sheet, adjust="line", contrast="drug:on,off", **QUICK)
    assert list(found["gene_set"].values[found["contrast_q"] < 0.05]) == ["targets"]
    assert found["log_fold_change"].sel(gene_set="targets") == pytest.approx(-3, abs=0.3)
    assert found["q_value"].sel(gene_set="lineage") > 0.05
    assert found["p_value"][0] == found["p_value"][1]
    assert found["effect"][0] > found["effect"][1]

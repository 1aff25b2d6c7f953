import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from anndata import AnnData, read_h5ad
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator, check_transformer_get_feature_names_out

from kgica_dask import (
    Execution,
    InputError,
    MultiscaleICA,
    add_modes,
    enrich_gene_sets,
    enrich_motifs,
    find_modes,
    save_result,
    scan_motifs,
)
from kgica_dask.modes.description import describe_modes, mode_table
from kgica_dask.simulate.promoters import simulate_promoters

QUICK = {"max_clusters": 4, "genes_per_restart": 800}
GENES, SAMPLES = [f"g{at:04}" for at in range(1200)], [f"s{at:02}" for at in range(24)]
MODULES = {"treated": GENES[:60], "aged": GENES[60:110], "other": GENES[110:150]}


@pytest.fixture(scope="module")
def planted():
    """Three modules; a fifth of each goes against its pattern."""
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"arm": ["drug", "sham"] * 12, "age": rng.uniform(20, 80, 24).round(1)}, SAMPLES)
    sheet["batch"] = np.repeat(list("abc"), 8)
    patterns = stats.zscore([sheet["arm"] == "drug", sheet["age"], rng.normal(size=24)], axis=1)
    values = pd.DataFrame(rng.normal(8, 1, (1200, 1)) + rng.normal(size=(1200, 24)), GENES, SAMPLES)
    # Unrelated genes that vary as much, so that a matched null has something to draw.
    values.iloc[150:600] += rng.normal(0, 1.2, (450, 24))
    for pattern, genes in zip(patterns, MODULES.values(), strict=True):
        values.loc[genes] += np.outer(np.where(np.arange(len(genes)) % 5, 2.5, -2.5), pattern)
    return values, sheet, patterns


@pytest.fixture(scope="module")
def store():
    made = simulate_promoters(GENES, MODULES["aged"], length=150)
    return scan_motifs(made.sequences, made.matrices)


@pytest.fixture(scope="module")
def result(planted, store):
    return find_modes(planted[0], samples=planted[1], gene_sets=MODULES, motifs=store, **QUICK)


def test_each_planted_module_is_one_mode(planted, result):
    table = mode_table(result).set_index("gene_set")
    assert table["follows"].to_dict() == {"treated": "arm", "aged": "age", "other": ""}
    assert table["motif"].to_dict() == {"treated": "", "aged": "PLANTED", "other": ""}
    for (name, genes), pattern in zip(MODULES.items(), planted[2], strict=True):
        mode = result.sel(mode=table["mode"][name])
        members = set(mode["gene"].values[mode["mode_member"].values])
        assert len(members & set(genes)) > 0.85 * len(members | set(genes))
        assert np.corrcoef(mode["mode_activity"], pattern)[0, 1] > 0.9
        assert mode["mode_stability"] > 0.95


def test_activity_variance_and_association_equal_plain_regressions(planted, result):
    values, sheet, _ = planted
    centred, mode = values.sub(values.mean(axis=1), axis=0), result.isel(mode=0)
    slopes = np.array([stats.linregress(mode["mode_loading"], centred[sample]).slope for sample in SAMPLES])
    np.testing.assert_allclose(mode["mode_activity"], slopes, atol=1e-4)
    left = centred - np.outer(mode["mode_loading"], slopes)
    assert mode["mode_variance"] == pytest.approx(
        1 - np.square(left).sum().sum() / np.square(centred).sum().sum(), 1e-3
    )
    expected = stats.f_oneway(*(slopes[sheet["batch"] == batch] for batch in "abc")).pvalue
    assert mode["association_p"].sel(annotation="batch") == pytest.approx(expected, 1e-3)


def test_a_few_doses_are_tested_for_a_trend_too(planted):
    doses = pd.DataFrame({"dose": pd.qcut(planted[1]["age"], 6, labels=False)})
    result = find_modes(planted[0], samples=doses, **QUICK)
    for activity, p in zip(result["mode_activity"].values, result["association_p"].values[:, 0], strict=True):
        groups = stats.f_oneway(*(activity[doses["dose"] == dose] for dose in range(6))).pvalue
        line = stats.linregress(doses["dose"], activity).pvalue
        assert p == pytest.approx(min(1, 2 * groups, 2 * line), rel=0.01, abs=0)


def test_an_adjusted_column_leaves_no_mode(planted):
    adjusted = find_modes(planted[0], samples=planted[1], gene_sets=MODULES, adjust="arm", **QUICK)
    assert sorted(mode_table(adjusted)["gene_set"]) == ["aged", "other"]


@pytest.mark.parametrize("samples", [6, 40])
def test_noise_has_no_modes(samples, store, tmp_path):
    rng = np.random.default_rng(samples)
    noise = pd.DataFrame(8 + rng.normal(size=(1200, samples)) * rng.lognormal(-1, 0.5, (1200, 1)), GENES).add_prefix(
        "s"
    )
    sheet = pd.DataFrame({"arm": ["a", "b"] * (samples // 2)}, noise.columns)
    save_result(find_modes(noise, samples=sheet, gene_sets=MODULES, motifs=store, **QUICK), tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/modes.tsv", sep="\t").empty
    assert "No mode is both stable" in (tmp_path / "out/report.html").read_text()


def test_the_result_ignores_order_and_workers(planted, result, store):
    options = {"samples": planted[1][::-1], "gene_sets": MODULES, "motifs": store, "execution": Execution(workers=1)}
    xr.testing.assert_equal(find_modes(planted[0][::-1], **options, **QUICK), result)


def test_the_folder_holds_the_tables_and_the_page(result, tmp_path):
    save_result(result, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/modes.tsv", sep="\t")
    assert table["mode"].tolist() == [1, 2, 3]
    assert set(table["follows"].dropna()) == {"arm", "age"}
    assert pd.read_csv(tmp_path / "out/loadings.tsv", sep="\t", index_col=0).shape == (1200, 3)
    assert json.loads((tmp_path / "out/summary.json").read_text())["n_modes"] == 3
    assert all(text in (tmp_path / "out/report.html").read_text() for text in ("follows age", "PLANTED"))


@pytest.mark.parametrize("max_dimensions", [200, 10])
def test_the_transformer_gives_the_same_modes(planted, max_dimensions):
    values = planted[0].mask(np.random.default_rng(1).random(planted[0].shape) < 0.02)
    expected = find_modes(values, seed=3, max_dimensions=max_dimensions, **QUICK)
    ica = MultiscaleICA(random_state=3, max_dimensions=max_dimensions, **QUICK).fit(values.T)
    np.testing.assert_array_equal(ica.components_, expected["mode_loading"])
    np.testing.assert_allclose(ica.transform(values.T).T, expected["mode_activity"], atol=5e-3)


def test_new_samples_are_projected(planted):
    values, _, patterns = planted
    activities = MultiscaleICA(**QUICK).fit(values.T[:16]).transform(values.T[16:])
    assert (np.corrcoef(patterns[:, 16:], activities.T)[:3, 3:].max(axis=1) > 0.85).all()


@pytest.mark.filterwarnings("ignore:No mode is both stable", "ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks():
    ica = MultiscaleICA(restarts=2, max_clusters=2)
    check_estimator(ica)
    check_transformer_get_feature_names_out("MultiscaleICA", ica)


def test_modes_go_into_an_anndata_by_name(planted, result, tmp_path):
    values = planted[0].iloc[::-1, ::-1].T.assign(extra=1.0).rename(index={"s00": "new"})
    adata = AnnData(values)
    add_modes(adata, result)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    saved = read_h5ad(tmp_path / "saved.h5ad")
    np.testing.assert_array_equal(saved.obsm["X_modes"][0], result["mode_activity"].sel(sample="s23"))
    np.testing.assert_array_equal(saved.varm["modes"][0], result["mode_loading"].sel(gene="g1199"))
    assert np.isnan(saved.obsm["X_modes"][-1]).all()
    assert not saved.varm["modes"][-1].any()
    assert set(saved.uns["modes"]["gene_set"]) == set(MODULES)
    with pytest.raises(InputError, match="No sample of the AnnData"):
        add_modes(AnnData(planted[0]), result)


def test_the_modes_of_a_ranking_get_their_sets_and_motifs(planted, store):
    values, _, patterns = planted
    x = np.float32(values.sub(values.mean(axis=1), axis=0))
    ranking = describe_modes(x, np.float32(patterns[:2]), None, None).assign(
        method_score=(("ranker", "gene"), [np.arange(1200.0)]), known=("gene", np.arange(1200) < 10)
    )
    ranking = ranking.assign_coords(gene=GENES, ranker=["any"]).assign_attrs(summary={"method": "any"})
    hits = enrich_gene_sets(ranking, MODULES)
    assert set(zip(hits["hit_mode"].values, hits["hit_gene_set"].values, strict=True)) == {(1, "treated"), (2, "aged")}
    assert "g0001" not in " ".join(hits["hit_genes"].values)
    motifs = enrich_motifs(ranking, store, sizes=[50])
    assert (motifs["motif_hit_mode"].item(), motifs["motif_hit_name"].item()) == (2, "PLANTED")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"restarts": 1}, "'restarts' is 1"),
        ({"restarts": 400}, "limit is 100,000"),
        ({"gene_sets": {"a": ["TP53"]}}, "was measured"),
    ],
)
def test_bad_requests(planted, options, message):
    with pytest.raises(InputError, match=message):
        find_modes(planted[0], **options)


def test_a_mode_of_hypoxia_follows_the_hours(data):
    human = data / "human"
    options = {"samples": human / "GSE18494_hypoxia_samples.tsv", "gene_sets": human / "hallmark.gmt"}
    table = mode_table(find_modes(human / "GSE18494_hypoxia.tsv", **options))
    assert "hours_hypoxia" in set(table.query("gene_set == 'HALLMARK_HYPOXIA'")["follows"])

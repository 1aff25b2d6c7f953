from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import kgica_dask
from kgica_dask import Execution, InputError, enrich_motifs, scan_motifs
from kgica_dask.motifs import significance
from kgica_dask.motifs.tables import files, headline, top_motifs
from kgica_dask.simulate.promoters import simulate_promoters

GENES = np.array([f"g{at:04}" for at in range(2000)], object)


def store_of(scores, gc=None):
    genes, motifs = GENES[: len(scores)], [f"m{at:03}" for at in range(np.shape(scores)[1])]
    coords = {"gene": genes, "symbol": ("gene", genes), "motif": motifs, "name": ("motif", motifs)}
    store = xr.Dataset({"score": (("gene", "motif"), np.float32(scores))}, coords)
    return store if gc is None else store.assign(gc=("gene", gc), length=("gene", np.full(len(gc), 1000)))


def ranking_of(scores, genes=None, known=(), symbols=None):
    genes = GENES[: np.shape(scores)[1]] if genes is None else genes
    methods = [f"r{at}" for at in range(len(scores))]
    return xr.Dataset(
        {"method_score": (("ranker", "gene"), scores), "known": ("gene", np.isin(genes, known))},
        {"gene": genes, "symbol": ("gene", genes if symbols is None else symbols), "ranker": methods},
        {"summary": {"method": methods[-1]}},
    )


def assert_within_sampling_error(p, exact, draws):
    assert (np.abs(p - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / draws) + 1.01 / draws).all()


@pytest.fixture(scope="module")
def planted():
    made = simulate_promoters(GENES[:600], GENES[:40], length=300, n_motifs=70)
    return scan_motifs(made.sequences, made.matrices)


def test_uniform_null_equals_exact_enumeration():
    rng = np.random.default_rng(0)
    tenths = np.column_stack([rng.integers(-3, 8, (11, 70)), np.zeros(11, int), np.full(11, 7)])
    result = enrich_motifs(GENES[:5], store_of(tenths / 10), sizes=[1, 3, 5], permutations=40_000).squeeze("ranker")
    for size in (1, 3, 5):
        sums = np.array([tenths[list(subset)].sum(axis=0) for subset in combinations(range(11), size)])
        test = result.sel(size=size)
        assert_within_sampling_error(test["p_value"].values, (sums >= sums[0]).mean(axis=0), 40_000)
        np.testing.assert_allclose(test["observed"], sums[0] / 10, atol=1e-6)
        np.testing.assert_allclose(test["expected"], sums.mean(axis=0) / 10, atol=1e-6)
        np.testing.assert_allclose(test["z"], [*stats.zscore(sums[:, :-2])[0], 0, 0], atol=1e-5)
        np.testing.assert_allclose(test["q_value"], stats.false_discovery_control(test["p_value"]))
        assert (test["p_value"][-2:] == 1).all()


def test_matched_null_equals_exact_enumeration():
    rng = np.random.default_rng(1)
    scores, gc = rng.poisson(np.repeat([1, 4], 16)[:, None], (32, 6)), np.repeat([0.3, 0.6], 16)
    orders = [[3, 20, 17, 8], [30, 31, 16, 2]]
    merit = np.zeros((2, 32))
    for row, order in zip(merit, orders, strict=True):
        row[order] = [4, 3, 2, 1]
    result = enrich_motifs(ranking_of(merit), store_of(scores, gc), sizes=[2, 4], permutations=40_000)
    for (method, order), size in product(zip(["r0", "r1"], orders, strict=True), [2, 4]):
        low = sum(gene < 16 for gene in order[:size])
        subsets = product(combinations(range(16), low), combinations(range(16, 32), size - low))
        sums = scores[[a + b for a, b in subsets]].sum(axis=1)
        observed, test = scores[order[:size]].sum(axis=0), result.sel({"ranker": method, "size": size})
        assert_within_sampling_error(test["p_value"].values, (sums >= observed).mean(axis=0), 40_000)
        np.testing.assert_allclose(test["z"], (observed - sums.mean(axis=0)) / sums.std(axis=0))


def test_presence_scores_give_the_hypergeometric_tail():
    present = np.random.default_rng(2).random((2000, 130)) < np.linspace(0.002, 0.9, 130)
    result = enrich_motifs(ranking_of([-np.arange(2000.0)]), store_of(present), permutations=20_000)
    sizes = np.arange(100, 1001, 100)
    assert result["size"].values.tolist() == sizes.tolist()
    tail = stats.hypergeom.sf(present.cumsum(axis=0)[sizes - 1] - 1, 2000, present.sum(axis=0), sizes[:, None])
    assert_within_sampling_error(result["p_value"].values[0], tail, 20_000)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_counts_do_not_depend_on_the_scale_of_scores(scale):
    scores = np.random.default_rng(3).poisson(2, (300, 5))
    plain, scaled = (enrich_motifs(GENES[:50], store_of(scores * each), permutations=500) for each in (1, scale))
    assert plain["p_value"].equals(scaled["p_value"])


@pytest.mark.parametrize("null", ["matched", "uniform"])
def test_random_sets_give_uniform_p_values(null):
    rng = np.random.default_rng(4)
    gc = rng.uniform(0.3, 0.6, 1000)
    store = store_of(rng.gamma(4 * gc[:, None], size=(1000, 100)), gc)
    p = enrich_motifs(ranking_of(rng.random((20, 1000))), store, sizes=[60], null=null, permutations=2000)["p_value"]
    assert stats.kstest(p.values.ravel(), "uniform").pvalue > 0.01
    assert 0.035 < (p < 0.05).mean() < 0.065


@pytest.mark.parametrize("bias", ["gc", "length"])
def test_sets_biased_in_gc_or_length_are_not_called_by_default(bias):
    rng = np.random.default_rng(5)
    sequences = simulate_promoters(GENES, length=600).sequences
    if bias == "length":
        sequences = {gene: letters[: rng.integers(100, 600)] for gene, letters in sequences.items()}
    store = scan_motifs(sequences, {f"m{at}": np.eye(4)[rng.integers(1, 3, 5)] for at in range(20)})
    merit = stats.zscore(store[bias].values) + rng.normal(size=(10, 2000))
    matched, uniform = (
        enrich_motifs(ranking_of(merit), store, sizes=[200], permutations=2000, null=null) for null in (None, "uniform")
    )
    assert (uniform["q_value"] < 0.05).mean() > 0.9
    assert (matched["q_value"] < 0.05).any("motif").sum() <= 1
    assert abs(matched["z"].mean()) < 0.3


def test_counts_do_not_depend_on_workers_batches_or_order(planted, monkeypatch, two_process_client):
    ranking = ranking_of(np.random.default_rng(6).integers(20, size=(3, 600)).astype(float))
    first = enrich_motifs(ranking, planted, permutations=5100, execution=Execution(workers=1))
    monkeypatch.setattr(significance, "TASK_ROUNDS", 1)
    backwards = ranking.isel(gene=slice(None, None, -1))
    assert enrich_motifs(backwards, planted, permutations=5100, execution=Execution(workers=3)).equals(first)
    with two_process_client():
        assert enrich_motifs(ranking, planted.chunk(gene=77, motif=9), permutations=5100).equals(first)
    assert not enrich_motifs(ranking, planted, permutations=5100, seed=1)["p_value"].equals(first["p_value"])


def test_one_true_motif_among_many_passes_by_default():
    scores = np.random.default_rng(7).poisson(1, (200, 879))
    scores[:20, 5] += 5
    result = enrich_motifs(GENES[:20], store_of(scores))
    assert result["p_value"].min() == 1 / (result.attrs["summary"]["permutations"] + 1)
    assert top_motifs(result).query("q_value < 0.05")["motif"].tolist() == ["m005"]
    assert "needs 17,580 permutations" in enrich_motifs(GENES[:20], store_of(scores), permutations=9).notes[-1]


def test_probes_count_once_and_known_genes_are_left_out():
    store = store_of(2.0 ** np.arange(8)[:, None])
    genes = ["g0000", "g0000", "g0001", "g0001", "g0002 /// g0003", "unknown", "g0004", "g0005", "g0006"]
    probes, merit = [f"p{at}_at" for at in range(9)], [[9.0, 8, 7, 1, 6, 5, 4, 3, np.nan]]
    by_symbol = enrich_motifs(ranking_of(merit, probes, ["p3_at"], genes), store, sizes=[2])
    id_map = dict(zip(probes, genes, strict=True))
    by_map = enrich_motifs(ranking_of(merit, probes, ["p3_at"]), store, sizes=[2], id_map=id_map)
    assert by_map.equals(by_symbol)
    assert by_map["observed"].item() == 1 + 16
    assert by_map["expected"].item() == (1 + 16 + 32 + 64) / 2
    kept = enrich_motifs(ranking_of(merit, probes, ["p3_at"], genes), store, sizes=[2], keep_known=True)
    assert kept["observed"].item() == 1 + 2


def test_transcripts_of_one_gene_count_once():
    id_map = dict(zip(GENES[:5], "AABCD", strict=True))
    result = enrich_motifs(["g0000", "g0001", "A", "B"], store_of([[1], [1], [2], [4], [8]]), id_map=id_map)
    assert result["size"].values.tolist() == [2]
    assert result["observed"].item() == 1 + 2
    assert result["expected"].item() == (1 + 2 + 4 + 8) / 2


def test_a_list_with_its_background():
    store = store_of(2.0 ** np.arange(8)[:, None]).assign_coords(symbol=("gene", list("ABCDEFGH")))
    result = enrich_motifs(["A", "g0000", "b", "C", "H", "none"], store, background=GENES[:5], known=["C"])
    assert result["size"].values.tolist() == [2]
    assert result["observed"].item() == 1 + 2
    assert result["expected"].item() == (1 + 2 + 8 + 16) / 2


def test_the_curve_and_the_map_follow_the_chosen_tfs(planted):
    named = planted.assign_coords(name=planted["name"].where(planted["name"] != "DECOY3", "FOS::JUN"))
    result = enrich_motifs(ranking_of([np.arange(600.0), -np.arange(600.0)]), named, tfs="planted,Jun,NONE")
    assert result["ranker"].values.tolist() == ["r1", "r0"]
    np.testing.assert_allclose(result["mean_p"], result["p_value"].sel(motif=["PLANTED", "DECOY3"]).mean("motif"))
    assert {"PLANTED"} <= set(files(result)["sites.tsv"]["motif"]) <= {"PLANTED", "DECOY3"}
    assert "TFs without a matrix: NONE." in result.attrs["notes"]
    assert "Strongest: PLANTED" in headline(result)


@pytest.mark.parametrize(
    ("genes", "options", "message"),
    [
        (GENES[:5], {"sizes": [6]}, "only 5"),
        (GENES[:600], {}, "leaves none"),
        (GENES[:5], {"known": GENES[:5]}, "Nothing is left"),
        (GENES[:5], {"tfs": ["MYC"]}, "No name in `tfs`"),
        ([], {}, "there are none"),
        (xr.Dataset(), {}, "has no ranking"),
    ],
)
def test_bad_requests(planted, genes, options, message):
    with pytest.raises(InputError, match=message):
        enrich_motifs(genes, planted, **options)


def test_ids_that_match_nothing_name_the_file(planted, tmp_path):
    (tmp_path / "list.txt").write_text("TP53\nMYC\n")
    with pytest.raises(InputError, match=r"list\.txt \(TP53, MYC\) matches a promoter \(g0000.*`id_map`"):
        enrich_motifs(tmp_path / "list.txt", planted)


def test_both_commands(kgica, tmp_path):
    simulate_promoters(GENES[:300], GENES[:30], length=200).write(tmp_path / "p.fa", tmp_path / "m.jaspar")
    (tmp_path / "genes.txt").write_text("\n".join(GENES[:40]))
    kgica("motifs", "--promoters", "p.fa", "--matrices", "m.jaspar", "--out", "m.zarr", cwd=tmp_path)
    kgica("enrich", "genes.txt", "--motifs", "m.zarr", "--sizes", "20,40", "--out", "out", "--no-report", cwd=tmp_path)
    table = pd.read_csv(tmp_path / "out/enrichment.tsv", sep="\t")
    assert list(table.columns[:6]) == ["motif", "name", "size", "z", "p_value", "q_value"]
    assert table.query("q_value < 0.01")[["motif", "size"]].values.tolist() == [["PLANTED", 20], ["PLANTED", 40]]


def test_yeast_candidates_carry_the_g1_motifs(data, tmp_path):
    yeast = data / "yeast"
    ranking = kgica_dask.rank_genes(
        yeast / "spellman.tsv", yeast / "known104.txt", method="multiscale", clusters=5, repeats=1
    )
    kgica_dask.save_result(ranking, tmp_path / "rank", report=False)
    matrices = data / "motifs/JASPAR2024_CORE_fungi_non-redundant_pfms_transfac.txt"
    store = scan_motifs(yeast / "promoters_1000bp.fa.gz", matrices)
    best = top_motifs(enrich_motifs(tmp_path / "rank", store, sizes=[200])).head(5)
    assert {"MBP1::SWI6", "MBP1", "SWI4"} <= set(best.query("q_value < 0.05")["name"])

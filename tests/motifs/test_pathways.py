from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from kgica_dask import InputError, enrich_gene_sets, enrich_motifs, open_result, rank_genes, save_result
from kgica_dask.motifs.enrich import ANALYSIS
from kgica_dask.motifs.kernels.overlap import arrange, overlaps
from kgica_dask.motifs.kernels.permutation import count_as_large, design_test
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.set_table import SetTable

GENES = np.array([f"g{at:04}" for at in range(3000)], object)


def random_sets(rng, count, odds=None, largest=300):
    sizes = rng.integers(5, largest, count)
    return {f"set{at}": rng.choice(GENES, size, replace=False, p=odds) for at, size in enumerate(sizes)}


def ranking_of(score, known=(), **variables):
    genes = GENES[: len(score)]
    arrays = {"method_score": (("ranker", "gene"), [score]), "known": ("gene", np.isin(genes, known)), **variables}
    coords = {"gene": genes, "ranker": ["consensus"], "trait": ["variance", "expression level"]}
    return xr.Dataset(arrays, coords, {"summary": {"method": "consensus"}})


def table_of(result):
    return ANALYSIS.files(result)["gene_sets.tsv"].set_index("gene_set")


def test_unmatched_p_values_are_the_hypergeometric_tail():
    sets = random_sets(np.random.default_rng(0), 60, largest=2900) | {"strong": GENES[20:150], "none": GENES[-9:]}
    table = table_of(enrich_gene_sets(GENES[:200], sets, background=GENES, known=GENES[:10]))
    assert table.index[0] == "strong"
    assert table["p_value"].is_monotonic_increasing
    for name, genes in sets.items():
        members, shared = set(genes) - set(GENES[:10]), sorted(set(genes) & set(GENES[10:200]))
        row, null = table.loc[name], stats.hypergeom(2990, len(members), 190)
        assert (row["n_shared"], row["set_size"], row["genes"]) == (len(shared), len(members), ", ".join(shared))
        assert row["p_value"] == pytest.approx(null.sf(len(shared) - 1), rel=1e-8, abs=0)
        assert row["z"] == pytest.approx((len(shared) - null.mean()) / null.std())
    np.testing.assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"]))


def test_matched_p_values_equal_enumeration_and_the_motif_test():
    rng = np.random.default_rng(1)
    member, strata, listed = rng.random((18, 30)) < 0.5, np.tile([0, 1, 2], 6), np.array([0, 3, 6, 1, 4, 2])
    test = overlaps(arrange(*np.nonzero(member.T), strata), np.isin(np.arange(18), listed))
    subsets = product(*(combinations(np.flatnonzero(strata == each), taken) for each, taken in enumerate([3, 2, 1])))
    sums = member[[a + b + c for a, b, c in subsets]].sum(axis=1)
    np.testing.assert_allclose(test.p_value, (sums >= member[listed].sum(axis=0)).mean(axis=0))
    np.testing.assert_allclose(test.expected, sums.mean(axis=0))
    drawn = count_as_large(design_test(np.float32(member), strata, listed[None], np.array([6])), 20_000, rng)
    np.testing.assert_allclose(test.p_value, drawn[0, 0, :30] / 20_000, atol=0.015)


def test_a_ranking_that_only_favours_variable_genes_is_not_enriched():
    rng = np.random.default_rng(2)
    traits = rng.normal(size=(2, 3000))
    odds = np.exp(traits[0] + 0.5 * traits[1])
    sets = random_sets(rng, 200, odds / odds.sum())
    ranking = ranking_of(np.log(odds) + rng.gumbel(size=3000), trait_value=(("trait", "gene"), traits))
    matched, uniform = (enrich_gene_sets(ranking, sets, null=null) for null in (None, "uniform"))
    assert (uniform["q_value"] < 0.05).mean() > 0.7
    assert (matched["p_value"] < 0.05).mean() <= 0.06
    assert matched.attrs["summary"]["n_significant"] == 0


def test_sets_with_the_same_shared_genes_are_one_group():
    sets = {"a": GENES[:30], "part of a": GENES[5:20], "b": GENES[40:60], "mostly b": GENES[25:70:2], "no": GENES[-50:]}
    result = enrich_gene_sets(GENES[:60], sets, background=GENES)
    assert table_of(result)["group"].to_dict() == {"a": "a", "b": "b", "part of a": "a", "mostly b": "b", "no": ""}
    assert result.attrs["summary"]["top_sets"] == ["a", "b"]


def test_probes_count_once_and_known_genes_are_left_out():
    symbols = np.repeat([f"S{at}" for at in range(50)], 2).astype(object)
    ranking = ranking_of(-np.arange(100.0), known=GENES[:1])
    sets = {"first": ["S0", "s1", "S2", "S3", "S40", "S41", "absent"]}
    by_symbol = enrich_gene_sets(ranking.assign_coords(symbol=("gene", symbols)), sets, sizes=[4])
    by_map = enrich_gene_sets(ranking, sets, sizes=[4], id_map=dict(zip(GENES, symbols, strict=False)))
    for result in (by_symbol, by_map):
        assert result["genes"].item() == "S1, S2, S3"
        assert result["p_value"].item() == pytest.approx(stats.hypergeom.sf(2, 49, 5, 4))


@pytest.mark.parametrize(
    "text",
    [
        "b\t\tTP53\t MYC\tNA\t\r\n\r\na\thttp://x\tMYC\tMYC\tEGFR\r\n",
        "b\tTP53\tMYC\na\tMYC\tEGFR\n",
        "b\t\tTP53,1.0\tMYC,1.0\na\t\tMYC,1.0\tEGFR,1.0\n",
        '# Sets\t\tof genes\n"b"\t""\t"TP53"\t"MYC"\n"a"\t""\t"MYC"\t"EGFR"\n',
        "b\t\tTP53\tMYC\na\t\tMYC\tEGFR\nb\t\tMYC\tTP53\n",
        {"b": pd.Series(["TP53", "MYC ", np.nan]), "a": iter(["MYC", "EGFR", None])},
    ],
)
def test_sets_are_read_alike_however_they_were_saved(text, tmp_path):
    if isinstance(text, str):
        (tmp_path / "sets.gmt").write_bytes(text.encode())
    table = SetTable.read(tmp_path / "sets.gmt" if isinstance(text, str) else text)
    members = {(table.titles[each], table.names[gene]) for each, gene in zip(table.sets, table.genes, strict=True)}
    assert members == {("a", "MYC"), ("a", "EGFR"), ("b", "MYC"), ("b", "TP53")}


def test_names_are_found_in_other_spellings():
    measured = MeasuredGenes.named([*GENES[:20], "C1orf2", "HLA.A", "Dl", "dl", "A /// B", "B"])
    names = [*GENES[:20], "C1ORF2", "HLA-A", "Dl", "DL", "A", "B", "C1orf2(old)", "none"]
    found = [measured.names[gene] if gene >= 0 else "" for gene in measured.one_each(names)]
    assert found[20:] == ["C1orf2", "HLA.A", "Dl", "", "A /// B", "B", "C1orf2", ""]


def test_the_shortlist_is_tested_for_sets_and_for_motifs():
    ranking = ranking_of(-np.arange(100.0), shortlisted=("gene", np.isin(np.arange(100), [1, 4, 7])))
    result = enrich_gene_sets(ranking, {"first": GENES[:5]}, shortlist=True)
    assert result["genes"].item() == "g0001, g0004"
    assert "3 shortlisted genes" in ANALYSIS.headline(result)
    coords = {"gene": GENES[:100], "symbol": ("gene", GENES[:100]), "motif": ["m"], "name": ("motif", ["m"])}
    store = xr.Dataset({"score": (("gene", "motif"), np.arange(100, dtype=np.float32)[:, None])}, coords)
    assert enrich_motifs(ranking, store, shortlist=True, permutations=10)["observed"].item() == 12


def test_a_matrix_gives_a_list_its_background_in_any_order():
    rng = np.random.default_rng(3)
    values, sets = pd.DataFrame(rng.normal(8, 1, (500, 6)), GENES[:500], list("abcdef")), random_sets(rng, 20)
    result = enrich_gene_sets(GENES[:40], sets, expression=values, sizes=[20, 40])
    assert result.attrs["summary"]["n_background"] == 500
    assert result.attrs["summary"]["null"] == "matched"
    backwards = {name: genes[::-1] for name, genes in reversed(sets.items())}
    assert enrich_gene_sets(GENES[:40], backwards, expression=values[::-1], sizes=[20, 40]).equals(result)


@pytest.mark.parametrize(
    ("genes", "options", "message"),
    [
        (GENES[:5], {"gene_sets": None}, "either `motifs` or `gene_sets`"),
        (GENES[:5], {"permutations": 100}, "no use for `permutations`"),
        (GENES[:5], {"null": "matched"}, "`expression`"),
        (GENES[:5], {"shortlist": True}, "no shortlist"),
        (ranking_of(np.zeros(50), shortlisted=("gene", np.zeros(50, bool))), {"shortlist": True}, "is empty"),
        (GENES[:5], {"min_size": 500}, "The largest has 20"),
        (GENES[:5], {"gene_sets": {"other": ["TP53"]}, "background": GENES}, r"\(TP53\) was measured.*`id_map`"),
        (GENES[:5], {"gene_sets": {}}, "no gene sets"),
        (["TP53"], {}, "matches a gene of the sets"),
    ],
)
def test_bad_requests(genes, options, message):
    with pytest.raises(InputError, match=message):
        ANALYSIS.run(
            ANALYSIS.request.parse({"genes": genes, "gene_sets": {"a": GENES[:20], "b": GENES[20:30]}} | options)
        )


def test_the_folder_holds_the_table_and_the_page(tmp_path):
    sets = {"<b>first</b>": GENES[:30], "second": GENES[30:300]}
    save_result(enrich_gene_sets(GENES[:20], sets), tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/gene_sets.tsv", sep="\t")
    assert list(table.columns[:3]) == ["gene_set", "p_value", "q_value"]
    assert table["gene_set"].tolist() == list(sets) == open_result(tmp_path / "out")["gene_set"].values.tolist()
    page = (tmp_path / "out/report.html").read_text()
    assert "every gene of the sets" in page
    assert "<b>first" not in page


def test_hif_targets_bring_hypoxia_first(data):
    ranking = rank_genes(data / "human/GSE18494_hypoxia.tsv", ["CA9", "VEGFA", "SLC2A1"], method="consensus", folds=3)
    assert enrich_gene_sets(ranking, data / "human/hallmark.gmt").attrs["summary"]["top_sets"][0] == "HALLMARK_HYPOXIA"

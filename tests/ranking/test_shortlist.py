"""Lists of any size, parts, the shortlist and the verdict, on planted modules."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kgica_dask import open_result, rank_genes, run_batch, save_result
from kgica_dask.ranking.output import files, headline
from kgica_dask.ranking.shortlist import density_by_rank, pattern_p, q_values
from kgica_dask.report.pages.rank import page
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.study.few_genes import WithPlainView
from kgica_dask.study.kernels.affinity import Affinity, Pools

PLANTED = simulate_expression(1200, 24, n_modules=4, module_size=60, n_known=15, signal=1.5)
TABLE = PLANTED.expression.to_pandas()
QUICK = {"restarts": 1, "max_clusters": 3, "repeats": 1, "permutations": 99}
SHEET = pd.DataFrame({"sample": TABLE.columns, "arm": ["drug", "control"] * 12, "batch": np.repeat(list("abc"), 8)})


def shortlist(result):
    return files(result)["shortlist.tsv"]


def test_the_shortlist_holds_the_rest_of_the_module_and_little_else():
    found = []
    for module in PLANTED.modules:
        result = rank_genes(TABLE, module[:15], **QUICK)
        taken, ranking = shortlist(result), files(result)["ranking.tsv"]
        assert taken.equals(ranking[(ranking["q_value"] <= 0.1) & ~ranking["known"]].reset_index(drop=True))
        assert result.attrs["summary"]["n_parts"] == 1
        found += taken["gene"].isin(module).tolist()
    assert np.mean(found) >= 0.85
    assert sum(found) >= 0.9 * 4 * 45
    # The 60 genes of a module are a twentieth of all.
    assert result.attrs["summary"]["shortlist_lift"] == pytest.approx(20, rel=0.25)
    assert f"Take the {len(taken)} genes of the shortlist: at most 10%" in headline(result)
    assert len(shortlist(rank_genes(TABLE, module[:15], fdr=1e-6, **QUICK))) < len(taken)


def test_a_list_without_evidence_gets_an_empty_shortlist_and_no_claim_of_absence(tmp_path):
    result = rank_genes(TABLE, TABLE.index.difference(np.ravel(PLANTED.modules))[::60], **QUICK)
    save_result(result, tmp_path / "out", report=False)
    ranking = (tmp_path / "out/ranking.tsv").read_text().splitlines()
    assert (tmp_path / "out/shortlist.tsv").read_text().splitlines() == ranking[:1]
    assert result.attrs["summary"]["verdict"] == "too little evidence"
    assert page(result).answer[0] in headline(result)
    assert page(result).answer[0].startswith("Too little evidence to tell")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("size", [1, 2, 3, 6])
def test_lists_of_any_size_work_without_false_precision(size, tmp_path):
    result = rank_genes(TABLE, PLANTED.known[:size], **QUICK)
    summary = result.attrs["summary"]
    assert len(set(summary["top_candidates"]) & set(PLANTED.modules[0])) >= 9
    assert (summary["auc"] is None) == (summary["p_value"] is None) == (size == 1)
    assert (summary["auc_interval"] is None) == ("rank_low" not in result) == (size < 5)
    save_result(result, tmp_path / "out", report=size < 3)
    assert headline(open_result(tmp_path / "out")) == headline(result)
    assert "nan" not in headline(result).split()


def test_two_programmes_become_two_parts_with_their_own_candidates():
    first, second = PLANTED.modules[:2]
    result = rank_genes(TABLE, [*first[:20], *second[:8]], **QUICK)
    parts, taken = files(result)["parts.tsv"], shortlist(result)
    assert [set(genes.split(", ")) for genes in parts["known_genes"]] == [set(first[:20]), set(second[:8])]
    assert taken["part"].tolist()[:4] == [1, 2, 1, 2]
    for number, module in enumerate([first, second], 1):
        assert taken["gene"][taken["part"] == number].head(30).isin(module).all()
    assert [part.title for part in page(result).sections[0].parts][1] == "The parts of the list"


def test_with_a_contrast_the_shortlist_both_fits_and_differs():
    module = PLANTED.modules[0]
    table, treated = TABLE.copy(), (SHEET["arm"] == "drug").to_numpy()
    table.loc[module[:40], treated] -= 2.0
    result = rank_genes(table, module[:15], samples=SHEET, contrast="arm:drug,control", adjust="batch", **QUICK)
    taken = shortlist(result)
    assert taken["gene"].isin(module[15:40]).sum() >= 18
    assert taken["gene"].isin(module[40:]).sum() <= 2
    assert (taken["contrast_q"] <= 0.1).all()
    assert (taken["direction"][taken["gene"].isin(module[:40])] == "down").all()
    assert files(result)["parts.tsv"]["direction"].tolist() == ["down"]
    assert "The known genes respond (drug against control)" in headline(result)


def test_a_time_column_that_is_no_time_course_stops_nothing():
    result = rank_genes(TABLE, PLANTED.known, samples=SHEET.assign(time="morning"), **QUICK)
    assert "edge" not in result["ranker"]
    assert set(result.attrs["summary"]["follows"]) == {"arm", "batch"}


def test_the_pattern_test_is_uniform_on_noise_with_gaps_and_leaves_a_known_gene_out():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((3000, 16)) < 0.15, np.nan, rng.standard_normal((3000, 16)))
    x = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True)).astype(np.float32)
    p = pattern_p(x, np.array(15.0), np.arange(3000), np.arange(60))
    assert 0.02 < np.mean(p[60:] < 0.05) < 0.06
    few = [pattern_p(x, np.array(15.0), np.arange(3000), np.arange(at, at + 2))[at] for at in range(0, 120, 2)]
    assert np.mean(np.less(few, 0.05)) < 0.2


def test_q_values_are_those_of_the_new_genes_alone():
    p, is_new = np.random.default_rng(0).random(200) ** 4, np.arange(200) >= 30
    np.testing.assert_allclose(q_values(p, is_new)[is_new], stats.false_discovery_control(p[is_new]))


def test_the_density_recovers_a_known_one():
    rng = np.random.default_rng(0)
    ranks = np.r_[rng.integers(1, 301, 1500), rng.integers(1, 10_001, 1500)]
    density = density_by_rank(ranks, np.full(3000, 1 / 3000), 10_000)
    assert density.sum() == pytest.approx(1)
    assert density[[99, 1999]] == pytest.approx([0.5 / 300 + 0.5 / 10_000, 0.5 / 10_000], rel=0.2)


def test_with_few_genes_no_probe_is_scored_by_its_own_gene():
    rng, groups = np.random.default_rng(0), np.arange(40) // 2
    x, empty = rng.standard_normal((40, 6), np.float32), np.zeros(40, np.float32)
    nothing = Affinity(x * 0, np.zeros(41, np.intp), np.zeros(0, np.int32), empty[:0], groups, empty)
    scorer = WithPlainView.of(nothing, x)
    scores = scorer.score(Pools.of([np.array([0, 2, 3, 6]), np.array([2, 3, 6])]))
    np.testing.assert_allclose(scores.targets[0, :2], scores.targets[1, :2], atol=1e-5)
    np.testing.assert_allclose(scores.members[:4], scores.targets[0, [0, 2, 3, 6]], atol=1e-5)


def test_a_batch_passes_the_design_and_the_traits_on(tmp_path):
    TABLE.to_csv(tmp_path / "matrix.tsv", sep="\t")
    SHEET.to_csv(tmp_path / "sheet.csv", index=False)
    pd.Series(np.arange(len(TABLE)) % 50, TABLE.index, name="gc").to_csv(tmp_path / "traits.csv")
    (tmp_path / "known.txt").write_text("\n".join(PLANTED.known[:3]))
    lines = [
        'out = "results"\nreport = false\n[pools]\nfew = "known.txt"',
        '[datasets.trial]\nexpression = "matrix.tsv"\nsamples = "sheet.csv"\ntraits = "traits.csv"',
        'adjust = ["batch"]\ncontrast = "arm:drug,control"',
        "[[rank]]\nrestarts = 1\nmax_clusters = 2\nfdr = 0.05",
    ]
    (tmp_path / "batch.toml").write_text("\n".join(lines))
    run_batch(tmp_path / "batch.toml")
    summary = open_result(tmp_path / "results/rank/trial/few").attrs["summary"]
    assert (summary["contrast"], summary["fdr"], summary["matched_on"][-1]) == (
        "drug against control",
        0.05,
        "GC content",
    )

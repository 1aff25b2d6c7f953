"""`rank` and `screen` over several studies."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from kgica_dask import InputError, build_index, open_index, rank_genes, screen_gene_sets
from kgica_dask.cli import app
from kgica_dask.ranking.output import files, headline
from kgica_dask.report.page import render_report
from kgica_dask.simulate.studies import simulate_studies

FEW = {"permutations": 99, "repeats": 2}


@pytest.fixture(scope="module")
def ranked(stored, truth):
    return rank_genes(stored, truth.known, **FEW)


def assert_same_tables(one, other):
    assert files(one).keys() == files(other).keys()
    for name, table in files(one).items():
        pd.testing.assert_frame_equal(table, files(other)[name], check_exact=True)


def test_an_index_gives_all_the_evidence(ranked, stored, truth, frames):
    summary, tables = ranked.attrs["summary"], files(ranked)
    assert summary["auc"] > 0.95
    assert summary["p_value"] == 0.01
    assert "number of studies" in summary["matched_on"]
    np.testing.assert_array_equal(ranked["score"], open_index(stored).score(truth.known))
    assert tables["shortlist.tsv"]["gene"].isin(truth.hidden).mean() > 0.75
    assert len(tables["shortlist.tsv"]) > 10

    genes = tables["ranking.tsv"].set_index("gene")
    measured = pd.concat([frame.index.to_series() for frame in frames.values()]).value_counts()
    assert genes["n_studies"].to_dict() == measured.to_dict()
    assert (
        genes.loc[truth.hidden, "n_supporting"].mean() > 1.5 > 0.3 > genes.drop(truth.modules[0])["n_supporting"].mean()
    )
    assert (genes.loc[truth.hidden, "pattern_sign"] == 1).all()
    assert (genes["rank_low"] <= genes["rank"]).all()


def test_the_study_without_the_module_weighs_least(ranked, truth, frames):
    studies = files(ranked)["studies.tsv"].set_index("study")
    assert list(studies.columns[:4]) == ["weight", "auc", "p_value", "n_known"]
    assert studies["weight"].sum() == pytest.approx(1)
    assert studies.loc["study4", "weight"] < 0.1
    assert (studies["p_value"] < 0.05).to_dict() == {"study1": True, "study2": True, "study3": True, "study4": False}
    assert studies["n_known"].to_dict() == {name: frame.index.isin(truth.known).sum() for name, frame in frames.items()}
    assert not studies["discordant"].any()
    assert "3 of 4 studies show the list" in headline(ranked)


def test_matrices_in_any_order_rank_as_their_index_does(ranked, folder, truth, quick):
    assert_same_tables(rank_genes(sorted(folder.iterdir(), reverse=True), truth.known, **FEW, **quick), ranked)


def test_a_cluster_builds_and_ranks_the_same(ranked, folder, truth, quick, two_process_client, tmp_path):
    with two_process_client():
        build_index(folder, tmp_path / "index.zarr", **quick)
        assert_same_tables(rank_genes(tmp_path / "index.zarr", truth.known, **FEW), ranked)


def test_the_command_takes_several_matrices_and_writes_a_report(folder, truth, tmp_path):
    (tmp_path / "known.txt").write_text("\n".join(truth.known))
    options = f"--known {tmp_path}/known.txt --out {tmp_path}/out --restarts 1 --max-clusters 2 --permutations 99"
    done = CliRunner().invoke(app, ["rank", f"{folder}/study1.tsv", f"{folder}/study4.tsv", *options.split()])
    assert done.exit_code == 0, done.output
    assert list(pd.read_csv(tmp_path / "out/studies.tsv", sep="\t")["study"]) == ["study1", "study4"]
    assert "Which studies support the top candidates?" in (tmp_path / "out/report.html").read_text()


def test_a_ranking_never_goes_on_without_one_of_its_studies(folder, truth, quick, tmp_path):
    (tmp_path / "empty.tsv").write_text("gene\ta\tb\tc\n")
    with pytest.raises(InputError, match="The study empty cannot be used"):
        rank_genes([folder / "study1.tsv", tmp_path / "empty.tsv"], truth.known, **quick)


def test_one_known_gene(stored, truth):
    result = rank_genes(stored, truth.known[:1], **FEW)
    assert result.attrs["summary"]["auc"] is None
    assert np.isin(result.attrs["summary"]["top_candidates"], truth.modules[0]).mean() >= 0.7
    assert "Which studies show the list?" not in render_report(result)


def test_screen(stored, truth):
    unrelated = sorted(set(truth.genes).difference(*truth.modules))[:20]
    result = screen_gene_sets(stored, {"unrelated": unrelated, "module": truth.known}, permutations=99)
    assert result.attrs["summary"]["top_sets"] == ["module"]
    assert np.isin(result["candidate"].sel(gene_set="module"), truth.hidden).mean() >= 0.8
    assert "joint principal axes" in render_report(result)


def test_discordant_studies_are_pointed_out(quick):
    truth = simulate_studies(6, 300, 16, n_modules=2, module_size=30, n_known=16, n_relevant=6, signal=1.5, coverage=1)
    studies = truth.studies
    studies["study1"].loc[truth.known[::2]] = 16 - studies["study1"].loc[truth.known[::2]]
    studies["study2"]["group"] = ("sample", studies["study2"]["group"].values[::-1])
    result = rank_genes(studies, truth.known, contrast="group:treated,control", **FEW, **quick)
    found = files(result)["studies.tsv"].set_index("study")
    assert found["discordant"][found["discordant"] != ""].to_dict() == {"study1": "pattern", "study2": "contrast"}
    assert (found["follows"] == "group").all()
    assert "in study2, the known genes change the other way" in headline(result)
    assert result["contrast_agreement"].sel(gene=truth.hidden).median() == pytest.approx(5 / 6)


def test_a_contrast_that_the_index_lacks_comes_from_the_files(folder, frames, truth, quick, tmp_path):
    studies = shutil.copytree(folder, tmp_path / "studies")
    build_index(studies, tmp_path / "index.zarr", **quick)
    samples = [sample for frame in frames.values() for sample in frame.columns]
    design = {"samples": pd.DataFrame({"sample": samples, "arm": ["off", "on"] * 32}), "contrast": "arm:on,off"}
    result = rank_genes(tmp_path / "index.zarr", truth.known, **design, **FEW)

    differences = pd.DataFrame(
        {n: f.iloc[:, 1::2].mean(axis=1) - f.iloc[:, ::2].mean(axis=1) for n, f in frames.items()}
    )
    change = result["log_fold_change"].to_series()[differences.index]
    assert change.between(differences.min(axis=1) - 1e-4, differences.max(axis=1) + 1e-4).all()
    assert stats.pearsonr(change, differences.mean(axis=1))[0] > 0.9
    assert set(files(result)["shortlist.tsv"]["direction"]) == {"up"}

    (studies / "study3.tsv").unlink()
    with pytest.raises(InputError, match="those of study3 have moved"):
        rank_genes(tmp_path / "index.zarr", truth.known, **design)

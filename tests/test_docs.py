"""The manual's examples run, as a reader would type them."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import kgica_dask
from kgica_dask.cli import app
from kgica_dask.simulate.promoters import simulate_promoters

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def run_commands(script):
    """In this process, which saves each command its imports."""
    for line in script.replace("\\\n", " ").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "kgica"
            done = CliRunner().invoke(app, words[1:], catch_exceptions=False)
            assert done.exit_code == 0, done.output


def run_examples(page):
    """Run a page's sh and python blocks in order, and return the Python names."""
    blocks, names = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            run_commands(code)
    return names


def table(path):
    return pd.read_csv(path, sep="\t")


def column(path, name):
    return list(table(path)[name])


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text("utf-8"))


def stated(phrase):
    """The numbers that the walk-through has where the phrase has #."""
    page = " ".join((ROOT / "docs/walkthrough.md").read_text("utf-8").split())
    found = re.search(r"(\d+(?:\.\d+)?)".join(map(re.escape, phrase.split("#"))), page)
    assert found, f"The walk-through no longer says: {phrase}"
    return [float(number) for number in found.groups()]


def test_the_demo_finds_what_it_planted_and_the_readme_runs_on_it(kgica, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert str(Path("demo/rank/report.html")) in kgica("demo").stderr
    hidden, markers = (Path(f"demo/data/{name}.txt").read_text().split() for name in ("hidden", "markers"))
    assert column("demo/enrich/enrichment.tsv", "motif")[0] == "PLANTED"
    assert set(column("demo/diagnose/panel.tsv", "gene")[:4]) <= set(markers)

    result = run_examples("README.md")["result"]
    assert set(result.attrs["summary"]["top_candidates"]) <= set(hidden)
    assert column("ranking/ranking.tsv", "gene") == list(result["rank"].to_series().sort_values().index)
    assert column("candidates/shortlist.tsv", "gene")[0] in Path("demo/data/studies_hidden.txt").read_text().split()
    run_examples("docs/commands.md")


def test_the_demo_keeps_a_users_file(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/known.txt").write_text("mine")
    with pytest.raises(kgica_dask.InputError, match="exists, and is not from kgica"):
        kgica_dask.run_demo(tmp_path)
    assert [path.read_text() for path in (tmp_path / "data").iterdir()] == ["mine"]


def test_the_walkthrough_says_what_its_commands_give(data, tmp_path, monkeypatch):
    """Other processors round differently, which can move a gene or two. So figures need only be close."""
    monkeypatch.chdir(tmp_path)
    Path("studies").mkdir()
    for name in ("GDS2545_prostate.tsv.gz", "GSE6956_prostate.tsv.gz", "SRP026387_prostate_adt.tsv.gz"):
        Path("studies", name).symlink_to(data / "compendium/human" / name)
    for path in ("human/hallmark.gmt", "cohorts/prostate__singh.tsv.gz", "cohorts/prostate__singh_labels.tsv"):
        Path(Path(path).name).symlink_to(data / path)
    Path("GDS2545_labels.tsv").symlink_to(data / "compendium/labels/GDS2545_prostate.tsv")
    steady = run_examples("docs/walkthrough.md")["steady"]

    ranking, fates = summary("androgen"), column("androgen/known_genes.tsv", "status")
    assert stated("found # of the # known genes") == [fates.count("matched"), len(fates)]
    assert stated("held-out AUC is #") == pytest.approx([ranking["auc"]], abs=0.01)
    assert stated("at p = #, though") == pytest.approx([ranking["p_value"]], abs=0.002)
    assert stated("random lists reach #") == pytest.approx([ranking["null_auc_mean"]], abs=0.01)
    assert [p < 0.05 for p in column("androgen/studies.tsv", "p_value")] == [True] * 3

    shortlist = column("androgen/shortlist.tsv", "gene")
    assert stated("holds # new genes") == pytest.approx([len(shortlist)], rel=0.05)
    larger, _ = column("androgen/parts.tsv", "known_genes")
    assert {"KLK2", "KLK3", "TMPRSS2"} <= set(larger.split(", "))
    assert stated("That leaves # genes") == pytest.approx([len(steady)], abs=3)
    assert {"NAAA", "CUX2", "IDH1", "STEAP1"} <= set(steady["gene"])

    pathways = list(table("pathways/gene_sets.tsv").query("q_value < 0.05")["gene_set"].str.removeprefix("HALLMARK_"))
    assert stated("it finds # Hallmark sets") == pytest.approx([len(pathways)], abs=1)
    assert pathways[0] == "PROTEIN_SECRETION"
    assert {"MTORC1_SIGNALING", "CHOLESTEROL_HOMEOSTASIS", "FATTY_ACID_METABOLISM"} <= set(pathways)
    assert list(Path("pathways/figures").glob("*.pdf"))

    fit, panel = summary("panel"), column("panel/panel.tsv", "gene")
    assert len(panel) == 10
    assert {"FOXA1", "MT1X"} <= set(panel) <= set(shortlist)
    assert fit["validation"]["seen_in_training"] == []
    rows = {
        "held out in folds": fit,
        "Singh's cohort": fit["validation"],
        "a panel from all genes": fit["unrestricted"]["validation"],
    }
    for name, figures in rows.items():
        assert stated(f"{name} | # | # |") == pytest.approx([figures["balanced_accuracy"], figures["auc"]], abs=0.03)
    wrong = table("panel/validation.tsv").groupby("given_label")["wrong"].agg(["sum", "size"])
    assert stated("misses # of the # tumours") == pytest.approx(list(wrong.loc["primary"]), abs=3)
    assert [0, *stated("calls all # normal samples right")] == list(wrong.loc["normal"])


def test_a_geo_file_goes_through_every_step(data, tmp_path, monkeypatch):
    """These commands were in the manual of a release, so they must keep working."""
    monkeypatch.chdir(tmp_path)
    for name in ("GSE20986_series_matrix.txt.gz", "hallmark.gmt"):
        Path(name).symlink_to(data / "human" / name)
    for path in [*data.glob("human/GSE18494_*"), *data.glob("human/GSE197067_*")]:
        Path(path.name).symlink_to(path)
    Path("GPL570.tsv").symlink_to(data / "human/GPL570_probe_to_symbol.tsv")
    # The data folder has no human genome, so random promoters stand in.
    genes = {gene for gene in column("GPL570.tsv", "symbol")[:5000] if isinstance(gene, str) and " " not in gene}
    simulate_promoters(sorted(genes), length=200).write("promoters.fa", "unused.jaspar")
    studies = {
        "expression": ["GSE20986_series_matrix.txt.gz", "GSE18494_hypoxia.tsv", "GSE197067_tcell_counts.tsv.gz"],
        "id_map": ["GPL570.tsv", "", ""],
        "samples": ["", "GSE18494_hypoxia_samples.tsv", "GSE197067_tcell_samples.tsv"],
    }
    pd.DataFrame(studies).to_csv("studies.tsv", sep="\t", index=False)
    matrix, known = "GSE20986_series_matrix.txt.gz --id-map GPL570.tsv", "'hallmark.gmt#HALLMARK_E2F_TARGETS'"
    run_commands(f"""
        kgica rank {matrix} --known {known} --out e2f
        kgica motifs --promoters promoters.fa --matrices JASPAR2024:vertebrates --out motifs.zarr
        kgica enrich e2f --motifs motifs.zarr --tfs E2F1,E2F4 --out e2f-motifs
        kgica enrich e2f --gene-sets hallmark.gmt --shortlist --out e2f-pathways
        kgica screen {matrix} --gene-sets hallmark.gmt --out hallmark
        kgica index studies.tsv --out index.zarr
        kgica rank index.zarr --known {known} --out e2f-studies
        kgica report e2f --figures pdf
    """)
    candidates = table("e2f/shortlist.tsv").query("top_frequency >= 0.8")
    assert len(candidates[["symbol", "rank", "q_value", "lift", "similar_known"]]) > 10
    assert list(Path("e2f/figures").glob("*.pdf"))
    assert column("e2f-studies/methods.tsv", "auc")[0] > max(column("e2f-studies/studies.tsv", "auc"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_every_public_name_loads_and_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert [name for name in kgica_dask.__all__ if getattr(kgica_dask, name).__name__ not in manual] == []


def test_every_plot_is_in_the_manual():
    from kgica_dask.report import plots

    page = (ROOT / "docs/reports.md").read_text("utf-8")
    assert [name for name in plots.__all__ if f"`{name}" not in page] == []

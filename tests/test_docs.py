"""The manual's examples run, as a reader would type them."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import kgica_dask
from kgica_dask.simulate.promoters import simulate_promoters

ROOT = Path(__file__).parents[1]


def run_examples(page, kgica):
    """Run a page's sh and python blocks in order, and return the Python names."""
    blocks, names = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                program, *arguments = shlex.split(line)
                assert program == "kgica"
                kgica(*arguments)
    return names


def column(path, name):
    return list(pd.read_csv(path, sep="\t")[name])


def test_the_demo_finds_what_it_planted_and_the_readme_runs_on_it(kgica, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert str(Path("demo/rank/report.html")) in kgica("demo").stderr
    hidden, markers = (Path(f"demo/data/{name}.txt").read_text().split() for name in ("hidden", "markers"))
    assert column("demo/enrich/enrichment.tsv", "motif")[0] == "PLANTED"
    assert set(column("demo/diagnose/panel.tsv", "gene")[:4]) <= set(markers)

    result = run_examples("README.md", kgica)["result"]
    assert set(result.attrs["summary"]["top_candidates"]) <= set(hidden)
    assert column("ranking/ranking.tsv", "gene") == list(result["rank"].to_series().sort_values().index)
    run_examples("docs/commands.md", kgica)


def test_the_demo_keeps_a_users_file(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/known.txt").write_text("mine")
    with pytest.raises(kgica_dask.InputError, match="exists, and is not from kgica"):
        kgica_dask.run_demo(tmp_path)
    assert [path.read_text() for path in (tmp_path / "data").iterdir()] == ["mine"]


def test_the_walkthrough(kgica, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("GSE20986_series_matrix.txt.gz", "hallmark.gmt"):
        Path(name).symlink_to(data / "human" / name)
    for path in [*data.glob("human/GSE18494_*"), *data.glob("human/GSE197067_*")]:
        Path(path.name).symlink_to(path)
    Path("GPL570.tsv").symlink_to(data / "human/GPL570_probe_to_symbol.tsv")
    # The data folder has no human genome, so random promoters stand in.
    genes = {gene for gene in column("GPL570.tsv", "symbol")[:5000] if isinstance(gene, str) and " " not in gene}
    simulate_promoters(sorted(genes), length=200).write("promoters.fa", "unused.jaspar")
    assert len(run_examples("docs/walkthrough.md", kgica)["candidates"]) > 10
    assert list(Path("e2f/figures").glob("*.pdf"))
    assert column("e2f-studies/methods.tsv", "auc")[0] > max(column("e2f-studies/studies.tsv", "auc"))


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_loads_and_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [name for name in kgica_dask.__all__ if getattr(kgica_dask, name).__name__ not in manual] == []

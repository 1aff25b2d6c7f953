"""The public names, as an editor, a type checker and `help()` see them."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

import kgica_dask
from kgica_dask import InputError, rank_genes
from kgica_dask.compendium.index import Index
from kgica_dask.ranking.settings import RankRequest
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.simulate.tumours import simulate_tumours
from kgica_dask.wording import command_line, worded

ROOT = Path(__file__).parents[1]


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """The names and files that docstrings take for granted."""
    monkeypatch.chdir(tmp_path)
    planted = simulate_expression(400, 12, n_modules=2, module_size=40, n_known=20, signal=2)
    expression, cohort = planted.expression.to_pandas(), simulate_tumours(genes=300, effect=2)
    expression.to_csv("expression.tsv", sep="\t")
    simulate_promoters(expression.index, planted.modules[0], length=200).write("promoters.fa", "motifs.jaspar")
    sheet = pd.DataFrame({"hours": [0, 1, 2, 4, 8, 12] * 2, "group": ["a"] * 6 + ["b"] * 6}, expression.columns)
    data = {"expression": expression, "known": planted.known, "sheet": sheet}
    public = {name: getattr(kgica_dask, name) for name in kgica_dask.__all__}
    return public | data | {"tumours": cohort.expression, "labels": cohort.labels}


@pytest.mark.parametrize("name", kgica_dask.__all__)
def test_the_example_runs(name, examples):
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(examples[name]), examples, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("name", [name for name in kgica_dask.__all__ if name != "InputError"])
def test_every_keyword_is_shown_and_described(name):
    public = getattr(kgica_dask, name)
    parameters = inspect.signature(public).parameters.values()
    assert [each.name for each in parameters if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)] == []
    described = ", ".join(re.findall(r"^(\w[\w, ]*?)(?: : .*)?\n    \S", inspect.getdoc(public), re.MULTILINE))
    assert [each.name for each in parameters if each.name not in described.split(", ")] == []


def test_the_methods_of_an_index_have_signatures_that_tools_can_read():
    """An annotation that only a type checker understands must stay in quotes."""
    methods = dict(inspect.getmembers(Index, inspect.isfunction))
    parameters = {name: list(inspect.signature(method).parameters) for name, method in methods.items()}
    assert parameters["score"] == ["self", "genes"]


def test_the_reference_page_is_current():
    render = runpy.run_path(ROOT / "docs/make_api.py")["render"]
    assert (ROOT / "docs/api.md").read_text("utf-8") == render(), "Run: python docs/make_api.py"


def test_type_checkers_are_told_every_public_name():
    imported = re.findall(r"import \(?\s*(\w+) as \1", Path(kgica_dask.__file__).read_text())
    assert sorted(imported) == sorted(kgica_dask.__all__)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (["m.tsv", "k.txt"], {"mehtod": "ica"}, "Did you mean: method"),
        (["m.tsv", "k.txt"], {"method": "pca"}, "Choose from: .*consensus"),
        (["m.tsv", "k.txt"], {"restarts": 100_000}, "'restarts' is 100000"),
        (["m.tsv", "k.txt"], {"permutations": 10**9}, "'permutations' is 1000000000"),
        (["m.tsv"], {}, "'known' is missing"),
        (["m.tsv", "k.txt", "t.txt"], {}, "the rest by keyword"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_read(arguments, keywords, message):
    with pytest.raises(InputError, match=message):
        rank_genes(*arguments, **keywords)


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Give --id-map for those.", "Give `id_map` for those."),
        ("Use --folds 3.", "Use folds=3."),
        ("Add --transpose to it (see --min-count).", "Add transpose=True to it (see `min_count`)."),
        ("Give --scale log or --individual 'donor 1'.", "Give scale='log' or individual='donor 1'."),
        ("runs/--old and a--b are names", "runs/--old and a--b are names"),
    ],
)
def test_messages_name_keywords_in_python_and_options_on_the_command_line(written, in_python):
    assert "transpose" in RankRequest.keywords()
    assert str(InputError(written)) == in_python
    with command_line():
        assert worded(written) == written


# Strict mypy rejects an ignore that isn't needed, so each one proves an error.
CALLER = """
from typing import assert_type

import xarray as xr

import kgica_dask
from kgica_dask import rank_genes

assert_type(rank_genes("expression.tsv", ["CLN2"], method="multiscale", seed=1), xr.Dataset)
assert_type(kgica_dask.read_expression("expression.tsv", transpose=True), xr.DataArray)
rank_genes("expression.tsv", ["CLN2"], mehtod="multiscale")  # type: ignore[call-arg]
rank_genes("expression.tsv", ["CLN2"], cluster_by="pca")  # type: ignore[arg-type]
kgica_dask.rank_gene  # type: ignore[attr-defined]
"""


def test_a_type_checker_sees_keywords_and_results(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api", reason="needs the extra 'dev'")
    monkeypatch.chdir(ROOT)
    (tmp_path / "caller.py").write_text(CALLER)
    report, _, status = mypy.run([str(tmp_path / "caller.py")])
    assert status == 0, report

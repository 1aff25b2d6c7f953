import shutil
import subprocess
import sys
from pathlib import Path

import kgica_dask
from kgica_dask import rank_genes
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.study import Study

PLANTED = simulate_expression(300, 12, n_modules=2, module_size=30, n_known=12, signal=2)
NEW_RANKER = """
from kgica_dask.ranking.ranker import Ranker

RANKER = Ranker(
    build=lambda question: question.fixed(question.study.profiles.x.max(axis=1)),
    caption="control: highest peak first",
    ranks_by="their highest value above their mean",
)
"""
USE_IT = """
import kgica_dask
from kgica_dask.report.pages.rank import page
from kgica_dask.simulate.expression import simulate_expression

planted = simulate_expression(100, 8, n_modules=1, module_size=20, n_known=10)
result = kgica_dask.rank_genes(planted.expression, planted.known, method="highest-peak")
table = planted.expression.to_pandas()
assert result["rank"].idxmin() == (table.max(axis=1) - table.mean(axis=1)).idxmax()
assert "their highest value above their mean" in " ".join(page(result).methods)
"""


def test_a_ranker_is_added_in_one_file(tmp_path):
    package = shutil.copytree(Path(kgica_dask.__file__).parent, tmp_path / "kgica_dask")
    (package / "ranking/methods/highest_peak.py").write_text(NEW_RANKER)
    subprocess.run([sys.executable, "-c", USE_IT], cwd=tmp_path, check=True)


def test_the_summary_says_whose_cluster_count_it_gives():
    summary = rank_genes(PLANTED.expression, PLANTED.known, restarts=1, max_clusters=2).attrs["summary"]
    assert (summary["method"], summary["n_clusters_method"]) == ("consensus", "multiscale")


def test_a_study_keeps_its_own_notes_and_reports_any_decompositions():
    settings = DecompositionSettings(max_dimensions=6, restarts=2)
    prepared = prepare_expression(PLANTED.expression, settings)
    before = list(prepared.notes)
    study = Study(prepared, settings, Graph())
    assert prepared.notes == before
    assert study.notes[0].startswith("Reduced 12 samples to 6")
    study.fit(0, 5)
    records = study.graph.compute(study.convergence([1, 2]), "Fitting")
    assert records["fit_n_clusters"].values.tolist() == [1, 2, 2, 1, 2, 2]

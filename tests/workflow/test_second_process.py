import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

from kgica_dask.cli import app
from kgica_dask.execution import aside
from kgica_dask.report import page
from kgica_dask.workflow import demo
from kgica_dask.workflow.registry import find_analysis
from tests.workflow.inputs import write_inputs

RANK = ["rank", "matrix.tsv", "--known", "first.txt", "--method", "correlation", "--quiet", "--out"]


@pytest.fixture(autouse=True)
def two_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(aside, "CPU_COUNT", 2)
    monkeypatch.chdir(write_inputs(tmp_path, 400))


def test_the_report_is_the_same_whichever_process_draws_it(monkeypatch):
    app([*RANK, "here", "--workers", "1"], standalone_mode=False)
    with monkeypatch.context() as changed:
        changed.setattr(sys, "executable", "false")
        app([*RANK, "after_a_failure"], standalone_mode=False)
    monkeypatch.delattr(page, "render_report")
    app([*RANK, "there"], standalone_mode=False)
    pages = {Path(folder, "report.html").read_text() for folder in ("here", "after_a_failure", "there")}
    assert len(pages) == 1


def test_an_analysis_that_was_begun_aside_gives_the_same_result():
    analysis = find_analysis("diagnose")
    labels = pd.read_csv("sheet.tsv", sep="\t", index_col=0)["class"]
    request = analysis.request.parse({"expression": "matrix.tsv", "labels": labels, "permutations": 9, "repeats": 1})
    with demo._begun_aside(replace(analysis, compute=None), request) as begun:
        there, here = begun.compute(request), analysis.compute(request)
    xr.testing.assert_equal(there, here)
    assert there.attrs["summary"] == here.attrs["summary"]

import hashlib
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
import typer
import xarray as xr

from kgica_dask import InputError, open_result, run_analysis, save_result
from kgica_dask.analysis import Analysis, describe
from kgica_dask.cli import app
from kgica_dask.execution.graph import Execution, Graph
from kgica_dask.reading.text import read_text
from kgica_dask.settings import Input, Request
from kgica_dask.storage import lock
from kgica_dask.storage.locations import redact
from kgica_dask.storage.provenance import fingerprint
from kgica_dask.workflow import folder, registry
from kgica_dask.workflow.batch import read_status

hooks = {}


def length(name):
    hooks.get("task", lambda name: None)(name)
    return {"length": len(name)}


@dataclass(frozen=True)
class MeasureRequest(Request):
    genes: Annotated[str, Input("Names.", "FILE")]


def measure(request):
    """A tiny analysis, so that these tests are of the folder alone."""
    names, graph = read_text(request.genes).split(), Graph(request.execution)
    lengths = [each["length"] for each in graph.compute([graph.task(length, name, save=True) for name in names], "")]
    hooks.get("after", lambda: None)()
    result = xr.Dataset({"length": ("gene", np.array(lengths))}, {"gene": np.array(names, object)})
    summary = {"longest": max(lengths), "p_value": np.nan}
    return describe(result, summary=summary)


@pytest.fixture
def run(tmp_path, monkeypatch):
    analysis = Analysis(
        "measure", MeasureRequest, measure, lambda result: {"lengths.tsv": result.to_dataframe().reset_index()}, str
    )
    for module in (folder, registry):
        monkeypatch.setattr(module, "find_analysis", lambda name: analysis)
    monkeypatch.chdir(tmp_path)
    hooks.clear()
    Path("genes.txt").write_text("CLN2 =1+1 RNR10")

    def run(out="out", genes="genes.txt", seed=0, **options):
        return run_analysis("measure", {"genes": genes, "seed": seed}, out, report=False, **options)

    return run


def contents(root="."):
    return {str(path): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def state(out="out"):
    return read_status(out)[out].state


def fail(*_):
    raise RuntimeError("power cut")


def test_the_folder(run):
    result = run()
    assert sorted(path.name for path in Path("out").iterdir()) == ["lengths.tsv", "results.zarr", "summary.json"]
    assert Path("out/lengths.tsv").read_text() == "gene\tlength\nCLN2\t4\n'=1+1\t4\nRNR10\t5\n"
    summary = json.loads(Path("out/summary.json").read_text(), parse_constant=fail)
    assert (summary["longest"], summary["p_value"], summary["settings"]) == (5, None, {"seed": 0})
    assert summary["inputs"]["genes"]["sha256"] == hashlib.sha256(b"CLN2 =1+1 RNR10").hexdigest()
    assert summary["versions"]["numpy"] == np.__version__
    xr.testing.assert_equal(open_result("out"), result)
    assert state() == "finished"


def test_a_url_and_a_saved_result(run, tmp_path):
    run()
    save_result(open_result("out"), url := f"memory://{tmp_path}/out", report=False)
    run(url)
    xr.testing.assert_identical(open_result(url), open_result("out"))
    assert state(url) == "finished"


def test_another_analysis_is_replaced_only_on_request(run):
    run()
    Path("moved.txt").write_text(Path("genes.txt").read_text())
    run(genes="moved.txt")
    Path("other.txt").write_text("A")
    before = contents()
    for change in ({"seed": 1}, {"genes": "other.txt"}):
        with pytest.raises(InputError, match="overwrite=True"):
            run(**change)
    assert contents() == before
    run(genes="other.txt", overwrite=True)
    assert list(open_result("out")["gene"]) == ["A"]


def test_an_edited_table_is_kept(run):
    run()
    Path("out/lengths.tsv").write_text("my notes")
    assert state() == "damaged"
    with pytest.raises(InputError, match="may have been edited"):
        run()
    assert Path("out/lengths.tsv").read_text() == "my notes"


@pytest.mark.parametrize("text", ["mine", '{"analysis": "rank", "request": 1, "files": 2}', "[1]"])
@pytest.mark.parametrize("name", ["out", "out/lengths.tsv", "out/summary.json", "out/results.zarr/mine"])
def test_a_users_file_is_never_replaced(run, name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    with pytest.raises(InputError, match="out"):
        run(overwrite=True)
    assert Path(name).read_text() == text


def test_bad_input_leaves_nothing(run):
    with pytest.raises(InputError, match="no file"):
        run("new/deep/out", genes="absent.txt")
    assert not Path("new").exists()


def test_an_unknown_protocol_is_bad_input(run):
    with pytest.raises(InputError, match="Cannot use nowhere://lab"):
        run("nowhere://lab")


def test_a_failed_run_resumes_and_keeps_the_old_result_until_then(run):
    run()
    before = Path("out/summary.json").read_text()
    Path("genes.txt").write_text("A BB")
    hooks["after"] = fail
    with pytest.raises(RuntimeError):
        run(overwrite=True)
    assert Path("out/summary.json").read_text() == before
    assert read_status("out")["out"].detail == "power cut 2 tasks have checkpoints."
    hooks.update(after=lambda: None, task=fail)
    assert list(run(overwrite=True)["length"]) == [1, 2]
    assert not Path("out/.kgica").exists()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:50])])
def test_a_damaged_summary_is_noticed_and_mended(run, damage):
    run()
    damage(Path("out/summary.json"))
    assert state() == "damaged"
    run()
    assert state() == "finished"


def test_named_checkpoints_are_kept_in_one_file(run):
    run(execution=Execution(checkpoints="kept"))
    assert len(contents("kept")) == 1
    hooks["task"] = fail
    run("second", execution=Execution(checkpoints="kept"))


def test_the_hash_is_of_the_input_as_it_was_at_the_start(run):
    before = fingerprint("genes.txt")
    hooks["after"] = lambda: Path("genes.txt").write_text("changed")
    assert run().attrs["inputs"]["genes"] == before != fingerprint("genes.txt")


def test_a_second_run_is_refused_while_the_first_lives(run):
    def second():
        assert state() == "running"
        with pytest.raises(InputError, match="Another run"):
            run(overwrite=True)

    hooks["after"] = second
    run()
    assert state() == "finished"


def test_a_run_that_lost_its_lock_writes_nothing(run):
    hooks["after"] = Path("out/.kgica/lock.2").touch
    with pytest.raises(InputError, match="Another run"):
        run()
    assert [path.name for path in Path("out").iterdir()] == [".kgica"]


def test_a_dead_runs_lock_is_taken_over(run, monkeypatch):
    Path("out/.kgica").mkdir(parents=True)
    with subprocess.Popen([sys.executable, "-c", ""]) as dead:
        Path("out/.kgica/lock.1").write_text(json.dumps(json.loads(lock._claim()) | {"pid": dead.pid}))
    monkeypatch.setattr(time, "sleep", fail)
    run()
    assert not Path("out/.kgica").exists()


def test_a_lock_from_another_machine_holds_while_it_is_renewed(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.02)
    monkeypatch.setattr(lock, "_alive", lambda claim: None)
    with lock.locked(str(tmp_path)):
        with pytest.raises(InputError, match="Another run"), lock.locked(str(tmp_path)):
            pass
        claim = (tmp_path / ".kgica/lock.1").read_bytes()
    (tmp_path / ".kgica/lock.1").write_bytes(claim)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.05)
    with lock.locked(str(tmp_path)):
        assert (tmp_path / ".kgica/lock.2").exists()


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://ann:s3cr@t@host/a.tsv?X-Amz-Signature=abc", "https://host/a.tsv"),
        ("Cannot open ftp://ann:pw@host/a.tsv: refused. Why?", "Cannot open ftp://host/a.tsv: refused. Why?"),
        ("s3://KEY:se/cr+et@lab/a.zarr", "s3://lab/a.zarr"),
        ("s3://lab/ann@work/a.zarr", "s3://lab/ann@work/a.zarr"),
        ("data/ann@work/what?.tsv", "data/ann@work/what?.tsv"),
    ],
)
def test_urls_lose_their_credentials(url, public):
    assert redact(url) == public


def test_python_inputs_are_told_apart():
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    inputs = [frame, frame + 1, ["A", "B"], ["A", "C"], {"A", "B"}, {"set": ["A"]}]
    assert len({fingerprint(each)["token"] for each in inputs}) == len(inputs)
    assert fingerprint(frame.copy()) == fingerprint(frame)
    names = iter("AB")
    fingerprint(names)
    assert list(names) == ["A", "B"]
    fingerprint(name for name in "AB")


def test_import_takes_no_seed():
    options = {option.name for option in typer.main.get_command(app).commands["import"].params}
    assert {"overwrite", "transpose"} <= options
    assert options.isdisjoint({"seed", "scheduler", "checkpoints", "report"})

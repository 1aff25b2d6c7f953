import json
import logging
import shutil
import threading
import time
from collections import Counter
from pathlib import Path

import fsspec
import pandas as pd
import pytest
import xarray as xr

from kgica_dask import InputError, rank_genes, run_batch, scan_motifs
from kgica_dask.execution.calls import Call
from kgica_dask.storage.store import open_store
from kgica_dask.workflow import schedule
from kgica_dask.workflow.batch import read_status
from kgica_dask.workflow.description import Changes, read_batch
from kgica_dask.workflow.plan import plan_batch
from tests.workflow.inputs import BATCH, write_inputs

TEXT = f'out = "out"\nreport = false\n{BATCH}'
NAMES = [
    "motifs/tfs.zarr",
    "rank/cells/first",
    "rank/cells/second",
    "screen/cells",
    "timecourse/cells",
    "diagnose/cells",
    "enrich/cells/first",
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with the batch's inputs and results, its plan, and the tasks that really ran."""
    folder, tasks = write_inputs(tmp_path_factory.mktemp("batch")), []
    (folder / "batch.toml").write_text(TEXT)
    plan = plan_batch(folder / "batch.toml")
    assert not (folder / "out").exists()
    call = Call.__call__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Call, "__call__", lambda self, *inputs: tasks.append(self.key) or call(self, *inputs))
        run_batch(folder / "batch.toml", checkpoints=folder / "kept", workers=2)
    return folder, plan, tasks


@pytest.fixture
def batch(finished, tmp_path):
    shutil.copytree(finished[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / "batch.toml"


def redone(batch, **options):
    return {name: status.state for name, status in run_batch(batch, **options).items() if status.detail != "unchanged"}


def test_every_analysis_is_in_its_place(finished):
    folder = finished[0]
    assert {name: status.state for name, status in read_status(folder / "out").items()} == dict.fromkeys(
        NAMES, "finished"
    )
    alone = rank_genes(
        folder / "matrix.tsv", folder / "second.txt", components=3, max_clusters=3, restarts=2, repeats=2
    )
    table = pd.read_csv(folder / "out/rank/cells/second/ranking.tsv", sep="\t")
    assert list(table["gene"]) == list(alone.sortby("rank")["gene"].values)
    assert pd.read_csv(folder / "out/enrich/cells/first/enrichment.tsv", sep="\t")["motif"][0] == "PLANTED"


def test_the_plan_counts_the_tasks_and_estimates_the_disk(finished):
    folder, plan, tasks = finished
    assert list(plan.table["action"]) == ["run"] * len(NAMES)
    real = [key for key in tasks if not key.startswith("analyse")]
    assert plan.table["tasks"].sum() == pytest.approx(len(real), abs=3)
    assert plan.table["tasks"]["rank/cells/second"] < plan.table["tasks"]["rank/cells/first"]
    disk = sum(path.stat().st_size for top in ("out", "kept") for path in (folder / top).rglob("*") if path.is_file())
    assert 0.5 < plan.table["disk"].sum() / disk < 2


def test_pools_and_screens_share_their_data_sets_work(finished):
    shared = Counter(key for key in finished[2] if key.startswith(("decompose", "neighbours", "join_views")))
    assert {key.partition("-")[0] for key in shared} == {"decompose", "neighbours", "join_views"}
    assert set(shared.values()) == {1}


def test_workers_read_and_write_unless_they_cannot_see_the_inputs(batch, two_process_client, monkeypatch):
    """The client alone sees what is in its memory."""
    fsspec.filesystem("memory").pipe(
        url := f"memory://{batch.parent}/first.txt", batch.with_name("first.txt").read_bytes()
    )
    batch.write_text(TEXT.replace('"first.txt"', f'"{url}"').partition("[[screen]]")[0])
    run_here, on_client = schedule.Schedule._run_here, []
    monkeypatch.setattr(
        schedule.Schedule, "_run_here", lambda self, job: on_client.append(job.name) or run_here(self, job)
    )
    batch.write_text(batch.read_text().replace("[pools]\n", '[pools]\nzeroth = "second.txt"\n'))
    with two_process_client():
        assert set(redone(batch, out=batch.parent / "again").values()) == {"finished"}
    assert on_client == ["rank/cells/first", "enrich/cells/first"]
    for table in ("rank/cells/first/ranking.tsv", "rank/cells/second/ranking.tsv", "enrich/cells/first/enrichment.tsv"):
        assert (batch.parent / "again" / table).read_bytes() == (batch.parent / "out" / table).read_bytes()
    assert not list(batch.parent.glob("again/**/.kgica"))


def test_a_job_that_kills_its_workers_fails_alone(batch, monkeypatch):
    """Dask gives its error to the jobs that only waited for it too."""
    analyse = schedule._analyse

    def deadly(order, names, earlier, token):
        is_lost = order.job.name == "rank/cells/first" or any(isinstance(each, Exception) for each in earlier)
        return ChildProcessError("Workers keep dying.") if is_lost else analyse(order, names, earlier, token)

    monkeypatch.setattr(schedule, "_analyse", deadly)
    monkeypatch.setattr(schedule, "_clear", lambda *_: None)
    shutil.rmtree(batch.parent / "out/motifs")
    expected = {"motifs/tfs.zarr": "finished", "rank/cells/first": "failed", "enrich/cells/first": "failed"}
    assert redone(batch) == expected


def test_ctrl_c_does_not_wait_for_whole_analyses(batch, monkeypatch):
    stopped, call = threading.Event(), Call.__call__

    def interrupt(*_):
        stopped.set()
        raise KeyboardInterrupt

    def held_back(self, *inputs):
        if self.key.startswith("decompose") and not stopped.is_set():
            stopped.wait()
            time.sleep(0.2)
        return call(self, *inputs)

    monkeypatch.setattr(Call, "__call__", held_back)
    monkeypatch.setattr(schedule.Schedule, "_end", interrupt)
    batch.write_text(TEXT.partition("[[enrich]]")[0])
    with pytest.raises(KeyboardInterrupt):
        run_batch(batch, out=batch.parent / "new", workers=2)
    states = {name: status.state for name, status in read_status(batch.parent / "new").items()}
    assert (states["rank/cells/first"], states["rank/cells/second"]) == ("interrupted", "waiting")


def test_a_stopped_scan_resumes(batch, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    inputs, store = (batch.with_name("promoters.fa"), batch.with_name("matrices.jaspar")), batch.with_name("m.zarr")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("kgica_dask.storage.store.with_record", stop)
        scan_motifs(*inputs, out=store)
    monkeypatch.setattr("kgica_dask.motifs.scan.score_sequences", None)
    xr.testing.assert_equal(scan_motifs(*inputs, out=store), open_store(batch.parent / "out/motifs/tfs.zarr", "motifs"))
    assert not (store / ".kgica").exists()


def test_only_what_changed_is_redone(batch, caplog):
    assert redone(batch) == {}
    first = batch.with_name("first.txt")
    first.write_text(first.read_text().partition("\n")[2])
    batch.write_text(TEXT.replace("bootstraps = 20", "bootstraps = 21"))
    next(batch.parent.glob("out/motifs/tfs.zarr/score/c*")).unlink()
    assert read_status(batch.parent / "out")["motifs/tfs.zarr"].state == "damaged"
    expected = ["motifs/tfs.zarr", "rank/cells/first", "timecourse/cells", "enrich/cells/first"]
    assert list(plan_batch(batch).table.query("action == 'run'").index) == expected
    with caplog.at_level(logging.DEBUG, "kgica_dask"):
        assert redone(batch, checkpoints=batch.parent / "kept") == dict.fromkeys(expected, "finished")
    assert "Computed" in caplog.text
    assert "Computed decompose" not in caplog.text


def test_one_failure_does_not_lose_the_others(batch, kgica):
    batch.with_name("first.txt").write_text("NO_SUCH_GENE")
    shutil.rmtree(batch.parent / "out/timecourse")
    log = kgica("run", batch, status=2).stderr
    assert "rank/cells/first: failed" in log
    assert "\x1b" not in log
    states = {name: status.state for name, status in read_status(batch.parent / "out").items()}
    assert states == dict.fromkeys(NAMES, "finished") | {"rank/cells/first": "failed", "enrich/cells/first": "failed"}


def test_edited_tables_and_other_batches_are_kept(batch):
    table = batch.parent / "out/timecourse/cells/timecourse.tsv"
    table.write_text("my notes")
    assert redone(batch) == {"timecourse/cells": "failed"}
    with pytest.raises(InputError, match="another batch"):
        run_batch(shutil.copy(batch, batch.with_name("other.toml")))
    assert table.read_text() == "my notes"
    assert redone(batch, overwrite=True) == {"timecourse/cells": "finished"}


def test_a_killed_batch_is_not_called_running(batch):
    record = json.loads((file := batch.parent / "out/batch.json").read_text())
    record["analyses"]["screen/cells"]["status"]["state"] = "running"
    file.write_text(json.dumps(record))
    assert read_status(file.parent)["screen/cells"].state == "interrupted"


def test_the_plan_names_missing_inputs(batch):
    batch.with_name("first.txt").unlink()
    assert list(plan_batch(batch).problems) == ["rank/cells/first", "enrich/cells/first"]


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ('second = "second.txt"', 'second = ["NO", "SUCH", "GENES"]', "rank/cells/second"),
        ('second = "second.txt"', 'second = {known = "second.txt", test = "absent.txt"}', "rank/cells/second"),
        ('time = "hour"', 'time = "minute"', "timecourse/cells"),
        ('label_column = "class"', 'label_column = "kind"', "diagnose/cells"),
        ("permutations = 99", "components = 40", "screen/cells"),
        ("sizes = [50]", "sizes = [50_000]", "enrich/cells/first"),
        ("sizes = [50]", 'tfs = ["NO_SUCH_TF"]', "enrich/cells/first"),
    ],
)
def test_the_plan_finds_what_the_run_would(batch, old, new, name):
    """In the second plan, the ranking and the scan that an enrichment needs are yet to be made."""
    assert old in TEXT
    batch.write_text(TEXT.replace(old, new))
    plans = [plan_batch(batch), *([plan_batch(batch, out=batch.parent / "new")] if "enrich" in name else [])]
    failures = {name: status.detail for name, status in run_batch(batch).items() if status.state == "failed"}
    assert list(failures) == [name]
    assert [plan.problems for plan in plans] == [failures] * len(plans)


def test_the_plan_finds_what_is_in_the_way(batch):
    (batch.parent / "out/timecourse/cells/timecourse.tsv").write_text("my notes")
    assert "may have been edited" in plan_batch(batch).problems["timecourse/cells"]
    assert not plan_batch(batch, overwrite=True).problems


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("report", "reprot", "'reprot'. Did you mean: report"),
        ('out = "out"', "", "missing required field 'out'"),
        ("restarts", "restart", r"\[datasets.cells\] key 'restart'. Did you mean: restarts"),
        ("restarts = 2", "restarts = 0", "rank/cells/first: Setting 'restarts' is 0"),
        ("restarts = 2", "restarts = ", r"line \d+"),
        ("[[rank]]", "[[ranks]]", "Did you mean: rank"),
        ("[[rank]]", "[[rank]]\n[[rank]]", "Two analyses would write to rank/cells/first"),
        ("[[rank]]", "[[rank]]\nname = '../up'", "Names become folders"),
        ("[[rank]]", "[[rank]]\ndatasets = ['cell']", "Did you mean: cells"),
        ("permutations = 4000", "permutation = 4000", "Did you mean: permutations"),
        ('pools = ["first"]', 'pools = ["frist"]', "Did you mean: first"),
        ('time = "hour"', "", "timecourse/cells: .*time"),
        ('labels = "sheet.tsv"', "", "finds no datasets"),
        ("promoters =", "promoter =", "Did you mean: promoters"),
        ('"matrix.tsv"', "3", "must be a path"),
        ("[pools]", "[cluster]\nworker = 2\n[pools]", "Did you mean: workers"),
        ("[pools]", "[cluster]\nkind = 'slrum'\n[pools]", "slrum"),
        ("[pools]", "[cluster]\nqueue = 'short'\n[pools]", "'queue' does not apply"),
        ("[pools]", "[cluster]\nkind = 'slurm'\n[pools]", "needs 'memory'"),
    ],
)
def test_a_mistake_is_named_before_any_work(tmp_path, old, new, message):
    assert old in TEXT
    (tmp_path / "batch.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=message):
        run_batch(tmp_path / "batch.toml")
    assert not (tmp_path / "out").exists()


def test_paths_start_at_the_file_and_names_stay_names(tmp_path):
    text = TEXT.replace('"first.txt"', '["a.txt", "CLN2", "s3://lab/b.gmt#SET"]').replace(
        "matrices.jaspar", "JASPAR2024:fungi"
    )
    (tmp_path / "batch.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    motifs, rank, *_ = read_batch(tmp_path / "batch.toml", Changes(seed=3)).jobs
    assert motifs.request.matrices == "JASPAR2024:fungi"
    assert rank.request.known == [f"{tmp_path}/a.txt", "CLN2", "s3://lab/b.gmt#SET"]
    assert rank.request.seed == 3


@pytest.mark.parametrize(("name", "count"), [("laptop", 8), ("slurm", 8), ("gateway-s3", 1)])
def test_the_examples_are_valid(name, count):
    assert len(read_batch(Path(__file__).parents[2] / f"deploy/examples/{name}.toml").jobs) == count

"""Clusters that we start on a real SLURM."""

import json
import os
import subprocess
import time

import psutil
import pytest

from kgica_dask.execution.clusters import connect
from kgica_dask.execution.graph import ClusterError, Execution, Graph
from kgica_dask.execution.settings import ClusterSettings
from tests.cluster.long_run import STEPS
from tests.execution.visitors import answers, listening, strangers

pytestmark = pytest.mark.cluster

SLOW_IMPORT = """
import sys, time

class Slow:
    def find_spec(self, name, *_):
        time.sleep(5 if name == "kgica_dask.storage.code" else 0)

sys.meta_path.insert(0, Slow())
"""


@pytest.fixture(autouse=True)
def _on_slurm(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", slurm["SLURM_CONF"])
    (tmp_path / "my study").mkdir()
    monkeypatch.chdir(tmp_path / "my study")


def job_id():
    graph = Graph(Execution(timeout=120))
    return graph.compute(graph.task(os.getenv, "SLURM_JOB_ID"), "Job")


def test_an_adaptive_cluster_keeps_its_job_through_a_slow_import_and_a_pause(tmp_path, caplog):
    (tmp_path / "sitecustomize.py").write_text(SLOW_IMPORT)
    prologue = [f'export PYTHONPATH="{tmp_path}:${{PYTHONPATH:-}}"']
    settings = ClusterSettings(kind="slurm", min_workers=0, memory="2GB", options={"job_script_prologue": prologue})
    with connect(settings):
        first = job_id()
        time.sleep(8)
        assert job_id() == first is not None
    assert "A worker was lost" not in caplog.text


def test_a_client_without_the_certificate_cannot_connect():
    with connect(ClusterSettings(kind="slurm", memory="2GB")) as client:
        script = subprocess.check_output(["scontrol", "write", "batch_script", job_id(), "-"], text=True)
        [(worker, facts)] = client.scheduler_info()["workers"].items()
        [nanny] = client.run(os.getppid).values()
        ports = {f"tls://{ip}:{port}" for ip, port in listening(psutil.Process(nanny))}
        assert ports == {worker, facts["nanny"]}
        for address in (client.scheduler.address, *ports):
            assert answers(address, client.security)
            assert not any(answers(address, stranger) for stranger in strangers())
    assert "--tls-key" in script
    assert "PRIVATE KEY" not in script
    assert [name for name in os.listdir() if not name.startswith("slurm-")] == []


def test_a_rejected_job_ends_the_wait_with_the_answer_of_the_queue():
    with (
        connect(ClusterSettings(kind="slurm", workers=2, memory="2GB", queue="absent")),
        pytest.raises(ClusterError, match=r"(?s)queue rejected.*invalid partition"),
    ):
        job_id()


def test_a_run_outlives_three_rounds_of_one_minute_jobs(long_run):
    folder, process = long_run
    assert process.wait(600) == 0, (folder / "run.log").read_text()
    results = json.loads((folder / "results.json").read_text())
    assert results["value"] == [number**2 for number in range(STEPS)]
    jobs = sorted(set(results["job"]))
    assert len(jobs) > 3
    assert any("worker-lifetime-reached" in (folder / f"slurm-{job}.out").read_text() for job in jobs)

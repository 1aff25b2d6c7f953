"""One batch gives the same bytes wherever it runs."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kgica_dask import import_expression
from tests.cluster.tools import tables, wait_until
from tests.workflow.inputs import BATCH

pytestmark = pytest.mark.cluster
DEPLOY = Path(__file__).parents[2] / "deploy"


def describe(inputs, folder, cluster="", top=""):
    shutil.copytree(inputs, folder, dirs_exist_ok=True)
    import_expression(folder / "matrix.tsv", folder / "matrix.zarr")
    analyses = BATCH.replace("matrix.tsv", "matrix.zarr")
    (folder / "batch.toml").write_text(f'out = "out"\nreport = false\n{top}\n[cluster]\n{cluster}\n{analyses}')
    return folder / "batch.toml"


@pytest.fixture(scope="module")
def expected(inputs, kgica, tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    kgica("run", describe(inputs, folder, "workers = 1"))
    assert {Path(name).name for name in tables(folder / "out")} >= {"ranking.tsv", "enrichment.tsv", "panel.tsv"}
    return tables(folder / "out")


def test_two_processes_with_a_performance_report(inputs, expected, kgica, tmp_path):
    batch = describe(inputs, tmp_path, 'kind = "processes"\nworkers = 2', "performance_report = true")
    kgica("run", batch)
    assert tables(tmp_path / "out") == expected
    report = (tmp_path / "out/performance.html").read_text()
    assert re.search(r"analyse-[0-9a-f]{32}", report)
    assert "tls://127.0.0.1" in report


def test_scheduler_and_workers_over_tls(inputs, expected, kgica, tmp_path, dask_cluster, tls):
    file, _, _ = dask_cluster(env=tls, protocol="tls")
    address = json.loads(file.read_text())["address"]
    assert address.startswith("tls://127.0.0.1")
    batch = describe(inputs, tmp_path, f'kind = "scheduler"\naddress = "{address}"')
    assert "Cannot reach the scheduler" in kgica("run", batch, status=1).stderr
    kgica("run", batch, env=os.environ | tls)
    assert tables(tmp_path / "out") == expected


def test_adaptive_slurm_from_the_sbatch_script(inputs, expected, tmp_path, slurm):
    cluster = 'kind = "slurm"\nmin_workers = 0\nworkers = 2\nmemory = "2GB"\nqueue = "main"\ntimeout = 100'
    env = os.environ | slurm | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def ask(*command):
        return subprocess.run(command, env=env, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    ask("sbatch", DEPLOY / "kgica.sbatch", describe(inputs, tmp_path, cluster))
    # The workers must end with the run. Jobs from other folders belong to other tests.
    wait_until(lambda: time.sleep(0.5) or str(tmp_path) not in ask("squeue", "-ho", "%Z"), seconds=300)
    [log] = tmp_path.glob("kgica-*.log")
    assert " 0 failed" in log.read_text(), log.read_text()
    assert tables(tmp_path / "out") == expected
    assert any("Registered to" in worker.read_text() for worker in tmp_path.glob("slurm-*.out"))


def test_gateway(inputs, expected, kgica, tmp_path, gateway):
    kgica("run", describe(inputs, tmp_path, f'kind = "gateway"\naddress = "{gateway}"\ntimeout = 100'))
    assert tables(tmp_path / "out") == expected


def test_input_and_output_on_s3(inputs, expected, kgica, tmp_path, s3):
    env, fs = s3
    batch = describe(inputs, tmp_path / "study", 'kind = "processes"\nworkers = 1')
    shutil.rmtree(batch.with_name("matrix.zarr"))
    fs.put(str(batch.parent), "lab/study", recursive=True)
    kgica("import", "s3://lab/study/matrix.tsv", "s3://lab/study/matrix.zarr")
    first = kgica("run", "s3://lab/study/batch.toml").stderr
    written = fs.cat(fs.find("lab/study/out"))
    assert {name.removeprefix("lab/study/out/"): written[name] for name in written if name.endswith(".tsv")} == expected
    assert not [name for name in written if ".kgica" in name or ".partial" in name or ".lock" in name]
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert not any(env[name].encode() in content for content in [first.encode(), *written.values()])
    fs.rm("lab/study/out/rank/cells/second/results.zarr/score/c.0")
    again = kgica("run", "s3://lab/study/batch.toml").stderr
    assert (again.count("skipped"), again.count(": finished.")) == (6, 1)

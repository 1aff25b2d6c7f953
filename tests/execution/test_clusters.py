import re
import shlex
import socket
from pathlib import Path
from urllib.request import urlopen

import dask
import psutil
import pytest
from distributed import Security

from kgica_dask.errors import InputError
from kgica_dask.execution.clusters import connect, make_cluster
from kgica_dask.execution.graph import ClusterError
from kgica_dask.execution.settings import ClusterSettings
from tests.execution.visitors import answers, listening, strangers


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def loopback():
    return next(name for name, links in psutil.net_if_addrs().items() if links[0].address == "127.0.0.1")


def test_local_processes_are_closed_to_others():
    before = listening(psutil.Process())
    with connect(ClusterSettings(kind="processes", workers=1)) as client:
        [(worker, facts)] = client.scheduler_info()["workers"].items()
        addresses = [client.scheduler.address, worker, facts["nanny"]]
        assert {f"tls://{ip}:{port}" for ip, port in listening(psutil.Process()) - before} == set(addresses)
        assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
        assert [answers(address, client.security) for address in addresses] == [True] * 3
        for stranger in strangers():
            assert [answers(address, stranger) for address in addresses] == [False] * 3


def test_a_dashboard_opens_when_it_is_asked_for():
    options = {"n_workers": 0, "dashboard_address": "127.0.0.1:0"}
    with make_cluster(ClusterSettings(kind="processes", options=options)) as cluster:
        assert urlopen(cluster.dashboard_link.replace("/status", "/health")).read() == b"ok"


def test_the_key_of_a_queue_is_private_and_ends_with_the_cluster(tmp_path):
    (folder := tmp_path / "my study").mkdir()
    settings = ClusterSettings(kind="slurm", memory="1GB", options={"shared_temp_directory": str(folder)})
    with make_cluster(settings) as cluster:
        script = cluster.job_script()
        words = shlex.split(script, comments=True)
        key = Path(words[words.index("--tls-key") + 1])
        assert "PRIVATE KEY" in key.read_text()
        assert "PRIVATE KEY" not in script
        assert key.parent.parent == folder
        assert not any(path.stat().st_mode & 0o077 for path in folder.rglob("*"))
    assert list(tmp_path.rglob("*")) == [folder]


def test_a_site_keeps_its_own_certificates(tmp_path):
    made = Security.temporary()
    (pem := tmp_path / "site.pem").write_text(made.tls_client_cert + made.tls_client_key)
    site = {
        f"distributed.comm.tls.{name}": str(pem) for name in ("ca-file", "client.cert", "scheduler.cert", "worker.cert")
    }
    with dask.config.set(site), make_cluster(ClusterSettings(kind="slurm", memory="1GB")) as cluster:
        assert f"--tls-cert {pem}" in cluster.job_script()
        assert answers(cluster.scheduler_address, made)
        assert list(tmp_path.iterdir()) == [pem]


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["#SBATCH -p short", "#SBATCH -A lab", "#SBATCH -t 01:00", "--cpus-per-task=2", "--mem=4G"]),
        ("pbs", ["#PBS -q short", "#PBS -A lab", "walltime=01:00", "ncpus=2"]),
        ("sge", ["#$ -q short", "#$ -P lab", "h_rt=01:00", "#$ -l mem_free=2048M", "#$ -pe smp 2"]),
        ("lsf", ["#BSUB -q short", '#BSUB -P "lab"', "#BSUB -W 01:00", "#BSUB -n 2"]),
    ],
)
def test_job_scripts(kind, lines):
    options = {"worker_extra_args": ["--lifetime", "55m"]} | (
        {"lsf_units": "mb", "use_stdin": True} if kind == "lsf" else {}
    )
    settings = ClusterSettings(
        kind=kind, memory="4GiB", cores=2, queue="short", account="lab", walltime="01:00", options=options
    )
    before = listening(psutil.Process())
    with make_cluster(settings) as cluster:
        script = cluster.job_script()
        assert [address.ip for address in listening(psutil.Process()) - before] == ["127.0.0.1"]
    for line in [*lines, "--nthreads 2", "--host 127.0.0.1", "--dashboard-address 127.0.0.1:0", "--lifetime 55m"]:
        assert line in script
    assert script.count("--lifetime") == 1


@pytest.mark.parametrize(
    ("kind", "walltime", "minutes"),
    [
        ("slurm", None, 30),
        ("slurm", "90", 90),
        ("slurm", "10:00", 10),
        ("slurm", "1-12", 36 * 60),
        ("slurm", "2-00:30:00", 48 * 60 + 30),
        ("pbs", "3600", 60),
        ("sge", "02:00:00", 120),
        ("lsf", "10:00", 600),
        ("lsf", "45", 45),
    ],
)
def test_workers_leave_shortly_before_their_walltime(kind, walltime, minutes):
    options = {"lsf_units": "mb", "use_stdin": True} if kind == "lsf" else {}
    with make_cluster(ClusterSettings(kind=kind, memory="1GB", walltime=walltime, options=options)) as cluster:
        lifetime, stagger = map(
            int, re.search(r"--lifetime (\d+)s --lifetime-stagger (\d+)s", cluster.job_script()).groups()
        )
    assert 0.75 * minutes < (lifetime - stagger) / 60 < (lifetime + stagger) / 60 < 0.95 * minutes


def test_scheduler_options_of_the_site_and_of_the_batch(loopback):
    site = {"jobqueue.slurm.scheduler-options": {"idle_timeout": "1h", "host": "127.0.0.1"}}
    options = {"scheduler_options": {"interface": loopback}}
    with dask.config.set(site), make_cluster(ClusterSettings(kind="slurm", memory="1GB", options=options)) as cluster:
        assert cluster.scheduler.idle_timeout == 3600
        assert "--host" not in cluster.job_script()


def test_a_named_interface_reaches_the_workers(loopback):
    with make_cluster(ClusterSettings(kind="slurm", memory="1GB", interface=loopback)) as cluster:
        assert f"--interface {loopback}" in cluster.job_script()
        assert "--host" not in cluster.job_script()


def test_a_misspelt_option_does_not_print_the_others():
    options = {"job_script_prologue": ["export KEY=hunter2"], "log_dir": "logs"}
    with (
        pytest.raises(InputError, match="log_dir") as error,
        connect(ClusterSettings(kind="slurm", memory="1GB", options=options)),
    ):
        pass
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("is_file", [True, False])
def test_an_absent_scheduler_is_a_clear_error(tmp_path, is_file):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unused.bind(("127.0.0.1", 0))
        address = str(tmp_path / "scheduler.json") if is_file else f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(ClusterError, match="scheduler"),
            connect(ClusterSettings(kind="scheduler", address=address)),
        ):
            pass

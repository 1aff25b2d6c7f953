import socket

import dask
import psutil
import pytest

from kgica_dask.errors import InputError
from kgica_dask.execution.clusters import connect, make_cluster
from kgica_dask.execution.graph import ClusterError
from kgica_dask.execution.settings import ClusterSettings


def listening(process):
    family = [process, *process.children(recursive=True)]
    return {link.laddr for each in family for link in each.net_connections() if link.status == psutil.CONN_LISTEN}


def test_local_processes_listen_on_loopback_only():
    before = listening(psutil.Process())
    with connect(ClusterSettings(kind="processes", workers=1)):
        opened = listening(psutil.Process()) - before
    assert len(opened) >= 3
    assert {address.ip for address in opened} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["#SBATCH -p short", "#SBATCH -A lab", "#SBATCH -t 01:00", "--cpus-per-task=2", "--mem=4G"]),
        ("pbs", ["#PBS -q short", "#PBS -A lab", "walltime=01:00", "ncpus=2"]),
        ("sge", ["#$ -q short", "#$ -P lab", "h_rt=01:00"]),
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
        assert {address.ip for address in listening(psutil.Process()) - before} == {"127.0.0.1"}
    for line in [*lines, "--nthreads 2", "--host 127.0.0.1", "--dashboard-address 127.0.0.1:0", "--lifetime 55m"]:
        assert line in script


def test_a_named_interface_reaches_the_workers():
    loopback = next(name for name, links in psutil.net_if_addrs().items() if links[0].address == "127.0.0.1")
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

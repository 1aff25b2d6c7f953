"""Real components on loopback. Each fixture stops the processes that it started."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import fsspec
import pytest
from distributed import Security

from tests.cluster.tools import Commands, free_port, service, wait_until
from tests.workflow.inputs import write_inputs

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def commands(tmp_path):
    commands = Commands(tmp_path)
    yield commands
    commands.stop()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def dask_cluster(tmp_path):
    """Call it to start `dask scheduler` and workers. Gives the scheduler file, the scheduler and the workers."""
    with ExitStack() as stack:

        def start(workers=2, env=None, protocol="tcp"):
            file = tmp_path / f"scheduler-{free_port()}.json"
            common = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
            common += ["--protocol", protocol, "--scheduler-file", file]
            scheduler = service(tmp_path, BIN / "dask", "scheduler", "--port", 0, *common, env=env)
            worker = [tmp_path, BIN / "dask", "worker", "--nthreads", 1, "--no-nanny", *common]
            processes = [*map(stack.enter_context, [scheduler, *(service(*worker, env=env) for _ in range(workers))])]
            log = tmp_path / "dask.log"
            wait_until(lambda: log.read_text().count("Registered to") >= workers and file.exists(), log)
            return file, processes[0], processes[1:]

        yield start


@pytest.fixture
def tls(tmp_path):
    """Dask's settings for a certificate of our own."""
    security = Security.temporary()
    env = {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
    for name, text in {"cert": security.tls_client_cert, "key": security.tls_client_key}.items():
        (tmp_path / name).write_text(text)
        for role in ("CLIENT", "SCHEDULER", "WORKER"):
            env[f"DASK_DISTRIBUTED__COMM__TLS__{role}__{name.upper()}"] = str(tmp_path / name)
    return env | {"DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(tmp_path / "cert")}


@pytest.fixture
def s3(tmp_path):
    """A moto server with the bucket `lab`. Gives the environment that reaches it, and a file system."""
    port, key, secret = free_port(), "dummy-key-id", "dummy-secret-key"
    endpoint = f"http://127.0.0.1:{port}"
    env = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
    with pytest.MonkeyPatch.context() as patch, service(tmp_path, BIN / "moto_server", "-H", "127.0.0.1", "-p", port):
        for name, value in (env := env | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
            patch.setenv(name, value)
        wait_until(lambda: listening(port), tmp_path / "moto_server.log")
        fs = fsspec.filesystem("s3", endpoint_url=endpoint, key=key, secret=secret, use_listings_cache=False)
        fs.mkdir("lab")
        yield env, fs


@pytest.fixture
def gateway(tmp_path):
    port = free_port()
    (tmp_path / "gateway.py").write_text(
        f"""
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.Proxy.address = "127.0.0.1:{port}"
c.LocalBackend.clusters_directory = "{tmp_path}"
c.LocalBackend.inherited_environment = {list(os.environ)}
"""
    )
    # Gateway runs its default commands, with what our image has on its path.
    env = {"PATH": os.pathsep.join([str(ROOT / "deploy/bin"), str(BIN), os.environ["PATH"]])}
    with service(tmp_path, BIN / "dask-gateway-server", "--config", "gateway.py", env=env):
        log = tmp_path / "dask-gateway-server.log"
        wait_until(lambda: "Dask-Gateway server started" in log.read_text() and listening(port), log)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def slurm():
    """One node with a private munge. Gives the environment in which `sbatch` reaches it."""
    assert shutil.which("slurmctld"), "SLURM is not installed: run .ci/cluster"
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    # SLURM listens on the address of the machine's own name.
    assert socket.gethostbyname(host).startswith("127."), f"{host} must resolve to loopback"
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:  # A short path, for the sockets.
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        (folder / "slurm.conf").write_text(
            f"""
ClusterName=test
SlurmctldHost={host}({socket.gethostbyname(host)})
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
NodeName={host} NodeAddr={socket.gethostbyname(host)} CPUs=8 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
"""
        )
        env = {"SLURM_CONF": str(folder / "slurm.conf")}
        files = [f"--{option}-file={folder}/{option}" for option in ("key", "pid", "seed")]
        stack.enter_context(service(folder, "munged", "--foreground", f"--socket={folder}/munge", *files))
        wait_until((folder / "munge").exists, folder / "munged.log")
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(service(folder, daemon, "-D", env=env))

        def ask(*command):
            return subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stdout.strip()

        wait_until(lambda: ask("sinfo", "-ho", "%T") == "idle", folder / "slurmd.log")
        yield env
        ask("scancel", "--partition=main")
        wait_until(lambda: not ask("squeue", "-h"))


@pytest.fixture(scope="session")
def long_run(slurm, tmp_path_factory):
    """Starts long_run.py, and gives its folder and its process."""
    folder = tmp_path_factory.mktemp("long")
    with open(folder / "results.json", "w") as results, open(folder / "run.log", "w") as log:
        command = [sys.executable, ROOT / "tests/cluster/long_run.py"]
        process = subprocess.Popen(command, stdout=results, stderr=log, cwd=folder, env=os.environ | slurm)
    yield folder, process
    process.kill()
    process.wait()


@pytest.fixture(scope="session", autouse=True)
def _start_the_long_run_early(request):
    """It sleeps for three minutes, in which the other tests can run."""
    if any("long_run" in test.fixturenames for test in request.session.items):
        request.getfixturevalue("long_run")

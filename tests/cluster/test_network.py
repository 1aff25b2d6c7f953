"""A client, a scheduler and two workers, each in a network namespace of its own."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.cluster.tools import service, tables, wait_until

pytestmark = pytest.mark.cluster
DASK = Path(sys.executable).with_name("dask")
# These addresses exist only inside the namespaces, which have no link to this machine's network.
HOSTS = {"client": "192.0.2.1", "scheduler": "192.0.2.2", "first": "192.0.2.3", "second": "192.0.2.4"}


def namespace(host):
    return f"kgica-{os.getpid()}-{host}"


def inside(host, *command):
    return ["ip", "netns", "exec", namespace(host), *map(str, command)]


def ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder, switch = tmp_path_factory.mktemp("network"), namespace("switch")
    with ExitStack() as stack:
        for host in ("switch", *HOSTS):
            ip(f"netns add {namespace(host)}")
            stack.callback(ip, f"netns delete {namespace(host)}")
        ip(f"-n {switch} link add name hub up type bridge")
        for host, address in HOSTS.items():
            ip(f"-n {switch} link add name {host} master hub up type veth peer name eth0 netns {namespace(host)}")
            for step in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
                ip(f"-n {namespace(host)} {step}")

        def start(host, *command):
            listen = ["--host", HOSTS[host], "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            stack.enter_context(service(folder, *inside(host, DASK, *command, *listen)))

        start("scheduler", "scheduler")
        for host in ("first", "second"):
            start(host, "worker", f"tcp://{HOSTS['scheduler']}:8786", "--nthreads", 1, "--no-nanny")
        wait_until(lambda: (folder / "ip.log").read_text().count("Registered to") == 2, folder / "ip.log")
        yield


@pytest.fixture
def rank(inputs):
    return ["rank", inputs / "matrix.tsv", "--known", inputs / "first.txt", "--restarts", 4, "--no-report"]


def run_client(*arguments):
    command = [sys.executable, "-m", "kgica_dask", *arguments, "--scheduler", f"tcp://{HOSTS['scheduler']}:8786"]
    return subprocess.run(inside("client", *command), capture_output=True, text=True, timeout=300)


def test_the_same_tables(network, rank, kgica, tmp_path):
    kgica(*rank, "--out", tmp_path / "here")
    done = run_client(*rank, "--out", tmp_path / "there")
    assert done.returncode == 0, done.stderr
    assert tables(tmp_path / "there") == tables(tmp_path / "here")


def test_a_partition_between_the_workers_is_named(network, rank, tmp_path):
    rules = "table ip cut {\nchain input {\ntype filter hook input priority 0; ip saddr %s drop\n}\n}\n"
    subprocess.run(inside("first", "nft", "-f", "-"), input=rules % HOSTS["second"], text=True, check=True)
    try:
        done = run_client(*rank, "--out", tmp_path / "out")
    finally:
        subprocess.run(inside("first", "nft", "delete", "table", "ip", "cut"), check=True)
    assert done.returncode == 1, done.stderr
    assert "The network is partitioned" in done.stderr
    assert all(f"tcp://{HOSTS[host]}:" in done.stderr for host in ("first", "second"))

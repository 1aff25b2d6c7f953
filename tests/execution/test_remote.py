import os
import time

import cloudpickle
import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster, SchedulerPlugin, get_task_stream
from threadpoolctl import threadpool_info, threadpool_limits

import kgica_dask
from kgica_dask.errors import InputError
from kgica_dask.execution import remote
from kgica_dask.execution.clusters import connect
from kgica_dask.execution.graph import ClusterError, Execution, Graph
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.execution.workers import check_workers
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.storage import code
from kgica_dask.storage.store import open_store, write_store

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def sums(graph, size=100, count=8, pause=0.0):
    def part(values, n):
        time.sleep(pause)
        return {"sum": values.sum() + n, "pid": os.getpid()}

    shared = graph.share(np.ones(size))
    parts = graph.compute([graph.task(part, shared, n, save=True) for n in range(count)], "Sums")
    assert [each["sum"] for each in parts] == [size + n for n in range(count)]
    return {int(each["pid"]) for each in parts}


def test_workers_save_and_report_progress(two_process_client, tmp_path):
    seen = []
    with two_process_client():
        pids = sums(Graph(Execution(checkpoints=tmp_path, progress=lambda *step: seen.append(step))), pause=0.2)
    assert os.getpid() not in pids
    assert any(0 < done < 8 for _, done, _ in seen)
    assert seen[-1] == ("Sums", 8, 8)
    assert sums(Graph(Execution(checkpoints=tmp_path)), pause=0.2) == pids


def scan(size, out=None):
    kgica_dask.scan_motifs({"a": "A" * size, "b": "ACGTACGT"}, {"m": np.eye(4)[[0, 1, 2, 3, 0, 1]]}, out=out)


@pytest.mark.parametrize("job", ["sums", "scan", "scan to a store"])
def test_the_graph_does_not_grow_with_shared_values(job, two_process_client, tmp_path):
    class Sizes(SchedulerPlugin):
        name = "sizes"

        def update_graph(self, scheduler, *, tasks, **_):
            size = sum(len(cloudpickle.dumps(scheduler.tasks[key].run_spec)) for key in tasks)
            if not all(str(key).startswith("int-") for key in tasks):  # That task only keeps a worker.
                scheduler.log_event("sizes", size)

    with two_process_client() as client:
        client.register_plugin(Sizes())
        for size in (300_000, 900_000):
            sums(Graph(), size) if job == "sums" else scan(size, None if job == "scan" else tmp_path / f"{size}.zarr")
        small, large = (size for _, size in client.get_events("sizes")[-2:])
        client.unregister_scheduler_plugin("sizes")
    assert abs(large - small) < 100


def test_tasks_get_one_native_thread_and_workers_keep_their_own(two_process_client, tmp_path):
    def blas_threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with two_process_client() as client:
        client.run(lambda: bool(np.ones(1) and threadpool_limits(2)))
        graph = Graph(Execution(checkpoints=tmp_path))
        assert graph.compute(graph.task(lambda: {each["num_threads"] for each in threadpool_info()}), "BLAS") == {1}
        sums(graph)
        assert all(2 in counts for counts in client.run(blas_threads).values())


def test_a_task_error_keeps_its_type(two_process_client):
    def fail():
        raise InputError("bad cell")

    with two_process_client(), pytest.raises(InputError, match="bad cell"):
        Graph().compute(Graph().task(fail), "Failing")


def test_other_code_is_reported_before_any_task(two_process_client, tmp_path, monkeypatch):
    monkeypatch.setattr(code, "CODE_HASH", "edited")
    with two_process_client(), pytest.raises(ClusterError, match="other code than here on the worker tcp"):
        sums(Graph(Execution(checkpoints=tmp_path)))
    assert not list(tmp_path.iterdir())


def test_places_that_workers_cannot_see_are_reported(two_process_client, tmp_path):
    dataset = xr.Dataset({"x": ("gene", np.arange(6))}).chunk(2)
    for url in ("memory://private.zarr", tmp_path / "shared.zarr"):
        write_store(dataset, url, "expression")
    with two_process_client():
        assert Graph().compute(open_store(tmp_path / "shared.zarr", "expression").x.data.sum(), "Sum") == 15
        with pytest.raises(ClusterError, match=r"cannot see memory://private\.zarr"):
            Graph().compute(open_store("memory://private.zarr", "expression").x.data.sum(), "Sum")
        with pytest.raises(ClusterError, match="cannot see memory://saved"):
            sums(Graph(Execution(checkpoints="memory://saved")))


def test_waiting_for_workers_has_a_time_out():
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        Client(cluster),
        pytest.raises(ClusterError, match="No worker"),
    ):
        sums(Graph(Execution(timeout=0.2)))


def test_shared_values_survive_the_loss_of_every_worker():
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        [first] = client.run(os.getpid).values()
        alive = [first]
        pids = sums(Graph(Execution(progress=lambda *_: alive and os.kill(alive.pop(), 9))), pause=0.15)
    assert not alive
    assert pids - {first}


def test_whole_jobs_fill_the_workers_without_deadlock(two_process_client):
    def job(number, *_):
        graph = Graph()
        pids = graph.compute([graph.task(lambda n: os.getpid(), n) for n in range(4)], "Inner")
        return number, set(pids) == {os.getpid()}

    graph, seen = Graph(), {}
    nodes = {n: graph.task(job, n, memory=1e15) for n in range(6)}
    nodes[6] = graph.task(job, 6, nodes[0])
    with two_process_client() as client:
        assert graph.threads() == 2
        graph.stream(nodes, "Jobs", seen.__setitem__)
        assert client.submit(job, 7).result() == (7, True)
    assert seen == {n: (n, True) for n in range(7)}


def test_small_tasks_are_merged(two_process_client, tmp_path):
    graph = Graph(Execution(checkpoints=tmp_path))
    shared = graph.share(np.arange(5))
    parts = [graph.task(lambda values, n: {"sum": values.sum() * n}, shared, n, save=True) for n in range(200)]
    total = graph.reduce(lambda parts: {"sum": sum(part["sum"] for part in parts)}, parts)
    with two_process_client(), get_task_stream() as stream:
        results = graph.compute([total, parts[7]], "Merged")
    assert [each["sum"] for each in results] == [10 * sum(range(200)), 70]
    assert len(stream.data) < 60
    assert {path.stem for path in tmp_path.iterdir()} == {part.key for part in parts}


def test_jobs_start_in_order_and_one_that_kills_workers_fails_alone():
    graph, started, seen = Graph(), {}, {}
    fatal = graph.task(os._exit, 1)
    nodes = {"fatal": fatal, "after": graph.task(abs, fatal), "innocent": graph.task(abs, -1)}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster),
    ):
        graph.stream({n: graph.task(lambda n: time.monotonic(), n) for n in range(12)}, "Order", started.__setitem__)
        graph.stream(nodes, "Jobs", seen.__setitem__)
    assert sorted(started, key=started.get) == list(range(12))
    assert seen.pop("innocent") == 1
    assert {name: type(result) for name, result in seen.items()} == dict.fromkeys(["fatal", "after"], ChildProcessError)


def test_an_adaptive_cluster_keeps_a_worker_while_it_is_checked_and_between_graphs(monkeypatch):
    def slowly(*args):
        time.sleep(0.5)
        check_workers(*args)

    monkeypatch.setattr(remote, "check_workers", slowly)
    with LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        with connect(ClusterSettings(kind="scheduler", address=cluster.scheduler_address)):
            first = sums(Graph())
            time.sleep(0.5)
            assert sums(Graph()) == first


def test_a_small_store_that_workers_cannot_see_is_not_called_damaged(two_process_client):
    study = simulate_expression(400, 8, module_size=30, n_known=15)
    kgica_dask.import_expression(study.expression, "memory://small.zarr")
    alone = kgica_dask.rank_genes("memory://small.zarr", study.known, method="correlation")
    with two_process_client():
        ranked = kgica_dask.rank_genes("memory://small.zarr", study.known, method="correlation")
    xr.testing.assert_equal(ranked["score"], alone["score"])

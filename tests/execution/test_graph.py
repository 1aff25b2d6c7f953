import gc
import threading
import time
import weakref
from dataclasses import dataclass
from typing import NamedTuple

import dask.array as da
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from kgica_dask.errors import InputError
from kgica_dask.execution import limits
from kgica_dask.execution.graph import Execution, Graph, counting
from kgica_dask.storage import checkpoints, code

calls = []


def power(values, exponent):
    calls.append(exponent)
    return {"sum": (values**exponent).sum()}


def add(parts):
    return {"sum": sum(part["sum"] for part in parts)}


def powers(folder=None, values=(1, 2, 3), count=20, **options):
    calls.clear()
    graph = Graph(Execution(checkpoints=folder, **options))
    shared = graph.share(np.array(values))
    total = graph.compute(graph.reduce(add, [graph.task(power, shared, n, save=True) for n in range(count)]), "Powers")
    assert total["sum"] == sum(value**n for value in values for n in range(count))
    return sorted(calls)


@pytest.mark.parametrize("place", ["{}/saved", "memory://{}/saved"])
def test_only_new_tasks_run(tmp_path, place):
    folder = place.format(tmp_path)
    assert powers(folder, count=12) == list(range(12))
    assert powers(folder) == list(range(12, 20))
    checkpoints.pack(folder)
    assert powers(folder) == []
    assert powers(folder, values=(1, 2, 4)) == list(range(20))


def test_what_only_a_saved_task_needed_is_not_run_again(tmp_path):
    for expected in ([2], []):
        calls.clear()
        graph = Graph(Execution(checkpoints=tmp_path))
        total = graph.task(add, [graph.task(power, np.arange(4), 2)], save=True)
        assert graph.compute(total, "Total")["sum"] == 14
        assert calls == expected


def test_other_code_does_not_resume(tmp_path, monkeypatch):
    powers(tmp_path)
    monkeypatch.setattr(code, "CODE_HASH", "edited")
    assert len(powers(tmp_path)) == 20


def test_damaged_checkpoints_are_computed_again(tmp_path):
    powers(tmp_path)
    files = sorted(tmp_path.iterdir())
    files[0].unlink()
    files[1].write_bytes(files[1].read_bytes()[:-40])
    files[2].write_bytes(files[2].read_bytes().replace(b"<i8", b"<i4"))
    files[3].write_bytes(files[4].read_bytes())
    files[5].write_bytes(b"")
    assert len(powers(tmp_path)) == 5
    assert powers(tmp_path) == []


def test_damaged_packs_are_computed_again(tmp_path):
    powers(tmp_path)
    checkpoints.pack(str(tmp_path))
    [pack] = tmp_path.iterdir()
    pack.write_bytes(pack.read_bytes().replace(b"<i8", b"<i4", 2))
    assert len(powers(tmp_path)) == 2
    checkpoints.pack(str(tmp_path))
    assert powers(tmp_path) == []
    pack.write_bytes(pack.read_bytes()[:-30])
    assert len(powers(tmp_path)) == 18


def test_closures_with_one_name_have_their_own_keys():
    graph = Graph()
    assert graph.compute([graph.task(lambda n=n: n) for n in range(3)], "Closures") == [0, 1, 2]


def test_progress_counts_to_the_total():
    seen = []
    powers(progress=lambda *step: seen.append(step))
    assert seen == [("Powers", done, 24) for done in range(1, 25)]


def native_threads():
    return {library["num_threads"] for library in threadpool_info()}


def test_tasks_get_one_native_thread_and_the_caller_keeps_its_own():
    graph = Graph()
    with threadpool_limits(2):
        before = native_threads()
        assert graph.compute(graph.task(native_threads), "Threads") == {1}
        assert native_threads() == before


def test_dask_arrays_mix_with_tasks():
    graph, array = Graph(), da.arange(10, chunks=3)
    result = graph.compute({"array": array * 2, "task": graph.task(power, array, 2, save=True)}, "Mixed")
    assert result["array"].tolist() == list(range(0, 20, 2))
    assert result["task"]["sum"] == 285


def test_arguments_of_every_shape():
    graph, other = Graph(), Graph()
    two, foreign = graph.task(len, "ab"), other.task(len, "abc")
    blocks = list(da.arange(4, chunks=2).to_delayed())
    arguments = [[two, [two]], (two, 1), {"a": foreign}, two.key, (len, "x"), [], [[1]], blocks, 1, 1.0, "1", True]
    expected = [
        [2, [2]],
        (2, 1),
        {"a": 3},
        two.key,
        (len, "x"),
        [],
        [[1]],
        [np.array([0, 1]), np.array([2, 3])],
        1,
        1.0,
        "1",
        True,
    ]
    assert graph.compute([graph.task(repr, each) for each in arguments], "Shapes") == [*map(repr, expected)]
    assert graph.compute(da.from_delayed(graph.task(np.arange, two), (2,), int) + 1, "Array").tolist() == [1, 2]


def test_no_workers_is_bad_usage():
    with pytest.raises(InputError, match="at least 1"):
        Execution(workers=0)


class Pair(NamedTuple):
    first: object
    second: object


@dataclass(frozen=True)
class Box:
    content: object


def test_nodes_inside_records():
    graph = Graph()
    two = graph.task(len, "ab")
    assert graph.compute(graph.task(list, Pair(two, Box([two]))), "Records") == [2, Box([2])]
    assert graph.compute(Pair(Box(two), graph.share("x")), "Records") == Pair(Box(2), "x")


def test_a_node_is_a_whole_dask_collection_that_later_tasks_leave_alone():
    graph = Graph()
    node = graph.task(np.sum, graph.share(np.arange(4)))
    graph.task(abs, node)
    assert len(node.dask) == 2
    assert (node + 1).compute(scheduler="sync") == 7


def test_overlapping_runs_give_the_native_threads_back():
    first, second = limits.native_threads.limited(), limits.native_threads.limited()
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {1}
        second.__exit__(None, None, None)
        assert [each for each in threadpool_info() if each["user_api"] == "blas"] == [
            each for each in before if each["user_api"] == "blas"
        ]


def thread_of(_):
    return threading.get_ident()


def whole_job(_):
    graph = Graph(Execution(workers=4))
    inner = graph.compute([graph.task(thread_of, n, memory=1e15) for n in range(8)], "Inner")
    return set(inner) == {threading.get_ident()} and graph.threads() == 1


def test_a_graph_inside_a_task_runs_in_its_thread():
    graph = Graph(Execution(workers=2))
    assert graph.compute([graph.task(whole_job, n, memory=1e15) for n in range(3)], "Outer") == [True] * 3


@pytest.mark.parametrize(("memory", "together"), [(250, 2), (400, 1), (5000, 1)])
def test_tasks_share_the_memory(monkeypatch, memory, together):
    monkeypatch.setattr(limits, "memory_limit", lambda: 1000)
    running, seen = set(), []

    def work(number):
        running.add(number)
        time.sleep(0.1)
        seen.append(len(running))
        running.remove(number)

    graph = Graph(Execution(workers=4))
    graph.compute([graph.task(work, n, memory=memory) for n in range(4)], "Memory")
    assert max(seen) == together


def test_a_stream_hands_each_result_over_before_the_end():
    graph, seen = Graph(Execution(workers=1)), {}
    first = graph.task(len, "ab")
    graph.stream(
        {"first": first, "same": first, "next": graph.task(lambda n: n + len(seen), first)}, "", seen.__setitem__
    )
    assert seen == {"first": 2, "same": 2, "next": 4}


def test_a_dry_run_counts_what_a_run_would_do(tmp_path):
    powers(tmp_path, count=12)
    with counting() as counts:
        graph = Graph()
        assert graph.compute(graph.task(len, "ab"), "First", stand_in=lambda: 0) == 0
        powers(tmp_path)
        pytest.fail("The dry run goes on without results.")
    assert (counts, calls) == ({"len": 1, "power": 8, "add": 4}, [])
    assert len(powers(tmp_path)) == 8


def test_dry_runs_that_share_checkpoints_count_a_task_once():
    done = set()
    for count, expected in ((3, 3), (5, 2)):
        with counting(done) as counts:
            powers(count=count)
        assert counts["power"] == expected


def test_a_result_is_freed_without_the_collector():
    graph = Graph()
    gc.disable()
    try:
        result = weakref.ref(graph.compute(graph.task(np.ones, 3), "Freed"))
        assert result() is None
    finally:
        gc.enable()

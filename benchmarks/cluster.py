"""Speed-up, the cost of scheduling, the graph's size, and a matrix wider than the workers.

Run it on an otherwise idle machine: python -m benchmarks.cluster [speedup] [scheduling] [wide]
"""

import logging
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cloudpickle
import numpy as np
from distributed import SchedulerPlugin

from benchmarks.timing import data_folder, header, row, time_call
from kgica_dask import Execution, import_expression, rank_genes, read_expression
from kgica_dask.execution import graph as graphs
from kgica_dask.execution.calls import Call
from kgica_dask.execution.clusters import connect
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.simulate.expression import simulate_expression


class Recorder(SchedulerPlugin):
    """For each graph that reaches the scheduler: its tasks and their times."""

    def __init__(self):
        self.seconds, self.specs = [], []

    def update_graph(self, scheduler, *, tasks, **_):
        self.specs += [scheduler.tasks[key].run_spec for key in tasks]
        self.seconds.append(defaultdict(float))

    def transition(self, key, start, finish, *args, startstops=(), **_):
        for step in startstops if self.seconds else ():
            self.seconds[-1][key] += (step["stop"] - step["start"]) * (step["action"] == "compute")

    @property
    def work(self):
        return sum(sum(seconds.values()) for seconds in self.seconds)


@contextmanager
def processes(workers, **settings):
    """Yields the client, and a function that times a call and records its graphs."""
    with connect(ClusterSettings(kind="processes", workers=workers, **settings)) as client:
        warm_up()

        def measure(function):
            client.cluster.scheduler.add_plugin(recorder := Recorder(), name="recorder")
            with stopwatch(graphs.Graph, "compute") as computing:
                timing = time_call(function)
            client.cluster.scheduler.remove_plugin("recorder")
            return timing, sum(computing), recorder

        yield client, measure


@contextmanager
def stopwatch(owner, method):
    """The duration of each call of a method."""
    original, seconds = getattr(owner, method), []

    def timed(*args, **options):
        started = time.perf_counter()
        try:
            return original(*args, **options)
        finally:
            seconds.append(time.perf_counter() - started)

    setattr(owner, method, timed)
    yield seconds
    setattr(owner, method, original)


def warm_up():
    study = simulate_expression(3000, 12)
    for method in ("consensus", "multiscale"):
        rank_genes(study.expression, study.known, method=method, restarts=4)


@cache
def genome_wide():
    human = data_folder() / "human"
    return read_expression(human / "GSE20986_series_matrix.txt.gz"), human / "e2f_141_probes.txt"


def speedup():
    study = simulate_expression(54_675, 40)

    def run(workers=None):
        execution = Execution(workers=workers)
        return rank_genes(study.expression, study.known, method="multiscale", restarts=40, execution=execution)

    header("Multiscale, 54,675 x 40, 40 restarts", "One worker, s", "Two, s", "Speed-up")
    warm_up()
    one, two = (time_call(lambda workers=workers: run(workers)).seconds for workers in (1, 2))
    row("Threads", one, two, one / two)
    seconds = []
    for workers in (1, 2):
        with processes(workers) as (_, measure):
            seconds.append(measure(run)[0].seconds)
    row("Processes", *seconds, seconds[0] / seconds[1])


def scheduling():
    """With one worker, all time in which graphs are built or run and no task is running is the cost of scheduling."""
    expression, known = genome_wide()
    header("Default rank of 54,675 x 12, one worker", "Run, s", "Tasks", "Scheduling, s", "Share, %")
    warm_up()
    with (
        stopwatch(graphs.Graph, "task") as building,
        stopwatch(graphs.Graph, "compute") as computing,
        stopwatch(Call, "__call__") as tasks,
    ):
        timing = time_call(lambda: rank_genes(expression, known, execution=Execution(workers=1)))
    cost = sum(building) + sum(computing) - sum(tasks)
    row("Threads", timing.seconds, len(tasks), cost, 100 * cost / timing.seconds)
    with processes(1) as (_, measure):
        with stopwatch(graphs.Graph, "task") as building:
            timing, computing, recorder = measure(lambda: rank_genes(expression, known))
        cost = sum(building) + computing - recorder.work
        row("Distributed, with data transfer", timing.seconds, len(recorder.specs), cost, 100 * cost / timing.seconds)
        small = simulate_expression(3000, 6)
        recorders = {
            "3,000 x 6": measure(lambda: rank_genes(small.expression, small.known))[2],
            "54,675 x 12": recorder,
        }
    header("Matrix", "Tasks", "Graph, kB")
    for name, each in recorders.items():
        row(name, len(each.specs), len(cloudpickle.dumps(each.specs)) / 1000)


def peak_mb():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def wide():
    study = simulate_expression(54_675, 5000, signal=0.3)
    known, hidden = study.known, study.hidden
    with tempfile.TemporaryDirectory() as folder:
        import_expression(study.expression, store := f"{folder}/wide.zarr")
        del study
        with processes(2, memory="1GB") as (client, measure):
            workers = set(client.nthreads())
            execution = Execution(checkpoints=f"{folder}/checkpoints")
            timing = measure(lambda: rank_genes(store, known, execution=execution))[0]
            peaks = client.run(peak_mb)
    best = timing.value["gene"].values[np.argsort(timing.value["rank"].values)]
    found = np.isin(best[~np.isin(best, known)][: len(hidden)], hidden).sum()
    header("54,675 x 5,000, two workers of 1 GB", "Run, s", "Planted genes on top", "Worker peak, MB", "Workers lost")
    row("Default rank", timing.seconds, f"{found} of {len(hidden)}", max(peaks.values()), len(workers - set(peaks)))


if __name__ == "__main__":
    logging.getLogger("distributed").setLevel(logging.ERROR)
    for part in (speedup, scheduling, wide):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()

"""A replay on more worker threads than this machine has cores.

python -m benchmarks.replay record batch|index FILE [--distinct 6]
python -m benchmarks.replay play FILE...

Recording runs the real code in one thread, and keeps each graph's tasks with their processor time and the sizes of
their arguments and results, and the client's own time between graphs. Playing sends the same graphs through `Graph` to
a real scheduler and real workers, over TLS. Each task sleeps for its time and returns its size, and so does the client.
Efficiency is all recorded time over threads times the replay's seconds. Networks and file systems set no limit here.
"""

import argparse
import asyncio
import json
import logging
import multiprocessing
import time
from collections import Counter
from contextlib import AsyncExitStack, contextmanager
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cloudpickle
import dask.config
import dask.local
import numpy as np
from dask.optimization import cull
from dask.task_spec import DataNode
from dask.utils import key_split
from distributed import Worker

from benchmarks.timing import header, row
from kgica_dask.execution.calls import inside_task
from kgica_dask.execution.clusters import connect
from kgica_dask.execution.graph import Graph
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.simulate.expression import simulate_expression

GENES, SAMPLES = 20_000, (12, 16, 24, 32, 48, 64)
STUDIES, DATASETS, POOLS = 200, 67, 3
THREADS, THREADS_PER_WORKER = (64, 256), 4
NO_MONITORING = {
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "1h",
    "distributed.worker.profile.enabled": False,
}


class Recorder:
    def __init__(self):
        self.graphs, self.offset = [], 0.0
        self.mark = self.clock()

    def clock(self):
        return time.process_time() + self.offset

    def lap(self):
        before, self.mark = self.mark, self.clock()
        return self.mark - before

    def size(self, value):
        """Measuring is not on the clock."""
        started = time.process_time()
        size = len(cloudpickle.dumps(value))
        self.offset -= time.process_time() - started
        return size

    def run(self, run):
        """In place of the threads or the cluster."""
        graph = {"before": self.lap(), "keys": [*map(str, run.keys)], "stream": run.independent, "tasks": {}}
        needs, wanted = cull(run.tasks, run.keys)[1], set(run.keys)
        for key, task in run.tasks.items():
            is_shared = isinstance(task, DataNode)
            facts = {"name": key_split(key), "needs": [*map(str, needs[key])], "shared": is_shared, "seconds": 0.0}
            graph["tasks"][str(key)] = facts | {"arguments": self.size(task)}

        def before_task(*_):
            graph["before"] += self.lap()

        def after_task(key, result, *_):
            facts = graph["tasks"][str(key)]
            facts |= {"seconds": self.lap(), "result": self.size(result)}
            if key in wanted:
                run.receive(key, result)
                facts["receiving"] = self.lap()

        dask.local.get_sync(run.tasks, run.keys, callbacks=[(None, None, before_task, after_task, None)])
        self.graphs.append(graph)

    @contextmanager
    def recording(self, file):
        schedule = Graph._schedule

        def divert(graph, run, saves):
            return schedule(graph, run, saves) if inside_task() else self.run(run)

        with (
            patch.object(Graph, "_schedule", divert),
            patch.object(Graph, "threads", lambda _: 1 if inside_task() else THREADS[0]),
        ):
            self.lap()
            yield
        file.write_text(json.dumps({"graphs": self.graphs, "after": self.lap()}))

    def once(self, function, identify):
        """A call like an earlier one returns that one's result, and is charged its time."""
        known = {}

        def call(*args):
            if (name := identify(*args)) in known:
                self.offset += known[name][1]
            else:
                started = self.clock()
                known[name] = function(*args), self.clock() - started
            return known[name][0]

        return call


def write_matrices(folder, count, distinct):
    """Returns the modules of the first. Beyond `distinct`, the matrices repeat."""
    studies = [simulate_expression(GENES, SAMPLES[seed % len(SAMPLES)], seed=seed) for seed in range(distinct)]
    for number in range(count):
        if number < distinct:
            studies[number].expression.to_pandas().to_csv(folder / f"{number}.tsv", sep="\t", float_format="%.4f")
        else:
            # Another name for a sample makes it another file to an index.
            heading, _, body = (folder / f"{number % distinct}.tsv").read_bytes().partition(b"\n")
            (folder / f"{number}.tsv").write_bytes(b"%s.%d\n%s" % (heading, number, body))
    return studies[0].modules


def record_batch(folder, file, distinct):
    from kgica_dask import rank_genes, run_batch, save_result
    from kgica_dask.workflow import schedule

    modules = write_matrices(folder, DATASETS, min(distinct, DATASETS))
    lines = ['out = "out"', "[datasets]", *(f'd{number} = "{number}.tsv"' for number in range(DATASETS)), "[pools]"]
    lines += [f"p{number} = {list(modules[number][:40])}" for number in range(POOLS)]
    (folder / "batch.toml").write_text("\n".join([*lines, "[[rank]]"]))
    small = simulate_expression(1000, 12)
    save_result(rank_genes(small.expression, small.known, restarts=2), folder / "warm")

    def identify(job, *_):
        _, dataset, pool = job.name.split("/")
        return int(dataset[1:]) % distinct, pool

    recorder = Recorder()
    with patch.object(schedule, "run_job", recorder.once(schedule.run_job, identify)), recorder.recording(file):
        statuses = run_batch(folder / "batch.toml")
    assert Counter(status.state for status in statuses.values()) == {"finished": DATASETS * POOLS}


def record_index(folder, file, distinct):
    from kgica_dask.compendium import build

    write_matrices(folder, STUDIES, min(distinct, STUDIES))
    build.build_index(
        {f"s{seed}": simulate_expression(1000, 12, seed=seed).expression for seed in range(3)}, folder / "w"
    )
    recorder = Recorder()
    make_entry = recorder.once(build.make_entry, lambda study: int(study.name) % distinct)

    def make_another(study):
        """An index takes a repeated study once, so each gets its profiles in another order."""
        entry = make_entry(study)
        return entry.assign(
            profile=entry["profile"].copy(data=np.roll(entry["profile"].values, int(study.name), axis=0))
        )

    with patch.object(build, "make_entry", make_another), recorder.recording(file):
        index = build.build_index([folder / f"{number}.tsv" for number in range(STUDIES)], folder / "index")
    assert len(index.changes["added"]) == STUDIES


class Sleeper:
    def __init__(self, facts):
        self.__name__, self.seconds, self.size = facts["name"], facts["seconds"], facts.get("result", 0)

    def __call__(self, *_):
        time.sleep(self.seconds)
        return np.zeros(self.size, np.uint8)


def rebuild(recorded):
    graph, tasks, nodes = Graph(), recorded["tasks"], {}
    for key in TopologicalSorter({key: facts["needs"] for key, facts in tasks.items()}).static_order():
        facts = tasks[key]
        if facts["shared"]:
            nodes[key] = graph.share({key: np.zeros(facts["arguments"], np.uint8)})
        else:
            inputs = [nodes[each] for each in facts["needs"]]
            nodes[key] = graph.task(Sleeper(facts), key, bytes(facts["arguments"]), inputs)
    return graph, {key: nodes[key] for key in recorded["keys"]}


def play(recording):
    """The seconds of each graph, with the client's time before it."""
    seconds = []
    for recorded, (graph, nodes) in [(each, rebuild(each)) for each in recording["graphs"]]:
        started = time.perf_counter()
        time.sleep(recorded["before"])
        if recorded["stream"]:
            graph.stream(nodes, "", lambda key, _, tasks=recorded["tasks"]: time.sleep(tasks[key]["receiving"]))
        else:
            graph.compute(nodes, "")
        seconds.append(time.perf_counter() - started)
    return seconds


def host_workers(address, security, count):
    """They only sleep, so one process holds them all."""

    async def serve():
        async with AsyncExitStack() as stack:
            options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tls", "memory_limit": 0}
            workers = [Worker(address, nthreads=THREADS_PER_WORKER, security=security, **options) for _ in range(count)]
            await asyncio.gather(*map(stack.enter_async_context, workers))
            await asyncio.Event().wait()

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with dask.config.set(NO_MONITORING):
        asyncio.run(serve())


@contextmanager
def sleeping_cluster(threads):
    count = threads // THREADS_PER_WORKER
    with connect(ClusterSettings(kind="processes", options={"n_workers": 0})) as client:
        arguments = client.scheduler.address, client.security, count
        host = multiprocessing.get_context("spawn").Process(target=host_workers, args=arguments)
        host.start()
        try:
            client.wait_for_workers(count, timeout=120)
            graph = Graph()
            graph.compute([graph.task(Sleeper({"name": "warm", "seconds": 0.1}), n) for n in range(threads)], "")
            yield
        finally:
            logging.getLogger("distributed").setLevel(logging.CRITICAL)
            host.kill()


def play_all(files):
    header("Replay", "Tasks", "Task time, s", "Client alone, s", "Threads", "Seconds", "Efficiency", "Each graph, s")
    for threads in THREADS:
        with sleeping_cluster(threads):
            for file in files:
                recording = json.loads(file.read_text())
                tasks = [facts for graph in recording["graphs"] for facts in graph["tasks"].values()]
                work = sum(facts["seconds"] for facts in tasks)
                client = recording["after"] + sum(graph["before"] for graph in recording["graphs"])
                client += sum(facts.get("receiving", 0) for facts in tasks)
                parts = play(recording)
                seconds = sum(parts) + recording["after"]
                efficiency = (work + client) / threads / seconds
                each = ", ".join(f"{part:.1f}" for part in parts)
                row(file.stem, len(tasks), work, client, threads, seconds, f"{efficiency:.0%}", each)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    record = commands.add_parser("record")
    record.add_argument("kind", choices=["batch", "index"])
    record.add_argument("file", type=Path)
    record.add_argument("--distinct", type=int, default=len(SAMPLES), help="matrices that are really analysed")
    commands.add_parser("play").add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    if options.command == "play":
        play_all(options.files)
        return
    with TemporaryDirectory() as folder:
        {"batch": record_batch, "index": record_index}[options.kind](Path(folder), options.file, options.distinct)


if __name__ == "__main__":
    main()

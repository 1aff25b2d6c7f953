"""Merging small tasks, since a cluster spends about 2 ms on each task that it schedules."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any

from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from dask.utils import key_split

from kgica_dask.execution.nodes import Tasks
from kgica_dask.execution.run import Run

_MOST_IN_A_BUNDLE = 8
_BUNDLES_PER_THREAD = 6  # With fewer, the threads would not finish together.


def merge_tasks(run: Run, shared: Collection[str], threads: int) -> Run:
    """The same run with bundles of like tasks in their place. Results and checkpoints don't change."""
    bundles = _choose_bundles(run.tasks, shared, threads)
    home = {key: name for name, keys in bundles.items() for key in keys}
    tasks = {key: run.tasks[key] for key in shared}
    for name, keys in bundles.items():
        needed = {each for key in keys for each in run.tasks[key].dependencies}
        values = sorted(needed.intersection(shared))
        earlier = sorted({home[key] for key in needed.difference(shared)})
        bundle = _Bundle({key: run.tasks[key] for key in keys}, values)
        tasks[name] = Task(name, bundle, *map(TaskRef, [*values, *earlier]))

    wanted = defaultdict(list)
    for key in run.keys:
        wanted[home[key]].append(key)

    def receive(name: str, results: dict[str, Any]) -> None:
        for key in wanted[name]:
            run.receive(key, results[key])

    def progress(done: int, total: int) -> None:
        run.progress(done * len(home) // total, len(home))

    return replace(run, tasks=tasks, keys=list(wanted), receive=receive, progress=progress)


def _choose_bundles(tasks: Tasks, shared: Collection[str], threads: int) -> dict[str, list[str]]:
    """Tasks of one function at one depth cannot depend on one another."""
    depth: dict[str, int] = {}
    for key in TopologicalSorter({key: task.dependencies for key, task in tasks.items()}).static_order():
        depth[key] = 1 + max((depth[each] for each in tasks[key].dependencies), default=0)
    alike = defaultdict(list)
    for key in tasks:
        if key not in shared:
            alike[key_split(key), depth[key]].append(key)
    bundles = {}
    for (function, _), keys in alike.items():
        size = min(max(len(keys) // (_BUNDLES_PER_THREAD * threads), 1), _MOST_IN_A_BUNDLE)
        for start in range(0, len(keys), size):
            part = keys[start : start + size]
            bundles[f"{function}-{tokenize(' '.join(part))}"] = part
    return bundles


@dataclass(eq=False, repr=False)
class _Bundle:
    tasks: Tasks
    shared: list[str]

    def __call__(self, *inputs: Any) -> dict[str, Any]:
        """The inputs are the shared values, and then the results of earlier bundles."""
        values = dict(zip(self.shared, inputs, strict=False))
        for results in inputs[len(self.shared) :]:
            values.update(results)
        return {key: task(values) for key, task in self.tasks.items()}

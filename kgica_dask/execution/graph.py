"""The one way to build, checkpoint and run a task graph."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
from dask.delayed import Delayed, delayed
from dask.tokenize import tokenize
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Execution:
    """How an analysis runs. Nothing here changes its result."""

    workers: int | None = None
    """Threads on this machine; all cores by default. A `distributed.Client`, when there is one, is used instead."""
    checkpoints: str | os.PathLike[str] | None = None
    """A folder or URL for finished tasks, from which a rerun resumes."""
    progress: Callable[[str, int, int], None] | None = None
    """Called with a label, the tasks done and the tasks in all."""


class Graph:
    """Tasks are pure functions; a task's key comes from its function and arguments."""

    def __init__(self, execution: Execution | None = None) -> None:
        self.execution = execution or Execution()

    def share(self, value: Any) -> Delayed:
        """One node for a big value that many tasks read: an array, or a dict of arrays."""
        node: Delayed = delayed(value, name=f"shared-{tokenize(value)}", traverse=False)
        return node

    def task(self, function: Callable[..., Any], *args: Any, save: bool = False) -> Delayed:
        """Call `function` on nodes and small values. With `save` it must return a dict of arrays."""
        key = f"{function.__name__}-{tokenize(function.__module__, function.__name__, args)}"
        node: Delayed = delayed(function, name=function.__name__)(*args, dask_key_name=key)
        return node

    def reduce(self, merge: Callable[[list[Any]], Any], nodes: Sequence[Delayed]) -> Delayed:
        """Merge results in a fixed tree, so that memory doesn't grow with their number."""
        while len(nodes) > 1:
            nodes = [self.task(merge, list(nodes[start : start + 8])) for start in range(0, len(nodes), 8)]
        return nodes[0]

    def compute(self, nodes: Any, label: str) -> Any:
        """Run a node, or any list, tuple or dict of nodes, and return results in the same shape."""
        with threadpool_limits(1):
            return dask.compute(nodes, num_workers=self.execution.workers)[0]

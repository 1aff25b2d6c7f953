"""The one way to build, checkpoint and run a task graph."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed, delayed
from dask.optimization import cull
from dask.task_spec import Task
from dask.tokenize import tokenize

import kgica_dask
from kgica_dask.errors import InputError
from kgica_dask.execution import checkpoints
from kgica_dask.execution.threads import run_on_threads, use_one_native_thread
from kgica_dask.io.locations import absolute

log = logging.getLogger(__name__)


class ClusterError(OSError):
    """The cluster failed or is unfit. The command exits with 1, and a rerun resumes."""


@dataclass(frozen=True)
class Execution:
    """How an analysis runs. Nothing here changes its result."""

    workers: int | None = None
    """Threads on this machine; all cores by default. A `distributed.Client`, when there is one, is used instead."""
    checkpoints: str | os.PathLike[str] | None = None
    """A folder or URL for finished tasks, from which a rerun resumes."""
    progress: Callable[[str, int, int], None] | None = None
    """Called with a label, the tasks done and the tasks in all."""
    timeout: float = 600.0
    """Seconds to wait while a cluster has no worker."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"The number of workers must be at least 1, not {self.workers}.")


class Graph:
    """Tasks are pure functions; a task's key comes from its function and arguments."""

    def __init__(self, execution: Execution | None = None) -> None:
        self.execution = execution or Execution()
        self._folder = absolute(self.execution.checkpoints) if self.execution.checkpoints else None
        self._found = checkpoints.find(self._folder) if self._folder else {}
        self._shared: dict[str, Any] = {}
        self._saved: dict[str, _Call] = {}

    def share(self, value: Any) -> Delayed:
        """One node for a big value that many tasks read: an array, or a dict of arrays."""
        key = f"shared-{tokenize(value)}"
        self._shared[key] = value
        node: Delayed = delayed(value, name=key, traverse=False)
        return node

    def task(self, function: Callable[..., Any], *args: Any, save: bool = False) -> Delayed:
        """Call `function` on nodes and small values. With `save` it must return a dict of arrays."""
        name, identity = _identify(function)
        key = f"{name}-{tokenize(kgica_dask.__version__, checkpoints.FORMAT_VERSION, identity, args)}"
        call = _Call(function, key, save, self._folder, self._found.get(key))
        if save:
            self._saved[key] = call
        node: Delayed = delayed(call, name=name, traverse=False)(*args, dask_key_name=key)
        return node

    def reduce(self, merge: Callable[[list[Any]], Any], nodes: Sequence[Delayed], width: int = 8) -> Delayed:
        """Merge results in a fixed tree, so that memory doesn't grow with their number."""
        while len(nodes) > 1:
            nodes = [self.task(merge, list(nodes[start : start + width])) for start in range(0, len(nodes), width)]
        return nodes[0]

    def compute(self, nodes: Any, label: str) -> Any:
        """Run a node or a Dask array, or any list, tuple or dict of them, and return results in the same shape."""
        return dask.compute(nodes, scheduler=partial(self._run, label))[0]

    def _run(self, label: str, expression: Any, keys: Any) -> Any:
        """A task with a checkpoint becomes a read, and what only it needed drops out of the graph."""
        graph = dict(expression.__dask_graph__())
        saved = {key: call for key, call in self._saved.items() if key in graph}
        if reads := {key: Task(key, call.read) for key, call in saved.items() if call.found}:
            log.info("%s: %d of %d tasks have checkpoints.", label, len(reads), len(saved))
            try:
                return self._schedule(label, cull(graph | reads, keys)[0], keys)
            except _LostCheckpoint:
                log.warning("A checkpoint is damaged. Each damaged one is computed again.")
        return self._schedule(label, graph, keys)

    def _schedule(self, label: str, graph: dict[Any, Any], keys: Any) -> Any:
        progress = partial(self.execution.progress or (lambda *_: None), label)
        # Importing distributed is slow, and without it there is no client.
        client = getattr(get_scheduler(), "__self__", None) if "distributed" in sys.modules else None
        if client is None:
            return run_on_threads(graph, keys, self.execution.workers, progress)

        from kgica_dask.execution.remote import run_on_cluster

        shared = {key: value for key, value in self._shared.items() if key in graph}
        folder = None if self._saved.keys().isdisjoint(graph) else self._folder
        return run_on_cluster(client, graph, keys, shared, folder, self.execution.timeout, progress)


def _identify(function: Any) -> tuple[str, Any]:
    """A readable name, and what tells the function from all others in any process."""
    name = getattr(function, "__name__", "task").strip("<_>")
    module = sys.modules.get(getattr(function, "__module__", ""))
    named = getattr(module, getattr(function, "__name__", ""), None) is function
    return name, (function.__module__, function.__name__) if named else function


class _LostCheckpoint(Exception):
    pass


class _Call:
    """A task as a worker runs it."""

    def __init__(self, function: Callable[..., Any], key: str, save: bool, folder: str | None, found: str | None):
        self.function, self.key, self.save = function, key, save
        self.folder, self.found, self.version = folder, found, kgica_dask.__version__

    def read(self) -> checkpoints.Arrays:
        if (loaded := checkpoints.load(str(self.folder), self.key, self.found)) is None:
            raise _LostCheckpoint(self.key)
        return loaded

    def __call__(self, *args: Any) -> Any:
        if self.version != kgica_dask.__version__:  # A worker may join after the first check.
            raise ClusterError(f"A worker has kgica_dask {kgica_dask.__version__}, and the client {self.version}.")
        use_one_native_thread()
        if not self.save:
            return self.function(*args)
        if self.folder and (loaded := checkpoints.load(self.folder, self.key, self.found)) is not None:
            return loaded
        # A fresh result has the types of a loaded one.
        arrays = {name: np.asarray(value) for name, value in self.function(*args).items()}
        if self.folder:
            checkpoints.save(self.folder, self.key, arrays)
        log.debug("Computed %s", self.key)
        return arrays

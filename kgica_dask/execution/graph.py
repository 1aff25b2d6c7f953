"""The one way to build, checkpoint and run a task graph."""

import hashlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import NoneType
from typing import Any

import dask.base
import numpy as np
from dask.base import get_scheduler, unpack_collections
from dask.delayed import Delayed
from dask.delayed import unpack_collections as dask_arguments
from dask.optimization import cull
from dask.task_spec import DataNode, List, Task
from dask.tokenize import tokenize

import kgica_dask
from kgica_dask.errors import InputError
from kgica_dask.execution.threads import run_on_threads, use_one_native_thread
from kgica_dask.numeric.arrays import Arrays
from kgica_dask.storage import checkpoints
from kgica_dask.storage.locations import absolute
from kgica_dask.wording import logger

log = logger(__name__)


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
        self._tasks: dict[Any, Any] = {}
        self._shared: dict[str, Any] = {}
        self._saved: dict[str, _Call] = {}

    def share(self, value: Any) -> Delayed:
        """One node for a big value that many tasks read: an array, or a dict of arrays."""
        key = f"shared-{tokenize(value)}"
        self._shared[key], self._tasks[key] = value, _Shared(key, value)
        return Delayed(key, self._tasks)

    def task(self, function: Callable[..., Any], *args: Any, save: bool = False) -> Delayed:
        """Call `function` on nodes and small values. With `save` it must return a dict of arrays."""
        name, identity = _identify(function)
        token = _token([kgica_dask.__version__, checkpoints.FORMAT_VERSION, identity, *args])
        key = f"{name}-{hashlib.sha256(token.encode()).hexdigest()[:32]}"
        call = _Call(function, key, save, self._folder, self._found.get(key))
        if save:
            self._saved[key] = call
        self._tasks[key] = Task(key, call, *map(self._argument, args))
        return Delayed(key, self._tasks)

    def reduce(self, merge: Callable[[list[Any]], Any], nodes: Sequence[Delayed], width: int = 8) -> Delayed:
        """Merge results in a fixed tree, so that memory doesn't grow with their number."""
        while len(nodes) > 1:
            nodes = [self.task(merge, list(nodes[start : start + width])) for start in range(0, len(nodes), width)]
        return nodes[0]

    def compute(self, nodes: Any, label: str) -> Any:
        """Run a node or a Dask array, or any list, tuple or dict of them, and return results in the same shape."""
        collections, repack = unpack_collections(nodes)
        if all(isinstance(each, Delayed) and each.dask is self._tasks for each in collections):
            keys = [each.key for each in collections]
            return repack(self._run(label, cull(self._tasks, keys)[0], keys))[0]
        return dask.base.compute(nodes, scheduler=self.scheduler(label))[0]

    def scheduler(self, label: str) -> Callable[..., Any]:
        """For libraries that compute Dask collections themselves."""
        return lambda graph, keys, **_: self._run(label, dict(graph.__dask_graph__()), keys)

    def _argument(self, value: Any) -> Any:
        """All nodes share one dict of tasks. `dask.delayed` would merge their graphs at every call, at 1 ms each."""
        if type(value) is list:
            return List(list(map(self._argument, value)))
        spec, collections = dask_arguments(value)
        for graph in {id(each.dask): each.dask for each in collections if each.dask is not self._tasks}.values():
            self._tasks |= {key: task for key, task in graph.items() if key not in self._tasks}
        return spec

    def _run(self, label: str, graph: dict[Any, Any], keys: Any) -> Any:
        """A task with a checkpoint becomes a read, and what only it needed drops out of the graph."""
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
    return name, [function.__module__, function.__name__] if named else function


def _token(value: Any) -> str:
    """Dask's own token, but for the usual arguments, which need none."""
    if isinstance(value, Delayed):
        return f"<{value.key!r}>"
    if type(value) is list:
        return f"[{','.join(map(_token, value))}]"
    return repr(value) if type(value) in (int, float, bool, str, range, NoneType) else tokenize(value)


class _Shared(DataNode):
    """Fused with a task of a Dask array, the value would lose its key and travel inside the graph."""

    block_fusion = True


class _LostCheckpoint(Exception):
    pass


class _Call:
    """A task as a worker runs it."""

    def __init__(self, function: Callable[..., Any], key: str, save: bool, folder: str | None, found: str | None):
        self.function, self.key, self.save = function, key, save
        self.folder, self.found, self.version = folder, found, kgica_dask.__version__

    def read(self) -> Arrays:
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

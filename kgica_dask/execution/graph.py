"""The one way to build, checkpoint and run a task graph."""

import hashlib
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.base
import dask.config
from dask.core import flatten
from dask.delayed import Delayed, delayed
from dask.optimization import cull
from dask.sizeof import sizeof
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from dask.tokenize import tokenize
from dask.utils import key_split

from kgica_dask.errors import InputError
from kgica_dask.execution.calls import Call, LostCheckpoint, inside_task
from kgica_dask.execution.faults import ClusterError
from kgica_dask.execution.nodes import PLAIN_TYPES, Lineage, Tasks, collect, fill_in, take_out_nodes
from kgica_dask.execution.run import Run
from kgica_dask.execution.settings import MOST_WORKERS
from kgica_dask.execution.threads import run_on_threads
from kgica_dask.storage import checkpoints, code
from kgica_dask.storage.locations import absolute
from kgica_dask.wording import logger

__all__ = ["ClusterError", "Execution", "Graph", "counting", "current_client"]

log = logger(__name__)

_SMALL_BYTES = 2**25  # On less data than this, scheduling a task is a tenth of its time or more.
_dry_run: ContextVar[tuple[Counter[str], set[str]] | None] = ContextVar("dry_run", default=None)


@dataclass(frozen=True)
class Execution:
    """How an analysis runs. Nothing here changes its result.

    Parameters
    ----------
    workers : int, optional
        Threads on this machine; all cores by default. A `distributed.Client`, when there is one, is used instead.
    checkpoints : str or path, optional
        A folder or URL for finished tasks, from which a rerun resumes.
    progress : callable, optional
        Called with a label, the tasks done and the tasks in all.
    timeout : float, default 600
        Seconds to wait while a cluster has no worker.

    Examples
    --------
    >>> execution = Execution(workers=2, checkpoints="checkpoints")
    >>> result = rank_genes(expression, known, restarts=2, execution=execution)
    >>> result.sizes["gene"]
    400
    """

    workers: int | None = None
    checkpoints: str | os.PathLike[str] | None = None
    progress: Callable[[str, int, int], None] | None = None
    timeout: float = 600.0

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MOST_WORKERS:
            raise InputError(f"The number of workers must be at least 1, up to {MOST_WORKERS}, not {self.workers}.")


class Graph:
    """Tasks are pure functions; a task's key comes from the package's code, its function and its arguments.

    A graph that is run inside a task runs in that task's thread, so a whole analysis can be one task of another graph.
    """

    def __init__(self, execution: Execution | None = None) -> None:
        self.execution = execution or Execution()
        self._folder = absolute(self.execution.checkpoints) if self.execution.checkpoints else None
        self._found: dict[str, str] | None = None
        self._shared: dict[str, Any] = {}
        self._calls: dict[str, Call] = {}

    def share(self, value: Any) -> Delayed:
        """One node for a big value that many tasks read: an array, or a dict of arrays."""
        key = f"shared-{tokenize(value)}"
        self._shared[key] = value
        return Delayed(key, Lineage(key, DataNode(key, value)))

    def task(self, function: Callable[..., Any], *args: Any, save: bool = False, memory: float = 0) -> Delayed:
        """Call `function` on nodes and small values.

        With `save` it must return a dict of arrays. With `memory` it waits until its process has that many bytes free.
        """
        name, identity = _identify(function)
        token = _token([code.CODE_HASH, checkpoints.FORMAT_VERSION, identity, *args])
        key = f"{name}-{hashlib.sha256(token.encode()).hexdigest()[:32]}"
        arguments, collections = take_out_nodes(args)
        inputs = [each if isinstance(each, Delayed) else delayed(each) for each in collections]
        found = self._checkpoint(key) if save else None
        call = Call(key, function, arguments, save, int(memory), self._folder, found, code.CODE_HASH)
        self._calls[key] = call
        task = Task(key, call, *[TaskRef(each.key) for each in inputs])
        return Delayed(key, Lineage(key, task, [each.dask for each in inputs]))

    def reduce(self, merge: Callable[[list[Any]], Any], nodes: Sequence[Delayed], width: int = 8) -> Delayed:
        """Merge results in a fixed tree, so that memory doesn't grow with their number."""
        while len(nodes) > 1:
            nodes = [self.task(merge, list(nodes[start : start + width])) for start in range(0, len(nodes), width)]
        return nodes[0]

    def compute(self, nodes: Any, label: str, *, stand_in: Callable[[], Any] | None = None) -> Any:
        """Run a node or a Dask array, or any list, tuple or dict of them, and return results in the same shape.

        Under `counting`, `stand_in` makes a result of the right shape, from which later graphs can be built.
        """
        template, collections = take_out_nodes(nodes)
        try:
            if all(isinstance(each, Delayed) for each in collections):
                tasks = collect(each.dask for each in collections)
                results = self._get(label, tasks, [each.key for each in collections])
            else:
                results = dask.base.compute(*collections, scheduler=self.scheduler(label))
        except _Counted:
            if stand_in is None:
                raise
            return stand_in()
        return fill_in(template, results)

    def stream(self, nodes: Mapping[Any, Delayed], label: str, receive: Callable[[Any, Any], None]) -> None:
        """Run jobs of their own, and call `receive` with the name and the result of each as it finishes.

        On a cluster, earlier jobs start first, and the result of one that keeps killing workers is a ChildProcessError.
        """
        names = defaultdict(list)
        for name, node in nodes.items():
            names[node.key].append(name)

        def receive_key(key: Any, result: Any) -> None:
            for name in names.pop(key, ()):
                receive(name, result)

        tasks = collect(node.dask for node in nodes.values())
        self._run(label, Run(tasks, list(names), receive_key, self._progress(label), independent=True))

    def scheduler(self, label: str) -> Callable[..., Any]:
        """For libraries that compute Dask collections themselves."""
        return lambda graph, keys, **_: self._get(label, dict(graph.__dask_graph__()), keys)

    def threads(self) -> int:
        """How many tasks can run at once. On a cluster this waits for the first worker."""
        if inside_task():
            return 1
        if client := current_client():
            from kgica_dask.execution.workers import count_threads

            return count_threads(client, self.execution.timeout)
        return int(self.execution.workers or dask.config.get("num_workers", 0) or CPU_COUNT)

    def _checkpoint(self, key: str) -> str | None:
        if self._found is None:
            self._found = checkpoints.find(self._folder) if self._folder else {}
        return self._found.get(key)

    def _progress(self, label: str) -> Callable[[int, int], None]:
        return partial(self.execution.progress or (lambda *_: None), label)

    def _get(self, label: str, tasks: Tasks, keys: list[Any]) -> Any:
        results: dict[Any, Any] = {}
        self._run(label, Run(tasks, list(dict.fromkeys(flatten(keys))), results.__setitem__, self._progress(label)))
        return _arranged(results, keys)

    def _run(self, label: str, run: Run) -> None:
        """A task with a checkpoint becomes a read, and what only it needed drops out of the graph."""
        if not run.keys:
            return
        if not all(key in self._calls or key in self._shared for key in run.tasks):  # Our own nodes bring no others.
            run = replace(run, tasks=cull(run.tasks, run.keys)[0])
        saved = [call for key in run.tasks if (call := self._calls.get(key)) and call.save]
        counts, done = _dry_run.get() or (None, set())
        reads = {call.key: Task(call.key, call.read) for call in saved if call.found or call.key in done}
        resumed = replace(run, tasks=cull(run.tasks | reads, run.keys)[0]) if reads else run
        if counts is not None:
            counts.update(key_split(key) for key in resumed.tasks if key not in reads and key not in self._shared)
            done.update(call.key for call in saved)
            raise _Counted
        if reads:
            log.info("%s: %d of %d tasks have checkpoints.", label, len(reads), len(saved))
            with suppress(LostCheckpoint):
                self._schedule(resumed, bool(saved))
                return
            log.warning("A checkpoint is damaged. Each damaged one is computed again.")
        self._schedule(run, bool(saved))

    def _schedule(self, run: Run, saves: bool) -> None:
        if inside_task():
            return run_on_threads(run, 0)
        client = current_client()
        if client is None:
            return run_on_threads(run, self.threads())

        from kgica_dask.execution.merging import merge_tasks
        from kgica_dask.execution.remote import run_on_cluster

        shared = {key: value for key, value in self._shared.items() if key in run.tasks}
        if self._has_small_tasks(run, shared):
            run = merge_tasks(run, shared, self.threads())
        # A job may keep checkpoints of its own in the folder.
        folder = self._folder if saves or run.independent else None
        return run_on_cluster(client, run, shared, folder, self.execution.timeout)

    def _has_small_tasks(self, run: Run, shared: dict[str, Any]) -> bool:
        """Whether the graph is all our own tasks on a little shared data."""
        calls = [self._calls.get(key) for key in run.tasks if key not in shared]
        if run.independent or not shared.keys().isdisjoint(run.keys):
            return False
        return all(call and not call.memory for call in calls) and 0 < sum(map(sizeof, shared.values())) < _SMALL_BYTES


class _Counted(BaseException):
    """Ends a dry run at a graph whose results are needed. No handler of errors may take it for one."""


@contextmanager
def counting(done: set[str] | None = None) -> Iterator[Counter[str]]:
    """Count the tasks that an analysis would run, by function, and run none.

    The block ends at the first graph that has no `stand_in`. Tasks that would be saved are added to `done`, and those
    in it count as having checkpoints.
    """
    counts: Counter[str] = Counter()
    outer = _dry_run.set((counts, set() if done is None else done))
    try:
        with suppress(_Counted):
            yield counts
    finally:
        _dry_run.reset(outer)


def _arranged(results: dict[Any, Any], keys: Any) -> Any:
    """Dask's keys come in nested lists, and their results go back in the same shape."""
    return [_arranged(results, each) for each in keys] if isinstance(keys, list) else results[keys]


def current_client() -> Any:
    if "distributed" not in sys.modules:  # Importing it is slow, and without it there is no client.
        return None
    from distributed import Client

    chosen = dask.config.get("scheduler", None)
    if isinstance(chosen, Client):
        return chosen
    if chosen in (None, "distributed", "dask.distributed"):
        with suppress(ValueError):
            return Client.current()
    return None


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
    return repr(value) if type(value) in PLAIN_TYPES else tokenize(value)

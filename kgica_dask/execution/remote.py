"""Running a graph on a distributed cluster, through the loss of workers."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from dask.base import annotate
from dask.optimization import cull
from dask.task_spec import Task
from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from kgica_dask.execution.faults import ClusterError
from kgica_dask.execution.nodes import Tasks
from kgica_dask.execution.progress import finished_tasks
from kgica_dask.execution.run import Run
from kgica_dask.execution.workers import broken_links, check_workers, wait_for_a_worker
from kgica_dask.storage import checkpoints
from kgica_dask.wording import logger

log = logger(__name__)

_POLL_SECONDS = 0.5
_STALL_SECONDS = 15.0
_FRUITLESS_ATTEMPTS = 10


def run_on_cluster(client: Client, run: Run, shared: Mapping[str, Any], folder: str | None, timeout: float) -> None:
    """Shared values travel outside the graph. If the last worker that holds one dies, it is sent again."""
    # An adaptive cluster keeps a worker that holds a result, so this one is kept while the others are checked.
    anchor = client.submit(int, pure=False)
    try:
        pending = [run]
        while pending:
            remote = _RemoteRun(client, pending.pop(0), timeout)
            remote.finish(shared, folder)
            pending += _retrials(remote.run, remote.killed)
    finally:
        anchor.release()


def _retrials(run: Run, killed: dict[Any, list[Any]]) -> list[Run]:
    """Dask blames every task that was waiting on a worker that died. Halving the suspects finds the guilty one."""
    suspects = list(killed)
    if len(suspects) > 1:
        halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        return [replace(run, keys=[key for task in half for key in killed[task]]) for half in halves]
    for task, keys in killed.items():
        for key in keys:
            run.receive(key, _kills_workers(task))
    return []


def _kills_workers(task: Any) -> ChildProcessError:
    return ChildProcessError(f"Workers keep dying in the task {task}. Give each more memory, or a longer time limit.")


class _RemoteRun:
    def __init__(self, client: Client, run: Run, timeout: float) -> None:
        self.client, self.run, self.timeout = client, run, timeout
        self.wanted = dict.fromkeys(run.keys)
        self.killed: dict[Any, list[Any]] = {}
        """For each task that Dask blames for dead workers, the jobs that failed with it."""

    def finish(self, shared: Mapping[str, Any], folder: str | None) -> None:
        fruitless, reached = 0, (len(self.wanted), 0)
        while not self._attempt(shared, folder):
            # Short jobs on a queue may expire any number of times, as long as each round gets somewhere.
            before, reached = reached, (len(self.wanted), len(checkpoints.find(folder)) if folder else 0)
            fruitless = fruitless + 1 if reached == before else 0
            if fruitless == _FRUITLESS_ATTEMPTS:
                raise ClusterError(
                    f"Workers were lost {fruitless} times with no progress. "
                    "Check their memory and time limits, then run again."
                )
            log.warning("A worker was lost with data that the run needs. Sending the data again.")

    def _attempt(self, shared: Mapping[str, Any], folder: str | None) -> bool:
        """Run what is still wanted. False if data were lost with a worker."""
        try:
            with ExitStack() as stack:
                self._submit_and_watch(stack, shared, folder)
        except (OSError, CancelledError) as error:
            time.sleep(0.2)  # A request can fail just before the client learns that its scheduler is gone.
            if self.client.status != "running":
                raise ClusterError(
                    "The connection to the scheduler was lost. Run the same command again to resume."
                ) from None
            if not isinstance(error, CancelledError | CommClosedError | TimeoutError):
                raise
        return not self.wanted

    def _submit_and_watch(self, stack: ExitStack, shared: Mapping[str, Any], folder: str | None) -> None:
        keys = list(self.wanted)
        needed = cull(self.run.tasks, keys)[0]
        tasks = {key: task for key, task in needed.items() if key not in shared}
        values = {key: value for key, value in shared.items() if key in needed}
        wait_for_a_worker(self.client, self.timeout)
        check_workers(self.client, tasks, folder)

        scattered = self._scatter(list(values.values())) if values else []
        for future in scattered:
            stack.callback(future.release)
        count_finished = stack.enter_context(finished_tasks(self.client, tasks))
        if self.run.independent:
            priorities = dict.fromkeys(tasks, 0) | {key: -place for place, key in enumerate(keys)}
            stack.enter_context(annotate(priority=lambda key: priorities.get(key, 0)))
        futures = self.client.get(_link(tasks, dict(zip(values, scattered, strict=True))), keys, sync=False)
        for future in futures:
            stack.callback(future.release)
        self._watch(dict(zip(keys, futures, strict=True)), count_finished, len(tasks))
        self.run.progress(len(tasks), len(tasks))

    def _scatter(self, values: list[Any]) -> list[Any]:
        workers = self.client.nthreads().keys()
        try:
            return list(self.client.scatter(values, hash=False))
        except OSError as error:
            if workers <= self.client.nthreads().keys():
                raise
            raise CommClosedError(str(error)) from error  # A worker has just left, as at the end of its job.

    def _watch(self, futures: dict[Any, Any], count_finished: Callable[[], int], total: int) -> None:
        """Hand results over as they come, and raise as soon as a task fails."""
        news, stall = threading.Event(), _Stall(self.client, min(self.timeout, _STALL_SECONDS))
        for future in futures.values():
            future.add_done_callback(lambda _: news.set())
        polled = time.monotonic()
        while futures:
            news.wait(_POLL_SECONDS)
            news.clear()
            self._hand_over(futures)
            if futures and time.monotonic() - polled >= _POLL_SECONDS:
                wait_for_a_worker(self.client, self.timeout)
                finished = count_finished()
                self.run.progress(finished, total)
                stall.check(finished)
                polled = time.monotonic()

    def _hand_over(self, futures: dict[Any, Any]) -> None:
        """Take the futures that have ended out of `futures`."""
        statuses = {key: future.status for key, future in futures.items()}
        finished = {key: futures[key] for key, status in statuses.items() if status == "finished"}
        results = dict(zip(finished, self.client.gather(list(finished.values())), strict=True)) if finished else {}
        for key, result in results.items():
            futures.pop(key).release()
            del self.wanted[key]
            self.run.receive(key, result)
        for key in [key for key, status in statuses.items() if status in ("error", "cancelled")]:
            try:
                futures[key].result()
            except KilledWorker as error:
                if not self.run.independent:
                    raise _kills_workers(error.task) from None
                futures.pop(key).release()
                del self.wanted[key]
                self.killed.setdefault(error.task, []).append(key)


class _Stall:
    """Dask tries for ever to fetch a result from a worker that it cannot reach, and tells the client nothing."""

    def __init__(self, client: Client, seconds: float) -> None:
        self.client, self.seconds = client, seconds
        self.finished, self.since = 0, time.monotonic()
        self.suspects: set[tuple[str, str]] = set()

    def check(self, finished: int) -> None:
        if finished != self.finished:
            self.finished, self.since, self.suspects = finished, time.monotonic(), set()
        if time.monotonic() - self.since < self.seconds:
            return
        broken = broken_links(self.client)
        if lasting := broken & self.suspects:  # One failure may be a worker that is just leaving.
            worker, peer = min(lasting)
            raise ClusterError(
                f"The network is partitioned: the worker {worker} cannot reach the worker {peer}. Workers must be able "
                "to connect to one another. Check the firewall, and the cluster setting 'interface'."
            )
        self.since, self.suspects = time.monotonic(), broken


def _link(tasks: Tasks, futures: dict[str, Any]) -> Tasks:
    """Tasks name the scattered data itself. Each worker that runs one then holds a copy that Dask knows of."""
    names: dict[Any, Any] = {key: future.key for key, future in futures.items()}
    users = {key: task for key, task in tasks.items() if isinstance(task, Task) and task.dependencies & names.keys()}
    return {**tasks, **futures, **{key: task.substitute(names) for key, task in users.items()}}

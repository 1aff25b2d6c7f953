"""Running a graph on this machine's threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import dask.local
import dask.threaded

from kgica_dask.execution.limits import native_threads
from kgica_dask.execution.run import Run

_pool = threading.local()
"""In a thread of one of our pools, `given_up` is the event that its graph's results are no longer wanted."""


class _GivenUp(BaseException):
    """Ends a graph inside a task. No handler of errors may take it for one."""


def run_on_threads(run: Run, threads: int) -> None:
    """With no threads of its own, the graph runs in the calling one."""
    wanted, done = set(run.keys), count(1)

    def after_task(key: Any, result: Any, tasks: Any, state: dict[str, Any], worker: Any) -> None:
        if not threads and hasattr(_pool, "given_up") and _pool.given_up.is_set():
            raise _GivenUp
        if key in wanted:
            wanted.remove(key)
            run.receive(key, result)
        finished = next(done)
        run.progress(finished, finished + len(state["waiting"]) + len(state["ready"]) + len(state["running"]))

    callbacks = [(None, None, None, after_task, None)]
    with native_threads.limited():
        if threads:
            # After an error or Ctrl-C, leaving the pool lets running tasks finish and save their checkpoints.
            # A task that is a whole analysis stops after the current task of its own graph.
            given_up = threading.Event()
            with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_pool, "given_up", given_up)) as pool:
                try:
                    results = dask.threaded.get(run.tasks, run.keys, pool=pool, callbacks=callbacks)
                finally:
                    given_up.set()
        else:
            results = dask.local.get_sync(run.tasks, run.keys, callbacks=callbacks)
    for key, result in zip(run.keys, results, strict=True):
        if key in wanted:  # A shared value is no task, so nothing was called after it.
            run.receive(key, result)

"""Running a graph on this machine's threads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import dask.local
import dask.threaded

from kgica_dask.execution.limits import native_threads
from kgica_dask.execution.run import Run


def run_on_threads(run: Run, threads: int) -> None:
    """With no threads of its own, the graph runs in the calling one."""
    wanted, done = set(run.keys), count(1)

    def after_task(key: Any, result: Any, tasks: Any, state: dict[str, Any], worker: Any) -> None:
        if key in wanted:
            wanted.remove(key)
            run.receive(key, result)
        finished = next(done)
        run.progress(finished, finished + len(state["waiting"]) + len(state["ready"]) + len(state["running"]))

    callbacks = [(None, None, None, after_task, None)]
    with native_threads.limited():
        if threads:
            # After an error or Ctrl-C, leaving the pool lets running tasks finish and save their checkpoints.
            with ThreadPoolExecutor(threads) as pool:
                results = dask.threaded.get(run.tasks, run.keys, pool=pool, callbacks=callbacks)
        else:
            results = dask.local.get_sync(run.tasks, run.keys, callbacks=callbacks)
    for key, result in zip(run.keys, results, strict=True):
        if key in wanted:  # A shared value is no task, so nothing was called after it.
            run.receive(key, result)

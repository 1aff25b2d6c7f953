"""Running a graph on this machine's threads."""

import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any

import dask.config
import dask.threaded
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

_state = threading.local()


def run_on_threads(
    graph: Mapping[Any, Any], keys: Any, workers: int | None, progress: Callable[[int, int], None]
) -> Any:
    done = count(1)

    def after_task(key: Any, result: Any, tasks: Any, state: dict[str, Any], worker: Any) -> None:
        finished = next(done)
        progress(finished, finished + len(state["waiting"]) + len(state["ready"]) + len(state["running"]))

    # After an error or Ctrl-C, leaving the pool lets running tasks finish and save their checkpoints.
    with threadpool_limits(1), ThreadPoolExecutor(workers or dask.config.get("num_workers", 0) or CPU_COUNT) as pool:
        return dask.threaded.get(graph, keys, pool=pool, callbacks=[(None, None, None, after_task, None)])


def use_one_native_thread() -> None:
    """Limit BLAS and OpenMP in this thread. An import may load another library, so each one calls for a new look."""
    if getattr(_state, "modules", 0) != len(sys.modules):
        _state.modules = len(sys.modules)
        threadpool_limits(1)

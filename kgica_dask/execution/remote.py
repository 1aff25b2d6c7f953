"""Running a graph on a distributed cluster, through the loss of workers."""

import asyncio
import io
import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from dask.task_spec import Task
from distributed import Client, KilledWorker, futures_of, wait
from distributed.comm.core import CommClosedError
from threadpoolctl import threadpool_limits
from zarr.abc.store import Store
from zarr.core.sync import sync

import kgica_dask
from kgica_dask.execution.graph import ClusterError
from kgica_dask.storage.locations import join, read_bytes, redact, remove, write_bytes
from kgica_dask.wording import logger

log = logger(__name__)

_POLL_SECONDS = 0.5
_ATTEMPTS = 10
_LOST = "The connection to the scheduler was lost. Run the same command again to resume."


def run_on_cluster(
    client: Client,
    graph: Mapping[Any, Any],
    keys: Any,
    shared: Mapping[str, Any],
    folder: str | None,
    timeout: float,
    progress: Callable[[int, int], None],
) -> Any:
    """Shared values travel outside the graph. If the last worker that holds one dies, it is sent again."""
    graph = {key: task for key, task in graph.items() if key not in shared}
    scheduler = client.scheduler_comm
    for _ in range(_ATTEMPTS):
        held: list[Any] = []
        try:
            _wait_for_a_worker(client, timeout)
            check_workers(client, _stores_in(graph), folder)
            held += client.scatter(list(shared.values()), hash=False) if shared else []
            futures = client.get(_link(graph, dict(zip(shared, held, strict=True))), keys, sync=False)
            held += futures_of(futures)
            _watch(client, futures_of(futures), len(graph), timeout, progress)
            results = client.gather(futures)
            progress(len(graph), len(graph))
            return results
        except KilledWorker as error:
            raise ChildProcessError(f"Workers keep dying in the task {error.task}. Give each more memory.") from None
        except Exception as error:
            if client.scheduler_comm is not scheduler or scheduler is None or scheduler.closed():
                raise ClusterError(_LOST) from None
            if not isinstance(error, CancelledError | CommClosedError | TimeoutError):
                raise
            log.warning("A worker was lost with data that the run needs. Sending the data again.")
        finally:
            for future in held:
                future.release()
    raise ClusterError(f"Workers were lost {_ATTEMPTS} times. Check their memory and time limits, then run again.")


def _link(graph: Mapping[Any, Any], futures: dict[str, Any]) -> dict[Any, Any]:
    """Tasks name the scattered data itself. Each worker that runs one then holds a copy that Dask knows of."""
    names: dict[Any, Any] = {key: future.key for key, future in futures.items()}
    users = {key: task for key, task in graph.items() if isinstance(task, Task) and task.dependencies & names.keys()}
    return {**graph, **futures, **{key: task.substitute(names) for key, task in users.items()}}


def check_workers(client: Client, stores: list[Store], folder: str | None) -> None:
    """Raise unless every worker has our version and sees the stores and the checkpoint folder."""

    def version() -> str:  # Sent as code, so that it runs where the package is absent.
        try:
            return str(__import__("kgica_dask").__version__)
        except ImportError:
            return "not installed"

    for worker, theirs in _ask_workers(client, version).items():
        if theirs != kgica_dask.__version__:
            raise ClusterError(
                f"kgica_dask is {theirs} on the worker {worker}, and {kgica_dask.__version__} here. "
                "Give the client, the scheduler and the workers one environment."
            )
    marker = folder and join(folder, f"probe-{secrets.token_hex(8)}")
    with ExitStack() as stack:
        if marker:
            write_bytes(marker, b"")
            stack.callback(remove, marker)
        for worker, unseen in _ask_workers(client, _first_unseen, stores, marker).items():
            if unseen:
                raise ClusterError(
                    f"The worker {worker} cannot see {redact(unseen)}. Put stores, --out and --checkpoints on a "
                    "shared file system or an object store, and give the workers its credentials."
                )


def _ask_workers(client: Client, function: Callable[..., Any], *args: Any) -> dict[str, Any]:
    """A worker that has just died needn't answer."""
    answers = client.run(function, *args, on_error="return")
    return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}


async def _first_unseen(stores: list[Store], marker: str | None) -> str | None:
    threadpool_limits(1)  # For the tasks of dask.array, which don't pass through Graph.task.
    for store in stores:
        with suppress(Exception):  # Each object store has its own errors for missing credentials.
            if await asyncio.to_thread(sync, store.exists("zarr.json")):
                continue
        return str(store)
    with suppress(Exception):
        if not marker or await asyncio.to_thread(read_bytes, marker) is not None:
            return None
    return marker and marker.rpartition("/")[0]


def _stores_in(graph: Mapping[Any, Any]) -> list[Store]:
    """The zarr stores that tasks read or write, however deep in their arguments."""
    stores: dict[str, Store] = {}

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Store):
                stores[str(value)] = value
                return str, ()
            return super().reducer_override(value)

    Finder(io.BytesIO()).dump(graph)
    return list(stores.values())


def _wait_for_a_worker(client: Client, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    if client.nthreads():
        return
    log.info("Waiting up to %.0f s for a worker.", timeout)
    # An adaptive cluster starts workers only when there is a task.
    demand = client.submit(int, pure=False)
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise ClusterError(
                f"No worker arrived in {timeout:.0f} s. Check the job queue and the workers' logs. Workers on other "
                "machines need the cluster setting 'interface'. To wait longer, raise 'timeout'."
            )
        time.sleep(0.1)
    demand.release()


def _watch(
    client: Client, futures: list[Any], total: int, timeout: float, progress: Callable[[int, int], None]
) -> None:
    """Return when all futures are done; raise as soon as one fails."""
    while True:
        with suppress(TimeoutError):
            wait(futures, _POLL_SECONDS)
        for future in futures:
            if future.status in ("error", "cancelled"):
                future.result()
        if all(future.status == "finished" for future in futures):
            return
        _wait_for_a_worker(client, timeout)
        progress(max(total - client.run_on_scheduler(_count_unfinished, [f.key for f in futures]), 0), total)


def _count_unfinished(keys: list[Any], dask_scheduler: Any) -> int:
    """Counted on the scheduler: a future for every task would keep every result in memory."""
    pending, seen = [dask_scheduler.tasks[key] for key in keys if key in dask_scheduler.tasks], set()
    while pending:
        task = pending.pop()
        if task not in seen and task.state not in ("memory", "released"):
            seen.add(task)
            pending += task.dependencies
    return len(seen)

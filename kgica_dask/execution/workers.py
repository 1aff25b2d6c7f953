"""Whether a cluster has workers, and whether they are fit for a graph."""

import asyncio
import io
import random
import secrets
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import zarr
from distributed import Client
from distributed.comm.addressing import get_address_host_port
from distributed.comm.core import CommClosedError
from zarr.abc.store import Store

from kgica_dask.execution import limits
from kgica_dask.execution.faults import ClusterError
from kgica_dask.execution.nodes import Tasks
from kgica_dask.storage import code
from kgica_dask.storage.locations import join, read_bytes, redact, remove, write_bytes
from kgica_dask.wording import logger

log = logger(__name__)

_PEERS_TRIED = 32
_CONNECT_SECONDS = 5.0


def count_threads(client: Client, timeout: float) -> int:
    """A cluster that we start counts as it will be when all its workers have come."""
    threads = list(wait_for_a_worker(client, timeout).values())
    return max(sum(threads), min(threads) * int(getattr(client.cluster, "most_workers", 0)))


def wait_for_a_worker(client: Client, timeout: float) -> dict[str, int]:
    """Returns the threads of each worker."""
    if threads := _ask_threads(client):
        return threads
    log.info("Waiting up to %.0f s for a worker.", timeout)
    deadline = time.monotonic() + timeout
    demand = client.submit(int, pure=False)  # An adaptive cluster starts workers only when there is a task.
    while not (threads := _ask_threads(client)):
        if refusal := getattr(client.cluster, "refusal", None):
            raise ClusterError(f"The queue rejected the job of every worker.\n{refusal}")
        if time.monotonic() > deadline:
            raise ClusterError(
                f"No worker arrived in {timeout:.0f} s. Check the job queue and the workers' logs; if the jobs are "
                f"still waiting, raise 'timeout'.{_loopback_hint(client)}"
            )
        time.sleep(0.1)
    demand.release()
    return threads


def _ask_threads(client: Client) -> dict[str, int]:
    """A pooled connection can break while the scheduler lives. The second request opens a new one."""
    with suppress(CommClosedError):
        return dict(client.nthreads())
    return dict(client.nthreads())


def _loopback_hint(client: Client) -> str:
    if client.cluster is None or "://127." not in client.cluster.scheduler_address:
        return ""
    return " The scheduler listens on loopback: workers on other machines need the cluster setting 'interface'."


def check_workers(client: Client, tasks: Tasks, folder: str | None) -> None:
    """Raise unless every worker has our code, and sees the tasks' stores and the checkpoint folder."""

    async def their_code() -> str | None:  # Sent as code, so that it runs where the package is absent.
        from importlib import import_module

        try:
            # A slow import must not stop the worker's heartbeat.
            return str((await asyncio.to_thread(import_module, "kgica_dask.storage.code")).CODE_HASH)
        except ImportError:
            return None

    for worker, theirs in _ask_workers(client, their_code).items():
        if theirs != code.CODE_HASH:
            fault = "has other code than here" if theirs else "is not installed, or is an older release,"
            raise ClusterError(
                f"kgica_dask {fault} on the worker {worker}. Give the client, the scheduler and the workers one "
                "environment, and restart workers that are older than its last change."
            )
    stores, marker = _stores_in(tasks), folder and join(folder, f"probe-{secrets.token_hex(8)}")
    if not stores and not marker:
        return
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
    for answer in answers.values():
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise answer
    return {worker: answer for worker, answer in answers.items() if not isinstance(answer, OSError)}


async def _first_unseen(stores: list[Store], marker: str | None) -> str | None:
    for store in stores:
        if not await asyncio.to_thread(_opens, store):
            return str(store)
    with suppress(Exception):
        if not marker or await asyncio.to_thread(read_bytes, marker) is not None:
            return None
    return marker and marker.rpartition("/")[0]


def _opens(store: Store) -> bool:
    for zarr_format in (3, 2):
        with suppress(Exception):  # Each object store has its own errors for missing credentials.
            zarr.open(store, mode="r", zarr_format=zarr_format)
            return True
    return False


def _stores_in(tasks: Tasks) -> list[Store]:
    """The zarr stores that tasks read or write, however deep in their arguments."""
    stores: dict[str, Store] = {}

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Store):
                stores[str(value)] = value
                return str, ()
            return super().reducer_override(value)

    Finder(io.BytesIO()).dump(tasks)
    return list(stores.values())


def broken_links(client: Client) -> set[tuple[str, str]]:
    """Pairs of live workers of which the first cannot connect to the second. None while any task runs."""
    busy = _ask_workers(client, _is_busy)
    if any(busy.values()):
        return set()
    unreached = _ask_workers(client, _unreached, sorted(busy))
    return {(worker, peer) for worker, peers in unreached.items() for peer in peers}


def _is_busy() -> bool:
    return limits.native_threads.users > 0


async def _unreached(workers: list[str], dask_worker: Any) -> list[str]:
    """A bare connection, which the peer's system accepts however busy the peer is."""

    async def fails(peer: str) -> bool:
        try:
            connecting = asyncio.open_connection(*get_address_host_port(peer))
            _, writer = await asyncio.wait_for(connecting, _CONNECT_SECONDS)
        except OSError:
            return True
        writer.close()
        return False

    peers = [each for each in workers if each != dask_worker.address and each.startswith(("tcp://", "tls://"))]
    peers = random.Random(dask_worker.address).sample(peers, min(len(peers), _PEERS_TRIED))
    failed = await asyncio.gather(*map(fails, peers))
    return [peer for peer, fault in zip(peers, failed, strict=True) if fault]

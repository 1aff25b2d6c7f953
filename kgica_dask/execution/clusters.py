"""Starting or joining a distributed cluster, through Dask's own projects."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster

from kgica_dask.errors import InputError, import_extra
from kgica_dask.execution.faults import ClusterError
from kgica_dask.execution.queues import queue_cluster
from kgica_dask.execution.security import NO_HTTP, choose_security, preloads, scheduler_options
from kgica_dask.execution.settings import QUEUES, ClusterSettings
from kgica_dask.execution.tls import keep_failures_apart
from kgica_dask.storage.locations import redact
from kgica_dask.wording import logger

log = logger(__name__)

# Dask has glibc return freed memory at once, so workers spend a third of their time faulting it in again.
# Under a memory limit that is the lesser evil.
ALLOCATOR = {f"distributed.nanny.pre-spawn-environ.MALLOC_{name}_THRESHOLD_": 2**25 for name in ("MMAP", "TRIM")}
# Dask looks at each process hundreds of times a second, which takes a twentieth of a core from each local worker.
_LESS_MONITORING = {
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.interval": "250ms",
    "distributed.worker.profile.cycle": "5s",
}
# A terminal sends Ctrl-C to the workers too. They leave it to the client, which stops them in order.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_IDLE_SECONDS = 120  # A job that is given back after Dask's 3 s may wait for hours in the queue.


@contextmanager
def connect(settings: ClusterSettings) -> Iterator[Client]:
    """Analyses inside the `with` block run on the cluster. One that we start is stopped at its end."""
    keep_failures_apart()
    with ExitStack() as stack:
        if settings.kind == "scheduler":
            client = _join(str(settings.address))
            stack.callback(_leave, client)
        else:
            client = _start(settings, stack)
        # An adaptive cluster keeps a worker that holds a result, so one stays through any pause between graphs.
        anchor = client.submit(int, pure=False)
        stack.callback(anchor.release)
        yield client


def _start(settings: ClusterSettings, stack: ExitStack) -> Client:
    stack.enter_context(dask.config.set({} if settings.memory else ALLOCATOR))
    stack.enter_context(dask.config.set(_LESS_MONITORING if settings.kind == "processes" else {}))
    try:
        cluster = stack.enter_context(make_cluster(settings))
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        # Around a misspelt option, dask-jobqueue quotes all the others, and a job's prologue may hold credentials.
        raise InputError(f"Cannot start the {settings.kind} cluster: {error.__cause__ or error}") from None
    except RuntimeError as error:
        raise ClusterError(f"Cannot start the {settings.kind} cluster: {error.__cause__ or error}") from None
    most = settings.workers or 1
    least = most if settings.min_workers is None else settings.min_workers
    cluster.most_workers = most
    if settings.kind in QUEUES:
        # Only a cluster that adapts replaces the jobs that have ended, so one of a fixed size adapts too.
        cluster.scale(least)
        cluster.adapt(minimum=least, maximum=most, interval="1s", wait_count=_IDLE_SECONDS)
    elif settings.kind == "gateway" and least < most:
        cluster.adapt(minimum=least, maximum=most)
    elif settings.kind == "gateway":
        cluster.scale(most)
    # Our scheduler is in this process, so the client reaches the workers too, and data needn't make two trips.
    client: Client = cluster.get_client() if settings.kind == "gateway" else Client(cluster, direct_to_workers=True)
    stack.enter_context(client)
    return client


def make_cluster(settings: ClusterSettings) -> AbstractContextManager[Any]:
    if settings.kind in QUEUES:
        return queue_cluster(settings)
    if settings.kind == "processes":
        return _local_cluster(settings)
    gateway = import_extra("dask_gateway", "gateway")
    cluster: AbstractContextManager[Any] = gateway.GatewayCluster(address=settings.address, **settings.options or {})
    return cluster


def _local_cluster(settings: ClusterSettings) -> LocalCluster:
    options: dict[str, Any] = {
        "n_workers": settings.workers or CPU_COUNT,
        "threads_per_worker": 1,
        "memory_limit": settings.memory or "auto",
        "interface": settings.interface,  # Without one, LocalCluster listens on loopback.
        "silence_logs": logging.ERROR,
        **(settings.options or {}),
    }
    scheduler = {"dashboard_address": options.pop("dashboard_address", None), **options.get("scheduler_kwargs", {})}
    options["scheduler_kwargs"] = scheduler_options(scheduler)
    options["security"] = choose_security(options)
    modules = preloads("worker", options.get("preload"))
    if options.get("worker_dashboard_address"):
        modules.remove(NO_HTTP)
    options["preload"] = [*modules, _IGNORE_CTRL_C]
    return LocalCluster(**options)


def _join(address: str) -> Client:
    timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    is_file = "://" not in address and not address.rpartition(":")[2].isdecimal()
    deadline = time.monotonic() + timeout
    if is_file and not os.path.isfile(address):
        log.info("Waiting up to %.0f s for the scheduler file %s.", timeout, address)
    while is_file and not os.path.isfile(address):  # Dask would wait for ever.
        if time.monotonic() > deadline:
            raise ClusterError(f"There is no scheduler file {address}. An address looks like tcp://host:8786.")
        time.sleep(0.2)
    try:
        return Client(scheduler_file=address) if is_file else Client(address)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ClusterError(f"Cannot reach the scheduler at {redact(address)}: {error}") from None


def _leave(client: Client) -> None:
    """A client that is looking for a lost scheduler would log tracebacks as it closes."""
    logger = logging.getLogger("distributed.client")
    logger.disabled = client.status != "running"
    client.close()
    logger.disabled = False

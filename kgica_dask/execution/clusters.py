"""Starting or joining a distributed cluster, through Dask's own projects."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, LocalCluster, Security

from kgica_dask.errors import InputError, import_extra
from kgica_dask.execution.graph import ClusterError
from kgica_dask.execution.settings import QUEUES, ClusterSettings
from kgica_dask.storage.locations import redact
from kgica_dask.wording import logger

log = logger(__name__)

LOOPBACK = "127.0.0.1"
# Dask has glibc return freed memory at once, so workers spend a third of their time faulting it in again.
# Under a memory limit that is the lesser evil.
_ALLOCATOR = {f"distributed.nanny.pre-spawn-environ.MALLOC_{name}_THRESHOLD_": 2**25 for name in ("MMAP", "TRIM")}


@contextmanager
def connect(settings: ClusterSettings) -> Iterator[Client]:
    """Analyses inside the `with` block run on the cluster. One that we start is stopped at its end."""
    with ExitStack() as stack:
        if settings.kind == "scheduler":
            client = _join(str(settings.address))
            stack.callback(_leave, client)
            yield client
            return
        stack.enter_context(dask.config.set({} if settings.memory else _ALLOCATOR))
        try:
            cluster = stack.enter_context(make_cluster(settings))
        except (TypeError, ValueError) as error:
            # Dask-jobqueue goes on to quote every option, and a job's prologue may hold credentials.
            reason = str(error).partition(" Very likely")[0]
            raise InputError(f"Cannot start the {settings.kind} cluster: {reason}") from None
        if settings.min_workers is not None:
            cluster.adapt(minimum=settings.min_workers, maximum=settings.workers or 1)
        elif settings.kind != "processes":
            cluster.scale(settings.workers or 1)
        yield stack.enter_context(cluster.get_client() if settings.kind == "gateway" else Client(cluster))


def make_cluster(settings: ClusterSettings) -> Any:
    options = settings.options or {}
    if settings.kind == "gateway":
        return import_extra("dask_gateway", "gateway").GatewayCluster(address=settings.address, **options)
    # Dask's defaults are every interface. The dashboard has no password, so it stays on loopback in any case.
    interface = settings.interface or dask.config.get(f"jobqueue.{settings.kind}.interface", None)
    listen = {"interface": interface} if interface else {"host": LOOPBACK}
    dashboard = {"dashboard_address": f"{LOOPBACK}:0"}
    security = {"security": Security(), "protocol": "tls://"} if Security().require_encryption else {}
    if settings.kind == "processes":
        own = {"n_workers": settings.workers or CPU_COUNT, "memory_limit": settings.memory or "auto"}
        own |= {"threads_per_worker": 1, "worker_dashboard_address": f"{LOOPBACK}:0", "silence_logs": logging.ERROR}
        # A terminal sends Ctrl-C to the workers too. They leave it to the client, which stops them in order.
        own["preload"] = ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"]
        return LocalCluster(**own | listen | dashboard | security | options)
    own = {name: getattr(settings, name) for name in ("memory", "queue", "walltime", "interface")}
    own |= {"cores": settings.cores or 1, "processes": 1, "job_name": "kgica"}
    if settings.account:
        own["project" if settings.kind in ("sge", "lsf") else "account"] = settings.account
    worker = ["--dashboard-address", f"{LOOPBACK}:0", *([] if interface else ["--host", LOOPBACK])]
    configured = dask.config.get(f"jobqueue.{settings.kind}.worker-extra-args", None) or []
    merged = {
        "scheduler_options": listen | dashboard | options.get("scheduler_options", {}),
        "worker_extra_args": [*worker, *options.get("worker_extra_args", configured)],
    }
    return getattr(import_extra("dask_jobqueue", "jobqueue"), QUEUES[settings.kind])(
        **own | security | options | merged
    )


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

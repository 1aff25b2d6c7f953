"""Workers as jobs of SLURM, PBS, SGE or LSF, through dask-jobqueue."""

import asyncio
import math
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.config
from dask.utils import parse_bytes
from distributed import Security
from distributed.core import Status

from kgica_dask.errors import import_extra
from kgica_dask.execution.security import LOOPBACK, choose_security, in_files, preloads, scheduler_options
from kgica_dask.execution.settings import QUEUES, ClusterSettings
from kgica_dask.wording import logger

log = logger(__name__)

_RESUBMIT_SECONDS = 30.0
_LEAST_MARGIN_SECONDS = 20.0


@contextmanager
def queue_cluster(settings: ClusterSettings) -> Iterator[Any]:
    """A scheduler in this process, with no jobs yet."""
    cluster_class = _cluster_class(getattr(import_extra("dask_jobqueue", "jobqueue"), QUEUES[settings.kind]))
    options = _job_options(settings) | (settings.options or {})

    def chosen(name: str) -> Any:
        """An option of ours or the user's, or else the site's."""
        site = options.get("config_name", settings.kind)
        return options.get(name) or dask.config.get(f"jobqueue.{site}.{name}", None)

    scheduler = dask.config.get(f"jobqueue.{settings.kind}.scheduler-options", None) or {}
    given = options.get("scheduler_options", {})
    if given.keys() & {"host", "interface"} or options["interface"]:  # Dask takes only one of the two.
        scheduler = {name: value for name, value in scheduler.items() if name not in ("host", "interface")}
    scheduler = scheduler | given
    # Dask's default is every interface. Where only the scheduler's is named, a worker listens where it reaches that.
    is_local = not chosen("interface") and not scheduler.keys() & {"host", "interface"}
    worker = list(chosen("worker_extra_args") or [])
    if is_local:
        scheduler["host"] = LOOPBACK
        worker = ["--host", LOOPBACK, *worker]
    if not _names(worker, "--dashboard-address"):
        worker += ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        worker += [word for module in preloads("worker") for word in ("--preload", shlex.quote(module))]
    if not _names(worker, "--lifetime") and not dask.config.get("distributed.worker.lifetime.duration"):
        worker += _lifetime(settings.kind, str(chosen("walltime")))
    if settings.kind == "sge":
        options |= _sge_requests(settings, chosen("resource_spec"), chosen("job_extra_directives") or [])

    folder = os.path.expanduser(os.path.expandvars(chosen("shared_temp_directory") or "."))
    with in_files(choose_security(options), folder) as security:
        options |= {"security": security, "scheduler_options": scheduler_options(scheduler)}
        with cluster_class(**options | {"worker_extra_args": worker}) as cluster:
            yield cluster


def _job_options(settings: ClusterSettings) -> dict[str, Any]:
    options = {name: getattr(settings, name) for name in ("memory", "queue", "walltime", "interface")}
    if settings.account:
        options["project" if settings.kind in ("sge", "lsf") else "account"] = settings.account
    return options | {"cores": settings.cores or 1, "processes": 1, "job_name": "kgica"}


def _names(arguments: list[str], option: str) -> bool:
    return option in re.split(r"[\s=]", " ".join(map(str, arguments)))


def _lifetime(kind: str, walltime: str) -> list[str]:
    """Workers hand their results over and leave before the queue kills them, and not all at once."""
    seconds = walltime_seconds(kind, walltime)
    if seconds is None:
        return []
    margin = min(max(0.1 * seconds, _LEAST_MARGIN_SECONDS), seconds / 2)  # To start up, and to leave.
    stagger = 0.05 * seconds
    return ["--lifetime", f"{seconds - margin - stagger:.0f}s", "--lifetime-stagger", f"{stagger:.0f}s"]


def walltime_seconds(kind: str, walltime: str) -> int | None:
    """Each queue reads "10" and "10:00" in its own way. None for no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", walltime)
    if not match:
        return None
    days, parts = match[1], [int(part) for part in match[2].split(":")]
    if days or len(parts) == 3:
        units = [3600, 60, 1][: len(parts)]
    elif kind == "lsf":
        units = [3600, 60][-len(parts) :]
    elif kind == "slurm":
        units = [60, 1][: len(parts)]
    else:
        units = [60, 1][-len(parts) :]
    return 86_400 * int(days or 0) + sum(part * unit for part, unit in zip(parts, units, strict=True)) or None


def _sge_requests(settings: ClusterSettings, resources: str | None, directives: list[str]) -> dict[str, Any]:
    """Dask-jobqueue asks SGE for nothing. These are the usual names; a site's own settings come first."""
    cores = settings.cores or 1
    megabytes_per_core = math.ceil(parse_bytes(str(settings.memory)) / cores / 2**20)
    if cores > 1 and not _names(directives, "-pe"):
        directives = [*directives, f"-pe smp {cores}"]
    return {"resource_spec": resources or f"mem_free={megabytes_per_core}M", "job_extra_directives": directives}


def _cluster_class(base: Any) -> Any:
    """Dask-jobqueue's class for a queue, with jobs that tell when they are rejected."""

    class Job(base.job_cls):  # type: ignore[misc]
        refusal: str | None = None
        resubmitting: asyncio.Task[None] | None = None

        def __init__(self, *args: Any, security: Security | None, worker_extra_args: list[str], **options: Any) -> None:
            # Dask-jobqueue would put the paths into the script without quotes.
            files = security.get_tls_config_for_role("worker") if security else {}
            named = {f"--tls-{part.replace('_', '-')}": files.get(part) for part in ("ca_file", "cert", "key")}
            tls = [word for option, path in named.items() if path for word in (option, shlex.quote(path))]
            super().__init__(*args, worker_extra_args=[*worker_extra_args, *tls], **options)

        async def start(self) -> None:
            try:
                await super().start()
                self.refusal = None
            except (RuntimeError, OSError) as error:
                # A queue may take only so many jobs at a time, so the others go on and this one tries again.
                if self.refusal is None:
                    log.info("The queue rejected the job %s.", self.name)
                self.refusal, self.status = str(error).strip(), Status.running
                self.resubmitting = asyncio.create_task(self.start_later())

        async def start_later(self) -> None:
            await asyncio.sleep(_RESUBMIT_SECONDS)
            await self.start()

        async def close(self) -> None:
            if self.resubmitting:
                self.resubmitting.cancel()
            await super().close()
            self.status = Status.closed

    class Cluster(base):  # type: ignore[misc]
        job_cls = Job

        @property
        def refusal(self) -> str | None:
            """The queue's answer, if it has rejected every job."""
            refusals = [job.refusal for job in list(self.workers.values())]
            return refusals[0] if refusals and all(refusals) else None

    Cluster.__name__ = base.__name__  # Workers are named after it.
    return Cluster

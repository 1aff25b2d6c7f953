"""Running an analysis for a command: the cluster, progress and messages."""

import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kgica_dask.cli.options import RunOptions
from kgica_dask.errors import InputError
from kgica_dask.execution.garbage import lasting_objects
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.settings import Request

if TYPE_CHECKING:
    from kgica_dask.execution.aside import Aside
    from kgica_dask.execution.graph import Execution

log = logging.getLogger("kgica_dask")

_BAR_AFTER_SECONDS = 0.5
_LOG_EVERY_SECONDS = 30.0


@contextmanager
def running(run: RunOptions) -> Iterator[Execution]:
    """Connect to the scheduler, and show messages and progress on standard error."""
    from kgica_dask.execution.graph import Execution

    with messages(run.quiet) as progress, ExitStack() as stack:
        execution = Execution(workers=run.workers, checkpoints=run.checkpoints, progress=progress)
        if run.scheduler:
            from kgica_dask.execution.clusters import connect

            stack.enter_context(connect(cluster_settings(run.scheduler, run.workers)))
        yield execution


def cluster_settings(scheduler: str, workers: int | None) -> ClusterSettings:
    if scheduler == "processes":
        return ClusterSettings(kind="processes", workers=workers)
    return ClusterSettings(kind="scheduler", address=scheduler)


def run_command(name: str, request: Request, out: str, run: RunOptions) -> None:
    """Run an analysis into its output folder, and print its answer."""
    with ExitStack() as stack:
        with lasting_objects():
            painter = _start_painter(name, run, stack)
            from kgica_dask.workflow.folder import run_request
            from kgica_dask.workflow.registry import find_analysis

            analysis = find_analysis(name)
        request = replace(request, execution=stack.enter_context(running(run)))
        result = run_request(analysis, request, out, report=run.report, overwrite=run.overwrite, painter=painter)
    log.info("%s\nResults are in %s", analysis.headline(result), out)


def _start_painter(name: str, run: RunOptions, stack: ExitStack) -> Aside | None:
    """A process for the report. It imports matplotlib during our own imports, and draws while we make the store."""
    from kgica_dask.execution.aside import Aside, has_spare_core

    if not run.report or not has_spare_core(run.workers):
        return None
    return stack.enter_context(closing(Aside("kgica_dask.report.page:ready_renderer", name)))


@contextmanager
def messages(quiet: bool, *, times: bool = False) -> Iterator[Callable[[str, int, int], None] | None]:
    """Log without credentials, and end on a plain message for a fault of the machine. Yields the progress display."""
    from kgica_dask.storage.locations import redact

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            print(redact(self.format(record)), file=sys.stderr)  # A progress bar replaces sys.stderr for a while.

    log.handlers = [Handler()]
    log.handlers[0].setFormatter(logging.Formatter("%(asctime)s %(message)s" if times else None, "%Y-%m-%d %H:%M:%S"))
    log.setLevel(logging.ERROR if quiet else logging.INFO)
    # Queues and Kubernetes end a job with SIGTERM. Treated as Ctrl-C, it frees the lock and stops our cluster.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    progress = _Progress()
    try:
        with progress.bar:
            yield None if quiet else progress
    except InputError as error:
        raise InputError(redact(str(error))) from None
    except Exception as error:
        # S3's client has its own errors for missing credentials and unreachable servers.
        if not isinstance(error, OSError) and not type(error).__module__.startswith("botocore"):
            raise
        log.error("Error: %s", error)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        log.error("Interrupted. Run the same command again to resume.")
        raise SystemExit(1) from None
    finally:
        signal.signal(signal.SIGTERM, previous)


class _Progress:
    """A bar on a terminal; elsewhere, a line now and then. Short steps show nothing."""

    def __init__(self) -> None:
        self.bar = ExitStack()
        self.update: Callable[..., None] | None = None
        self.label, self.since = "", 0.0

    def __call__(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if label != self.label or done == total:
            self.bar.close()
            self.label, self.since, self.update = "" if done == total else label, now, None
        elif self.update:
            self.update(completed=done, total=total)
        elif sys.stderr.isatty() and now - self.since > _BAR_AFTER_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = self.bar.enter_context(Progress(console=Console(stderr=True), transient=True))
            self.update = partial(bar.update, bar.add_task(label, completed=done, total=total))
        elif now - self.since > _LOG_EVERY_SECONDS:
            log.info("%s: %d of %d tasks done.", label, done, total)
            self.since = now

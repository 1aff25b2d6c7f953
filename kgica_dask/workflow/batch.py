"""Running a batch: what is finished is skipped, and one failure doesn't stop the rest."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any

import kgica_dask
from kgica_dask.errors import InputError, import_extra
from kgica_dask.execution.graph import ClusterError, Execution
from kgica_dask.motifs.settings import ScanRequest
from kgica_dask.storage.locations import join, list_names, redact, remove, remove_if_empty
from kgica_dask.storage.lock import is_locked, locked
from kgica_dask.storage.provenance import provenance
from kgica_dask.storage.state import (
    CHECKPOINTS,
    LOCK,
    REPORT,
    WORK,
    Status,
    changed_tables,
    folder_status,
    read_attributes,
    read_json,
    read_summary,
    write_json,
)
from kgica_dask.storage.store import check_store
from kgica_dask.wording import logger
from kgica_dask.workflow.description import Batch, Job, read_batch
from kgica_dask.workflow.folder import run_request
from kgica_dask.workflow.registry import find_analysis

log = logger(__name__)

RECORD, PERFORMANCE = "batch.json", "performance.html"


def run_batch(
    source: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    progress: Callable[[str, int, int], None] | None = None,
    **changes: Any,
) -> dict[str, Status]:
    """Run the analyses of a TOML file, and return how each ended.

    `changes` replace the file's `out`, `seed`, `report`, `checkpoints`, `cluster` or `workers`.
    """
    batch = read_batch(source, **changes)
    if batch.performance_report:
        import_extra("bokeh", "dashboard")
    with locked(join(batch.out, LOCK), batch.out) as check_lock, ExitStack() as stack:
        runner = _Runner(batch, overwrite, progress, stack)
        for number, job in enumerate(batch.jobs, 1):
            check_lock()
            runner.run(job, f"[{number}/{len(batch.jobs)}] {job.name}")
        if all(status.state == "finished" for status in runner.statuses.values()):
            remove(join(batch.out, CHECKPOINTS))
    remove_if_empty(join(batch.out, WORK))
    return runner.statuses


def read_status(folder: str | os.PathLike[str]) -> dict[str, Status]:
    """The state of a batch's analyses, or of the one analysis in an output folder."""
    out = os.fspath(folder)
    record = read_json(join(out, RECORD))
    if "analyses" not in record:
        if (status := folder_status(out)).state == "waiting":
            raise InputError(f"{redact(out)} holds no analysis and no batch.")
        return {redact(out): status}
    statuses, alive = {}, is_locked(join(out, LOCK))
    for name, entry in record["analyses"].items():
        statuses[name] = Status(**entry["status"])
        if statuses[name].state == "finished":
            statuses[name] = _check_output(join(out, name), entry["kind"])
        elif statuses[name].state == "running" and not alive:
            statuses[name] = Status("interrupted")
    return statuses


def is_done(batch: Batch, job: Job) -> bool:
    """Whether this version has finished the job, with the same inputs and settings, and its files are whole."""
    url = join(batch.out, job.name)
    held = read_attributes(url) if job.kind == "motifs" else read_summary(url)
    return (
        held.get("request") == provenance(job.kind, job.request)["request"]
        and held["versions"]["kgica_dask"] == kgica_dask.__version__
        and (job.kind == "motifs" or not batch.report or REPORT in list_names(url))
        and _check_output(url, job.kind).state == "finished"
    )


def _check_output(url: str, kind: str) -> Status:
    if kind != "motifs":
        return folder_status(url)
    try:
        check_store(url, kind)
    except InputError as error:
        return Status("damaged", str(error))
    return Status("finished")


class _Runner:
    def __init__(
        self, batch: Batch, overwrite: bool, progress: Callable[[str, int, int], None] | None, stack: ExitStack
    ) -> None:
        self.batch, self.overwrite = batch, overwrite
        self.statuses = {job.name: Status("waiting") for job in batch.jobs}
        self.execution = Execution(
            workers=batch.cluster.workers,
            checkpoints=batch.checkpoints or join(batch.out, CHECKPOINTS),
            progress=progress,
            timeout=batch.cluster.timeout,
        )
        # A batch with nothing to do queues no jobs.
        self.start_cluster = cache(partial(_start_cluster, batch, stack))
        owner = read_json(join(batch.out, RECORD)).get("batch")
        if RECORD in list_names(batch.out) and owner != batch.name and not overwrite:
            raise InputError(f"{redact(batch.out)} holds another batch. Choose another 'out', or pass --overwrite.")

    def run(self, job: Job, title: str) -> None:
        if failed := [name for name in job.needs if self.statuses[name].state != "finished"]:
            self._fail(job, title, f"It needs {failed[0]}, which failed.", self.statuses[failed[0]].bad_input)
        elif is_done(self.batch, job):
            log.info("%s: unchanged, skipped.", title)
            self._record(job, Status("finished", "unchanged"))
        else:
            log.info("%s: started.", title)
            self._record(job, Status("running"))
            self.start_cluster()
            try:
                log.info("%s: finished. %s", title, self._compute(job))
            except Exception as error:
                plain = isinstance(error, InputError | OSError)
                self._fail(job, title, str(error) if plain else repr(error), isinstance(error, InputError), not plain)
                if isinstance(error, ClusterError):  # Every other analysis would fail in the same way.
                    raise
            else:
                self._record(job, Status("finished"))

    def _compute(self, job: Job) -> str:
        out = join(self.batch.out, job.name)
        request = replace(job.request, execution=self.execution)
        if isinstance(request, ScanRequest):
            from kgica_dask.motifs.scan import scan

            scan(replace(request, out=out, overwrite=True))
            return ""
        # A batch replaces its own outdated results, but not a table that somebody has edited.
        overwrite = self.overwrite or not changed_tables(out)
        analysis = find_analysis(job.kind)
        result = run_request(analysis, request, out, report=self.batch.report, overwrite=overwrite)
        return analysis.headline(result).partition("\n")[0]

    def _fail(self, job: Job, title: str, reason: str, bad_input: bool, traceback: bool = False) -> None:
        log.error("%s: failed. %s", title, reason, exc_info=traceback)
        self._record(job, Status("failed", redact(reason), bad_input))

    def _record(self, job: Job, status: Status) -> None:
        self.statuses[job.name] = status
        analyses = {
            each.name: {"kind": each.kind, "status": asdict(self.statuses[each.name])} for each in self.batch.jobs
        }
        write_json(join(self.batch.out, RECORD), {"batch": self.batch.name, "analyses": analyses})


def _start_cluster(batch: Batch, stack: ExitStack) -> None:
    if batch.cluster.kind == "threads":
        return
    from distributed import performance_report

    from kgica_dask.execution.clusters import connect

    stack.enter_context(connect(batch.cluster))
    if batch.performance_report:
        stack.enter_context(performance_report(join(batch.out, PERFORMANCE), mode="inline"))

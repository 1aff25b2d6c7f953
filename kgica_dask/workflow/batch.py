"""Running a batch: what is finished is skipped, and one failure doesn't stop the rest."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from kgica_dask.errors import InputError, import_extra
from kgica_dask.execution.graph import ClusterError, Execution
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.storage import checkpoints
from kgica_dask.storage.batch_folder import RECORD, BatchPlace, claimed_batch
from kgica_dask.storage.locations import join, read_json, redact
from kgica_dask.storage.lock import is_locked
from kgica_dask.storage.state import Status, folder_status
from kgica_dask.wording import logger
from kgica_dask.workflow.description import Batch, Changes, Job, read_batch
from kgica_dask.workflow.jobs import Outcome, failure, is_done, output_status, run_job

log = logger(__name__)

Progress = Callable[[str, int, int], None]


def run_batch(
    source: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    report: bool | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    cluster: ClusterSettings | dict[str, object] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Status]:
    """Run the analyses that a TOML file describes. Those that are finished and unchanged are skipped.

    Parameters
    ----------
    source : path or URL
        The batch file.
    out, seed, report, checkpoints : optional
        In place of the file's keys of these names.
    cluster : dict, optional
        In place of the file's [cluster] table.
    workers : int, optional
        In place of the cluster's number of workers.
    overwrite : bool, default False
        Also replace results that were edited, run by hand or written by another batch.
    progress : callable, optional
        Called with a label, the tasks done and the tasks in all.

    Returns
    -------
    dict
        For each analysis, by its folder's name, a status with `state`, `detail` and `bad_input`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("batch.toml").write_text(f'''
    ... out = "results"
    ... datasets.cells = "expression.tsv"
    ... pools.module = {list(known)}
    ... rank.method = "correlation"
    ... ''')
    >>> run_batch("batch.toml", report=False)["rank/cells/module"].state
    'finished'
    """
    batch = read_batch(source, Changes(out, seed, report, checkpoints, cluster, workers))
    if batch.performance_report:
        import_extra("bokeh", "dashboard")
    with claimed_batch(batch.out, batch.source, overwrite=overwrite, performance=batch.performance_report) as folder:
        return _Runner(batch, folder, progress).run()


def read_status(folder: str | os.PathLike[str]) -> dict[str, Status]:
    """Say what is finished, running, failed or damaged. Every result is read against its hashes.

    Parameters
    ----------
    folder : path or URL
        A batch's folder, or the output folder of one analysis.

    Returns
    -------
    dict
        For each analysis, by its folder's name, a status with `state` and `detail`.

    Examples
    --------
    >>> save_result(rank_genes(expression, known, method="correlation"), "ranked", report=False)
    >>> read_status("ranked")["ranked"].state
    'finished'
    """
    out = os.fspath(folder)
    record = read_json(join(out, RECORD)) if out else {}
    if "analyses" not in record:
        if not out or (status := folder_status(out)).state == "waiting":
            raise InputError(f"'{redact(out)}' holds no analysis and no batch.")
        return {redact(out): status}
    statuses, alive = {}, is_locked(out)
    for name, entry in record["analyses"].items():
        statuses[name] = Status(**entry["status"])
        if statuses[name].state == "finished":
            statuses[name] = output_status(join(out, name), entry["kind"])
        elif statuses[name].state == "running" and not alive:
            statuses[name] = Status("interrupted")
    return statuses


class _Runner:
    def __init__(self, batch: Batch, folder: BatchPlace, progress: Progress | None) -> None:
        self.batch, self.folder = batch, folder
        self.statuses = {job.name: Status("waiting") for job in batch.jobs}
        self.execution = Execution(
            workers=batch.cluster.workers,
            checkpoints=batch.checkpoints or folder.place.checkpoints,
            progress=progress,
            timeout=batch.cluster.timeout,
        )

    def run(self) -> dict[str, Status]:
        with ExitStack() as stack:
            started = False
            for job in self.batch.jobs:
                writer = self.folder.record.writer(job.name)
                if failed := [name for name in job.needs if self.statuses[name].state != "finished"]:
                    reason = f"It needs {failed[0]}, which failed."
                    self._end(job, failure(reason, bad_input=self.statuses[failed[0]].bad_input))
                elif is_done(job, writer):
                    self._end(job, Outcome(Status("finished", "unchanged")))
                else:
                    log.info("%s: started.", job.name)
                    self._record(job, Status("running"))
                    if not started:
                        stack.enter_context(_cluster(self.batch, self.folder))
                        started = True
                    try:
                        self._end(job, run_job(job, writer, self.execution))
                    except ClusterError as error:
                        self._end(job, failure(str(error)))
                        raise
        if self.batch.checkpoints:
            checkpoints.pack(self.batch.checkpoints)
        if all(status.state == "finished" for status in self.statuses.values()):
            checkpoints.clear(self.folder.place.checkpoints)
        return self.statuses

    def _end(self, job: Job, outcome: Outcome) -> None:
        self._record(job, outcome.status)
        ended = sum(status.state in ("finished", "failed") for status in self.statuses.values())
        title = f"[{ended}/{len(self.statuses)}] {job.name}"
        if outcome.status.state == "failed":
            log.error("%s: failed. %s", title, outcome.message)
        elif outcome.status.detail == "unchanged":
            log.info("%s: unchanged, skipped.", title)
        else:
            log.info("%s: finished. %s", title, outcome.message)

    def _record(self, job: Job, status: Status) -> None:
        self.statuses[job.name] = status
        self.folder.note(
            {job.name: {"kind": job.kind, "status": asdict(self.statuses[job.name])} for job in self.batch.jobs}
        )


@contextmanager
def _cluster(batch: Batch, folder: BatchPlace) -> Iterator[None]:
    if batch.cluster.kind == "threads":
        yield
        return
    from distributed import performance_report

    from kgica_dask.execution.clusters import connect

    with connect(batch.cluster):
        if not batch.performance_report:
            yield
            return
        with TemporaryDirectory() as scratch:
            page = Path(scratch, "performance.html")
            with performance_report(str(page), mode="inline"):
                yield
            folder.add_performance(page.read_bytes())

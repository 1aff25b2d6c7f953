"""Running a batch: what is finished is skipped, and one failure doesn't stop the rest."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from kgica_dask.errors import InputError, import_extra
from kgica_dask.execution.graph import Execution
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.storage import checkpoints
from kgica_dask.storage.batch_folder import RECORD, BatchPlace, claimed_batch
from kgica_dask.storage.locations import join, list_names, read_json, redact
from kgica_dask.storage.lock import is_locked
from kgica_dask.storage.state import Status, folder_status, read_journal
from kgica_dask.wording import logger
from kgica_dask.workflow.blocks import Job
from kgica_dask.workflow.description import Batch, Changes, read_batch
from kgica_dask.workflow.jobs import UNCHANGED, Outcome, is_done, output_status
from kgica_dask.workflow.schedule import Schedule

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
        return _Runner(batch, folder).run(progress)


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
        elif statuses[name].state == "waiting" and (is_locked(join(out, name)) or read_journal(join(out, name))):
            statuses[name] = folder_status(join(out, name))  # Only its folder shows that a worker has taken it.
    return statuses


class _Runner:
    """Keeps the log and batch.json up to date."""

    def __init__(self, batch: Batch, folder: BatchPlace) -> None:
        self.batch, self.folder = batch, folder
        self.statuses = {job.name: Status("waiting") for job in batch.jobs}
        self.n_ended = 0
        self.next_note = 0.0

    def run(self, progress: Progress | None) -> dict[str, Status]:
        batch, record = self.batch, self.folder.record
        # A batch with nothing to do queues no jobs. Once there is work, the workers check the rest.
        done = list(takewhile(lambda job: is_done(job, record.writer(job.name)), batch.jobs))
        for job in done:
            self._ended(job, UNCHANGED)
        self._note()
        if rest := batch.jobs[len(done) :]:
            execution = Execution(batch.cluster.workers, batch.checkpoints, progress, batch.cluster.timeout)
            try:
                with _cluster(batch, self.folder):
                    Schedule(batch, record, execution, self._started, self._ended).run(rest)
            finally:
                self._note()
        if batch.checkpoints:
            checkpoints.pack(batch.checkpoints)
        if all(status.state == "finished" for status in self.statuses.values()):
            shared = self.folder.place.checkpoints
            for name in list_names(shared):
                checkpoints.clear(join(shared, name))
            checkpoints.clear(shared)
        return self.statuses

    def _started(self, job: Job) -> None:
        log.info("%s: started.", job.name)
        self.statuses[job.name] = Status("running")
        self._note()

    def _ended(self, job: Job, outcome: Outcome) -> None:
        self.statuses[job.name] = outcome.status
        self.n_ended += 1
        title = f"[{self.n_ended}/{len(self.statuses)}] {job.name}"
        for note in outcome.notes:
            log.info("%s: %s", job.name, note)
        if outcome.status.state == "failed":
            log.error("%s: failed. %s", title, outcome.message)
        elif outcome == UNCHANGED:
            log.info("%s: unchanged, skipped.", title)
        else:
            log.info("%s: finished. %s", title, outcome.message)
        if time.monotonic() > self.next_note:
            self._note()

    def _note(self) -> None:
        """The record of a large batch is long, so writing it gets no more than a twentieth of the time."""
        started = time.monotonic()
        entries = {job.name: {"kind": job.kind, "status": vars(self.statuses[job.name])} for job in self.batch.jobs}
        self.folder.note(entries)
        self.next_note = started + 20 * (time.monotonic() - started)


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

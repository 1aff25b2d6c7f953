"""One analysis of a batch: whether it is done, and doing it."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kgica_dask.compendium.settings import IndexRequest
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import ClusterError, Execution
from kgica_dask.motifs.settings import ScanRequest
from kgica_dask.storage.claim import CHECKPOINTS, Writer
from kgica_dask.storage.code import CODE_HASH
from kgica_dask.storage.locations import join, list_names, redact
from kgica_dask.storage.provenance import provenance
from kgica_dask.storage.state import REPORT, Status, folder_status, read_attributes, read_summary, store_status
from kgica_dask.workflow.blocks import Job
from kgica_dask.workflow.description import Batch
from kgica_dask.workflow.folder import write_result
from kgica_dask.workflow.registry import STORES, find_analysis


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    """The answer in a sentence, or why there is none."""
    notes: tuple[str, ...] = ()
    is_usable: bool = True
    """An index that lacks a study has failed, but the jobs that need it go on."""


UNCHANGED = Outcome(Status("finished", "unchanged"))


def is_done(job: Job, writer: Writer) -> bool:
    """Whether this code has finished the job, with the same inputs and settings, and its files are whole."""
    try:
        held = read_attributes(job.out) if job.kind in STORES else read_summary(job.out)
        if not held or (writer.overwrite and held.get("owner") != writer.owner):
            return False
        if isinstance(job.request, IndexRequest):
            from kgica_dask.compendium.build import is_current

            return is_current(job.request, job.out)
        return (
            held.get("versions", {}).get("code") == CODE_HASH
            and (not job.report or REPORT in list_names(job.out))
            and held["request"] == provenance(job.kind, job.request)["request"]
            and output_status(job.out, job.kind).state == "finished"
        )
    except InputError, OSError:  # Running it will tell what is wrong, and stop no other job.
        return False


def checkpoints_of(batch: Batch, job: Job) -> str:
    """Jobs on one data set share a folder. One folder for all would be listed anew by every job."""
    if batch.checkpoints:
        return batch.checkpoints
    return join(batch.out, CHECKPOINTS, job.shares) if job.shares else join(job.out, CHECKPOINTS)


def output_status(url: str, kind: str) -> Status:
    return store_status(url, kind) if kind in STORES else folder_status(url)


def run_job(job: Job, writer: Writer, execution: Execution) -> Outcome:
    """A failure is returned. Only that of the cluster is raised, since every other job would meet it too."""
    try:
        return _compute(job, writer, execution)
    except ClusterError:
        raise
    except (InputError, OSError) as error:
        return failure(str(error), bad_input=isinstance(error, InputError))
    except Exception as error:
        return replace(failure(repr(error)), message=traceback.format_exc())


def blocked_by(job: Job, outcomes: Mapping[str, Outcome]) -> Outcome | None:
    """The failure of a job that needs one that failed."""
    for name in job.needs:
        if not (needed := outcomes.get(name, UNCHANGED)).is_usable:
            return failure(f"It needs {name}, which failed.", bad_input=needed.status.bad_input)
    return None


def failure(reason: str, *, bad_input: bool = False) -> Outcome:
    return Outcome(Status("failed", redact(reason), bad_input), reason, is_usable=False)


def _compute(job: Job, writer: Writer, execution: Execution) -> Outcome:
    request = replace(job.request, execution=execution)
    if isinstance(request, ScanRequest):
        from kgica_dask.motifs.scan import write_scan

        write_scan(request, job.out, writer)
        return Outcome(Status("finished"))
    if isinstance(request, IndexRequest):
        from kgica_dask.compendium.build import build

        writer.admit_index(job.out)
        index = build(request, job.out, owner=writer.owner, overwrite=writer.overwrite)
        if index.failed:
            return replace(failure(f"These studies were left out: {listing(index.failed)}."), is_usable=True)
        return Outcome(Status("finished"), _first_line(index.headline()))
    analysis = find_analysis(job.kind)
    result = write_result(analysis, request, job.out, writer, report=job.report)
    return Outcome(Status("finished"), _first_line(analysis.headline(result)), tuple(result.attrs["notes"]))


def _first_line(text: str) -> str:
    return text.partition("\n")[0]

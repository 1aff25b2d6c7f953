"""One analysis of a batch: whether it is done, and doing it."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import ClusterError, Execution
from kgica_dask.motifs.settings import ScanRequest
from kgica_dask.storage.claim import CHECKPOINTS, Writer
from kgica_dask.storage.code import CODE_HASH
from kgica_dask.storage.locations import join, list_names, redact
from kgica_dask.storage.provenance import provenance
from kgica_dask.storage.state import REPORT, Status, folder_status, read_attributes, read_summary, store_status
from kgica_dask.workflow.description import Batch, Job
from kgica_dask.workflow.folder import write_result
from kgica_dask.workflow.registry import find_analysis


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    """The answer in a sentence, or why there is none."""
    notes: tuple[str, ...] = ()


UNCHANGED = Outcome(Status("finished", "unchanged"))


def is_done(job: Job, writer: Writer) -> bool:
    """Whether this code has finished the job, with the same inputs and settings, and its files are whole."""
    held = read_attributes(job.out) if job.kind == "motifs" else read_summary(job.out)
    if held.get("versions", {}).get("code") != CODE_HASH or (writer.overwrite and held.get("owner") != writer.owner):
        return False
    if job.report and REPORT not in list_names(job.out):
        return False
    try:
        is_same = held["request"] == provenance(job.kind, job.request)["request"]
    except (InputError, OSError):  # Running it will tell what is wrong, and stop no other job.
        return False
    return is_same and output_status(job.out, job.kind).state == "finished"


def checkpoints_of(batch: Batch, job: Job) -> str:
    """Jobs on one data set share a folder. One folder for all would be listed anew by every job."""
    return batch.checkpoints or (join(batch.out, CHECKPOINTS, job.shares) if job.shares else join(job.out, CHECKPOINTS))


def output_status(url: str, kind: str) -> Status:
    return store_status(url, kind) if kind == "motifs" else folder_status(url)


def run_job(job: Job, writer: Writer, execution: Execution) -> Outcome:
    """A failure is returned. Only that of the cluster is raised, since every other job would meet it too."""
    try:
        return _compute(job, writer, execution)
    except ClusterError:
        raise
    except (InputError, OSError) as error:
        return failure(str(error), bad_input=isinstance(error, InputError))
    except Exception as error:
        return Outcome(Status("failed", redact(repr(error))), traceback.format_exc())


def blocked_by(job: Job, outcomes: Mapping[str, Outcome]) -> Outcome | None:
    """The failure of a job that needs one that failed."""
    for name in job.needs:
        if (status := outcomes.get(name, UNCHANGED).status).state != "finished":
            return failure(f"It needs {name}, which failed.", bad_input=status.bad_input)
    return None


def failure(reason: str, *, bad_input: bool = False) -> Outcome:
    return Outcome(Status("failed", redact(reason), bad_input), reason)


def _compute(job: Job, writer: Writer, execution: Execution) -> Outcome:
    request = replace(job.request, execution=execution)
    if isinstance(request, ScanRequest):
        from kgica_dask.motifs.scan import write_scan

        write_scan(request, job.out, writer)
        return Outcome(Status("finished"))
    analysis = find_analysis(job.kind)
    result = write_result(analysis, request, job.out, writer, report=job.report)
    return Outcome(Status("finished"), analysis.headline(result).partition("\n")[0], tuple(result.attrs["notes"]))

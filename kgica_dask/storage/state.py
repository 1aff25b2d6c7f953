"""What an output folder holds: a finished result, a running or stopped analysis, or damage."""

from dataclasses import dataclass
from typing import Any, Literal

from kgica_dask.errors import InputError
from kgica_dask.storage import checkpoints
from kgica_dask.storage.claim import CHECKPOINTS
from kgica_dask.storage.content import RESULTS, WORK
from kgica_dask.storage.locations import join, read_bytes, read_json
from kgica_dask.storage.lock import is_locked
from kgica_dask.storage.staging import hashes_of
from kgica_dask.storage.store import check_store, read_record

SUMMARY, REPORT = "summary.json", "report.html"
JOURNAL = f"{WORK}/journal.json"


@dataclass(frozen=True)
class Status:
    """How far an analysis has come."""

    state: Literal["finished", "running", "failed", "interrupted", "damaged", "waiting"]
    detail: str = ""
    bad_input: bool = False
    """It failed, and will fail again until an input is put right."""


def read_summary(out: str) -> dict[str, Any]:
    """Empty unless the folder has a summary that we wrote."""
    summary = read_json(join(out, SUMMARY))
    is_ours = {"analysis", "request", "versions", "finished"} <= summary.keys()
    return summary if is_ours and isinstance(summary.get("files"), dict) else {}


def read_journal(out: str) -> dict[str, Any]:
    """What the last run asked and how it failed. Empty if it finished."""
    journal = read_json(join(out, JOURNAL))
    return journal if {"analysis", "request", "files"} <= journal.keys() else {}


def read_attributes(store: str) -> dict[str, Any]:
    """With the store's `owner`. Empty unless it is a finished one of ours."""
    record = read_record(store)
    return dict(record["attributes"], owner=record.get("owner")) if record else {}


def folder_status(out: str) -> Status:
    """A folder is finished only if its store and tables are as the summary says."""
    journal, summary = read_journal(out), read_summary(out)
    saved = len(checkpoints.find(join(out, CHECKPOINTS)))
    resumable = f"{saved} tasks have checkpoints." if saved else ""
    if is_locked(out):
        return Status("running", resumable)
    if "error" in journal:
        return Status("failed", f"{journal['error']} {resumable}".strip())
    if journal and journal["request"] != summary.get("request"):
        return Status("interrupted", resumable)
    if summary:
        return _check_files(out, summary)
    if read_record(join(out, RESULTS)):
        return Status("damaged", f"{SUMMARY} is missing or cut short.")
    return Status("waiting")


def store_status(url: str, kind: str) -> Status:
    try:
        check_store(url, kind)
    except InputError as error:
        return Status("damaged", str(error))
    return Status("finished")


def _check_files(out: str, summary: dict[str, Any]) -> Status:
    contents = {name: read_bytes(join(out, name)) for name in summary["files"] if name != RESULTS}
    actual = hashes_of({name: content for name, content in contents.items() if content is not None})
    try:
        actual[RESULTS] = check_store(join(out, RESULTS), "results")
    except InputError as error:
        return Status("damaged", str(error))
    for name, digest in summary["files"].items():
        if actual.get(name) != digest:
            return Status("damaged", f"{name} is missing or has changed since it was written.")
    return Status("finished", summary["finished"])

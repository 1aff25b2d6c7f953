"""What an output folder holds: a finished result, a running or stopped analysis, or damage."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal

from kgica_dask.errors import InputError
from kgica_dask.storage import checkpoints
from kgica_dask.storage.locations import join, read_bytes, write_bytes
from kgica_dask.storage.lock import is_locked
from kgica_dask.storage.provenance import RESULTS
from kgica_dask.storage.store import check_store, read_record

SUMMARY, REPORT = "summary.json", "report.html"
WORK = ".kgica"
LOCK, JOURNAL, CHECKPOINTS = f"{WORK}/lock", f"{WORK}/journal.json", f"{WORK}/checkpoints"


@dataclass(frozen=True)
class Status:
    state: Literal["finished", "running", "failed", "interrupted", "damaged", "waiting"]
    detail: str = ""
    bad_input: bool = False
    """It failed, and will fail again until an input is put right."""


def read_json(url: str) -> dict[str, Any]:
    """Empty if the file is absent, cut short or no JSON object."""
    try:
        content = json.loads(read_bytes(url) or b"")
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def write_json(url: str, content: dict[str, Any]) -> None:
    write_bytes(url, (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode())


def read_summary(out: str) -> dict[str, Any]:
    """Empty unless the folder has a summary that we wrote."""
    summary = read_json(join(out, SUMMARY))
    is_ours = {"analysis", "request", "versions", "finished"} <= summary.keys()
    return summary if is_ours and isinstance(summary.get("files"), dict) else {}


def read_attributes(store: str) -> dict[str, Any]:
    """Empty unless the store is a finished one of ours."""
    return dict(record["attributes"]) if (record := read_record(store)) else {}


def hash_file(url: str) -> str | None:
    content = read_bytes(url)
    return None if content is None else hashlib.sha256(content).hexdigest()


def changed_tables(out: str) -> list[str]:
    files = read_summary(out).get("files", {})
    return [name for name in files if name != RESULTS and hash_file(join(out, name)) not in (files[name], None)]


def folder_status(out: str) -> Status:
    """A folder is finished only if every file is as the summary says."""
    journal, summary = read_json(join(out, JOURNAL)), read_summary(out)
    saved = len(checkpoints.find(join(out, CHECKPOINTS)))
    resumable = f"{saved} tasks have checkpoints." if saved else ""
    if is_locked(join(out, LOCK)):
        return Status("running", resumable)
    if "error" in journal:
        return Status("failed", f"{journal['error']} {resumable}".strip())
    if journal and journal["request"] != summary.get("request"):
        return Status("interrupted", resumable)
    if summary:
        return check_files(out, summary)
    return (
        Status("damaged", f"{SUMMARY} is missing or cut short.")
        if read_record(join(out, RESULTS))
        else Status("waiting")
    )


def check_files(out: str, summary: dict[str, Any]) -> Status:
    for name, digest in summary["files"].items():
        try:
            actual = check_store(join(out, name), "results") if name == RESULTS else hash_file(join(out, name))
        except InputError as error:
            return Status("damaged", str(error))
        if actual != digest:
            return Status("damaged", f"{name} is missing or has changed since it was written.")
    return Status("finished", summary["finished"])

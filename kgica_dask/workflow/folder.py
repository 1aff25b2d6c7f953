"""The one way to write a result."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import xarray as xr

from kgica_dask.analysis import Analysis, Asked
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Execution
from kgica_dask.storage import checkpoints
from kgica_dask.storage.locations import (
    absolute,
    join,
    list_names,
    locate,
    redact,
    remove,
    remove_if_empty,
    write_bytes,
)
from kgica_dask.storage.lock import locked
from kgica_dask.storage.provenance import RESULTS, plain, provenance
from kgica_dask.storage.state import (
    CHECKPOINTS,
    JOURNAL,
    LOCK,
    REPORT,
    SUMMARY,
    WORK,
    changed_tables,
    hash_file,
    read_attributes,
    read_json,
    read_summary,
    write_json,
)
from kgica_dask.storage.store import check_replaceable, write_store
from kgica_dask.storage.tables import write_table
from kgica_dask.wording import logger
from kgica_dask.workflow.registry import find_analysis

log = logger(__name__)


def run_analysis(
    name: str,
    arguments: Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    execution: Execution | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> xr.Dataset:
    """Run an analysis on its inputs and settings, and write its output folder. A rerun resumes."""
    analysis = find_analysis(name)
    request = analysis.request.parse({**arguments, "execution": execution})
    return run_request(analysis, request, out, report=report, overwrite=overwrite)


def run_request(
    analysis: Analysis[Asked], request: Asked, out: str | os.PathLike[str], *, report: bool, overwrite: bool
) -> xr.Dataset:
    out, execution = os.fspath(out), request.execution or Execution()
    # Taken first, so that an input that changes during the run doesn't pass for the one that was read.
    record = provenance(analysis.name, request)
    with _claimed(out, record, report, overwrite) as publish:
        resumable = replace(execution, checkpoints=execution.checkpoints or join(out, CHECKPOINTS))
        result = analysis.compute(replace(request, execution=resumable)).assign_attrs(record)
        publish(result)
    if execution.checkpoints:
        checkpoints.pack(absolute(execution.checkpoints))
    return result


def save_result(
    result: xr.Dataset, out: str | os.PathLike[str], *, report: bool = True, overwrite: bool = False
) -> None:
    """Write a result's store, tables, summary and report."""
    with _claimed(os.fspath(out), result.attrs, report, overwrite) as publish:
        publish(result)


@contextmanager
def _claimed(
    out: str, record: Mapping[str, Any], report: bool, overwrite: bool
) -> Iterator[Callable[[xr.Dataset], None]]:
    """Lock the folder, and yield the function that fills it.

    The journal names our files while there is no summary to do so, and tells `kgica status` how a run ended.
    """
    fs, path = locate(out)
    if fs.isfile(path):
        raise InputError(f"{redact(out)} is a file. Name a folder for the output.")
    new_folders = [] if "://" in out else [each for each in (Path(path), *Path(path).parents) if not each.exists()]
    try:
        with locked(join(out, LOCK), out) as check_lock:
            before = read_json(join(out, JOURNAL))
            ours = _our_files(out, record["request"], overwrite) | set(before.get("files", ()))
            _check_free(out, {SUMMARY, *[REPORT] * report} - ours)
            check_replaceable(join(out, RESULTS), "results")
            journal = {"analysis": record["analysis"], "request": record["request"], "files": sorted(ours)}
            write_json(join(out, JOURNAL), journal)
            try:
                yield lambda result: _publish(result, out, journal, report, check_lock)
            except Exception as error:
                with suppress(OSError, InputError):  # The disk may be full, or the folder another run's by now.
                    check_lock()
                    if isinstance(error, InputError) and not before and journal["files"] == sorted(ours):
                        remove(join(out, JOURNAL))
                    else:
                        write_json(join(out, JOURNAL), journal | {"error": redact(str(error))})
                raise
            remove(join(out, CHECKPOINTS))
            remove(join(out, JOURNAL))
    finally:
        remove_if_empty(join(out, CHECKPOINTS), join(out, WORK), *new_folders)


def _our_files(out: str, request: str, overwrite: bool) -> set[str]:
    """The files of an earlier result, which this run may replace."""
    summary = read_summary(out)
    held = summary or read_attributes(join(out, RESULTS))
    if not held:
        return set()
    if not overwrite and (changed := changed_tables(out)):
        raise InputError(f"{redact(join(out, changed[0]))} has changed since it was written. --overwrite replaces it.")
    if held["request"] != request and not overwrite:
        raise InputError(
            f"{redact(out)} holds the result of '{held['analysis']}' with other inputs or settings. "
            "Choose another folder, or pass --overwrite to replace it."
        )
    if held["request"] != request and "figures" in list_names(out):
        log.warning("%s shows the earlier result. `kgica report --figures` draws it anew.", join(out, "figures"))
    return {SUMMARY, REPORT, *summary.get("files", held.get("tables", ()))} - {RESULTS}


def _check_free(out: str, names: set[str]) -> None:
    if taken := names.intersection(list_names(out)):
        raise InputError(f"{redact(join(out, min(taken)))} is not from kgica. Move it, or choose another folder.")


def _publish(
    result: xr.Dataset, out: str, journal: dict[str, Any], report: bool, check_lock: Callable[[], None]
) -> None:
    """The summary goes first and comes back last, so a folder that has one is whole."""
    tables = find_analysis(result.attrs["analysis"]).files(result)
    if report:
        from kgica_dask.report.page import render_report

        page = render_report(result)
    old, new = set(journal["files"]), {SUMMARY, *tables, *[REPORT] * report}
    check_lock()
    _check_free(out, new - old)
    journal["files"] = sorted(old | new)
    write_json(join(out, JOURNAL), journal)
    remove(join(out, SUMMARY))
    files = {RESULTS: write_store(result.assign_attrs(tables=list(tables)), join(out, RESULTS), "results")}
    for name in old.intersection(list_names(out)):
        remove(join(out, name))
    for name, content in tables.items():
        write_json(join(out, name), content) if isinstance(content, dict) else write_table(content, join(out, name))
    if report:
        write_bytes(join(out, REPORT), page.encode())
    about = {key: result.attrs[key] for key in ("analysis", "notes", "settings", "inputs", "request", "versions")}
    about["files"] = files | {name: hash_file(join(out, name)) for name in tables}
    about["finished"] = datetime.now(UTC).isoformat(timespec="seconds")
    check_lock()
    write_json(join(out, SUMMARY), plain(result.attrs["summary"] | about))

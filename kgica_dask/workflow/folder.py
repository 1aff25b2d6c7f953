"""Running an analysis into its output folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from kgica_dask.analysis import Analysis
from kgica_dask.errors import InputError
from kgica_dask.execution.aside import Aside
from kgica_dask.execution.graph import Execution
from kgica_dask.settings import Request
from kgica_dask.storage import checkpoints
from kgica_dask.storage.claim import Writer
from kgica_dask.storage.folder import ResultPlace, claimed_result
from kgica_dask.storage.locations import Location, absolute
from kgica_dask.storage.provenance import provenance
from kgica_dask.workflow.registry import find_analysis


def run_analysis(
    name: str,
    arguments: Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    execution: Execution | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> xr.Dataset:
    """Run an analysis and write its output folder, as its command does. A run that was stopped resumes.

    Parameters
    ----------
    name : str
        The analysis, such as "rank", "screen", "enrich", "timecourse", "diagnose" or "predict".
    arguments : mapping
        Its inputs and settings, by the keywords of its function.
    out : path or URL
        The output folder.
    execution : Execution, optional
        Threads, checkpoints and progress.
    report : bool, default True
        Write report.html.
    overwrite : bool, default False
        Replace an earlier result of kgica's that was edited, or that has other inputs or settings.

    Returns
    -------
    xarray.Dataset
        The result, as the analysis's function returns it.

    Examples
    --------
    >>> arguments = {"expression": expression, "known": known, "method": "correlation"}
    >>> run_analysis("rank", arguments, "by_correlation", report=False).attrs["analysis"]
    'rank'
    """
    analysis = find_analysis(name)
    request = analysis.request.parse({**arguments, "execution": execution})
    return run_request(analysis, request, out, report=report, overwrite=overwrite)


def save_result(
    result: xr.Dataset, out: str | os.PathLike[str], *, report: bool = True, overwrite: bool = False
) -> None:
    """Write a result's store, tables, summary and report.

    Parameters
    ----------
    result : xarray.Dataset
        As an analysis's function returned it.
    out : path or URL
        The output folder.
    report : bool, default True
        Write report.html.
    overwrite : bool, default False
        Replace an earlier result of kgica's that was edited, or that has other inputs or settings.

    Examples
    --------
    >>> save_result(rank_genes(expression, known, method="correlation"), "kept", report=False)
    >>> read_status("kept")["kept"].state
    'finished'
    """
    if not {"analysis", "request", "summary"} <= result.attrs.keys():
        raise InputError("This is not the result of an analysis, or it has lost its attributes.")
    analysis = find_analysis(result.attrs["analysis"])
    with claimed_result(out, result.attrs, analysis.request, Writer(overwrite), report=report) as folder:
        _publish(folder, analysis, result, report)


def run_request[Asked: Request](
    analysis: Analysis[Asked],
    request: Asked,
    out: Location,
    *,
    report: bool,
    overwrite: bool,
    painter: Aside | None = None,
) -> xr.Dataset:
    result = write_result(analysis, request, out, Writer(overwrite), report=report, painter=painter)
    if request.execution and request.execution.checkpoints:
        checkpoints.pack(absolute(request.execution.checkpoints))
    return result


def write_result[Asked: Request](
    analysis: Analysis[Asked],
    request: Asked,
    out: Location,
    writer: Writer,
    *,
    report: bool,
    painter: Aside | None = None,
) -> xr.Dataset:
    """`painter` is a process that waits to render the report."""
    # Taken first, so that an input that changes during the run doesn't pass for the one that was read.
    record = provenance(analysis.name, request)
    execution = request.execution or Execution()
    with claimed_result(out, record, analysis.request, writer, report=report) as folder:
        resumable = replace(execution, checkpoints=execution.checkpoints or folder.place.checkpoints)
        result = analysis.compute(replace(request, execution=resumable)).assign_attrs(record)
        _publish(folder, analysis, result, report, painter)
    return result


def _publish(
    folder: ResultPlace, analysis: Analysis[Any], result: xr.Dataset, report: bool, painter: Aside | None = None
) -> None:
    result = result.compute()
    if painter:
        painter.call(result)
    folder.publish(result, analysis.files(result), partial(_page, result, painter) if report else None)


def _page(result: xr.Dataset, painter: Aside | None) -> str:
    if painter and (painted := painter.answer()):
        return str(painted)
    from kgica_dask.report.page import render_report  # Matplotlib is slow to import.

    return render_report(result)

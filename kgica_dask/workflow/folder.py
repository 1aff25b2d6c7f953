"""The one way to write a result."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from kgica_dask.execution.graph import Execution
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
    """Run an analysis on its inputs and settings, and write its output folder."""
    result = find_analysis(name).compute(**arguments, execution=execution)
    save_result(result, out, report=report, overwrite=overwrite)
    return result


def save_result(
    result: xr.Dataset, out: str | os.PathLike[str], *, report: bool = True, overwrite: bool = False
) -> None:
    """Write a result's store, tables, summary and report."""
    result.to_zarr(Path(out, "results.zarr"), mode="w", zarr_format=3, consolidated=False)
    for name, content in find_analysis(result.attrs["analysis"]).files(result).items():
        if isinstance(content, dict):
            Path(out, name).write_text(json.dumps(content, indent=2))
        else:
            content.to_csv(Path(out, name), sep="\t", index=False)
    Path(out, "summary.json").write_text(json.dumps(result.attrs["summary"], indent=2))

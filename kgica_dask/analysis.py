"""What every analysis is: a function from one request to a Dataset that describes itself."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.settings import Request
from kgica_dask.storage.content import RESULTS
from kgica_dask.storage.locations import Location, join
from kgica_dask.storage.provenance import plain, provenance, versions
from kgica_dask.storage.store import open_store
from kgica_dask.wording import worded


@dataclass(frozen=True)
class Analysis[Asked: Request]:
    """What the command line, a batch and an output folder need to know about an analysis."""

    name: str
    request: type[Asked]
    compute: Callable[[Asked], xr.Dataset]
    files: Callable[[xr.Dataset], Mapping[str, pd.DataFrame | dict[str, Any]]]
    """Tables and JSON documents by file name."""
    headline: Callable[[xr.Dataset], str]
    """The answer in a few plain sentences, one a line."""

    def run(self, request: Asked) -> xr.Dataset:
        """The result with its provenance, and no file written."""
        # Taken first, so that an input that changes during the run doesn't pass for the one that was read.
        record = provenance(self.name, request)
        return self.compute(request).assign_attrs(record)


def describe(
    result: xr.Dataset, *, summary: Mapping[str, Any], notes: Sequence[str] = (), steps: Sequence[str] = ()
) -> xr.Dataset:
    """Attach the headline figures, what was decided and left out, and the steps that a paper's methods would give."""
    if steps:
        result = result.assign_attrs(steps=plain(list(steps)))
    return result.assign_attrs(summary=plain(summary), notes=plain([*map(worded, notes)]), versions=versions())


def open_result(folder: Location) -> xr.Dataset:
    """Load a saved result. A damaged or unfinished one is refused.

    Parameters
    ----------
    folder : path or URL
        An output folder, or its results.zarr.

    Returns
    -------
    xarray.Dataset
        The result, as the analysis returned it.

    Examples
    --------
    >>> save_result(rank_genes(expression, known, method="correlation"), "saved", report=False)
    >>> open_result("saved").attrs["analysis"]
    'rank'
    """
    is_store = os.fspath(folder).rstrip("/").endswith(RESULTS)
    return open_store(folder if is_store else join(folder, RESULTS), "results", lazy=False)

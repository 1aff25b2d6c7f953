"""What every analysis returns: a Dataset that describes itself."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.settings import Settings
from kgica_dask.storage.locations import join
from kgica_dask.storage.provenance import RESULTS, plain, provenance, versions
from kgica_dask.storage.store import open_store


@dataclass(frozen=True)
class Analysis:
    """What the command line, a batch and an output folder need to know about an analysis."""

    name: str
    compute: Callable[..., xr.Dataset]
    """The public function: inputs as named parameters, then `execution` and the settings as keywords."""
    settings: type[Settings]
    files: Callable[[xr.Dataset], Mapping[str, pd.DataFrame | dict[str, Any]]]
    """Tables and JSON documents by file name."""
    headline: Callable[[xr.Dataset], str]
    """The answer in a few plain sentences, one a line."""


def describe(
    result: xr.Dataset,
    analysis: str,
    *,
    summary: Mapping[str, Any],
    settings: Settings,
    inputs: Mapping[str, Any],
    notes: Sequence[str] = (),
) -> xr.Dataset:
    """Attach headline figures and provenance. `inputs` are the arguments as the user gave them."""
    return result.assign_attrs(
        provenance(analysis, settings, inputs), summary=plain(summary), notes=plain(list(notes)), versions=versions()
    )


def open_result(folder: str | os.PathLike[str]) -> xr.Dataset:
    """Load the results of an output folder, or of its results.zarr. A damaged or unfinished store is refused."""
    is_store = os.fspath(folder).rstrip("/").endswith(RESULTS)
    return open_store(folder if is_store else join(folder, RESULTS), "results", lazy=False)

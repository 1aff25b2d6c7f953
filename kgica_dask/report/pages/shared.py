"""Columns and sentences that several reports use."""

import re

import pandas as pd
import xarray as xr

from kgica_dask.ranking.methods.consensus import RANKER
from kgica_dask.report.content import Column, count, words

CONSENSUS = RANKER.explanation
_DONE = ("The values are", "Left out", "Library sizes", "Samples were quantile", "Filled", "Reduced")


def gene_columns(table: pd.DataFrame) -> list[Column]:
    """The gene's name; with an id map, its symbol and the matrix's own id."""
    if "symbol" in table:
        return [words("Gene", table["symbol"]), words("Id", table["gene"])]
    return [words("Gene", table["gene"])]


def software(result: xr.Dataset) -> str:
    return f"using kgica_dask {result.attrs['versions']['kgica_dask']} with seed {result.attrs['settings']['seed']}"


def decomposition(result: xr.Dataset) -> str:
    """How genes were clustered and decomposed."""
    settings = result.attrs["settings"]
    counts = settings["clusters"] or f"1 to {settings['max_clusters']}"
    chosen = ", a number chosen by stability over restarts" * (settings["components"] == "auto")
    ica = f"FastICA [hyvarinen1999] with {count(result.attrs['summary']['components'], 'component')}{chosen}"
    restarts = f"from {count(settings['restarts'], 'random start')}"
    if settings.get("method") == "ica":
        return f"The centred profiles of all genes were decomposed by {ica}, {restarts}."
    return (
        f"Centred gene profiles were grouped by k-means ({settings['cluster_by']} distance; k = {counts}), and each "
        f"cluster was decomposed by {ica}, {restarts}."
    )


def preparation(result: xr.Dataset) -> str:
    """What the run recorded that it did to the matrix. A result without steps has only its notes to say so."""
    if "steps" in result.attrs:
        return " ".join(result.attrs["steps"])
    done = [note for note in result.attrs["notes"] if note.startswith(_DONE)]
    return re.sub(r" \(see [^)]*\)", "", " ".join(done))

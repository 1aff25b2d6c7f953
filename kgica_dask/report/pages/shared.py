"""Columns and sentences that several reports use."""

import pandas as pd
import xarray as xr

from kgica_dask.expression.scale import DESCRIPTIONS
from kgica_dask.ranking.methods.consensus import RANKER
from kgica_dask.report.content import Column, count, words

CONSENSUS = RANKER.explanation

_SCALES = {
    "counts": "Read counts were converted to log2(counts per million + 1).",
    "abundance": "Abundances were converted to log2(value + 1).",
    "intensity": "Intensities were log2-transformed, with values under 1 raised to 1.",
    "ratio": "Expression ratios were log2-transformed.",
    "log": "Expression values were used on their log scale, as given.",
}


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
    """How the matrix was transformed. The scale that was decided on is recorded among the notes."""
    settings, notes = result.attrs["settings"], " ".join(result.attrs["notes"])
    scale = next((name for name, text in DESCRIPTIONS.items() if text in notes), "")
    steps = [_SCALES.get(scale, "")]
    if "median of ratios" in notes:
        steps.append("Library sizes were corrected for composition by the median of ratios [anders2010].")
    if scale == "counts" and settings.get("min_count"):
        steps.append(f"Genes needed {settings['min_count']:g} reads in a tenth of the samples.")
    if "id_map" in result.attrs["inputs"] and settings.get("probes") == "collapse":
        steps.append("Each gene was represented by its strongest probe.")
    if settings.get("quantile"):
        steps.append("Samples were quantile-normalised.")
    if settings.get("impute"):
        steps.append("Missing values were imputed from the ten nearest genes.")
    return " ".join(steps).strip()

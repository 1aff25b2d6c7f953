"""Plots of a time-course result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from kgica_dask.errors import InputError
from kgica_dask.report.plots.shared import heat_map, p_histogram, similar_order, thinned
from kgica_dask.report.style import BLUE, FULL, PALE, canvas, chart, label, plot, series
from kgica_dask.storage.variables import gene_names
from kgica_dask.timecourse.curves import fitted_curves
from kgica_dask.timecourse.settings import SIGNIFICANT_Q


@plot
def gene_curves(result: xr.Dataset, genes: Sequence[str] | int = 8) -> Figure:
    """Values and fitted curves of the named genes, or of this many top genes."""
    names = gene_names(result)
    rows = _top(result, genes) if isinstance(genes, int) else [_find(result, gene) for gene in genes]
    groups = result["group"].values
    legend = [(label(group), series(number)) for number, group in enumerate(groups) if group]
    lines = -(-len(rows) // 4)
    figure = canvas(FULL, 1.9 * lines - 0.6, top=0.26, legend=legend)
    grid = figure.add_gridspec(lines, 4, wspace=0.28, hspace=0.48)
    for place, row in enumerate(rows):
        title = f"{label(names[row], 15)}, q = {result['q_value'].values[row]:.2g}"
        axes = figure.add_subplot(grid[place], title=title, ylabel="" if place % 4 else "Expression")
        axes.set_xlabel(label(result.attrs["settings"]["time"]) if place >= len(rows) - 4 else "")
        axes.locator_params(nbins=3, steps=[1, 2, 5, 10])
        curves = fitted_curves(result, [row])[..., 0]
        for number, group in enumerate(groups):
            inside = result["sample_group"].values == group
            points = result["sample_time"].values[inside], result["expression"].values[row, inside]
            axes.plot(*points, **series(number, linestyle=""), markersize=3, alpha=0.6, markeredgewidth=0)
            axes.plot(result["curve_time"].values[number], curves[number], **series(number, marker=""))
    return figure


@plot
def timecourse_heat_map(result: xr.Dataset, genes: int = 40) -> Figure:
    """The top genes over samples, by group and time."""
    rows = _top(result, genes)
    rows = rows[similar_order(result["expression"].values[rows])]
    times = [f"{time:g}" for time in result["sample_time"].values]
    values, groups = result["expression"].values[rows], result["sample_group"].values
    return heat_map(values, gene_names(result)[rows].tolist(), times, groups, label(result.attrs["settings"]["time"]))


@plot
def gene_p_values(result: xr.Dataset) -> Figure:
    """The histogram of p-values, with the estimated share of genes that have no effect."""
    return p_histogram(result["p_value"].values[result["tested"].values], "Genes", result.attrs["summary"]["pi0"])


@plot
def change_against_evidence(result: xr.Dataset) -> Figure:
    """Each gene's largest fitted change against its p-value."""
    called = result["q_value"].values < SIGNIFICANT_Q
    kinds: list[tuple[str, dict[str, Any]]] = [
        ("Not significant", {"color": PALE, "marker": "o", "linestyle": ""}),
        (f"q < {SIGNIFICANT_Q}", {"color": BLUE, "marker": "o", "linestyle": ""}),
    ]
    figure, axes = chart("Largest fitted change in log expression", "\N{MINUS SIGN}log10 p", legend=kinds)
    for rows, (_, style) in zip((~called, called), kinds, strict=True):
        points = thinned(result["change"].values[rows], -np.log10(result["p_value"].values[rows]), 70)
        axes.plot(*points, **style, markersize=3, markeredgewidth=0)
    return figure


def _top(result: xr.Dataset, genes: int) -> Any:
    return np.argsort(result["rank"].values)[: min(genes, result.attrs["summary"]["n_tested"])]


def _find(result: xr.Dataset, gene: str) -> int:
    rows = np.flatnonzero((result["gene"].values == gene) | (gene_names(result) == gene))
    if not len(rows):
        raise InputError(f"The result has no gene '{gene}'.")
    return int(rows[np.argmin(result["rank"].values[rows])])

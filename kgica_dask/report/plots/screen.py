"""Plots of a gene-set screen."""

from typing import Any

import xarray as xr
from matplotlib.figure import Figure

from kgica_dask.report.plots.shared import p_histogram
from kgica_dask.report.style import BLUE, FULL, GREY, PALE, chart, label, plot, row_chart

_KINDS: list[tuple[str, dict[str, Any]]] = [
    ("q < 0.05", {"color": BLUE, "marker": "o", "linestyle": ""}),
    ("Not significant", {"color": GREY, "marker": "o", "linestyle": "", "markerfacecolor": "none"}),
]


@plot
def top_gene_sets(result: xr.Dataset, sets: int = 20) -> Figure:
    """The most significant sets' AUCs, each beside those of its matched random lists."""
    top = result.isel(gene_set=slice(sets))
    names = [label(name, 48) for name in top["gene_set"].values]
    legend = [*_KINDS, ("Random lists, mean ± 2 SD", {"color": PALE, "linewidth": 6})]
    figure, axes = row_chart("Leave-one-out AUC", names, width=FULL, legend=legend)
    mean, spread = top["null_auc"].values, 2 * top["null_sd"].values
    axes.hlines(range(len(names)), mean - spread, mean + spread, color=PALE, linewidth=6)
    called = top["q_value"].values < 0.05
    for rows, (_, style) in zip((called, ~called), _KINDS, strict=True):
        axes.plot(top["tested_auc"].values[rows], rows.nonzero()[0], **style, markersize=6)
    return figure


@plot
def auc_by_set_size(result: xr.Dataset) -> Figure:
    """Every set's held-out AUC against its size."""
    figure, axes = chart("Measured genes in the set", "Held-out AUC", legend=_KINDS)
    called = result["q_value"].values < 0.05
    for rows, (_, style) in zip((called, ~called), _KINDS, strict=True):
        axes.plot(result["size"].values[rows], result["auc"].values[rows], **style)
    axes.axhline(0.5, color=PALE, linewidth=1, zorder=0)
    sizes = result["size"].values
    if sizes.max() > 10 * sizes.min():
        axes.set_xscale("log")
        axes.minorticks_off()
        ticks = [step * 10**power for power in range(6) for step in (1, 3)]
        ticks = [tick for tick in ticks if sizes.min() <= tick <= sizes.max()]
        axes.set_xticks(ticks, map(str, ticks))
    return figure


@plot
def set_p_values(result: xr.Dataset) -> Figure:
    """The histogram of the sets' p-values."""
    return p_histogram(result["p_value"].values, "Gene sets")

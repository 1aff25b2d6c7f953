"""Plots of a gene-set enrichment."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from kgica_dask.motifs.tables import LEVEL
from kgica_dask.report.plots.shared import Array, name_columns
from kgica_dask.report.style import BLUE, FULL, GREY, PALE, canvas, label, name_rows, plot, row_chart, text_width

_CALLED: dict[str, Any] = {"color": BLUE, "marker": "o", "linestyle": ""}
_NOT_CALLED: dict[str, Any] = {"color": GREY, "marker": "o", "linestyle": "", "markerfacecolor": "none"}
_EXPECTED: dict[str, Any] = {"color": GREY, "marker": "|", "linestyle": "", "markersize": 9, "markeredgewidth": 1.5}


@plot
def enriched_sets(result: xr.Dataset, sets: int = 15) -> Figure:
    """The best set of each group: the genes that it shares with the list, beside what random lists share."""
    top = _leading(result, sets)
    names = [label(name, 60) for name in top["gene_set"].values]
    observed, expected, q = (top[name].values for name in ("observed", "expected", "q_value"))
    legend = [(f"q < {LEVEL}", _CALLED), ("Not significant", _NOT_CALLED), ("Random lists", _EXPECTED)]
    figure, axes = row_chart("Shared genes", names, width=FULL, right=0.9, legend=legend)
    rows = np.arange(len(names))
    axes.hlines(rows, expected, observed, color=PALE, zorder=1)
    axes.plot(expected, rows, **_EXPECTED)
    for chosen, style in ((q < LEVEL, _CALLED), (q >= LEVEL, _NOT_CALLED)):
        axes.plot(observed[chosen], rows[chosen], **style, markersize=6)
    for row in range(len(names)):
        text = "q < 1e-12" if q[row] < 1e-12 else f"q = {q[row]:.2g}"
        axes.text(1.01, row, text, transform=axes.get_yaxis_transform(), va="center", color=GREY, size=8)
    axes.set_xlim(left=0)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return figure


@plot
def shared_genes(result: xr.Dataset, sets: int = 12, genes: int = 45) -> Figure:
    """Which of the list's genes are behind each of the best sets."""
    top = _leading(result, sets)
    top = top.isel(gene_set=top["q_value"].values < LEVEL)
    shared = [text.split(", ") for text in top["genes"].values]
    columns = _taking_turns(shared, genes)
    names, heads = [label(name, 44) for name in top["gene_set"].values], [label(name, 14) for name in columns]
    height = max(0.4, 0.2 * len(names))
    figure = canvas(FULL, height, left=text_width(names) + 0.22, bottom=text_width(heads) + 0.15)
    axes = figure.add_subplot(xlim=(-0.5, max(len(columns), 20) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.hlines(range(len(names)), -0.5, len(columns) - 0.5, color=PALE, linewidth=0.6, zorder=1)
    holds: Array = np.array([np.isin(columns, each) for each in shared])
    axes.plot(*np.nonzero(holds)[::-1], "s", color=BLUE, markersize=6)
    name_rows(axes, names)
    name_columns(axes, dict(enumerate(heads)))
    return figure


def _leading(result: xr.Dataset, sets: int) -> xr.Dataset:
    """The best sets at the headline size, without those that repeat a better one."""
    top = result.sel(size=result.attrs["summary"]["size"])
    leads = (top["group"].values == "") | (top["group"].values == top["gene_set"].values)
    return top.isel(gene_set=np.flatnonzero(leads)[:sets])


def _taking_turns(shared: list[list[str]], most: int) -> list[str]:
    """Each set's first genes, as many from each as fit, in the order of the sets."""
    for depth in range(max(map(len, shared)), 0, -1):
        columns = list(dict.fromkeys(gene for genes in shared for gene in genes[:depth]))
        if len(columns) <= most:
            break
    return columns

"""Plots of a ranking over several studies."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure

from kgica_dask.report.style import BLUE, FULL, GREY, PALE, RED, canvas, label, name_rows, plot, row_chart, text_width

_KINDS: list[tuple[str, dict[str, Any]]] = [
    ("p < 0.05", {"color": BLUE, "marker": "o", "linestyle": ""}),
    ("Too little evidence", {"color": GREY, "marker": "o", "linestyle": "", "markerfacecolor": "none"}),
    ("Discordant", {"color": RED, "marker": "X", "linestyle": ""}),
]


def _heaviest(result: xr.Dataset, studies: int) -> xr.Dataset:
    return result.isel(study=np.argsort(-result["study_weight"].values, kind="stable")[:studies])


@plot
def auc_by_study(result: xr.Dataset, studies: int = 30) -> Figure:
    """The heaviest studies' own AUCs, beside that of all the studies together."""
    top = _heaviest(result, studies)
    weights = top["study_weight"].values
    names = [f"{label(name, 40)} ({weight:.1%})" for name, weight in zip(top["study"].values, weights, strict=True)]
    together: dict[str, Any] = {"color": BLUE, "linewidth": 1}
    figure, axes = row_chart("Held-out AUC", names, width=FULL, legend=[*_KINDS, ("All studies together", together)])
    axes.axvline(0.5, color=PALE, linewidth=1)
    axes.axvline(result["auc"].values[0], **together)
    kinds = np.where(top["study_discordant"].values != "", 2, np.where(top["study_p_value"].values < 0.05, 0, 1))
    for kind, (_, style) in enumerate(_KINDS):
        axes.plot(top["study_auc"].values[kinds == kind], np.flatnonzero(kinds == kind), **style, markersize=6)
    return figure


@plot
def support_by_study(result: xr.Dataset, studies: int = 30) -> Figure:
    """Where each of the heaviest studies, by itself, puts each of the top candidates."""
    top = _heaviest(result, studies)
    names = [label(name, 40) for name in top["study"].values]
    genes = [label(name) for name in result["symbol"].values[result["shown_candidate"].values]]
    height = max(1.0, 0.17 * len(names))
    figure = canvas(FULL, height, left=text_width(names) + 0.22, right=1.0, bottom=text_width(genes) + 0.25)
    axes = figure.add_subplot(yticks=[], frame_on=False)
    strength = -np.log10(np.maximum(1 - top["study_percentile"].values, 1e-3))
    colours = colormaps["Blues"].with_extremes(bad=GREY)
    axes.imshow(strength, colours, vmin=0, vmax=3, aspect="auto", interpolation="none")
    axes.set_xticks(range(len(genes)), genes, rotation=90, size=8)
    name_rows(axes, names, size=8)
    key = axes.inset_axes((1.015, 1 - 1 / height, 0.014, 1 / height))
    key.imshow(np.linspace(3, 0, 64)[:, None], colours, extent=(0, 1, 0, 3), aspect="auto", interpolation="none")
    key.set(xticks=[], frame_on=False)
    key.set_yticks(range(4), ["last", "top 10%", "top 1%", "top 0.1%"], size=8)
    key.yaxis.tick_right()
    return figure

"""Plots of a motif enrichment result."""

from collections import Counter
from functools import cache

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, Bbox, BboxTransform

from kgica_dask.motifs.tables import LEVEL
from kgica_dask.report.plots.shared import Array
from kgica_dask.report.style import (
    BLUE,
    FULL,
    GREEN,
    GREY,
    ORANGE,
    PALE,
    RED,
    canvas,
    chart,
    label,
    plot,
    row_chart,
    series,
)

_BASE_COLOURS = {"A": GREEN, "C": BLUE, "G": ORANGE, "T": RED}


@plot
def motif_logos(result: xr.Dataset, motifs: int = 6) -> Figure:
    """Sequence logos of the most enriched motifs."""
    test, names = _headline_test(result), _names(result)
    best = _best(result)[:motifs]
    lines = -(-len(best) // 3)
    figure = canvas(FULL, 1.25 * lines - 0.45, left=0.45, top=0.26, bottom=0.1)
    grid = figure.add_gridspec(lines, 3, wspace=0.15, hspace=0.55)
    widest = np.isfinite(result["frequency"].values[best, :, 0]).sum(axis=1).max()
    for place, motif in enumerate(best):
        axes = figure.add_subplot(grid[place], xlim=(0, widest), ylim=(0, 2), xticks=[], yticks=[0, 2])
        axes.set_title(
            f"{names[motif]}: z = {test['z'].values[motif]:.1f}, q = {test['q_value'].values[motif]:.2g}", loc="left"
        )
        axes.set_ylabel("" if place % 3 else "Bits")
        frequency = result["frequency"].values[motif]
        _logo(axes, frequency[np.isfinite(frequency[:, 0])])
    return figure


@plot
def motif_scores(result: xr.Dataset, motifs: int = 15) -> Figure:
    """The largest z-scores."""
    test, best = _headline_test(result), _best(result)[:motifs]
    legend = [(f"q < {LEVEL}", {"color": BLUE, "linewidth": 7}), ("Not significant", {"color": PALE, "linewidth": 7})]
    figure, axes = row_chart("z-score against random sets", _names(result)[best].tolist(), row=0.17, legend=legend)
    colours = np.where(test["q_value"].values[best] < LEVEL, BLUE, PALE)
    axes.barh(range(len(best)), test["z"].values[best], 0.7, color=colours)
    return figure


@plot
def mean_p_by_size(result: xr.Dataset) -> Figure:
    """Each method's mean p-value over the chosen motifs, against the number of top genes (Fig. 13 of Chen et al.)."""
    legend = [(label(method), series(number)) for number, method in enumerate(result["ranker"].values)]
    figure, axes = chart("Top genes tested", "Mean p-value", legend=legend)
    for number, curve in enumerate(result["mean_p"].transpose("ranker", "size").values):
        axes.plot(result["size"].values, curve, **series(number), zorder=3 - number / 100)
    return figure


@plot
def z_by_size(result: xr.Dataset, motifs: int = 5) -> Figure:
    """The top motifs' z-scores against the number of the main method's top genes."""
    best = _best(result)[:motifs]
    legend = [(name, series(number)) for number, name in enumerate(_names(result)[best])]
    figure, axes = chart("Top genes tested", "z-score", legend=legend)
    for number, curve in enumerate(result["z"].sel(ranker=result.attrs["summary"]["method"]).values.T[best]):
        axes.plot(result["size"].values, curve, **series(number))
    return figure


@plot
def promoter_map(result: xr.Dataset, motifs: int = 5, genes: int = 20) -> Figure:
    """Where the top motifs lie in the top genes' promoters (Fig. 14 of Chen et al.)."""
    best = _best(result)
    best = best[result["mapped"].values[best]][:motifs]
    names, lengths = [label(gene) for gene in result["top_gene"].values[:genes]], result["top_length"].values[:genes]
    styles = [series(number, linestyle="", markersize=5) for number in range(len(best))]
    legend = list(zip(_names(result)[best], styles, strict=True))
    figure, axes = row_chart("Position before the gene (bp)", names, row=0.42, width=FULL, legend=legend)
    axes.hlines(range(len(names)), -lengths, 0, color="#eef0f2", linewidth=24, zorder=0)
    centre = result["site_start"].values + result["site_width"].values / 2
    for lane, motif in enumerate(best):
        sites = (result["site_motif"].values == motif) & (result["site_gene"].values < genes)
        # A lane for each motif, because related factors share their sites.
        offset = 0.75 * ((lane + 0.5) / len(best) - 0.5)
        axes.plot(centre[sites], result["site_gene"].values[sites] + offset, **styles[lane], markeredgewidth=0)
    axes.set_xlim(-lengths.max(), 0)
    axes.locator_params("x", nbins=10)
    axes.spines["left"].set_visible(False)
    axes.spines["right"].set(visible=True, color=GREY)
    return figure


def _headline_test(result: xr.Dataset) -> xr.Dataset:
    summary = result.attrs["summary"]
    return result.sel(ranker=summary["method"], size=summary["size"])


def _best(result: xr.Dataset) -> Array:
    return np.argsort(-_headline_test(result)["z"].values, kind="stable")


def _names(result: xr.Dataset) -> Array:
    """Factors' names, with the matrix's id where a factor has several."""
    seen = Counter(result["name"].values)
    pairs = zip(result["name"].values, result["motif"].values, strict=True)
    return np.array([label(f"{name} {motif}" if seen[name] > 1 else name, 22) for name, motif in pairs], object)


def _logo(axes: Axes, frequency: Array) -> None:
    bits = 2 + np.sum(frequency * np.log2(np.maximum(frequency, 1e-12)), axis=1, keepdims=True)
    heights = frequency * bits
    order = np.argsort(heights, axis=1)
    tops = np.take_along_axis(np.take_along_axis(heights, order, 1).cumsum(axis=1), np.argsort(order, axis=1), 1)
    for base, (letter, colour) in enumerate(_BASE_COLOURS.items()):
        letters = [
            _glyph(letter).transformed(Affine2D().scale(0.94, height).translate(position + 0.03, top - height))
            for position, (height, top) in enumerate(zip(heights[:, base], tops[:, base], strict=True))
            if height > 0.01
        ]
        if letters:
            # add_patch would search every curve for its extremes, which the fixed limits don't need.
            axes.add_artist(PathPatch(Path.make_compound_path(*letters), facecolor=colour, linewidth=0))


@cache
def _glyph(letter: str) -> Path:
    """A letter's outline, stretched to fill the unit square."""
    path = TextPath((0, 0), letter, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    return path.transformed(BboxTransform(path.get_extents(), Bbox.unit()))

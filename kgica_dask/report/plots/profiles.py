"""Plots of a ranking's genes, modes and samples."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from kgica_dask.report.plots.shared import (
    Array,
    column_labels,
    heat_map,
    name_columns,
    name_groups,
    runs,
    similar_order,
    thinned,
)
from kgica_dask.report.style import (
    BLUE,
    FULL,
    GREY,
    HALF,
    ORANGE,
    PALE,
    canvas,
    chart,
    label,
    name_rows,
    plot,
    series,
    text_width,
)
from kgica_dask.storage.variables import gene_names

MOST_COLUMNS = 200


@plot
def top_gene_heat_map(result: xr.Dataset, genes: int = 40) -> Figure:
    """The top genes over samples; a star marks a known gene. A result holds the profiles of the top 50."""
    axis = _sample_axis(result)
    profiles = axis.columns(result["top_profile"].values[:genes])
    top = similar_order(profiles)
    rows = np.argsort(result["rank"].values)[top]
    names = [
        "* " * bool(result["known"].values[row]) + name
        for row, name in zip(rows, gene_names(result)[rows], strict=True)
    ]
    return heat_map(profiles[top], names, axis.labels, axis.groups, axis.name)


@plot
def candidate_network(result: xr.Dataset, genes: int = 15) -> Figure:
    """The top new candidates, each joined to the known genes that it resembles most."""
    names, order = gene_names(result), np.argsort(result["rank"].values)
    order = order[~result["known"].values[order] & (result["similar_gene"].values[order, 0] >= 0)][: 20 * genes]
    top = order[~pd.Index(names[order]).duplicated()][:genes]
    linked = result["similar_gene"].values[top] >= 0
    similarity, sources = result["similar_r"].values[top][linked], np.nonzero(linked)[0]
    partners = result["similar_gene"].values[top][linked]
    targets, known = pd.factorize(names[partners])
    left = np.linspace(0, 1, len(top))
    for _ in range(5):  # Each side moves to the mean height of its partners, which untangles the lines.
        right = _spread(np.bincount(targets, left[sources]) / np.bincount(targets))
        left = _spread(np.bincount(sources, right[targets]) / np.bincount(sources))
    sides = [[label(name, 16) for name in side] for side in (names[top], known)]
    margins = [min(max(text_width(side) + 0.2, 0.9), 2.0) for side in sides]
    height = max(1.5, 0.16 * max(map(len, sides)))
    figure = canvas(HALF, height, left=margins[0], right=margins[1], top=0.4, bottom=0.12)
    axes = figure.add_subplot(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[], frame_on=False)
    lines = [[(0, start), (1, end)] for start, end in zip(left[sources], right[targets], strict=True)]
    widths = 0.3 + 1.5 * similarity**4
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=widths, alpha=0.6, clip_on=False))
    for x, heights, title, colour, marker in (
        (0, left, "Candidates", BLUE, "o"),
        (1, right, "Known genes", ORANGE, "s"),
    ):
        axes.plot([x] * len(heights), heights, marker, color=colour, markersize=6, clip_on=False)
        axes.text(x, -0.2 / height, title, ha="center", weight="bold")
        for name, y in zip(sides[x], heights, strict=True):
            axes.text(1.04 if x else -0.04, y, name, ha="left" if x else "right", va="center")
    return figure


@plot
def mode_profiles(result: xr.Dataset, modes: int = 5) -> Figure:
    """The heaviest modes over samples, or over time in each group."""
    weights, stability = result["mode_weight"].values[:modes], result["mode_stability"].values
    shown = range(max(1, int(np.count_nonzero(weights))))
    axis = _sample_axis(result)
    groups, times, profiles = axis.groups, axis.times, axis.columns(result["mode_profile"].values)
    # Each group has room for its samples, and its own clock within that room.
    places, courses = np.arange(len(groups), dtype=float), []
    for _, start, end in runs(groups):
        timed = start + np.flatnonzero(np.isfinite(times[start:end]))
        if len(timed) and np.ptp(times[timed]):
            places[timed] = np.interp(times[timed], times[timed[[0, -1]]], timed[[0, -1]])
            courses.append(timed)
    ticks, margin = column_labels(axis.labels, places)
    figure = canvas(FULL, 0.62 * len(shown) + 0.3, left=1.15, top=0.26, bottom=margin + 0.22)
    axes = figure.add_subplot(xlim=(-0.5, len(groups) - 0.5), ylim=(len(shown) - 0.5, -0.5), xticks=[], yticks=[])
    axes.hlines(shown, -0.5, len(groups) - 0.5, color=PALE, linewidth=0.6)
    for mode in shown:
        profile = profiles[mode]
        heights = mode - 0.44 * profile / max(np.abs(profile).max(), 1e-30)
        if courses:
            axes.plot(places, heights, "o", color=BLUE, markersize=2.5)
        else:  # Lines would suggest an order that samples need not have.
            axes.vlines(places, mode, heights, color=BLUE, linewidth=min(24, max(0.5, 460 / len(groups))))
        for timed in courses:
            steps, step = np.unique(places[timed], return_inverse=True)
            axes.plot(steps, np.bincount(step, heights[timed]) / np.bincount(step), color=BLUE)
    stable = [f"\nstability {each:.2f}" if np.isfinite(each) else "" for each in stability]
    name_rows(axes, [f"Mode {at + 1}\nweight {weights[at]:.2f}{stable[at]}" for at in shown])
    name_columns(axes, ticks)
    name_groups(axes, groups)
    for _, start, _ in runs(groups)[1:]:
        axes.axvline(start - 0.5, color=GREY, linewidth=0.8)
    figure.supxlabel(axis.name, size="medium", y=0.04 / figure.get_figheight())
    return figure


@plot
def sample_pca(result: xr.Dataset) -> Figure:
    """Samples on their first two principal components."""
    points, shares = result["sample_pc"].values, result["pc_variance"].values
    x, y = points.T
    groups = _groups(result)
    names = list(dict.fromkeys(groups)) if 1 < len(set(groups)) <= 9 else []
    styles = [series(number, linestyle="") for number in range(len(names))]
    legend = [(label(name or "No group"), style) for name, style in zip(names, styles, strict=True)]
    figure, axes = chart(*(f"PC{at + 1} ({shares[at]:.0%} of variance)" for at in (0, 1)), left=0.7, legend=legend)
    for name, style in zip(names, styles, strict=True):
        axes.plot(*thinned(x[groups == name], y[groups == name], cells=30), **style)
    if not legend:
        axes.plot(*thinned(x, y, cells=40), "o", color=BLUE)
    axes.margins(0.1)
    if len(points) <= MOST_COLUMNS:
        _name_outer_points(axes, points, _titles(result))
    return figure


def _name_outer_points(axes: Axes, points: Array, names: Array) -> None:
    """Name the outermost points, where there is room."""
    axes.autoscale_view()
    inches = axes.transData.transform(points) / axes.figure.dpi
    middle, taken = (
        axes.bbox.intervalx.mean() / axes.figure.dpi,
        [Bbox([place, place]).padded(0.02) for place in inches],
    )
    for at in np.argsort(-np.linalg.norm(points - np.median(points, axis=0), axis=1))[: 16 if len(points) <= 16 else 6]:
        text, (x, y) = label(names[at], 16), inches[at]
        width = text_width([text])
        left = x + 0.05 if x < middle else x - 0.05 - width
        for bottom in (y - 0.055, y + 0.03, y - 0.14):
            if not (box := Bbox.from_bounds(left, bottom, width, 0.11)).count_overlaps(taken):
                taken.append(box)
                offset, side = (
                    (3.6 if x < middle else -3.6, 72 * (bottom + 0.01 - y)),
                    "left" if x < middle else "right",
                )
                axes.annotate(text, points[at], offset, textcoords="offset points", ha=side, size=8, color=GREY)
                break


def _spread(heights: Array) -> Array:
    """Evenly spaced, in the same order."""
    spaced: Array = np.linspace(0, 1, len(heights))[np.argsort(np.argsort(heights, kind="stable"))]
    return spaced


class _SampleAxis(NamedTuple):
    """Samples in order of group and time. Where there are too many to draw, neighbours share a column."""

    order: Array
    starts: Array
    """Each column's first place in `order`."""
    labels: list[str]
    groups: Array
    times: Array
    name: str

    def columns(self, values: Array) -> Array:
        """From (row, sample) to (row, column)."""
        sums = np.add.reduceat(values[:, self.order], self.starts, axis=1)
        means: Array = sums / np.diff(self.starts, append=len(self.order))
        return means


def _sample_axis(result: xr.Dataset) -> _SampleAxis:
    titles, groups = _titles(result), _groups(result)
    times = result["sample_time"].values if "sample_time" in result else np.full(len(titles), np.nan)
    name = label(result.attrs["settings"]["time"] or "time") if "sample_time" in result else "Sample"
    codes = pd.factorize(groups)[0]
    if len(titles) <= MOST_COLUMNS:
        order = np.lexsort((times, codes))
        labels = [f"{times[at]:g}" if np.isfinite(times[at]) else titles[at] for at in order]
        return _SampleAxis(order, np.arange(len(order)), labels, groups[order], times[order], name)
    order = np.lexsort((result["top_profile"].values.mean(axis=0), codes))
    even = np.linspace(0, len(order), MOST_COLUMNS, endpoint=False).astype(int)
    starts = np.union1d(even, [start for _, start, _ in runs(groups[order])])
    name = f"Means of {len(order):,} samples, in order of the top genes' level"
    return _SampleAxis(order, starts, [""] * len(starts), groups[order][starts], np.full(len(starts), np.nan), name)


def _titles(result: xr.Dataset) -> Array:
    return result["sample_title" if "sample_title" in result else "sample"].values


def _groups(result: xr.Dataset) -> Array:
    return result["sample_group"].values if "sample_group" in result else np.full(result.sizes["sample"], "", object)

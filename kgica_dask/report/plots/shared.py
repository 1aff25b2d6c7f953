"""Pieces that the plots of several analyses use."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kgica_dask.report.style import (
    BLUE,
    DASHED,
    DIVERGING,
    FULL,
    GREY,
    INK,
    PALE,
    RED,
    canvas,
    chart,
    label,
    name_rows,
    text_width,
)

Array = NDArray[Any]


def histogram(axes: Axes, values: Array, bins: Any, colour: str = PALE) -> None:
    """One outline, which draws much faster than a bar for each bin."""
    heights, edges = np.histogram(values[np.isfinite(values)], bins)
    axes.stairs(heights, edges, fill=True, color=colour)
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def null_histogram(null: Array, observed: float, x: str, y: str, name: str) -> Figure:
    """An observed figure against those that chance gives."""
    line: dict[str, Any] = {"color": RED, "linewidth": 2}
    figure, axes = chart(x, y, legend=[(y, {"color": PALE, "linewidth": 7}), (f"{name}: {observed:.3f}", line)])
    histogram(axes, null, 20)
    axes.axvline(observed, **line)
    return figure


def p_histogram(p: Array, things: str, pi0: float = 1) -> Figure:
    """P-values beside the even spread of true null hypotheses."""
    text = "Expected by chance" if pi0 == 1 else f"Estimated share with no effect: {pi0:.0%}"
    figure, axes = chart("p-value", things, left=0.72, legend=[(text, DASHED)])
    histogram(axes, p, np.linspace(0, 1, 21), BLUE)
    axes.axhline(pi0 * np.isfinite(p).sum() / 20, **DASHED)
    axes.set_xlim(0, 1)
    return figure


def thinned(x: Array, y: Array, cells: int = 90) -> tuple[Array, Array]:
    """One point for each cell of a grid: the picture of a genome-wide scatter, at a fraction of its size."""
    points = np.column_stack([x, y])[np.isfinite(x) & np.isfinite(y)]
    if len(points) > 2000:
        cell = ((points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300) * cells).astype(int)
        points = points[np.unique(cell @ [1, cells + 1], return_index=True)[1]]
    return points[:, 0], points[:, 1]


def standardised(values: Array) -> Array:
    """Rows with mean 0 and standard deviation 1 over their observed cells."""
    masked = np.ma.masked_invalid(values)
    scaled: Array = ((masked - masked.mean(axis=1)[:, None]) / np.ma.maximum(masked.std(axis=1), 1e-9)[:, None]).filled(
        np.nan
    )
    return scaled


def similar_order(values: Array) -> Array:
    """Rows by their angle in the plane of the two main patterns, which puts like next to like."""
    scaled = np.nan_to_num(standardised(values))
    if min(scaled.shape) < 3:
        return np.arange(len(scaled))
    axes = np.linalg.svd(scaled, full_matrices=False)[0]
    angle = np.arctan2(axes[:, 1], axes[:, 0])
    order = np.argsort(angle, kind="stable")
    return np.roll(order, -1 - np.argmax(np.diff(angle[order], append=angle.min() + 2 * np.pi)))


def runs(groups: Array) -> list[tuple[str, int, int]]:
    """Each run of equal values: the value, its start and its end."""
    edges = [0, *(np.flatnonzero(groups[1:] != groups[:-1]) + 1).tolist(), len(groups)]
    return [(str(groups[start]), start, end) for start, end in pairwise(edges)]


def column_labels(columns: Sequence[object], places: Array) -> tuple[dict[float, str], float]:
    """As many labels as fit upright across a wide figure, without repeats, and the margin that they need."""
    shown: dict[float, str] = {}
    last = -np.inf
    for at, place in enumerate(places):
        if place - last >= len(columns) / 56 and (not at or columns[at] != columns[at - 1]):
            shown[last := float(place)] = label(columns[at], 18)
    return shown, text_width(shown.values()) + 0.1


def name_columns(axes: Axes, shown: Mapping[float, str], rotation: int = 90, size: float | str = 8) -> None:
    shift = -0.05 / (axes.get_position().height * axes.figure.bbox.height / axes.figure.dpi)
    for at, text in shown.items():
        axes.text(
            at, shift, text, transform=axes.get_xaxis_transform(), rotation=rotation, ha="center", va="top", size=size
        )


def name_groups(axes: Axes, groups: Array) -> None:
    """Name each group above its columns, in the room that it has."""
    for name, start, end in runs(groups):
        if (room := int(100 * (end - start) / len(groups))) >= 3:
            centre = (start + end - 1) / 2
            axes.text(centre, 1.01, label(name, room), transform=axes.get_xaxis_transform(), ha="center", va="bottom")


def heat_map(
    values: Array,
    rows: Sequence[object],
    columns: Sequence[object],
    groups: Array,
    x: str,
    unit: str = "SD from gene's mean",
) -> Figure:
    """Standardised genes by samples. The columns of a group must be adjacent."""
    names = [label(each) for each in rows]
    shown, margin = column_labels(columns, np.arange(len(columns)))
    height = max(1.3, 0.15 * len(names))
    figure = canvas(FULL, height, left=text_width(names) + 0.18, right=0.9, top=0.26, bottom=margin + 0.22)
    axes = figure.add_subplot(xticks=[], yticks=[], frame_on=False)
    colours = colormaps[DIVERGING].with_extremes(bad=GREY)
    image = axes.imshow(standardised(values), colours, vmin=-2.5, vmax=2.5, aspect="auto", interpolation="none")
    name_rows(axes, names, size=8)
    name_columns(axes, shown)
    name_groups(axes, groups)
    for _, start, _ in runs(groups)[1:]:
        axes.axvline(start - 0.5, color=INK, linewidth=1)
    figure.supxlabel(x, size="medium", y=0.04 / figure.get_figheight())
    key = axes.inset_axes((1.015, 1 - 1.3 / height, 0.014, 1.3 / height))
    key.imshow(
        np.linspace(2.5, -2.5, 64)[:, None], image.cmap, extent=(0, 1, -2.5, 2.5), aspect="auto", interpolation="none"
    )
    key.set(xticks=[], yticks=[-2, 0, 2], ylabel=unit, frame_on=False)
    key.yaxis.tick_right()
    key.yaxis.set_label_position("right")
    return figure

"""Plots of a matrix's modes."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kgica_dask.expression.design.annotations import parse_annotation
from kgica_dask.expression.design.follows import LEVEL
from kgica_dask.modes.description import member_table
from kgica_dask.report.plots.shared import Array, heat_map, name_columns
from kgica_dask.report.style import BLUE, FULL, HALF, INK, PALE, RED, canvas, label, name_rows, plot, text_width

_MOST_COLUMNS = 400
_MOST_GROUPS = 12
_PANELS_IN_A_ROW = 3


@plot
def mode_activities(result: xr.Dataset, modes: int = 40) -> Figure:
    """Each mode's activity over the samples, grouped by the annotation that most modes follow."""
    activity, names = result["mode_activity"].values[:modes], result["sample"].values
    followed = pd.Series([name for name in result["mode_follows"].values if name], dtype=object)
    order, groups, axis = np.arange(len(names)), np.full(len(names), "", object), "Sample"
    if len(followed):
        annotation = followed.mode()[0]
        places, levels = _places(result, annotation)
        order, axis = np.argsort(places, kind="stable"), f"Sample, by {label(annotation, 40)}"
        if levels:
            groups = np.array([*levels, ""], object)[np.nan_to_num(places, nan=-1).astype(int)]
    # Thousands of cells would be narrower than a pixel each.
    order = order[:: -(-len(order) // _MOST_COLUMNS)]
    rows = [f"Mode {number}" for number in result["mode"].values[:modes]]
    return heat_map(activity[:, order], rows, names[order].tolist(), groups[order], axis, "SD of the activity")


@plot
def mode_associations(result: xr.Dataset, modes: int = 30, annotations: int = 12) -> Figure:
    """The share of each mode's variance that each annotation explains."""
    shown = np.sort(np.argsort(result["association_q"].values.min(axis=0), kind="stable")[:annotations])
    top = result.isel(mode=slice(modes), annotation=shown)
    names = [label(name, 30) for name in top["annotation"].values]
    figure = canvas(FULL, max(0.6, 0.3 * len(names)), left=text_width(names) + 0.22, bottom=0.5)
    axes = figure.add_subplot(xticks=[], yticks=[], frame_on=False)
    share, significant = top["association_share"].values.T, top["association_q"].values.T < LEVEL
    axes.imshow(share, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for row, column in zip(*np.nonzero(significant), strict=True):
        colour = "white" if share[row, column] > 0.6 else INK
        axes.text(column, row, f"{share[row, column]:.0%}", ha="center", va="center", color=colour, size=7)
    name_rows(axes, names)
    name_columns(axes, dict(enumerate(map(str, top["mode"].values))), rotation=0)
    figure.supxlabel("Mode", size="medium", y=0.04 / figure.get_figheight())
    return figure


@plot
def activity_by_annotation(result: xr.Dataset, modes: int = 6) -> Figure:
    """The activity of some modes against the annotation that each follows. Every annotation gets its turn."""
    follows = pd.Series(result["mode_follows"].values)
    follows = follows[follows != ""]
    chosen = np.sort(follows.groupby(follows).cumcount().sort_values(kind="stable").index[:modes])
    n_rows = -(-len(chosen) // _PANELS_IN_A_ROW)
    figure = canvas(FULL if len(chosen) > 1 else HALF, 2.35 * n_rows - 0.95, left=0.7, top=0.3, bottom=0.75)
    grid = figure.add_gridspec(n_rows, min(len(chosen), _PANELS_IN_A_ROW), hspace=0.7, wspace=0.3)
    for at, mode in enumerate(chosen):
        axes = figure.add_subplot(grid[at], title=f"Mode {result['mode'].values[mode]}, by {label(follows[mode])}")
        places, levels = _places(result, follows[mode])
        activity = result["mode_activity"].values[mode]
        # The golden ratio spreads the points of a group evenly, and alike in every run.
        jitter = 0.4 * (np.arange(len(places)) * 0.618 % 1 - 0.5) * bool(levels)
        step = -(-len(places) // _MOST_COLUMNS)
        axes.axhline(0, color=PALE, linewidth=0.8)
        axes.plot((places + jitter)[::step], activity[::step], "o", color=BLUE, markersize=3.5, alpha=0.8)
        axes.set_ylabel("" if at % _PANELS_IN_A_ROW else "Activity")
        axes.locator_params(nbins=4)
        if levels:
            _name_levels(axes, levels)
    return figure


@plot
def top_members(result: xr.Dataset, modes: int = 8, genes: int = 10) -> Figure:
    """The loadings of the first modes' strongest members."""
    members = member_table(result.isel(mode=slice(modes))).drop_duplicates(["mode", "symbol"])
    by_mode = members.groupby("mode").head(genes).groupby("mode")
    n_rows = -(-len(by_mode) // 4)
    figure = canvas(FULL, 2.15 * n_rows - 0.65, left=1.05, top=0.3)
    grid = figure.add_gridspec(n_rows, 4, hspace=0.45, wspace=0.85)
    for at, (mode, rows) in enumerate(by_mode):
        axes = figure.add_subplot(grid[at], title=f"Mode {mode}", yticks=[], ylim=(genes - 0.5, -0.5))
        loading = rows["loading"].to_numpy()
        axes.hlines(range(len(rows)), 0, loading, color=np.where(loading > 0, RED, BLUE), linewidth=6)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=3)
        axes.set_xlabel("Loading" if at >= len(by_mode) - 4 else "")
        name_rows(axes, [label(name, 12) for name in rows["symbol"]], size=8)
    return figure


def _places(result: xr.Dataset, name: str) -> tuple[Array, list[str]]:
    """Each sample's place on an axis for the annotation, NaN if blank; and the groups, unless it is an amount."""
    annotation = parse_annotation(name, pd.Series(result["annotation_value"].sel(annotation=name).values))
    if annotation.numbers is not None and len(annotation.levels) > _MOST_GROUPS:
        return annotation.numbers, []
    return np.where(annotation.given, annotation.codes, np.nan), annotation.levels


def _name_levels(axes: Axes, levels: list[str]) -> None:
    axes.set(xticks=[], xlim=(-0.6, len(levels) - 0.4))
    names = [label(level, 12) for level in levels]
    if text_width(names) * len(names) < 2.3:
        name_columns(axes, dict(enumerate(names)), rotation=0)
    elif len(names) <= 2 * _MOST_GROUPS:
        name_columns(axes, dict(enumerate(label(level, 9) for level in levels)), size=7)

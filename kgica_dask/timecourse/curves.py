"""Fitted curves for plots, and the size of each gene's change."""

from typing import Any

import numpy as np
import xarray as xr

from kgica_dask.numeric.arrays import Doubles
from kgica_dask.numeric.random import batches
from kgica_dask.timecourse.design import CourseDesign

_POINTS = 41


def curve_arrays(design: CourseDesign, fitted: Doubles) -> dict[str, Doubles]:
    """The result's `coefficient`, `curve_time` and `curve_basis`. A curve is that of its group's mean individual."""
    full = design.matrices()[1]
    inverse = np.linalg.pinv(full, rtol=1e-10)
    time = design.samples["time"].to_numpy()
    members = [(design.samples["group"] == group).to_numpy() for group in design.knots]
    spans = [time if design.between else time[rows] for rows in members]
    grids = [np.union1d(np.linspace(span.min(), span.max(), _POINTS), span) for span in spans]
    longest = max(map(len, grids))
    grids = [np.pad(grid, (0, longest - len(grid)), "edge") for grid in grids]
    columns = []
    for group, rows, grid in zip(design.knots, members, grids, strict=True):
        individual = np.tile(design.individuals[rows].mean(axis=0), (len(grid), 1))
        terms = np.hstack([individual, *design.curves(grid, group)])
        estimable = np.abs(terms @ inverse @ full - terms).max(axis=1) < 1e-6
        terms[~estimable | (grid < time[rows].min()) | (grid > time[rows].max())] = np.nan
        columns.append(terms)
    return {"coefficient": fitted @ inverse.T, "curve_time": np.array(grids), "curve_basis": np.array(columns)}


def fitted_curves(result: xr.Dataset, rows: Any) -> Doubles:
    """Some genes' curves over (group, point, gene), at the times `curve_time`.

    They are NaN next to a time at which the gene has no value, because a spline swings freely there.
    """
    curves: Doubles = result["curve_basis"].values @ result["coefficient"].values[rows].T
    missing = np.isnan(result["expression"].values[rows])
    for group, curve, grid in zip(result["group"].values, curves, result["curve_time"].values, strict=True):
        inside = result["sample_group"].values == group
        if missing[:, inside].any():
            times, step = np.unique(result["sample_time"].values[inside], return_inverse=True)
            at_time = step == np.arange(len(times))[:, None]
            unseen = at_time.astype(float) @ ~missing[:, inside].T == 0
            before = np.searchsorted(times, grid, "right") - 1
            after = np.minimum(np.searchsorted(times, grid), len(times) - 1)
            curve[unseen[before] | unseen[after]] = np.nan
    return curves


def largest_change(result: xr.Dataset, design: CourseDesign) -> Doubles:
    """Per gene: the widest gap between groups' curves at one time, or the widest range of one group's curve.

    Only sampled times count, so that no swing between them can pass for a change.
    """
    times, groups = result["sample_time"].values, result["sample_group"].values
    grids = zip(result["group"].values, result["curve_time"].values, strict=True)
    sampled = np.array([np.isin(grid, times if design.between else times[groups == name]) for name, grid in grids])
    result = result.assign(curve_basis=result["curve_basis"].where(sampled[..., None]))
    result = result.isel(point=sampled.any(axis=0))
    offsets_untested = design.between and design.nested
    # Curves are (group, point, gene): a gap is a range over groups, and a change a range over points.
    axis = 0 if design.between else 1
    changes = []
    for part in batches(result.sizes["gene"], max(2000, 100_000 // result["curve_time"].size)):
        curves = fitted_curves(result, slice(part.start, part.stop))
        if offsets_untested:
            shared = ~np.isnan(curves).any(axis=0)
            totals = np.where(shared, curves, 0).sum(axis=1, keepdims=True)
            curves -= totals / np.maximum(shared.sum(axis=0), 1)
        ranges = np.fmax.reduce(curves, axis) - np.fmin.reduce(curves, axis)
        changes.append(np.fmax.reduce(ranges))
    return np.where(result["tested"].values, np.concatenate(changes), np.nan)

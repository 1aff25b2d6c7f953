"""Natural cubic splines by their values at the knots (Green and Silverman 1994, section 2.1)."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles


def spline_knots(time: Doubles, dimension: int) -> Doubles:
    """The knots of R's `ns(time, df=dimension)`, or quantiles of the distinct times where those would coincide."""
    levels = np.linspace(0, 1, dimension + 1)
    knots = np.quantile(time, levels)
    return knots if np.diff(knots).min() > 1e-9 * np.ptp(time) else np.quantile(np.unique(time), levels)


def spline_basis(time: Doubles, knots: Doubles) -> Doubles:
    """(time, knot): each column is 1 at its knot and 0 at the others. Together they span the constant too."""
    differences, band = _bands(knots)
    values = np.eye(len(knots))
    curvature = np.pad(np.linalg.solve(band, differences), ((1, 1), (0, 0)))
    left = np.clip(np.searchsorted(knots, time) - 1, 0, len(knots) - 2)
    width = np.diff(knots)[left, None]
    after = (time - knots[left])[:, None] / width
    before = 1 - after
    bend = (before**3 - before) * curvature[left] + (after**3 - after) * curvature[left + 1]
    basis: Doubles = before * values[left] + after * values[left + 1] + bend * width**2 / 6
    return basis


def smooth_spline(x: Doubles, y: Doubles, degrees: float) -> Doubles:
    """Fitted values of the smoothing spline whose hat matrix has this trace. `x` must increase."""
    differences, band = _bands(x)
    roughness, shapes = np.linalg.eigh(differences.T @ np.linalg.solve(band, differences))
    roughness = np.maximum(roughness / roughness[-1], 0)
    low, high = -20.0, 20.0
    for _ in range(50):
        middle = (low + high) / 2
        shrink = 1 / (1 + np.exp(middle) * roughness)
        low, high = (middle, high) if shrink.sum() > degrees else (low, middle)
    fitted: Doubles = shapes @ (shrink * (y @ shapes))
    return fitted


def _bands(knots: Doubles) -> tuple[Doubles, Doubles]:
    """Q' and R, where R (second derivatives at the inner knots) = Q' (values at the knots)."""
    width = np.diff(knots)
    differences = np.diff(np.diff(np.eye(len(knots)), axis=0) / width[:, None], axis=0)
    inner = len(knots) - 2
    upper = np.eye(inner, k=1) * width[:-1] / 6
    return differences, np.diag((width[:-1] + width[1:]) / 3) + upper + upper.T

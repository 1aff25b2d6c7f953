"""Fitted curves for plots, and the size of each gene's change."""

from dataclasses import dataclass

import numpy as np

from kgica_dask.kernels.nested import Comparison
from kgica_dask.kernels.splines import Floats
from kgica_dask.timecourse.design import Design

_POINTS = 41


@dataclass(frozen=True)
class Curves:
    """A group's curve, for its mean individual, is `basis @ coefficients[gene]`: NaN where the data don't fix it."""

    time: Floats
    """(group, point)"""
    basis: Floats
    """(group, point, term)"""
    coefficients: Floats
    """(gene, term)"""


def fit_curves(design: Design, fit: Comparison) -> Curves:
    full = design.matrices()[1]
    inverse = np.linalg.pinv(full, rtol=1e-10)
    time = design.samples["time"].to_numpy()
    grids, columns = [], []
    for group in design.knots:
        rows = (design.samples["group"] == group).to_numpy()
        span = time if design.between else time[rows]
        grid = np.linspace(span.min(), span.max(), _POINTS)
        grid = np.union1d(grid, span) if design.between else grid
        individual = np.tile(design.individuals[rows].mean(axis=0), (len(grid), 1))
        terms = np.hstack([individual, *design.curves(grid, group)])
        estimable = np.abs(terms @ inverse @ full - terms).max(axis=1) < 1e-6
        terms[~estimable | (grid < time[rows].min()) | (grid > time[rows].max())] = np.nan
        grids.append(grid)
        columns.append(terms)
    coefficients = fit.fitted @ inverse.T
    coefficients[~fit.tested | (fit.model_df < fit.model_df.max())] = np.nan
    return Curves(np.array(grids), np.array(columns), coefficients)


def largest_change(design: Design, curves: Curves) -> Floats:
    """Per gene: the widest gap between groups' curves at one time, or the widest range of one group's curve."""
    basis = curves.basis[:, ~np.isnan(curves.basis).any(axis=(0, 2))]
    if not basis.size:
        return np.full(len(curves.coefficients), np.nan)
    if design.between and design.nested:
        basis = basis - basis.mean(axis=1, keepdims=True)
    blocks = np.array_split(curves.coefficients, 1 + len(curves.coefficients) // 1000)
    return np.concatenate([np.ptp(basis @ block.T, axis=0 if design.between else 1).max(axis=0) for block in blocks])

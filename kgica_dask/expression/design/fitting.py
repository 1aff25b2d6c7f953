"""Least squares for every gene at once, with missing cells and weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Reals

BLOCK_CELLS = 2_000_000


class GeneFits(NamedTuple):
    coefficients: Doubles
    """Over (gene, term). Where terms coincide in a gene's measured samples, the shortest solution."""
    unscaled: Doubles
    """The variance of the first coefficient, in units of the residual variance; NaN if it cannot be estimated."""
    variance: Doubles
    df: Doubles


def fit_genes(values: Reals, terms: Doubles, weights: Doubles | None = None) -> GeneFits:
    """`values` and `weights` are over (gene, sample), and `terms` over (sample, term)."""
    measured = ~np.isnan(values)
    filled = np.where(measured, values, 0).astype(np.float64)
    used = measured * (1.0 if weights is None else weights)
    moments = (filled * used) @ terms
    inverse, rank, estimable = _invert((terms.T @ terms)[None])
    coefficients = moments @ inverse[0]
    unscaled = np.full(len(values), inverse[0, 0, 0] if estimable[0] else np.nan)
    ranks = np.full(len(values), rank[0])
    # Genes with gaps or weights each have a model of their own.
    own = np.flatnonzero(~measured.all(axis=1)) if weights is None else np.arange(len(values))
    step = max(1, BLOCK_CELLS // terms.size)
    for start in range(0, len(own), step):
        rows = own[start : start + step]
        inverse, ranks[rows], estimable = _invert((terms.T * used[rows, None]) @ terms)
        coefficients[rows] = np.einsum("gij,gj->gi", inverse, moments[rows])
        unscaled[rows] = np.where(estimable, inverse[:, 0, 0], np.nan)
    squares = np.einsum("gs,gs->g", np.square(filled - coefficients @ terms.T), used)
    df = (measured.sum(axis=1) - ranks).astype(np.float64)
    return GeneFits(coefficients, unscaled, squares / np.where(df > 0, df, np.nan), df)


def by_genes(function: Callable[..., Any], values: Any, *arguments: Any, width: int, dtype: Any) -> Any:
    """Apply a function to blocks of whole rows. It returns `width` columns. A lazy matrix gives a lazy result."""
    height = max(1, BLOCK_CELLS // values.shape[1])
    if isinstance(values, np.ndarray):
        blocks = (values[start : start + height] for start in range(0, len(values), height))
        return np.concatenate([function(block, *arguments) for block in blocks])
    rows = values.rechunk((height, -1))
    return rows.map_blocks(function, *arguments, chunks=(rows.chunks[0], (width,)), meta=np.empty((0, 0), dtype))


def _invert(grams: Doubles) -> tuple[Doubles, Any, Any]:
    """Each matrix's pseudo-inverse, its rank, and whether the first term is free of the others."""
    lengths, axes = np.linalg.eigh(grams)
    kept = lengths > 1e-11 * lengths[:, -1:]
    reciprocals = np.divide(1, lengths, out=np.zeros_like(lengths), where=kept)
    inverse = (axes * reciprocals[:, None]) @ axes.transpose(0, 2, 1)
    return inverse, kept.sum(axis=1), np.sum(np.square(axes[:, 0]) * ~kept, axis=1) < 1e-9

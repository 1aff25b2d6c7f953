"""Telling what kind of values a matrix holds, and putting them on a log scale.

Each function takes a (gene, sample) array, NumPy or Dask, with NaN for missing cells.
"""

from typing import Any

import numpy as np
from dask.base import compute, is_dask_collection
from numpy.typing import NDArray

from kgica_dask.errors import InputError
from kgica_dask.expression.settings import Scale

Array = Any

JUDGED_SAMPLES = 256
MANY_CELLS = 100
"""Fewer columns than this are not taken for single cells."""

DESCRIPTIONS: dict[Scale, str] = {
    "counts": "counts; using log2(counts per million + 1)",
    "cells": "counts of single cells; using log2(counts per 10,000 + 1)",
    "abundance": "unlogged abundances such as TPM; using log2(value + 1)",
    "intensity": "raw intensities; using log2, with values under 1 raised to 1",
    "ratio": "unlogged ratios; using log2",
    "log": "logged values or ratios; left as they are",
}
STEPS: dict[Scale, str] = {
    "counts": "Counts were transformed to log2(counts per million + 1).",
    "cells": "Each cell's counts were transformed to log2(counts per 10,000 + 1).",
    "abundance": "Abundances were transformed to log2(value + 1).",
    "intensity": "Intensities were transformed to log2, with values under 1 raised to 1.",
    "ratio": "Ratios were transformed to log2.",
    "log": "The values were on a log scale, and were not transformed.",
}
"""For a paper's methods."""


def computed(*arrays: Array) -> tuple[Any, ...]:
    """Small results of lazy arrays, in one pass."""
    return compute(*arrays) if any(map(is_dask_collection, arrays)) else arrays


def read_here(values: Array) -> Any:
    """Load a small array in this process. A cluster's workers may not see its file."""
    return values.compute(scheduler="threads") if is_dask_collection(values) else values


def decide_scale(values: Array) -> Scale:
    """Judge by shares of the first samples' cells, so that neither an outlier nor the order of rows decides."""
    cells = read_here(values[:, :JUDGED_SAMPLES])
    present = max(cells.size - int(np.count_nonzero(np.isnan(cells))), 1)
    tests = (cells < 0, cells == 0, cells < 1, cells > 30, cells > 50, cells > 1000, cells == np.rint(cells))
    negative, zero, small, large, huge, vast, whole = (np.count_nonzero(test) / present for test in tests)
    if negative == 0 and vast > (1 - zero) / 2 and (vast + zero > 0.99 or (zero and _has_gap(cells))):
        return "intensity"  # Wherever counts have zeros they have ones and twos, and a mass spectrometer has none.
    if negative == 0 and whole == 1 and (large > 0 or zero > 0.3):
        totals = np.nansum(cells, axis=0, dtype=np.float64)
        if cells.shape[1] >= MANY_CELLS and zero > 0.5 and np.median(totals) < 200_000 and present == cells.size:
            return "cells"
        # Rounded intensities are whole numbers too, but have no cells near zero and are scaled to like totals.
        return "counts" if np.nanmin(cells) < 10 or totals.max() > 1.5 * totals.min() else "intensity"
    if negative == 0 and zero < 0.001 and 0.25 < small < 0.85 and large < 0.005:
        if _are_ratios(cells[cells > 0]):
            return "ratio"
    elif negative == 0 and small > 0.3 and 0.0001 < huge < large < 0.005:
        return "abundance"  # Weakly expressed genes, such as lncRNAs, still have a tail that no log has.
    # Ct values and logged protein intensities pass 30, but not 50.
    if large < 0.005 or huge < large / 100 or negative > 0.45:
        return "log"
    # Estimated counts have fractions; unlike TPM and FPKM, they sum to many millions or are mostly whole.
    depth = np.nansum(cells, dtype=np.float64) / cells.shape[1]
    if negative == 0 and zero > 0.01 and (depth > 3e6 or whole - zero > (1 - zero) / 2):
        return "counts"
    return "abundance" if negative == 0 and small > 0.05 else "intensity"


def _are_ratios(cells: Array) -> bool:
    """Whether positive values around 1 are unlogged ratios, and not logged abundances."""
    # Logs to base 2 pile up near zero, and those to base 10 stay under 8.
    if cells.max() > (8 if np.mean(cells < 0.1) < 0.02 else 25):
        return True
    lowest, low, middle, high, highest = np.log2(np.quantile(cells, [0.01, 0.1, 0.5, 0.9, 0.999]))
    # Ratios are about log-normal. Logged abundances lean to the left, meet a floor, and have a short upper tail.
    is_even = high - middle > 0.75 * (middle - low)
    has_lower_tail = low - lowest > 0.4 * (middle - low)
    has_upper_tail = highest - high > 1.15 * (high - middle)
    return bool(is_even and has_lower_tail and (has_upper_tail or abs(middle) < 0.4))


def _has_gap(cells: Array) -> bool:
    """Whether next to nothing lies between 0 and 10, though much lies above."""
    return bool(1000 * np.count_nonzero((cells != 0) & (cells < 10)) < np.count_nonzero(cells >= 10))


def mask_undetected(values: Array, scale: Scale) -> Array:
    """Make zeros missing where they stand far below every value, as in proteomics: there 0 means not detected."""
    if scale not in ("intensity", "log"):
        return values
    cells = read_here(values[:, :JUDGED_SAMPLES])
    return np.where(values == 0, np.nan, values) if (cells == 0).any() and _has_gap(cells) else values


def library_sizes(counts: Array) -> NDArray[np.float64]:
    sizes: NDArray[np.float64] = computed(np.nansum(counts, axis=0, dtype=np.float64))[0]
    return sizes


def effective_sizes(counts: Array, sizes: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Library sizes by the median of ratios (Anders and Huber 2010), which a few dominant genes cannot skew.

    None if too few genes are seen in every sample, as with single cells.
    """
    seen = np.flatnonzero(computed((counts > 0).all(axis=1))[0])
    if len(seen) < 500:
        return None
    logs = np.log(counts[seen].astype(np.float64))
    factors = computed(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0))[0]
    effective: NDArray[np.float64] = np.exp(factors - factors.mean() + np.log(sizes).mean())
    return effective


def to_log(values: Array, scale: Scale, sizes: NDArray[np.float64] | None = None) -> Array:
    """Log values. Each sample is transformed by itself, so nothing passes between samples.

    Counts need all genes, or else the `sizes` of the whole libraries.
    """
    values = values if values.dtype == np.float64 else values.astype(np.float32, copy=False)
    if scale == "log":
        return values
    if scale in ("intensity", "ratio"):
        return np.log2(np.maximum(values, 1 if scale == "intensity" else 2**-10))
    if scale == "counts":
        sizes = library_sizes(values) if sizes is None else sizes
        values = values * (1e6 / np.maximum(sizes, 1)).astype(values.dtype)
    return np.log2(np.maximum(values, 0) + 1)


def fewest_samples(n_samples: int) -> int:
    """That a gene must be expressed in: a tenth, and at least two."""
    return min(n_samples, max(2, n_samples // 10))


def expressed_genes(counts: Array, min_count: float, sizes: NDArray[np.float64] | None = None) -> NDArray[np.bool_]:
    """Genes with `min_count` reads, at the median depth, in enough samples."""
    sizes = library_sizes(counts) if sizes is None else sizes
    least = fewest_samples(len(sizes))
    cutoffs = (min_count * sizes / max(float(np.median(sizes)), 1)).astype(np.float32)
    keep: NDArray[np.bool_] = computed((counts >= cutoffs).sum(axis=1))[0] >= least
    if not keep.any():
        raise InputError(f"No gene has {min_count:g} reads in {least} samples. Lower --min-count, or set --scale.")
    return keep


def quantile_reference(values: Array) -> NDArray[np.float64]:
    """The mean of the samples' sorted values (Bolstad et al. 2003)."""
    reference: NDArray[np.float64] = computed(_by_sample(_sorted, values).mean(axis=1, dtype=np.float64))[0]
    return reference


def quantile_normalise(values: Array, reference: NDArray[np.float64] | None = None) -> Array:
    """Give each sample the reference distribution. Ties take their mean rank, and missing cells stay missing."""
    return _by_sample(_to_reference, values, quantile_reference(values) if reference is None else reference)


def impute_neighbours(values: Array) -> NDArray[np.float32]:
    """Fill each missing cell with the mean of the ten nearest genes (Troyanskaya et al. 2001)."""
    from sklearn import config_context
    from sklearn.impute import KNNImputer

    with config_context(working_memory=64):
        filled: NDArray[np.float32] = KNNImputer(n_neighbors=10, keep_empty_features=True).fit_transform(values)
    return filled


def _by_sample(function: Any, values: Array, *arguments: Any) -> Array:
    def block(part: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.stack([function(column, *arguments) for column in part.T], axis=1, dtype=part.dtype)

    if isinstance(values, np.ndarray):
        return block(values)
    return values.rechunk({0: -1}).map_blocks(block, meta=np.empty((0, 0), values.dtype))


def _sorted(column: NDArray[np.float32]) -> Array:
    present = np.sort(column[~np.isnan(column)])
    return np.interp(np.linspace(0, 1, len(column)), np.linspace(0, 1, len(present)), present)


def _to_reference(column: NDArray[np.float32], reference: NDArray[np.float64]) -> Array:
    present = np.sort(column[~np.isnan(column)])
    ranks = (np.searchsorted(present, column, "left") + np.searchsorted(present, column, "right") - 1) / 2
    mapped = np.interp(ranks / max(len(present) - 1, 1), np.linspace(0, 1, len(reference)), reference)
    return np.where(np.isnan(column), np.nan, mapped)

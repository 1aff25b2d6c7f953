"""From a file to log values. Each sample is transformed by itself, so nothing passes between samples."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Doubles, Flags, Floats
from kgica_dask.numeric.random import batches

FLOOR = 1 / 8
"""Added to intensities, as a share of the sample's upper quartile, to quiet the noise near and below zero."""
FEWEST_RELATIVE = 10
"""With fewer genes than this, a sample's level cannot be told from its class."""
BLOCK_CELLS = 100_000


class Preprocessing(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Unlogged values become log2(max(value, clip) + floor).

    With `relative`, they are first divided by the upper quartile of the sample's positive values, and logged values
    lose the sample's mean.
    """

    logged: bool
    relative: bool
    clip: float = 0.0
    floor: float = 0.0

    @classmethod
    def default(cls, *, logged: bool, relative: bool, genes: int) -> Preprocessing:
        relative = relative and genes >= FEWEST_RELATIVE
        return cls(logged=logged, relative=relative, floor=0.0 if logged else FLOOR if relative else 1.0)

    @classmethod
    def paper(cls, *, logged: bool) -> Preprocessing:
        return cls(logged=logged, relative=False, clip=0.0 if logged else 1.0)

    @property
    def moving_floor(self) -> float:
        """The floor, where it follows the sample's scale."""
        return self.floor if self.relative else 0.0

    def apply(self, stored: NDArray[Any]) -> Floats:
        """Transform a (sample, gene) array. A sample that has no level to go by becomes all NaN."""
        values = np.empty(stored.shape, np.float32)
        for part in batches(len(stored), max(1, BLOCK_CELLS // stored.shape[1])):
            block = np.array(stored[part.start : part.stop], np.float64, order="C")
            block[np.isinf(block)] = np.nan
            if self.relative and self.logged:
                block -= _means(block)
            elif self.relative:
                block /= _upper_quartiles(block)
            values[part.start : part.stop] = (
                block if self.logged else np.log2(np.maximum(block, self.clip) + self.floor)
            )
        return values


def _means(block: Doubles) -> Doubles:
    measured = ~np.isnan(block)
    counts = measured.sum(1, keepdims=True)
    means: Doubles = np.where(measured, block, 0).sum(1, keepdims=True) / np.where(counts, counts, np.nan)
    return means


def _upper_quartiles(block: Doubles) -> Doubles:
    """Of each row's positive values, interpolated as by `np.quantile`."""
    ordered = np.sort(np.where(block > 0, block, np.nan), axis=1)
    place = 0.75 * (np.sum(block > 0, axis=1, keepdims=True) - 1)
    below = np.take_along_axis(ordered, np.floor(place).astype(np.intp), 1)
    above = np.take_along_axis(ordered, np.ceil(place).astype(np.intp), 1)
    quartiles: Doubles = below + (above - below) * (place % 1)
    return quartiles


def by_gene(values: NDArray[Any], genes: list[str], keep: Flags) -> pd.DataFrame:
    """Sort a (gene, sample) array by id. Rows with one id are averaged: choosing among them would cross samples."""
    frame = pd.DataFrame(values, pd.Index(genes, dtype=object), copy=False)
    frame = frame if keep.all() else frame[keep]
    return frame.sort_index() if frame.index.is_unique else frame.astype(np.float64).groupby(level=0).mean()

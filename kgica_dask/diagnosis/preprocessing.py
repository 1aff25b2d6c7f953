"""From a file to log values. Each sample is transformed by itself, so nothing passes between samples."""

from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats

FLOOR = 1 / 8
"""Added to intensities, as a share of the sample's upper quartile, to quiet the noise near and below zero."""
FEWEST_RELATIVE = 10
"""With fewer genes than this, a sample's level cannot be told from its class."""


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
    def default(cls, *, logged: bool, relative: bool, genes: int) -> "Preprocessing":
        relative = relative and genes >= FEWEST_RELATIVE
        return cls(logged=logged, relative=relative, floor=0.0 if logged else FLOOR if relative else 1.0)

    @classmethod
    def paper(cls, *, logged: bool) -> "Preprocessing":
        return cls(logged=logged, relative=False, clip=0.0 if logged else 1.0)

    @property
    def moving_floor(self) -> float:
        """The floor, where it follows the sample's scale."""
        return self.floor if self.relative else 0.0

    def apply(self, stored: NDArray[Any]) -> Floats:
        """Transform a (sample, gene) array. A sample that has no level to go by becomes all NaN."""
        values = np.empty(stored.shape, np.float32)
        for row, sample in enumerate(stored):
            sample = np.where(np.isfinite(sample), sample, np.nan).astype(np.float64)
            if self.relative:
                measured = sample[~np.isnan(sample) if self.logged else sample > 0]
                if not len(measured):
                    sample[:] = np.nan
                elif self.logged:
                    sample -= measured.mean()
                else:
                    sample /= np.quantile(measured, 0.75)
            values[row] = sample if self.logged else np.log2(np.maximum(sample, self.clip) + self.floor)
        return values


def by_gene(values: NDArray[Any], genes: list[str]) -> pd.DataFrame:
    """Sort a (gene, sample) array by id. Rows with one id are averaged: choosing among them would cross samples."""
    frame = pd.DataFrame(values, pd.Index(genes, dtype=object), copy=False)
    return frame.sort_index() if frame.index.is_unique else frame.astype(np.float64).groupby(level=0).mean()

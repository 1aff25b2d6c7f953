"""What both rules take and give."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.kernels.patterns import pattern_distances
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.numeric.arrays import Doubles, Floats, Integers

Mask = NDArray[np.bool_]


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """Everything but the data that decides a fit."""

    paper: bool = False
    preprocessing: Preprocessing
    classes: int
    max_genes: int
    target: float
    folds: int
    seed: int
    min_level: float = 2.0
    splits: int = 10

    def sizes(self) -> Integers:
        """Panels grow by pairs."""
        return np.array([*range(2, self.max_genes, 2), self.max_genes])


@dataclass
class Panel:
    genes: Integers
    """In order of choice, up to the largest size allowed."""
    patterns: Doubles
    covariance: Doubles
    preprocessing: Preprocessing
    step: int = -1
    """Which of the recipe's sizes was chosen."""

    def distances(self, values: Floats, rows: Integers, sizes: Integers) -> Doubles:
        """Over (size, row, class)."""
        relative, floor = self.preprocessing.relative, self.preprocessing.moving_floor
        return pattern_distances(values, rows, self.genes, self.patterns, self.covariance, sizes, relative, floor)

    def measure(self, stored: NDArray[Any]) -> tuple[Floats, Doubles]:
        """Preprocessed values and distances of new samples, from their stored values of just the panel's genes."""
        values, size = self.preprocessing.apply(stored), len(self.genes)
        alone = replace(self, genes=np.arange(size))
        return values, alone.distances(values, np.arange(len(values)), np.array([size]))[0]

    def first(self, size: int) -> "Panel":
        patterns, covariance = self.patterns[:, :size].copy(), self.covariance[:size, :size].copy()
        return Panel(self.genes[:size], patterns, covariance, self.preprocessing)


class Rule(Protocol):
    def fit(self, held: Mask, barred: Mask) -> Panel:
        """Filter, choose genes and choose their number, without the `held` samples or the `barred` genes."""

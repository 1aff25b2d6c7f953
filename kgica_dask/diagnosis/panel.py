"""What both rules take and give."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.kernels.noise import Caution
from kgica_dask.diagnosis.kernels.patterns import pattern_distances
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """Everything but the data that decides a fit."""

    paper: bool = False
    preprocessing: Preprocessing
    absolute: Preprocessing | None = None
    """If given, each training set may choose this in place of the relative preprocessing."""
    classes: int
    max_genes: int
    target: float | None
    """The accuracy at which a panel stops growing. None is each rule's own way."""
    folds: int
    seed: int
    min_level: float = 2.0
    splits: int = 10
    caution: Caution = msgspec.field(default_factory=Caution)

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

    def own_distances(self, values: Floats) -> Doubles:
        """Over (sample, class), from preprocessed values of just the panel's genes."""
        size = len(self.genes)
        alone = replace(self, genes=np.arange(size))
        distances: Doubles = alone.distances(values, np.arange(len(values)), np.array([size]))[0]
        return distances

    def measure(self, stored: NDArray[Any]) -> Doubles:
        """The distances of new samples, from their stored values of just the panel's genes."""
        return self.own_distances(self.preprocessing.apply(stored))

    def response(self, levels: Doubles) -> Doubles:
        """How far genes at these levels follow a change in the sample's overall level: less near the floor."""
        return 1 - self.preprocessing.moving_floor * np.exp2(-levels)

    def levelled(self, values: Floats, called: Integers | None) -> Doubles:
        """Values of the panel's genes, with each sample at the overall level of its pattern, or of their mean."""
        floor, levelled = self.preprocessing.moving_floor, values.astype(np.float64)
        patterns = self.patterns.mean(0) if called is None else self.patterns[called]
        if not self.preprocessing.relative:
            return levelled
        if not floor:
            return levelled - np.nanmean(levelled - patterns, 1, keepdims=True)
        intensity, response = np.maximum(np.exp2(levelled) - floor, 0), self.response(patterns)
        fitted = np.nansum(response * intensity * np.exp2(-patterns), 1, keepdims=True)
        weight = np.sum(response**2 * ~np.isnan(values), 1, keepdims=True)
        return np.log2(intensity * weight / (fitted + 1e-12) + floor)

    def first(self, size: int) -> Panel:
        patterns, covariance = self.patterns[:, :size].copy(), self.covariance[:size, :size].copy()
        return Panel(self.genes[:size], patterns, covariance, self.preprocessing)


class Rule(Protocol):
    def fit(self, held: Flags, barred: Flags) -> Panel:
        """Filter, choose genes and choose their number, without the `held` samples or the `barred` genes."""

    def distances(self, panel: Panel, rows: Integers, sizes: Integers) -> Doubles:
        """Of the cohort's own samples, over (size, row, class)."""

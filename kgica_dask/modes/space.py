"""A mode of one cluster, extended to all genes.

A decomposition gives a mode as a pattern over samples. In whitened space that is a direction: a gene's loading is its
place along it, and the cosine of two directions is the correlation of their loadings.
"""

from dataclasses import dataclass

import numpy as np

from kgica_dask.numeric.arrays import Floats
from kgica_dask.study.kernels.fastica import RANK_TOLERANCE
from kgica_dask.study.profiles import unit_length

DAMPING = 1
"""Axes with less than this many times the median variance are mostly noise, and count for less in a loading."""


@dataclass(frozen=True)
class Space:
    genes: Floats
    """(gene, axis), with mean 0 and variance 1 on each axis."""
    axes: Floats
    """(axis, dimension): the principal axes of the profiles, the largest first."""
    variances: Floats
    centre: Floats
    """The mean profile."""

    @classmethod
    def of(cls, x: Floats) -> Space:
        centre = x.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = x - centre
        sizes, vectors = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(x))
        kept = np.flatnonzero(sizes > RANK_TOLERANCE * sizes[-1])[::-1]
        variances, axes = sizes[kept].astype(np.float32), vectors.T[kept].astype(np.float32)
        # LAPACK's signs vary between builds.
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
        return cls(centred @ (axes.T / np.sqrt(variances)), axes, variances, centre)

    def leading_scores(self, most: int) -> Floats:
        """The profiles on their leading axes, as (gene, axis)."""
        return self.genes[:, :most] * np.sqrt(self.variances[:most]) + self.axes[:most] @ self.centre

    def directions(self, patterns: Floats) -> Floats:
        """For (mode, dimension): the direction that tells each pattern best from the rest of the variation."""
        floor = DAMPING * np.median(self.variances)
        return unit_length(patterns @ self.axes.T * (np.sqrt(self.variances) / (self.variances + floor)))

    def loadings(self, directions: Floats) -> Floats:
        """(mode, gene), with mean 0 and variance 1."""
        return directions @ self.genes.T

    def activities(self, directions: Floats) -> Floats:
        """(mode, dimension): the slope of the genes' centred values on their loadings."""
        return directions * np.sqrt(self.variances) @ self.axes

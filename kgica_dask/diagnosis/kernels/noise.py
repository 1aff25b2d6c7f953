"""What a panel must withstand: a gene's noise within a cohort, and what another laboratory would add to it."""

from typing import NamedTuple

import numpy as np

from kgica_dask.numeric.compiled import inlined

CLEAR_SCORE = 4.0
"""A gene of more than average level whose class differs by this many standard errors is a clear marker."""
BRIGHT, DIM = 0.75, -0.75
"""Levels in standard deviations of all genes' levels. A gene's dimness rises from none at one to full at the other."""


class Caution(NamedTuple):
    """The default rule's constants. benchmarks/diagnosis_transfer.py chooses them."""

    variance_shrinkage: float = 0.375
    """Few samples give chance low variances, so each is drawn this far to the mean over genes."""
    correlation_shrinkage: float = 0.25
    """Likewise for correlations, towards none."""
    offset: float = 0.6
    """How far another laboratory moves any gene, in standard deviations of all genes' levels."""
    dimness: float = 1.5
    """And a dim gene besides, whose level is mostly the platform's background."""


class Laboratories(NamedTuple):
    """The variance between laboratories that one training set allows for, on its own scale."""

    offset: np.float32
    dimness: np.float32
    bright: np.float32
    per_level: np.float32


@inlined
def allow_for(caution: Caution, level: float, spread: float, markers: int, size: int, floor: float) -> Laboratories:
    """`level` and `spread` are over all genes.

    Only a cohort with markers to spare can prefer those that travel: with few, it would trade them for noise.
    Unlogged values have `background_variance` instead.
    """
    spare = 0.0 if floor > 0 else min(max((markers - size) / (2 * size), 0.0), 1.0)
    return Laboratories(
        np.float32(spare * (caution.offset * spread) ** 2),
        np.float32(spare * (caution.dimness * spread) ** 2),
        np.float32(level + BRIGHT * spread),
        np.float32(1 / ((BRIGHT - DIM) * spread + 1e-9)),
    )


@inlined
def laboratory_variance(laboratories: Laboratories, level: np.float32) -> np.float32:
    dimness = min(max((laboratories.bright - level) * laboratories.per_level, np.float32(0)), np.float32(1))
    return laboratories.offset + laboratories.dimness * dimness * dimness


@inlined
def background_variance(height: np.float32) -> np.float32:
    """What a background off by one floor adds to the variance of a log2 level that is `height` above the floor.

    This is 4^-height / ln(2)^2, in a form that vectorises.
    """
    power = np.float32(1) + height * np.float32(np.log(4) / 32)
    for _ in range(5):
        power *= power
    return np.float32(np.log(2) ** -2) / power

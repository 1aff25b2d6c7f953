"""Storey's q-values (Storey and Tibshirani 2003)."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.timecourse.kernels.splines import smooth_spline

# Rounded as R's seq() rounds them, so that a p-value exactly on the grid falls in the same bin.
_LAMBDAS = np.minimum(0.05 + 0.05 * np.arange(19), 0.95)
# With fewer tests the top bin expects under five p-values, and a chance dip would shrink every q-value.
_FEWEST_TESTS = 100


def null_share(p: Doubles) -> float:
    """pi0, the share of true null hypotheses; 1 where it cannot be estimated."""
    above = len(p) - np.searchsorted(np.sort(p), _LAMBDAS)
    if len(p) < _FEWEST_TESTS or above[-1] == 0:
        return 1.0
    estimate = float(smooth_spline(_LAMBDAS, above / (len(p) * (1 - _LAMBDAS)), 3)[-1])
    return estimate if 0 < estimate < 1 else 1.0


def storey_q(p: Doubles) -> tuple[Doubles, float]:
    """Q-values and pi0."""
    pi0 = null_share(p)
    return pi0 * benjamini_hochberg(p), pi0

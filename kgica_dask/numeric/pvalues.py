"""P-values from resampling, and their correction for multiple tests."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def resampling_p(as_extreme: ArrayLike, draws: ArrayLike) -> NDArray[np.float64]:
    """(b + 1) / (B + 1): the observed value counts as a draw, so p is never zero."""
    return (np.asarray(as_extreme, np.float64) + 1) / (np.asarray(draws, np.float64) + 1)


def benjamini_hochberg(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Q-values along the last axis. SciPy's version costs a second to import."""
    order = np.argsort(-p, axis=-1)
    scaled = np.take_along_axis(p, order, -1) * p.shape[-1] / np.arange(p.shape[-1], 0, -1)
    q = np.empty(p.shape)
    np.put_along_axis(q, order, np.minimum.accumulate(scaled, axis=-1), -1)
    return q

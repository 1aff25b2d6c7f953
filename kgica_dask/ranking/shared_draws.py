"""P-values from the random pools of all sets of like size.

A set's own draws give the mean and spread of its null, which depend on its genes' traits. Only the shape of the
tail is shared, and it is counted rather than assumed. So the p-values are calibrated over the sets that share.
"""

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Integers
from kgica_dask.numeric.pvalues import resampling_p

SIZE_EDGES = (15, 25, 50, 100, 200)
"""Sets between the same two edges are a band. The shape changes little above the last."""
FEWEST_PEERS = 50
SHARED_PER_OWN = 5
"""A band stands in for a fifth as many draws as it holds, so that its smallest p-value rests on several."""
FARTHEST = 9999
"""A p-value below 1 / (FARTHEST + 1) always comes from the set's own draws."""
SMALLEST_SPREAD = 1e-4
"""Random pools that vary less are the same genes each time, and say nothing of a tail."""


def bands_of(sizes: Integers) -> Integers:
    return np.searchsorted(SIZE_EDGES, sizes, "right")


def reach_of(bands: Integers, draws_each: int) -> Integers:
    """For each set, the number of its own draws that its band can stand in for."""
    peers = np.bincount(bands)[bands]
    reach = np.minimum(peers * draws_each // SHARED_PER_OWN, FARTHEST)
    return np.where(peers >= FEWEST_PEERS, reach, 0)


def shared_p(observed: Doubles, drawn: Doubles) -> Doubles:
    """For the sets of one band, from each one's AUC and, as (set, draw), those of its random pools."""
    observed, drawn = _stretched(observed), _stretched(drawn)
    mean, spread = drawn.mean(axis=1), drawn.std(axis=1, ddof=1)
    standing = (observed - mean) / np.maximum(spread, SMALLEST_SPREAD)
    reference = np.sort(_standing_among_others(drawn[spread > SMALLEST_SPREAD]), axis=None)
    return resampling_p(len(reference) - np.searchsorted(reference, standing), len(reference))


def _stretched(auc: Doubles) -> Doubles:
    """The arcsine transform, without which a null near an AUC of one would have a shorter tail than the others."""
    stretched: Doubles = np.arcsin(np.sqrt(auc.clip(0, 1)))
    return stretched


def _standing_among_others(drawn: Doubles) -> Doubles:
    """Each draw in standard deviations of its set's other draws, since a set takes no part in its own null either."""
    n = drawn.shape[1]
    centred = drawn - drawn.mean(axis=1, keepdims=True)
    from_others = centred * n / (n - 1)
    squares_of_others = np.square(centred).sum(axis=1, keepdims=True) - centred * from_others
    spread = np.sqrt(np.maximum(squares_of_others / (n - 2), SMALLEST_SPREAD**2))
    standing: Doubles = from_others / spread
    return standing

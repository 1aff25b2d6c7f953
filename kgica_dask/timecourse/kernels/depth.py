"""Log counts whose expected value doesn't depend on the depth of sequencing."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles

# With less than half a read added before the logarithm, a zero would be an outlier.
_LEAST_OFFSET = 0.5
_GRID_POINTS = 256
_STEP = 0.5
_RATES = np.exp(np.arange(-40, 5, _STEP))


def at_equal_depth(log_cpm: Doubles, library_sizes: Doubles) -> Doubles:
    """For (gene, sample) values of log2(CPM + 1): the mean that each would have if thinned to the smallest library.

    The log of a few reads is biased downwards, so a shallow time point would pass for a dip. Dropping reads at random
    would cure that. The mean over all ways of dropping them does too, and keeps the precision of the deep samples.
    """
    smallest = library_sizes.min()
    offset = max(smallest / 1e6, _LEAST_OFFSET)
    equalised = np.empty_like(log_cpm)
    for sample, size in enumerate(library_sizes):
        reads = np.maximum(np.exp2(log_cpm[:, sample]) - 1, 0) * size / 1e6
        grid = np.linspace(0, np.log1p(np.nanmax(reads)), _GRID_POINTS)
        means = thinned_log(np.expm1(grid), smallest / size, offset)
        equalised[:, sample] = np.interp(np.log1p(reads), grid, means)
    return equalised


def thinned_log(reads: Doubles, share: float, offset: float) -> Doubles:
    """The mean of log2(B + offset), where B is binomial: each read is kept with probability `share`.

    ln x is the integral of (exp(-t) - exp(-t x)) / t over t, and the mean of exp(-t B) has a closed form.
    """
    per_read = np.logaddexp(np.log(share) - _RATES, np.log1p(-share)) if share < 1 else -_RATES
    per_read = np.where(_RATES < 1e-6, -share * _RATES, per_read)
    decay = np.exp(reads[:, None] * per_read - offset * _RATES)
    means: Doubles = (np.exp(-_RATES) - decay).sum(axis=1) * _STEP / np.log(2)
    return means

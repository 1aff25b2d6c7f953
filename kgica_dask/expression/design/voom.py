"""The precision of logged counts, from their trend of variance on size (Law et al. 2014)."""

from typing import NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Reals

SPACING = 0.01
"""Local lines are fitted about this far apart, as a share of the range, and joined. R's lowess does the same."""


class Trend(NamedTuple):
    log_count: Doubles
    root_sd: Doubles

    def weights(self, fitted: Doubles, sizes: Doubles) -> Doubles:
        """For fitted log counts per million, over (gene, sample)."""
        return np.interp(fitted + np.log2((sizes + 1) / 1e6), self.log_count, self.root_sd) ** -4.0


def log_cpm(prepared: Reals, sizes: Doubles) -> Doubles:
    """Voom's scale, from our log2(CPM + 1), which would shrink the fold changes of weakly expressed genes."""
    counts = (np.exp2(prepared, dtype=np.float64) - 1) * sizes / 1e6
    logged: Doubles = np.log2((counts + 0.5) / (sizes + 1) * 1e6)
    return logged


def fit_trend(level: Doubles, variance: Doubles, sizes: Doubles) -> Trend:
    """`level` is each gene's mean log count per million, and `variance` its residual variance."""
    usable = np.isfinite(variance)
    log_count = level[usable] + np.log2(sizes + 1).mean() - np.log2(1e6)
    order = np.argsort(log_count)
    anchors, smooth = _lowess(log_count[order], variance[usable][order] ** 0.25)
    return Trend(anchors, np.maximum(smooth, 1e-3))


def _lowess(x: Doubles, y: Doubles) -> tuple[Doubles, Doubles]:
    """Cleveland's (1979) robust local lines through the nearest half of the points. `x` is sorted."""
    anchors = _anchors(x)
    count = max(len(x) // 2, min(len(x), 2))
    # The nearest points are consecutive, since x is sorted.
    starts = np.searchsorted((x[: len(x) - count] + x[count:]) / 2, anchors)
    robustness, smooth = np.ones(len(x)), np.full(len(anchors), y.mean())
    for _ in range(4):
        for at, (anchor, start) in enumerate(zip(anchors, starts, strict=True)):
            near = slice(start, start + count)
            offsets = x[near] - anchor
            reach = np.abs(offsets) / max(-offsets[0], offsets[-1], 1e-12)
            closeness = 1 - reach * reach * reach
            weights = closeness * closeness * closeness * robustness[near]
            if weights.sum() > 0:
                smooth[at] = _line_at_zero(offsets, y[near], weights / weights.sum())
        residuals = np.abs(y - np.interp(x, anchors, smooth))
        robustness = np.square(1 - np.square(np.minimum(residuals / max(6 * np.median(residuals), 1e-12), 1)))
    return anchors, smooth


def _anchors(x: Doubles) -> Doubles:
    distinct, places = np.unique(x), [0]
    while places[-1] < len(distinct) - 1:
        reach = distinct[places[-1]] + SPACING * (x[-1] - x[0])
        places.append(max(int(np.searchsorted(distinct, reach, "right")) - 1, places[-1] + 1))
    return distinct[places]


def _line_at_zero(x: Doubles, y: Doubles, weights: Doubles) -> float:
    centre = weights @ x
    weighted = weights * (x - centre)
    spread = weighted @ (x - centre)
    slope = weighted @ y / spread if spread > 1e-12 else 0.0
    return float(weights @ y - slope * centre)

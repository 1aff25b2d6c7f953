"""Scores placed among a background, from which every AUC follows."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Reals


def percentiles(scores: Reals, background: Reals) -> Doubles:
    ordered = np.sort(background)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(ordered))

"""How a pool leans towards some traits, as each unit's log odds of being in it."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Integers

RIDGE = 1e-5
"""So slight that a pool which is cut off at a trait's threshold gets a sharp step there."""
MOST_STEPS = 60
SETTLED = 1e-3
"""Newton's steps end when one promises less than this in log likelihood."""


def discriminant_odds(whitened: Doubles, units: Integers) -> Doubles:
    """By a linear discriminant, which is quick, and enough for a pool that takes few genes of any kind."""
    # Shrunk, because a few genes say little of what their list favours.
    leaning = whitened[units].sum(axis=0) / (len(units) + 2)
    odds: Doubles = whitened @ leaning
    return odds


def logistic_odds(traits: Doubles, units: Integers) -> Doubles:
    """By logistic regression on the traits and their products, which can follow thresholds, a band or both ends."""
    first, second = np.triu_indices(traits.shape[1])
    terms = np.column_stack([np.ones(len(traits)), traits, traits[:, first] * traits[:, second]])
    ridge = np.r_[0, np.full(terms.shape[1] - 1, RIDGE)]
    own_sums = terms[units].sum(axis=0)

    def loss(slopes: Doubles) -> float:
        return float(np.logaddexp(0, terms @ slopes).sum() - own_sums @ slopes + ridge @ np.square(slopes) / 2)

    slopes = np.zeros(terms.shape[1])
    slopes[0] = np.log(len(units) / len(traits))
    for _ in range(MOST_STEPS):
        shares = (1 + np.tanh(terms @ slopes / 2)) / 2
        gradient = own_sums - shares @ terms - ridge * slopes
        curvature = (terms.T * (shares * (1 - shares))) @ terms + np.diag(ridge + RIDGE)
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < SETTLED:
            break
        before = loss(slopes)
        while loss(slopes + step) > before:
            step /= 2
        slopes += step
    odds: Doubles = terms @ slopes
    return odds

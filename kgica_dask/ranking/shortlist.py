"""How many candidates to take: a test of each gene against the known genes' pattern, and the lift at each rank."""

import numpy as np

from kgica_dask.expression.design.contrast import moderate
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers, Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.ranking.pool import row_weights
from kgica_dask.study.profiles import unit_length

LEAST_LIFT = 2.0
LEAST_DEPTH = 200
"""Genes are tested as far down the ranking as the lift stays at LEAST_LIFT, and at least this far."""
SHORTEST_STEP, STEP_RATIO = 30, 1.5
EM_STEPS = 50


def pattern_p(x: Floats, freedom: Reals, groups: Integers, rows: Integers) -> Doubles:
    """Each row's p-value for not following the pattern of the known `rows`, by a moderated t test of its slope.

    The pattern is their first singular vector. A known gene is tested against the pattern of the others. The two
    directions share the error rate as the known genes do: if all go one way, the test is one-sided.
    """
    from scipy.special import stdtr

    weights = row_weights(groups[rows])
    unit = unit_length(x[rows]).astype(np.float64)
    axis = np.linalg.eigh(unit.T @ (unit * weights[:, None]))[1][:, -1]
    loadings = weights * (unit @ axis)
    terms = unit * loadings[:, None]
    genes = np.unique(groups[rows], return_inverse=True)[1]
    by_gene = np.zeros((genes.max() + 1, x.shape[1]))
    np.add.at(by_gene, genes, terms)
    pattern = terms.sum(axis=0)
    of_others = pattern - by_gene[genes]

    # A missing cell is 0 in a profile, and takes no part.
    measured = x != 0
    products = np.einsum("ij,j->i", x, pattern)
    squares = np.einsum("ij,j->i", measured, np.square(pattern))
    products[rows] = (x[rows] * of_others).sum(axis=1)
    squares[rows] = (measured[rows] * np.square(of_others)).sum(axis=1)
    effect = products / np.sqrt(np.maximum(squares, 1e-20))
    df = np.maximum(freedom - np.sum(~measured, axis=1) - 1, 0)
    residual = np.einsum("ij,ij->i", x, x, dtype=np.float64) - np.square(effect)
    variance = np.maximum(residual, 0) / np.maximum(df, 1)
    informative = np.where(variance > 1e-20, df, 0)
    if np.count_nonzero(informative) < 2:
        return np.ones(len(x))
    posterior, total_df = moderate(variance, informative, df)
    # Genes of other programmes vary more than most, and shrinking their variance would pass too many of them.
    error = np.sqrt(np.maximum(posterior, variance))
    one_sided = stdtr(total_df, -np.abs(effect) / error)
    rising = np.square(loadings[loadings > 0]).sum() / max(np.square(loadings).sum(), 1e-300)
    share = np.where(effect > 0, rising, 1 - rising)
    return np.where(effect == 0, 1, np.minimum(one_sided / np.maximum(share, 1e-300), 1))


def q_values(p_value: Doubles, is_new: Flags) -> Doubles:
    """Benjamini-Hochberg over the new genes, whose error rate it is. A known gene gets that of the next one below."""
    ordered = np.sort(p_value[is_new])
    q_value: Doubles = np.append(benjamini_hochberg(ordered), 1)[np.searchsorted(ordered, p_value)]
    return q_value


def density_by_rank(ranks: Integers, weights: Doubles, n_ranks: int) -> Doubles:
    """The known genes' density at ranks 1 to `n_ranks`, which never rises and sums to the `weights`.

    It is a mixture of flat steps that start at the top, fitted by EM. Scores leave a gene's own membership out,
    so known genes lie where unknown members of their kind would.
    """
    n_steps = int(np.ceil(np.log(max(n_ranks / SHORTEST_STEP, 1)) / np.log(STEP_RATIO))) + 1
    ends = np.rint(np.geomspace(n_ranks, min(SHORTEST_STEP, n_ranks), n_steps))
    likelihood = (ranks[:, None] <= ends) / ends
    shares = np.full(n_steps, weights.sum() / n_steps)
    for _ in range(EM_STEPS):
        shares *= (weights / (likelihood @ shares)) @ likelihood
    heights = np.cumsum(shares / ends)
    return heights[np.searchsorted(-ends, -np.arange(1, n_ranks + 1), "right") - 1]


def depth(lift: Doubles) -> int:
    """How far down a ranking genes are tested, given the lift at each rank."""
    return max(LEAST_DEPTH, int(np.sum(lift >= LEAST_LIFT)))

"""Figures of merit from held-out percentiles, and comparisons between methods.

Repeats and restarts reuse the same genes, so uncertainty always comes from resampling genes.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from kgica_dask.numeric.arrays import Integers, Reals
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.numeric.random import batches, stream
from kgica_dask.ranking.pool import FEWEST_FOR_PRECISION, Pool, count_genes, row_weights
from kgica_dask.ranking.variables import VARIABLES

DRAWS = 2000
# Denser at the top of the ranking, which is the part that anyone follows up.
FALSE_POSITIVE_RATES = np.linspace(0, 1, 201) ** 2


def evaluate(held_out: Sequence[Reals], pool: Pool, seed: int) -> xr.Dataset:
    """`held_out` has each method's percentiles as (run, known row). The others are compared with the first."""
    weights, n_background = pool["weights"], int(pool["background"].sum())
    by_row = np.array([each.mean(axis=0, dtype=np.float64) for each in held_out])
    by_gene = np.array([np.bincount(pool["genes"], each * weights) for each in by_row], np.float64)
    low, high = np.quantile(_bootstrap(by_gene, seed), [0.025, 0.975], axis=1)
    ranks = np.arange(n_background + 1) / n_background
    curves = [true_positive_rate(each, weights, ranks) for each in held_out]
    figures = VARIABLES.dataset(
        percentile=by_row,
        auc=by_gene.sum(axis=1),
        auc_low=low,
        auc_high=high,
        fpr=FALSE_POSITIVE_RATES,
        roc=np.array([true_positive_rate(each, weights, FALSE_POSITIVE_RATES) for each in held_out]),
        average_precision=np.array([_average_precision(each, pool) for each in held_out]),
        # A gene is in the top 50 if at most 49 background genes are above it.
        recall_50=np.array([curve[min(49, n_background)] for curve in curves]),
        recall_100=np.array([curve[min(99, n_background)] for curve in curves]),
        paired_p=np.r_[np.nan, _sign_flip_p(by_gene[:1] - by_gene[1:], seed)],
        ks_p=np.array([np.nan, *(_ks_p(curves[0], curve) for curve in curves[1:])]),
    )
    left_out = ["auc_low", "auc_high", "paired_p", "ks_p"] if count_genes(pool) < FEWEST_FOR_PRECISION else []
    # With one gene, nothing is left to rank by once it is held out.
    for name in figures.data_vars if count_genes(pool) == 1 else left_out:
        figures[name].values[:] = np.nan
    return figures


def evaluate_test(scores: Reals, test: Integers, groups: Integers, pool: Pool) -> xr.Dataset:
    """Each method's final ranking on an independent list, against the genes of neither list."""
    background = pool["background"].copy()
    background[test] = False
    weights = row_weights(groups[test])
    found = np.array([percentiles(score[test], score[background]) for score in scores])
    return VARIABLES.dataset(
        in_test=pool["background"] & ~background,
        test_auc=(found * weights).sum(axis=1),
        test_roc=np.array([true_positive_rate(each[None], weights, FALSE_POSITIVE_RATES) for each in found]),
    )


def true_positive_rate(held_out: Reals, weights: Reals, rates: Reals) -> Reals:
    """Eq. 8 at some false positive rates (Eq. 9), averaged over runs."""
    above = 1 - held_out.ravel().astype(np.float64)
    order = np.argsort(above, kind="stable")
    reached = np.r_[0, np.cumsum(np.tile(weights, len(held_out))[order])] / len(held_out)
    # The margin covers percentiles that were rounded to float32.
    found: Reals = reached[np.searchsorted(above[order], rates + 1e-7, "right")]
    return found.clip(max=1)


def _average_precision(held_out: Reals, pool: Pool) -> float:
    """Within a run, all folds' held-out genes are placed in one list with the background."""
    order = np.argsort(-held_out, axis=1, kind="stable")
    false = (1 - np.take_along_axis(held_out, order, 1)) * pool["background"].sum()
    true = np.cumsum(pool["weights"][order], axis=1) * len(pool["rows"])
    return float((pool["weights"][order] * true / (true + false)).sum(axis=1).mean())


def _bootstrap(by_gene: Reals, seed: int) -> Reals:
    rng, n = stream(seed, "bootstrap"), by_gene.shape[1]
    return np.hstack([by_gene[:, rng.integers(n, size=(len(part), n))].sum(axis=-1) for part in batches(DRAWS, 100)])


def _sign_flip_p(differences: Reals, seed: int) -> Reals:
    """Two-sided: if two methods are equally good, each gene's difference is as likely to have the other sign."""
    rng, observed = stream(seed, "sign flips"), np.abs(differences.sum(axis=1))
    as_extreme = np.zeros(len(differences))
    for part in batches(DRAWS * 5, 500) if len(differences) else []:
        signs = rng.integers(2, size=(len(part), differences.shape[1]), dtype=np.int8) * 2.0 - 1
        as_extreme += (np.abs(signs @ differences.T) >= observed - 1e-12).sum(axis=0)
    return resampling_p(as_extreme, DRAWS * 5)


def _ks_p(better: Reals, other: Reals) -> float:
    """The paper's comparison: a one-sided K-S test that treats the points of two rising ROC curves as samples."""
    points = np.concatenate([better, other])
    gap = (np.searchsorted(other, points, "right") - np.searchsorted(better, points, "right")).max() / len(better)
    return float(np.exp(-len(better) * gap**2))

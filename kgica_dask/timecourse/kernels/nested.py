"""Every gene's fit to two nested linear models, and the pooled bootstrap of their comparison."""

from dataclasses import dataclass, fields

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers

# Singular values, or 1 - leverage, below this are rounding error.
_ZERO = 1e-10
# A sum of squares below this share of the values' own is rounding error.
_FLAT = 1e-24
# Numbers in one block of work, so that it stays in the processor's cache.
_BLOCK = 2**17


@dataclass(frozen=True)
class Comparison:
    """Per gene. A gene that is flat under the null model, or has too many gaps, is not `tested`."""

    statistic: Doubles
    """(RSS0 - RSS1) / RSS1 on the gene's observed cells."""
    comparable: Doubles
    """The statistic that would be as far into the F distribution's tail if no cell were missing."""
    model_df: Integers
    residual_df: Integers
    tested: Flags
    residuals: Doubles
    """Of the full model, (gene, sample), times the root of the weight; NaN where missing."""
    fitted: Doubles

    @property
    def noisy(self) -> Flags:
        """Tested genes that the full model doesn't fit perfectly."""
        return self.tested & (self.statistic < 1 / _ZERO)

    def take(self, rows: Integers) -> Comparison:
        return Comparison(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: list[Comparison]) -> Comparison:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def column_space(design: Doubles) -> Doubles:
    """An orthonormal basis of a design matrix, whose columns may be redundant."""
    vectors, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis: Doubles = vectors[:, sizes > _ZERO]
    return basis


def nested_basis(null: Doubles, full: Doubles) -> tuple[Doubles, int]:
    """An orthonormal basis of the full model that starts with the null model's, and the null model's rank."""
    shared = column_space(null)
    return np.hstack([shared, column_space(full - shared @ (shared.T @ full))]), shared.shape[1]


def weighted_basis(basis: Doubles, weights: Doubles) -> Doubles:
    """The same nested models for samples that are scaled by the roots of their weights. QR keeps the nesting."""
    weighted: Doubles = np.linalg.qr(basis * np.sqrt(weights)[:, None])[0]
    return weighted


def compare_models(values: Doubles, basis: Doubles, null_rank: int, weights: Doubles | None = None) -> Comparison:
    """Fit both models to each row of (gene, sample) by least squares. Both must span the constant.

    With `weights`, the basis must be their `weighted_basis`.
    """
    missing = np.isnan(values)
    # Where gaps leave a coefficient undetermined, the cells keep this starting value.
    filled = np.where(missing, observed_means(values), values)
    if weights is not None:
        filled *= np.sqrt(weights)
    floor = _FLAT * _squares(filled)
    null_residuals, null_df = _fit(filled, missing, basis[:, :null_rank])
    residuals, residual_df = _fit(filled, missing, basis)
    model_df = null_df - residual_df
    tested = (model_df > 0) & (residual_df > 0) & (_squares(null_residuals) > floor)
    statistic = np.zeros(len(values))
    np.divide(_squares(null_residuals - residuals), np.maximum(_squares(residuals), floor), statistic, where=tested)

    comparable = statistic.copy()
    if (gappy := tested & missing.any(axis=1)).any():
        from scipy.special import betaincinv

        tail = f_tail(statistic[gappy], model_df[gappy], residual_df[gappy])
        samples, rank = basis.shape
        unexplained = betaincinv((samples - rank) / 2, (rank - null_rank) / 2, tail)
        comparable[gappy] = 1 / np.maximum(unexplained, _FLAT) - 1
    residuals[missing] = 0
    fitted = filled - residuals
    if weights is not None:
        fitted /= np.sqrt(weights)
    residuals[missing] = np.nan
    return Comparison(statistic, comparable, model_df, residual_df, tested, residuals, fitted)


def noise_residuals(values: Doubles, basis: Doubles) -> tuple[Doubles, Integers]:
    """One model's residuals, NaN where missing, and their degrees of freedom. Exact fits are left out."""
    missing = np.isnan(values)
    filled = np.where(missing, observed_means(values), values)
    residuals, degrees = _fit(filled, missing, basis)
    noisy = (degrees > 0) & (_squares(residuals) > _FLAT * _squares(filled))
    residuals[missing] = np.nan
    return residuals[noisy], degrees[noisy]


def observed_means(values: Doubles) -> Doubles:
    """Each row's mean as a column; 0 for a row with no value."""
    seen = ~np.isnan(values)
    means: Doubles = values.sum(axis=1, keepdims=True, where=seen) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    return means


def f_tail(statistic: Doubles, model_df: Integers, residual_df: Integers) -> Doubles:
    """The p-value if the noise is normal."""
    from scipy.special import betainc

    tail: Doubles = np.maximum(betainc(residual_df / 2, model_df / 2, 1 / (1 + statistic)), 1e-300)
    return tail


def _squares(rows: Doubles) -> Doubles:
    sums: Doubles = np.einsum("ij,ij->i", rows, rows)
    return sums


def _fit(filled: Doubles, missing: Flags, basis: Doubles) -> tuple[Doubles, Integers]:
    """Residuals and their degrees of freedom. The missing cells of `filled` are set to their fitted values.

    A cell on the fitted curve has no pull, so the complete design then gives the observed cells' own fit (Yates 1933).
    A gene costs a system as small as its number of gaps, where a refit would cost a factorisation.
    """
    samples, rank = basis.shape
    gaps = missing.sum(axis=1)
    degrees = samples - rank - gaps
    residuals = filled - (filled @ basis) @ basis.T
    annihilator = np.eye(samples) - basis @ basis.T
    for count in np.unique(gaps[gaps > 0]):
        genes = np.flatnonzero(gaps == count)
        for rows in np.array_split(genes, min(len(genes), 1 + len(genes) * count**2 // _BLOCK)):
            cells = np.nonzero(missing[rows])[1].reshape(len(rows), count)
            sizes, axes = np.linalg.eigh(annihilator[cells[:, :, None], cells[:, None, :]])
            # A zero marks a coefficient that the gaps leave undetermined, which gives its degree of freedom back.
            degrees[rows] += (sizes < _ZERO).sum(axis=1)
            pulls = np.einsum("gca,gc->ga", axes, residuals[rows[:, None], cells])
            steps = pulls / np.where(sizes < _ZERO, np.inf, sizes)
            filled[rows[:, None], cells] -= np.einsum("gca,ga->gc", axes, steps)
    residuals[gaps > 0] = filled[gaps > 0] @ annihilator
    return residuals, degrees


def residual_pool(fit: Comparison, basis: Doubles, spread: Doubles, rng: np.random.Generator) -> tuple[Doubles, Flags]:
    """What the bootstrap resamples: residuals on one scale as (sample, gene), and the samples that have any.

    `spread` is each sample's standard deviation of noise. If all are 1, the divisor is sqrt(1 - leverage).
    A gap takes another residual of its gene. Genes with many gaps or a perfect fit have too few to lend.
    """
    slack = _squares((np.eye(len(basis)) - basis @ basis.T) * spread)
    usable = slack > _ZERO
    lenders = fit.tested & (fit.residual_df >= 0.75 * fit.residual_df[fit.tested].max())
    noisy = lenders & fit.noisy
    pool = fit.residuals[noisy if noisy.any() else lenders] / np.sqrt(np.where(usable, slack, np.nan))
    gappy = np.flatnonzero(np.isnan(pool[:, usable]).any(axis=1))
    gaps = np.isnan(pool[gappy])
    picks = rng.integers((~gaps).sum(axis=1, keepdims=True), size=gaps.shape)
    donors = np.take_along_axis(np.argsort(gaps, axis=1, kind="stable"), picks, 1)
    pool[gappy] = np.where(gaps, np.take_along_axis(pool[gappy], donors, 1), pool[gappy])
    return np.ascontiguousarray(np.nan_to_num(pool).T), usable


def null_statistics(pool: Doubles, basis: Doubles, null_rank: int, draws: Integers, spread: Doubles) -> Floats:
    """(draw, gene) statistics of `pool[draw] * spread`. A draw with no residual variation is NaN.

    Projecting resampled residuals equals projecting the residuals on a resampled basis, so that no gene is copied
    and all draws share one matrix product.
    """
    samples, rank = basis.shape
    chosen = (draws[:, :, None] == np.arange(samples)) * spread[:, None]
    weights = (basis.T @ chosen).transpose(1, 0, 2).reshape(-1, samples)
    copies = np.square(chosen).sum(axis=1)
    # Seven digits are ample for counting, and sort twice as fast.
    statistics = np.empty((len(draws), pool.shape[1]), np.float32)
    step = max(64, _BLOCK // len(weights))
    for start in range(0, pool.shape[1], step):
        block = pool[:, start : start + step]
        parts = (weights @ block).reshape(rank, len(draws), -1)
        gain = np.einsum("kdg,kdg->dg", parts[null_rank:], parts[null_rank:])
        total = copies @ (block * block)
        left = total - gain - np.einsum("kdg,kdg->dg", parts[:null_rank], parts[:null_rank])
        left[left <= _ZERO * total] = np.nan
        np.divide(gain, left, statistics[:, start : start + step])
    return statistics


def count_as_extreme(null: Floats, ascending: Doubles) -> tuple[Integers, int]:
    """How many null statistics reach each observed one, and how many there are. Sorts `null` in place."""
    flat = null.reshape(-1)
    flat.sort()
    total = int(np.searchsorted(flat, np.float32(np.inf)))
    return total - np.searchsorted(flat[:total], ascending.astype(flat.dtype)), total

"""Every gene's log fold change, with limma's moderated t test (Smyth 2004)."""

from typing import Any

import numpy as np
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.expression.design.fitting import by_genes, fit_genes
from kgica_dask.expression.design.model import Design
from kgica_dask.expression.design.voom import Trend, fit_trend, log_cpm
from kgica_dask.expression.prepare import Expression
from kgica_dask.expression.sparse import check_fits_dense
from kgica_dask.numeric.arrays import Doubles, Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.storage.variables import Variables

VARIABLES = Variables(
    {
        "log_fold_change": ("gene", "The contrast's effect in log2 units; NaN where it cannot be estimated."),
        "contrast_t": ("gene", "Its moderated t statistic; over several studies, a z score."),
        "contrast_p": ("gene", "Its two-sided p-value."),
        "contrast_plain_p": ("gene", "The p-value of the ordinary t test, with the gene's own variance."),
        "contrast_q": ("gene", "Benjamini-Hochberg, over the genes that were tested."),
        "contrast_studies": ("gene", "Studies that test the gene."),
        "contrast_agreement": ("gene", "Share of those in which it changes in the combined direction."),
    }
)


def contrast_effects(prepared: Expression, design: Design) -> xr.Dataset:
    """Give the matrix before it is adjusted: the adjusted terms are part of the model, and cost degrees of freedom."""
    from scipy.special import stdtr

    assert design.contrast is not None
    check_fits_dense(prepared.values, "A contrast")
    given = design.contrast.given
    # Terms of like length keep the fit's test of rank free of the column's units.
    unit = np.linalg.norm(design.contrast.terms[:, 0])
    terms = np.column_stack([design.protected(), design.nuisance])[given]
    terms = terms / np.maximum(np.linalg.norm(terms, axis=0), 1e-30)
    values = prepared.values.data[:, given]
    is_counts = prepared.scale == "counts" and prepared.library_sizes is not None
    sizes = np.asarray(prepared.library_sizes)[given] if is_counts else None
    figures = _fit(values, terms, sizes, None)
    if sizes is not None:
        figures = _fit(values, terms, sizes, fit_trend(figures[4], figures[2], sizes))
    coefficient, unscaled, variance, df, _ = figures
    # Constant rows, such as floored probes, say nothing about noise and would drag the prior to zero.
    varies = ~(variance < 1e-20) | (np.abs(coefficient) > 1e-9)
    posterior, total_df = moderate(variance, np.where(variance > 1e-20, df, 0), df)
    t = np.where(varies, coefficient, 0) / np.sqrt(unscaled * posterior)
    p = 2 * stdtr(total_df, -np.abs(t))
    plain_t = np.where(varies, coefficient, 0) / np.sqrt(unscaled * np.maximum(variance, 1e-20))
    plain_p = np.where(df > 0, 2 * stdtr(df, -np.abs(plain_t)), p)
    change = np.where(np.isnan(unscaled), np.nan, coefficient * varies / unit)
    return VARIABLES.dataset(
        log_fold_change=change, contrast_t=t, contrast_p=p, contrast_plain_p=plain_p, contrast_q=tested_q(p)
    )


def tested_q(p: Doubles) -> Doubles:
    """Benjamini-Hochberg over the p-values that are not NaN."""
    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = benjamini_hochberg(p[tested])
    return q


def _fit(values: Any, terms: Doubles, sizes: Doubles | None, trend: Trend | None) -> Doubles:
    return np.asarray(by_genes(_fit_block, values, terms, sizes, trend, width=5, dtype=np.float64)).T


def _fit_block(values: Reals, terms: Doubles, sizes: Doubles | None, trend: Trend | None) -> Doubles:
    """Each gene's first coefficient, its unscaled variance, the residual variance, its df, and the mean."""
    logged = values if sizes is None else log_cpm(values, sizes)
    fits = fit_genes(logged, terms)
    if sizes is not None and trend is not None:
        fits = fit_genes(logged, terms, trend.weights(fits.coefficients @ terms.T, sizes))
    level = np.nansum(logged, axis=1) / np.maximum(np.sum(~np.isnan(logged), axis=1), 1)
    return np.column_stack([fits.coefficients[:, 0], fits.unscaled, fits.variance, fits.df, level])


def moderate(variance: Doubles, informative_df: Doubles, df: Doubles) -> tuple[Doubles, Doubles]:
    """Each gene's variance, shrunk towards a prior that is fitted to all by the moments of their logs; and its df."""
    from scipy.special import digamma, polygamma

    usable = informative_df > 0
    if usable.sum() < 2:
        raise InputError("The contrast cannot be tested: hardly any gene varies between replicates.")
    half = df[usable] / 2
    floored = np.maximum(variance[usable], 1e-5 * np.median(variance[usable]))
    logs = np.log(floored) - digamma(half) + np.log(half)
    excess = logs.var(ddof=1) - polygamma(1, half).mean()
    pooled_df = df[usable].sum()
    if excess <= 0:
        return np.full(len(df), floored.mean()), np.full(len(df), pooled_df)
    prior_df = 2 * _inverse_trigamma(excess)
    prior = np.exp(logs.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    posterior = (df * np.nan_to_num(variance) + prior_df * prior) / (df + prior_df)
    return posterior, np.minimum(df + prior_df, pooled_df)


def _inverse_trigamma(target: float) -> float:
    """Newton's method, from the paper's appendix. It converges from above in a few steps."""
    from scipy.special import polygamma

    x = 0.5 + 1 / target
    for _ in range(50):
        trigamma = polygamma(1, x)
        x += float(trigamma * (1 - trigamma / target) / polygamma(2, x))
    return x

"""Each sample's precision, estimated as are limma's array weights (Ritchie et al. 2006).

A shallow library adds most noise to weakly expressed genes, so each band of expression level has its own estimates.
"""

from dataclasses import dataclass

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Integers
from kgica_dask.timecourse.design import CourseDesign, indicators
from kgica_dask.timecourse.kernels.nested import (
    Comparison,
    column_space,
    compare_models,
    noise_residuals,
    observed_means,
    weighted_basis,
)

_FEWEST_GENES = 30
_MOST_BANDS = 12
_FEWEST_IN_BAND = 200
# More genes than this would hardly sharpen a band's weights.
_MOST_JUDGED = 1000
# Samples count alike unless the residuals differ by this many standard deviations of their chi-square statistic.
_EVIDENCE = 5
_MOST_STEPS = 12
_SETTLED = 0.03
# No sample may outweigh the median one by more than this. Its residuals would vanish, and with them all check on it.
_HEAVIEST = 20
# With fewer residual degrees of freedom the bootstrap's draws are too alike: at two, 5% of null genes reach p < 0.01.
FEWEST_RESIDUAL_DF = 6


@dataclass(frozen=True)
class Band:
    """Genes of like level, and their fit."""

    rows: Integers
    precision: Doubles
    """By sample: the inverse of its noise variance. The median is 1."""
    weights: Doubles
    """Those of the fit: the precision, or all ones."""
    basis: Doubles
    """Of the weighted models."""
    fit: Comparison


def fit_bands(values: Doubles, design: CourseDesign, library_sizes: Doubles | None = None) -> list[Band]:
    """A fit for each band, or one plain fit of all genes if nothing shows that the samples differ in noise.

    Only replicates tell noise from a response that the curve cannot follow, and weights would mute such a response.
    Without replicates the fit is therefore unweighted, and the bootstrap allows for the precision instead.
    With `library_sizes`, the values are those of `at_equal_depth`.
    """
    basis, null_rank = design.basis()
    plain, alike = compare_models(values, basis, null_rank), np.ones(len(basis))
    one_band = [Band(np.arange(len(values)), alike, alike, basis, plain)]
    if plain.noisy.sum() < _FEWEST_GENES:
        return one_band
    saturated = _replicate_basis(design)
    noise_basis = basis if saturated is None else saturated
    members = _split_by_level(observed_means(values)[:, 0], plain)
    judges = [values[_spread_out(rows[plain.noisy[rows]])] for rows in members]
    everyone = np.vstack(judges)
    depths = library_sizes if library_sizes is not None and np.ptp(np.log2(library_sizes)) > 1 else None
    if depths is None and not any(_differ_in_noise(each, noise_basis) for each in ([everyone], judges)):
        return one_band
    # A sample with high leverage leaves too little residual to judge it by, so each band starts from a guess.
    if depths is None:
        guesses = [_estimate_precision(everyone, noise_basis, alike)] * len(judges)
    else:
        guesses = [_precision_from_depth(judged, noise_basis, depths) for judged in judges]
    use_weights = saturated is not None or plain.residual_df.max() < FEWEST_RESIDUAL_DF
    bands = []
    for rows, judged, guess in zip(members, judges, guesses, strict=True):
        precision = _estimate_precision(judged, noise_basis, guess)
        if use_weights:
            weighted = weighted_basis(basis, precision)
            fit = compare_models(values[rows], weighted, null_rank, precision)
            bands.append(Band(rows, precision, precision, weighted, fit))
        else:
            bands.append(Band(rows, precision, alike, basis, plain.take(rows)))
    return bands


def joined_fit(bands: list[Band]) -> Comparison:
    """All genes, in the matrix's order."""
    if len(bands) == 1:
        return bands[0].fit
    order = np.argsort(np.concatenate([band.rows for band in bands]))
    return Comparison.concatenate([band.fit for band in bands]).take(order)


def fitted_values(values: Doubles, bands: list[Band], null_rank: int) -> Doubles:
    """The full model's fit to other values of the same genes, with the same weights."""
    fitted = np.empty_like(values)
    for band in bands:
        fitted[band.rows] = compare_models(values[band.rows], band.basis, null_rank, band.weights).fitted
    return fitted


def _replicate_basis(design: CourseDesign) -> Doubles | None:
    """A model with a mean for each group at each time, if that leaves every sample a residual."""
    cells = design.samples.groupby(["group", "time"]).ngroup()
    basis = column_space(np.hstack([design.individuals, indicators(cells)]))
    leverage = np.sum(basis**2, axis=1)
    return basis if leverage.max() < 0.99 else None


def _split_by_level(level: Doubles, fit: Comparison) -> list[Integers]:
    """Bands with equally many noisy genes. Other genes join the band of their level."""
    levels = np.sort(level[fit.noisy])
    count = int(np.clip(len(levels) // _FEWEST_IN_BAND, 1, _MOST_BANDS))
    # Genes that were centred have no level but rounding error.
    if np.ptp(levels) < 1e-6:
        count = 1
    floors = np.unique(levels[np.arange(count) * len(levels) // count])
    band = np.searchsorted(floors[1:], level, "right")
    return [np.flatnonzero(band == each) for each in range(len(floors))]


def _spread_out(rows: Integers) -> Integers:
    return rows[:: -(-len(rows) // _MOST_JUDGED)]


def _differ_in_noise(bands: list[Doubles], basis: Doubles) -> bool:
    """The score test of equal variances, over all bands."""
    statistic = degrees = 0.0
    for values in bands:
        score, information = _score(values, basis, np.ones(len(basis)))
        regularised = information + np.eye(len(basis))
        statistic += float(score @ np.linalg.solve(regularised, score))
        degrees += np.trace(np.linalg.solve(regularised, information))
    return bool(statistic > degrees + _EVIDENCE * np.sqrt(2 * max(degrees, 1)))


def _precision_from_depth(values: Doubles, basis: Doubles, library_sizes: Doubles) -> Doubles:
    """Poisson noise at the band's number of reads, plus what else the residuals show, alike for all samples."""
    reads = np.exp2(np.median(observed_means(values))) * library_sizes / library_sizes.min()
    poisson = 1 / (reads * np.log(2) ** 2)
    residuals, degrees = noise_residuals(values, basis)
    variance = np.nansum(residuals**2) / max(float(degrees.sum()), 1)
    slack = 1 - np.sum(basis**2, axis=1)
    other = max(variance - np.average(poisson, weights=slack), 0)
    total: Doubles = poisson + other
    precision: Doubles = np.median(total) / total
    return precision


def _estimate_precision(values: Doubles, basis: Doubles, guess: Doubles) -> Doubles:
    """Restricted maximum likelihood by Fisher scoring, with a unit normal prior around the log of the guess."""
    log_variance = prior = -np.log(guess)
    for _ in range(_MOST_STEPS):
        score, information = _score(values, basis, np.exp(-log_variance))
        step = np.linalg.solve(information + np.eye(len(basis)), score + prior - log_variance)
        moved = log_variance + np.clip(step, -1, 1)
        moved = np.maximum(moved - np.median(moved), -np.log(_HEAVIEST))
        settled = np.abs(moved - log_variance).max() < _SETTLED
        log_variance = moved
        if settled:
            break
    return np.exp(-log_variance)


def _score(values: Doubles, basis: Doubles, precision: Doubles) -> tuple[Doubles, Doubles]:
    """The gradient and the information of the samples' log variances.

    Each gene's residuals are scaled to unit variance, so that a few wild genes cannot decide.
    """
    weighted = weighted_basis(basis, precision)
    residuals, gene_degrees = noise_residuals(values * np.sqrt(precision), weighted)
    annihilator = np.eye(len(basis)) - weighted @ weighted.T
    slack = np.diag(annihilator)
    squares = np.nan_to_num(residuals) ** 2
    expected = slack * ~np.isnan(residuals)
    shares = squares / squares.sum(axis=1, keepdims=True) - expected / expected.sum(axis=1, keepdims=True)
    degrees = slack.sum()
    per_gene = (annihilator**2 - np.outer(slack, slack) / degrees) * degrees / (degrees + 2) / 2
    return gene_degrees @ shares / 2, per_gene * gene_degrees.sum() / degrees

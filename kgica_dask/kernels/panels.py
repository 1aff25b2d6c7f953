"""Choosing a gene panel: a screen of all genes, then growth one gene at a time.

Values are float32 on a log scale, over (sample, gene), with NaN where missing. `floor` is as in patterns.py.
"""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.kernels.compiled import inlined, kernel, vector_kernel
from kgica_dask.kernels.patterns import Floats, Ints, Values

# Few samples give chance low variances and chance correlations, so both are drawn halfway to the ordinary.
# That also favours large changes, which hold up better in another laboratory.
VARIANCE_SHRINKAGE = 0.5
CORRELATION_SHRINKAGE = 0.5


@inlined
def _background_variance(height: np.float32) -> np.float32:
    """What a background off by one floor adds to the variance of a log2 level that is `height` above the floor.

    Laboratories differ in background, which one cohort cannot show. This is 4^-height / ln(2)^2, in a form that
    vectorises.
    """
    power = np.float32(1) + height * np.float32(np.log(4) / 32)
    for _ in range(5):
        power *= power
    return np.float32(np.log(2) ** -2) / power


@kernel
def class_moments(values: Values, labels: Ints, rows: Ints, classes: int) -> Values:
    """Counts, sums and sums of squares over (class, 3, gene). A training set's are the total less the held-out."""
    moments = np.zeros((classes, 3, values.shape[1]), np.float32)
    for row in rows:
        sample, counts = values[row], moments[labels[row], 0]
        sums, squares = moments[labels[row], 1], moments[labels[row], 2]
        for g in range(len(sample)):
            present = sample[g] == sample[g]
            value = sample[g] if present else np.float32(0)
            counts[g] += np.float32(1) if present else np.float32(0)
            sums[g] += value
            squares[g] += value * value
    return moments


@vector_kernel
def gene_scores(moments: Values, class_sizes: Ints, floor: float) -> tuple[Values, Values, float]:
    """Moderated standard scores over (class, gene), each gene's steadiness, and the mean variance.

    Scores and steadiness are 0 for a gene that is missing from half of some class.
    """
    classes, _, genes = moments.shape
    one, zero = np.float32(1), np.float32(0)
    scores = np.zeros((classes, genes), np.float32)
    variance, centre = np.zeros(genes, np.float32), np.zeros(genes, np.float32)
    seen, usable = np.zeros(genes, np.float32), np.ones(genes, np.float32)
    filled = samples = zero
    for k in range(classes):
        if class_sizes[k]:
            filled += one
            samples += np.float32(class_sizes[k])
            counts, sums, squares, means = moments[k, 0], moments[k, 1], moments[k, 2], scores[k]
            half = np.float32(class_sizes[k] / 2)
            for g in range(genes):
                means[g] = sums[g] / max(counts[g], one)
                variance[g] += squares[g] - sums[g] * means[g]
            for g in range(genes):
                centre[g] += means[g]
                seen[g] += counts[g]
                usable[g] *= one if counts[g] > half else zero
    total = varying = zero
    for g in range(genes):
        centre[g] /= max(filled, one)
        variance[g] = max(variance[g], zero) / max(seen[g] - filled, one)
        total += variance[g] * usable[g]
        varying += usable[g] if variance[g] > np.float32(1e-5) * centre[g] * centre[g] else zero
    typical = max(total / max(varying, one), np.float32(1e-12))
    own, prior = np.float32(1 - VARIANCE_SHRINKAGE), np.float32(VARIANCE_SHRINKAGE * typical)
    for g in range(genes):
        variance[g] = own * variance[g] + prior
    for k in range(classes):
        if class_sizes[k] and floor > 0:
            means, bottom = scores[k], np.float32(np.log2(floor))
            for g in range(genes):
                variance[g] += _background_variance(means[g] - bottom) / filled
    for g in range(genes):
        usable[g] *= np.sqrt(seen[g] / (max(samples, one) * variance[g]))
    for k in range(classes):
        if class_sizes[k]:
            means = scores[k]
            for g in range(genes):
                means[g] = (means[g] - centre[g]) * usable[g]
    return scores, usable, np.float64(typical)


@kernel
def largest(scores: Values, sign: float, count: int, barred: NDArray[np.bool_]) -> Ints:
    """The genes with the largest positive `sign * scores`, best first; the earlier gene wins a tie."""
    best, genes = np.zeros(count, np.float32), np.zeros(count, np.int64)
    found, least, direction = 0, np.float32(0), np.float32(sign)
    for g in range(len(scores)):
        score = direction * scores[g]
        if score > least and not barred[g]:
            place = min(found, count - 1)
            while place and best[place - 1] < score:
                best[place], genes[place] = best[place - 1], genes[place - 1]
                place -= 1
            best[place], genes[place] = score, g
            found = min(found + 1, count)
            least = best[count - 1]
    return genes[:found]


@kernel
def shortlist(scores: Values, steadiness: Values, per_end: int, barred: NDArray[np.bool_]) -> Ints:
    """Genes from both ends of each class's ranking, and a few steady ones to measure the others against."""
    lists = 1 if len(scores) == 2 else len(scores)  # Two classes' rankings mirror each other.
    genes, count = np.zeros(2 * lists * per_end + 5, np.int64), 0
    for end in range(2 * lists + 1):
        if end < 2 * lists:
            found = largest(scores[end // 2], 1.0 - 2 * (end % 2), per_end, barred)
        else:
            found = largest(steadiness, 1.0, 5, barred)
        for gene in found:
            place = 0
            while place < count and genes[place] != gene:
                place += 1
            genes[place] = gene
            count = max(count, place + 1)
    return genes[:count]


@kernel
def class_patterns(
    values: Values, labels: Ints, rows: Ints, genes: Ints, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each class's independent component on the data's scale, the residuals from it, and each gene's cell count.

    A component that sets samples of a class against each other describes a subtype, not the class, as in ratio
    data. Equal weights replace it.
    """
    classes, width = len(weights), len(genes)
    agreed = np.ones(classes, np.bool_)
    for row in rows:
        agreed[labels[row]] &= weights[labels[row], row] > 0
    patterns, totals = np.zeros((classes, width)), np.zeros((classes, width))
    residuals, seen = np.zeros((len(rows), width)), np.zeros(width)
    for r in range(len(rows)):
        k = labels[rows[r]]
        weight = weights[k, rows[r]] if agreed[k] else 1.0
        for g in range(width):
            residuals[r, g] = values[rows[r], genes[g]]
            if not np.isnan(residuals[r, g]):
                patterns[k, g] += weight * residuals[r, g]
                totals[k, g] += weight
                seen[g] += 1
    for k in range(classes):
        for g in range(width):
            patterns[k, g] /= totals[k, g]
    for r in range(len(rows)):
        for g in range(width):
            residual = residuals[r, g] - patterns[labels[rows[r]], g]
            residuals[r, g] = 0.0 if np.isnan(residual) else residual
    return patterns, residuals, seen


@vector_kernel
def grow_panel(
    patterns: Floats, residuals: Floats, seen: Floats, typical: float, size: int, relative: bool, floor: float
) -> tuple[Ints, Floats]:
    """Add the gene that most lowers the overlap between classes, given those already chosen.

    Returns the chosen columns in order, and their covariance. With `relative`, a change in a sample's overall level
    counts as noise without limit, so the panel learns nothing from it.
    """
    classes, width = patterns.shape
    size, pairs = min(size, width), classes * (classes - 1) // 2
    variance, slope, scale = np.zeros(width), np.zeros(width), np.zeros(width)
    for r in range(len(residuals)):
        for g in range(width):
            variance[g] += residuals[r, g] ** 2
    for g in range(width):
        scale[g] = np.sqrt((1 - VARIANCE_SHRINKAGE) / max(seen[g] - classes, 1.0))
        variance[g] = variance[g] * scale[g] ** 2 + VARIANCE_SHRINKAGE * typical
        for k in range(classes if floor > 0 else 0):
            variance[g] += _background_variance(np.float32(patterns[k, g] - np.log2(floor))) / classes
        for k in range(classes if relative else 0):
            slope[g] += (1 - floor * np.exp2(-patterns[k, g]) if floor > 0 else 1.0) * 100 * np.sqrt(typical) / classes
    gaps, pair = np.zeros((pairs, width)), 0
    for k in range(classes):
        for other in range(k):
            for g in range(width):
                gaps[pair, g] = patterns[k, g] - patterns[other, g]
            pair += 1

    chosen, covariance = np.zeros(size, np.int64), np.zeros((size, size))
    unexplained, overlap, column = np.zeros(width), np.zeros(width), np.zeros(width)
    separation, factor = np.zeros(pairs), np.zeros((size, width))
    for step in range(size):
        for g in range(width):
            overlap[g] = column[g] = 0.0
            if step == 0:
                unexplained[g] = variance[g]  # One gene alone has no relative level: start from the best marker.
        for pair in range(pairs):
            for g in range(width):
                # A pair's error bound, exp(-D^2 / 8), with heavier tails.
                overlap[g] += (1 + (separation[pair] + gaps[pair, g] ** 2 / unexplained[g]) / 64) ** -8
        for earlier in range(step):
            overlap[chosen[earlier]] = pairs + 1.0
        best = 0
        for g in range(width):
            if overlap[g] < overlap[best]:
                best = g
            if step == 0:
                unexplained[g] += slope[g] ** 2
        chosen[step] = best

        for r in range(len(residuals)):
            for g in range(width):
                column[g] += residuals[r, g] * residuals[r, best]
        for g in range(width):
            column[g] *= (1 - CORRELATION_SHRINKAGE) * scale[g] * scale[best]
        column[best] = variance[best]
        for earlier in range(step + 1):
            covariance[step, earlier] = covariance[earlier, step] = column[chosen[earlier]]

        # One step of a pivoted Cholesky factorisation conditions every other gene on this one.
        spread = np.sqrt(unexplained[best])
        for earlier in range(step):
            for g in range(width):
                column[g] -= factor[earlier, g] * factor[earlier, best]
        for g in range(width):
            factor[step, g] = (column[g] + slope[g] * slope[best]) / spread
            unexplained[g] = max(unexplained[g] - factor[step, g] ** 2, 1e-6 * typical)
        for pair in range(pairs):
            gap = gaps[pair, best] / spread
            separation[pair] += gap**2
            for g in range(width):
                gaps[pair, g] -= gap * factor[step, g]
    return chosen, covariance

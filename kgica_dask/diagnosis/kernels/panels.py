"""Growing a gene panel from a shortlist, one gene at a time. Values and `floor` are as in patterns.py."""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.kernels.markers import VARIANCE_SHRINKAGE, background_variance, gene_scores, shortlist
from kgica_dask.diagnosis.kernels.patterns import unmixing_weights
from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.numeric.compiled import kernel, reordered_kernel

# Few samples give chance correlations, so each is drawn halfway to none.
CORRELATION_SHRINKAGE = 0.5


@kernel
def fit_panel(
    moments: Floats,
    by_gene: Floats,
    gram: Doubles,
    labels: Integers,
    held: NDArray[np.bool_],
    barred: NDArray[np.bool_],
    size: int,
    relative: bool,
    floor: float,
) -> tuple[Integers, Doubles, Doubles]:
    """Genes, patterns and covariance from the samples not `held`, whose `moments` are given."""
    classes = len(moments)
    rows, counts, count = np.zeros(len(held), np.int64), np.zeros(classes, np.int64), 0
    for row in range(len(held)):
        if not held[row]:
            rows[count] = row
            counts[labels[row]] += 1
            count += 1
    scores, steadiness, typical = gene_scores(moments, counts, floor)
    genes = shortlist(scores, steadiness, max(5 * max(size, 10) // classes, 5), barred)
    weights = unmixing_weights(gram, labels, rows[:count], classes)
    patterns, residuals, seen = class_patterns(by_gene, labels, rows[:count], genes, weights)
    present, filled = np.zeros(patterns.shape), 0
    for k in range(classes):
        for g in range(len(genes)):
            present[filled, g] = patterns[k, g]
        filled += counts[k] > 0
    chosen, covariance = grow_panel(present[:filled], residuals, seen, typical, size, relative, floor)
    kept = np.zeros((classes, len(chosen)))
    for place in range(len(chosen)):
        for k in range(classes):
            kept[k, place] = patterns[k, chosen[place]]
        chosen[place] = genes[chosen[place]]
    return chosen, kept, covariance


@kernel
def class_patterns(
    by_gene: Floats, labels: Integers, rows: Integers, genes: Integers, weights: Doubles
) -> tuple[Doubles, Doubles, Doubles]:
    """Each class's independent component on the data's scale, the residuals from it, and each gene's cell count.

    A component that sets samples of a class against each other describes a subtype, not the class, as in ratio
    data. Equal weights replace it. `by_gene` is the values' transpose.
    """
    classes, width = len(weights), len(genes)
    agreed = np.ones(classes, np.bool_)
    for row in rows:
        agreed[labels[row]] &= weights[labels[row], row] > 0
    patterns, totals = np.zeros((classes, width)), np.zeros((classes, width))
    residuals, seen = np.zeros((len(rows), width)), np.zeros(width)
    for g in range(width):
        for r in range(len(rows)):
            residuals[r, g] = by_gene[genes[g], rows[r]]
    for r in range(len(rows)):
        k = labels[rows[r]]
        weight, sample = weights[k, rows[r]] if agreed[k] else 1.0, residuals[r]
        for g in range(width):
            present = sample[g] == sample[g]
            patterns[k, g] += weight * sample[g] if present else 0.0
            totals[k, g] += weight if present else 0.0
            seen[g] += 1.0 if present else 0.0
    for k in range(classes):
        for g in range(width):
            patterns[k, g] /= totals[k, g]
    for r in range(len(rows)):
        k = labels[rows[r]]
        for g in range(width):
            residual = residuals[r, g] - patterns[k, g]
            residuals[r, g] = 0.0 if np.isnan(residual) else residual
    return patterns, residuals, seen


@reordered_kernel
def grow_panel(
    patterns: Doubles, residuals: Doubles, seen: Doubles, typical: float, size: int, relative: bool, floor: float
) -> tuple[Integers, Doubles]:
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
            variance[g] += background_variance(np.float32(patterns[k, g] - np.log2(floor))) / classes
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

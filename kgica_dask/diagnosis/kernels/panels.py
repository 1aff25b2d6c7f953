"""Growing a gene panel from a shortlist, one gene at a time. Values and `floor` are as in patterns.py."""

from typing import NamedTuple

import numpy as np

from kgica_dask.diagnosis.kernels.markers import Screened, screen_genes, shortlist
from kgica_dask.diagnosis.kernels.noise import Caution, background_variance, laboratory_variance
from kgica_dask.diagnosis.kernels.patterns import unmixing_weights
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers
from kgica_dask.numeric.compiled import inner, pasted


class Goal(NamedTuple):
    """The panel that is wanted."""

    size: int
    relative: bool
    floor: float
    caution: Caution


class Grown(NamedTuple):
    genes: Integers
    """In order of choice."""
    patterns: Doubles
    covariance: Doubles
    markers: int
    """How many clear markers there were to choose from."""


@pasted
def fit_panel(
    moments: Floats, by_gene: Floats, gram: Doubles, labels: Integers, held: Flags, barred: Flags, goal: Goal
) -> Grown:
    """A panel from the samples not `held`, whose `moments` are given."""
    classes = len(moments)
    rows, counts, count = np.zeros(len(held), np.int64), np.zeros(classes, np.int64), 0
    for row in range(len(held)):
        if not held[row]:
            rows[count] = row
            counts[labels[row]] += 1
            count += 1
    screened = screen_genes(moments, counts, barred, goal.size, goal.floor, goal.caution)
    per_end = max(5 * max(goal.size, 10) // classes, 5)
    genes = shortlist(screened.scores, screened.steadiness, per_end, barred)
    weights = unmixing_weights(gram, labels, rows[:count], classes)
    patterns, residuals, seen = class_patterns(by_gene, labels, rows[:count], genes, weights)

    # A small class may have no sample in this training set.
    present, filled = np.zeros(patterns.shape), 0
    for k in range(classes):
        for g in range(len(genes)):
            present[filled, g] = patterns[k, g]
        filled += counts[k] > 0
    chosen, covariance = grow_panel(present[:filled], residuals, seen, screened, goal)
    kept = np.zeros((classes, len(chosen)))
    for place in range(len(chosen)):
        for k in range(classes):
            kept[k, place] = patterns[k, chosen[place]]
        chosen[place] = genes[chosen[place]]
    return Grown(chosen, kept, covariance, screened.markers)


@inner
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


@inner
def grow_panel(
    patterns: Doubles, residuals: Doubles, seen: Doubles, screened: Screened, goal: Goal
) -> tuple[Integers, Doubles]:
    """Add the gene that most lowers the overlap between classes, given those already chosen.

    Returns the chosen columns in order, and their covariance. For a relative panel, a change in a sample's overall
    level counts as noise without limit, so the panel learns nothing from it.
    """
    classes, width = patterns.shape
    size, pairs = min(goal.size, width), classes * (classes - 1) // 2
    typical, floor, shrinkage = screened.typical, goal.floor, goal.caution.variance_shrinkage
    variance, slope, scale = np.zeros(width), np.zeros(width), np.zeros(width)
    for r in range(len(residuals)):
        for g in range(width):
            variance[g] += residuals[r, g] ** 2
    for g in range(width):
        scale[g] = np.sqrt((1 - shrinkage) / max(seen[g] - classes, 1.0))
        variance[g] = variance[g] * scale[g] ** 2 + shrinkage * typical
        level, response = 0.0, 1.0
        for k in range(classes):
            level += patterns[k, g] / classes
            if floor > 0:
                variance[g] += background_variance(np.float32(patterns[k, g] - np.log2(floor))) / classes
                # Near the floor, a gene follows the sample's overall level less.
                response -= floor * np.exp2(-patterns[k, g]) / classes
        variance[g] += laboratory_variance(screened.laboratories, np.float32(level))
        slope[g] = 100 * np.sqrt(typical) * response if goal.relative else 0.0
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
                base = 1 + (separation[pair] + gaps[pair, g] ** 2 / unexplained[g]) / 64
                overlap[g] += 1 / ((base**2) ** 2) ** 2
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
            own = residuals[r, best]
            for g in range(width):
                column[g] += residuals[r, g] * own
        for g in range(width):
            column[g] *= (1 - goal.caution.correlation_shrinkage) * scale[g] * scale[best]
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

"""Screening all genes for a shortlist of markers.

Values are float32 on a log scale, over (sample, gene), with NaN where missing. `floor` is as in patterns.py.
"""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.compiled import inlined, kernel, reordered_kernel

# Few samples give chance low variances, so each is drawn halfway to the mean over genes. That also favours large
# changes, which hold up better in another laboratory.
VARIANCE_SHRINKAGE = 0.5


@inlined
def background_variance(height: np.float32) -> np.float32:
    """What a background off by one floor adds to the variance of a log2 level that is `height` above the floor.

    Laboratories differ in background, which one cohort cannot show. This is 4^-height / ln(2)^2, in a form that
    vectorises.
    """
    power = np.float32(1) + height * np.float32(np.log(4) / 32)
    for _ in range(5):
        power *= power
    return np.float32(np.log(2) ** -2) / power


@kernel
def class_moments(values: Floats, labels: Integers, rows: Integers, classes: int) -> Floats:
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


@reordered_kernel
def gene_scores(moments: Floats, class_sizes: Integers, floor: float) -> tuple[Floats, Floats, float]:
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
                variance[g] += background_variance(means[g] - bottom) / filled
    for g in range(genes):
        usable[g] *= np.sqrt(seen[g] / (max(samples, one) * variance[g]))
    for k in range(classes):
        if class_sizes[k]:
            means = scores[k]
            for g in range(genes):
                means[g] = (means[g] - centre[g]) * usable[g]
    return scores, usable, np.float64(typical)


@kernel
def largest(scores: Floats, sign: float, count: int, barred: NDArray[np.bool_]) -> Integers:
    """The genes with the largest positive `sign * scores`, best first; the earlier gene wins a tie."""
    best, genes = np.zeros(count, np.float32), np.zeros(count, np.int64)
    found, least, direction = 0, np.float32(0), np.float32(sign)
    for start in range(0, len(scores), 64):
        # Few blocks hold a new best, and counting finds that out without a branch.
        block, better = scores[start : start + 64], np.int32(0)
        for at in range(len(block)):
            better = np.int32(better + (direction * block[at] > least))
        for at in range(len(block) if better else 0):
            score = direction * block[at]
            if score > least and not barred[start + at]:
                place = min(found, count - 1)
                while place and best[place - 1] < score:
                    best[place], genes[place] = best[place - 1], genes[place - 1]
                    place -= 1
                best[place], genes[place] = score, start + at
                found = min(found + 1, count)
                least = best[count - 1]
    return genes[:found]


@kernel
def shortlist(scores: Floats, steadiness: Floats, per_end: int, barred: NDArray[np.bool_]) -> Integers:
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

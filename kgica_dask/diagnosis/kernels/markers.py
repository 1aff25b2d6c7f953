"""Screening all genes for a shortlist of markers.

Values are float32 on a log scale, over (sample, gene), with NaN where missing. `floor` is as in patterns.py.
"""

from typing import NamedTuple

import numpy as np

from kgica_dask.diagnosis.kernels.noise import (
    CLEAR_SCORE,
    Caution,
    Laboratories,
    allow_for,
    background_variance,
    laboratory_variance,
)
from kgica_dask.numeric.arrays import Flags, Floats, Integers
from kgica_dask.numeric.compiled import inner, kernel
from kgica_dask.numeric.lanes import WIDTH, fma, load, spread, total

_STEADY_GENES = 5


class Screened(NamedTuple):
    scores: Floats
    """Moderated standard scores over (class, gene). They are 0 for a gene that is missing from half of some class."""
    steadiness: Floats
    typical: float
    """The mean variance within classes."""
    markers: int
    """How often a gene that is not barred sets a class clearly apart. With two classes, once a gene."""
    laboratories: Laboratories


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


@inner
def screen_genes(
    moments: Floats, class_sizes: Integers, barred: Flags, size: int, floor: float, caution: Caution
) -> Screened:
    """Score every gene for a panel of `size`."""
    classes, _, genes = moments.shape
    one, zero = np.float32(1), np.float32(0)
    means = np.zeros((classes, genes), np.float32)
    variance, centre = np.zeros(genes, np.float32), np.zeros(genes, np.float32)
    seen, usable = np.zeros(genes, np.float32), np.ones(genes, np.float32)
    filled = samples = inverse_sizes = zero
    for k in range(classes):
        if class_sizes[k]:
            filled += one
            samples += np.float32(class_sizes[k])
            inverse_sizes += np.float32(1 / class_sizes[k])
            counts, sums, squares, mean = moments[k, 0], moments[k, 1], moments[k, 2], means[k]
            half = np.float32(class_sizes[k] / 2)
            for g in range(genes):
                mean[g] = sums[g] / max(counts[g], one)
                variance[g] += squares[g] - sums[g] * mean[g]
            for g in range(genes):
                centre[g] += mean[g]
                seen[g] += counts[g]
                usable[g] *= one if counts[g] > half else zero

    levels, varying = np.empty(genes, np.float32), np.int32(0)
    for g in range(genes):
        centre[g] /= max(filled, one)
        variance[g] = max(variance[g], zero) / max(seen[g] - filled, one)
        varying = np.int32(varying + (variance[g] * usable[g] > np.float32(1e-5) * centre[g] * centre[g]))
    for g in range(genes):
        levels[g] = centre[g] * usable[g]
    measured = max(_dot(usable, usable), 1.0)
    typical = max(_dot(variance, usable) / max(int(varying), 1), 1e-12)
    level = _dot(levels, usable) / measured
    deviation = np.sqrt(max(_dot(levels, levels) / measured - level * level, 0.0))
    own, prior = np.float32(1 - caution.variance_shrinkage), np.float32(caution.variance_shrinkage * typical)
    per_sample = one / max(samples, one)
    for g in range(genes):
        variance[g] = own * variance[g] + prior
        usable[g] *= seen[g] * per_sample

    markers = 0
    for k in range(1 if classes == 2 else classes):
        if class_sizes[k] and filled > 1:
            # The variance of a class's mean less the mean of all classes' means, in units of the gene's.
            error = (1 - 2 / filled) / class_sizes[k] + inverse_sizes / filled**2
            mean, bar, clear = means[k], np.float32(CLEAR_SCORE**2 * error), np.int32(0)
            for g in range(genes):
                differs = (mean[g] - centre[g]) ** 2 * usable[g] > bar * variance[g]
                clear = np.int32(clear + (differs & (centre[g] > np.float32(level)) & (not barred[g])))
            markers += int(clear)
    laboratories = allow_for(caution, level, deviation, markers, size, floor)

    for k in range(classes):
        if class_sizes[k] and floor > 0:
            mean, bottom, share = means[k], np.float32(np.log2(floor)), one / filled
            for g in range(genes):
                variance[g] += background_variance(mean[g] - bottom) * share
    steadiness, scores = usable, means
    for g in range(genes):
        steadiness[g] = np.sqrt(usable[g] / (variance[g] + laboratory_variance(laboratories, centre[g])))
    for k in range(classes):
        if class_sizes[k]:
            score = scores[k]
            for g in range(genes):
                score[g] = (score[g] - centre[g]) * steadiness[g]
    return Screened(scores, steadiness, typical, markers, laboratories)


@inner
def _dot(a: Floats, b: Floats) -> float:
    """In a fixed order. A reordered kernel inside another may round differently once it is loaded from the cache."""
    whole, lanes = len(a) // WIDTH * WIDTH, spread(0)
    for start in range(0, whole, WIDTH):
        lanes = fma(load(a, (start,)), load(b, (start,)), lanes)
    found = float(total(lanes))
    for at in range(whole, len(a)):
        found += a[at] * b[at]
    return found


@inner
def _lower_bound(scores: Floats, direction: np.float32, count: int, barred: Flags) -> np.float32:
    """Zero, or a score that at least `count` genes exceed. It comes from the best of each of 64 sets of genes."""
    best, bound = np.zeros(WIDTH, np.float32), np.float32(0)
    for start in range(0, len(scores) - WIDTH + 1, WIDTH):
        block, bars = scores[start : start + WIDTH], barred[start : start + WIDTH]
        for at in range(len(block)):
            score = direction * block[at]
            best[at] = score if (score > best[at]) & (not bars[at]) else best[at]
    for score in best:
        above = np.int32(0)
        for at in range(len(best)):
            above = np.int32(above + (best[at] > score))
        if above >= count and score > bound:
            bound = score
    return bound


@kernel
def largest(scores: Floats, sign: float, count: int, barred: Flags) -> Integers:
    """The genes with the largest positive `sign * scores`, best first; the earlier gene wins a tie."""
    best, genes = np.zeros(count, np.float32), np.zeros(count, np.int64)
    found, direction = 0, np.float32(sign)
    least = _lower_bound(scores, direction, count, barred)
    for start in range(0, len(scores), WIDTH):
        # Few blocks hold a new best, and counting finds that out without a branch.
        block, better = scores[start : start + WIDTH], np.int32(0)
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
                least = max(least, best[count - 1])
    return genes[:found]


@inner
def shortlist(scores: Floats, steadiness: Floats, per_end: int, barred: Flags) -> Integers:
    """Genes from both ends of each class's ranking, and a few steady ones to measure the others against."""
    lists = 1 if len(scores) == 2 else len(scores)  # Two classes' rankings mirror each other.
    genes, count = np.zeros(2 * lists * per_end + _STEADY_GENES, np.int64), 0
    for end in range(2 * lists + 1):
        is_last = end == 2 * lists
        ranked = steadiness if is_last else scores[end // 2]
        wanted = _STEADY_GENES if is_last else per_end
        for gene in largest(ranked, 1.0 - 2 * (end % 2), wanted, barred):
            place = 0
            while place < count and genes[place] != gene:
                place += 1
            genes[place] = gene
            count = max(count, place + 1)
    return genes[:count]

"""Diagnostic patterns (Zhang et al. 2005): a class's independent component, and a sample's distance from it.

Values are float32 on a log scale, over (sample, gene), with NaN where missing.
"""

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.numeric.compiled import inlined, kernel


def sample_gram(values: Floats) -> Doubles:
    """Covariances between samples, with genes as the observations. A missing cell counts as the sample's mean."""
    present = ~np.isnan(values)
    centred = np.where(present, values, np.float32(0))
    centred -= (centred.sum(1) / np.maximum(present.sum(1), 1, dtype=np.float32))[:, None]
    centred *= present
    gram: Doubles = (centred @ centred.T).astype(np.float64) / values.shape[1]
    return gram


@kernel
def unmixing_weights(gram: Doubles, labels: Integers, rows: Integers, classes: int) -> Doubles:
    """Each class's weights over samples, which give its one independent component with unit variance.

    With one component FastICA has nothing to rotate: the result is the leading principal component.
    """
    weights = np.zeros((classes, len(labels)))
    members, product = np.empty(len(rows) + 1, np.int64), np.empty(len(labels))
    for k in range(classes):
        own, count = weights[k], 0
        for row in rows:
            members[count] = row
            count += labels[row] == k
        for row in members[:count]:
            own[row] = 1.0
        for _ in range(50):
            product[:] = 0.0
            for row in members[:count]:
                weight = own[row]
                for other in range(len(product)):
                    product[other] += weight * gram[row, other]
            variance = length = product_length = 0.0
            for row in members[:count]:
                variance += product[row] * own[row]
                length += own[row] ** 2
                product_length += product[row] ** 2
            if variance <= 0:
                break
            scale = np.sqrt(length / (variance * product_length))
            for row in members[:count]:
                own[row] = product[row] * scale
            if variance**2 > (1 - 1e-10) * length * product_length:
                break
    return weights


@inlined
def _factor(covariance: Doubles, kept: Integers, count: int, lower: Doubles) -> None:
    """Cholesky factor over the kept genes. Its leading blocks serve the smaller panels."""
    for i in range(count):
        for j in range(i + 1):
            rest = covariance[kept[i], kept[j]]
            for earlier in range(j):
                rest -= lower[i, earlier] * lower[j, earlier]
            lower[i, j] = np.sqrt(rest) if i == j else rest / lower[j, j]


@kernel
def pattern_distances(
    values: Floats,
    rows: Integers,
    genes: Integers,
    patterns: Doubles,
    covariance: Doubles,
    sizes: Integers,
    relative: bool,
    floor: float,
) -> Doubles:
    """Mahalanobis distances per degree of freedom over (size, row, class), on the first `size` genes.

    With `relative`, a sample's overall level is fitted to each pattern from these genes alone. With a `floor` too,
    values are log2(intensity + floor), and the intensity is what is rescaled. Missing genes are left out, and a
    class without a pattern is infinitely far.
    """
    width = len(genes)
    distances = np.zeros((len(sizes), len(rows), len(patterns)))
    kept, lower = np.zeros(width, np.int64), np.zeros((width, width))
    intensity, residual, shift = np.zeros(width), np.zeros(width), np.zeros(width)
    inverse = np.zeros((len(patterns), width))
    if floor > 0:
        for k in range(len(patterns)):
            for g in range(width):
                inverse[k, g] = np.exp2(-patterns[k, g])
    was_complete = False
    for r in range(len(rows)):
        count = 0
        for g in range(width):
            value = np.float64(values[rows[r], genes[g]])
            if not np.isnan(value):
                intensity[count] = max(np.exp2(value) - floor, 0.0) if floor > 0 else value
                kept[count] = g
                count += 1
        if not (was_complete and count == width):
            _factor(covariance, kept, count, lower)
        was_complete = count == width
        for s in range(len(sizes)):
            used = 0
            while used < count and kept[used] < sizes[s]:
                used += 1
            if used <= relative:
                continue
            for k in range(len(patterns)):
                level = weight = 1e-12
                if floor > 0:
                    for i in range(used):
                        slope = 1 - floor * inverse[k, kept[i]]
                        level += slope * intensity[i] * inverse[k, kept[i]]
                        weight += slope * slope
                squares = cross = 0.0
                shifts = 1e-12
                for i in range(used):
                    value = np.log2(intensity[i] * weight / level + floor) if floor > 0 else intensity[i]
                    value -= patterns[k, kept[i]]
                    slope = 1 - floor * inverse[k, kept[i]]
                    for j in range(i):
                        value -= lower[i, j] * residual[j]
                        slope -= lower[i, j] * shift[j]
                    residual[i], shift[i] = value / lower[i, i], slope / lower[i, i]
                    squares += residual[i] ** 2
                    cross += residual[i] * shift[i]
                    shifts += shift[i] ** 2
                if relative:
                    squares -= cross**2 / shifts
                distances[s, r, k] = np.inf if np.isnan(squares) else np.sqrt(max(squares, 0.0) / (used - relative))
    return distances

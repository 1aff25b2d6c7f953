"""The paper's search for a panel (Zhang et al. 2005): genes from both ends of the ratio of class components."""

from typing import NamedTuple

import numpy as np

from kgica_dask.diagnosis.kernels.markers import largest
from kgica_dask.diagnosis.kernels.patterns import unmixing_weights
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers
from kgica_dask.numeric.compiled import inner, kernel
from kgica_dask.numeric.lanes import WIDTH, fma, load, spread, store, total


class Filtered(NamedTuple):
    """A cohort's genes by how they fare in the filter. Every training set keeps the core, and reuses its sums.

    One of the others is kept by a training set that has none of its failing samples.
    """

    values: Floats
    core: Integers
    core_tiles: Floats
    core_sums: Doubles
    core_products: Doubles
    others: Integers
    """Those that fail least come first."""
    fails: Flags
    """Over (sample, other gene)."""
    fail_counts: Integers


@kernel
def search_halves(
    cohort: Filtered,
    labels: Integers,
    classes: int,
    halves: Flags,
    held: Flags,
    barred: Flags,
    sizes: Integers,
    target: float,
    always_check: bool,
) -> tuple[Integers, Doubles, int, float, float]:
    """The whole search in one call: with many short calls, threads only queue for the GIL.

    Returns the genes, their patterns, which of the sizes to keep, and the accuracies on the test half and in
    leave-one-out.
    """
    extra, extra_tiles = _also_passing(cohort, held)
    gram = _gram(cohort, extra_tiles, len(extra), labels, held)
    start = len(cohort.core_tiles) * WIDTH
    genes = np.zeros(start + len(extra_tiles) * WIDTH, np.int64)
    is_barred = np.ones(len(genes), np.bool_)
    for offset, part in ((0, cohort.core), (start, extra)):
        for at in range(len(part)):
            genes[offset + at], is_barred[offset + at] = part[at], barred[part[at]]

    components, training = np.empty((classes, len(genes)), np.float32), _rows(held, held, False)
    best = np.zeros(0, np.int64), np.zeros((classes, 0)), 0, -1.0
    for half in halves:
        weights = unmixing_weights(gram, labels, _rows(held, half, True), classes)
        _unmix(weights, cohort.core_tiles, components, 0)
        _unmix(weights, extra_tiles, components, start)
        chosen = ratio_panel(components, sizes[-1], is_barred)
        patterns = np.empty((classes, len(chosen)))
        for place in range(len(chosen)):
            for k in range(classes):
                patterns[k, place] = components[k, chosen[place]]
            chosen[place] = genes[chosen[place]]

        by_size, step = _accuracy(cohort.values, labels, _rows(held, half, False), chosen, patterns, sizes), 0
        for size in range(len(sizes)):
            if by_size[size] > by_size[step] and by_size[step] < target:
                step = size
        if by_size[step] >= target:
            checked = _leave_one_out(cohort.values, labels, classes, training, gram, chosen[: sizes[step]])
            if checked >= target:
                return chosen, patterns, step, by_size[step], checked
        if by_size[step] > best[3]:
            best = chosen, patterns, step, by_size[step]
    chosen, patterns, step, accuracy = best
    checked = np.nan
    if always_check:
        checked = _leave_one_out(cohort.values, labels, classes, training, gram, chosen[: sizes[step]])
    return chosen, patterns, step, accuracy, checked


@kernel
def ratio_panel(components: Floats, size: int, barred: Flags) -> Integers:
    """Classes take turns to add the gene with the largest ratio of their component to the others'.

    With two classes these are the pairs from both ends of R. A class without samples has a component of zero.
    """
    classes, genes = components.shape
    summed, ratios = np.zeros(genes, np.float32), np.zeros(genes, np.float32)
    for k in range(classes):
        for g in range(genes):
            summed[g] += components[k, g]
    ranked = np.full((classes, size), -1)
    for k in range(classes):
        for g in range(genes):
            ratios[g] = components[k, g] / (summed[g] - components[k, g])
        best = largest(ratios, 1.0, size, barred)
        for place in range(len(best)):
            ranked[k, place] = best[place]
    panel, count = np.zeros(size, np.int64), 0
    for turn in range(size * classes):
        gene = ranked[turn % classes, turn // classes]
        new = gene >= 0 and count < size
        for earlier in range(count):
            new &= panel[earlier] != gene
        if new:
            panel[count] = gene
            count += 1
    return panel[:count]


@inner
def _rows(held: Flags, half: Flags, inside: bool) -> Integers:
    """The samples that are not held, inside or outside a half."""
    rows, count = np.empty(len(held), np.int64), 0
    for row in range(len(held)):
        rows[count] = row
        count += not held[row] and half[row] == inside
    return rows[:count]


@inner
def _also_passing(cohort: Filtered, held: Flags) -> tuple[Integers, Floats]:
    """The other genes that fail in held samples alone, and their values as tiles."""
    n_held = few = 0
    for row in range(len(held)):
        n_held += held[row]
    while few < len(cohort.others) and cohort.fail_counts[few] <= n_held:
        few += 1
    excused = np.zeros(few, np.int64)
    for row in range(len(held)):
        for at in range(few if held[row] else 0):
            excused[at] += cohort.fails[row, at]
    genes, count = np.empty(few, np.int64), 0
    for at in range(few):
        if excused[at] == cohort.fail_counts[at]:
            genes[count] = cohort.others[at]
            count += 1
    tiles = np.zeros(((count + WIDTH - 1) // WIDTH, len(held), WIDTH), np.float32)
    for row in range(len(held)):
        for at in range(0 if held[row] else count):
            tiles[at // WIDTH, row, at % WIDTH] = cohort.values[row, genes[at]]
    return genes[:count], tiles


@inner
def _gram(cohort: Filtered, extra_tiles: Floats, n_extra: int, labels: Integers, held: Flags) -> Doubles:
    """Covariances between the training samples of a class, over the genes that passed the filter."""
    count, samples = len(cohort.core) + n_extra, len(labels)
    means, gram = np.zeros(samples), np.zeros((samples, samples))
    for row in range(samples):
        sums = spread(0)
        for t in range(len(extra_tiles)):
            sums = sums + load(extra_tiles, (t, row))
        means[row] = (cohort.core_sums[row] + total(sums)) / count
        for other in range(0 if held[row] else row + 1):
            if labels[other] == labels[row] and not held[other]:
                products = spread(0)
                for t in range(len(extra_tiles)):
                    products = fma(load(extra_tiles, (t, row)), load(extra_tiles, (t, other)), products)
                mean_product = (cohort.core_products[row, other] + total(products)) / count
                gram[row, other] = gram[other, row] = mean_product - means[row] * means[other]
    return gram


@inner
def _unmix(weights: Doubles, tiles: Floats, components: Floats, start: int) -> None:
    """Fill each class's component from column `start`. Most weights are zero."""
    rows, used = np.empty(weights.shape[1], np.uintp), np.empty(weights.shape[1], np.float32)
    for k in range(len(weights)):
        count = 0
        for row in range(weights.shape[1]):
            rows[count], used[count] = row, weights[k, row]
            count += weights[k, row] != 0
        for t in range(len(tiles)):
            lanes = spread(0)
            for at in range(count):
                lanes = fma(used[at], load(tiles, (t, np.intp(rows[at]))), lanes)
            store(components, (k, start + t * WIDTH), lanes)


@inner
def _accuracy(
    values: Floats, labels: Integers, rows: Integers, genes: Integers, patterns: Doubles, sizes: Integers
) -> Doubles:
    """The share of `rows` that the nearest pattern calls right, on each number of leading genes."""
    right, squares = np.zeros(len(sizes)), np.zeros(len(patterns))
    for row in rows:
        squares[:], place = 0, 0
        for size in range(len(sizes)):
            while place < min(sizes[size], len(genes)):
                for k in range(len(patterns)):
                    squares[k] += (values[row, genes[place]] - patterns[k, place]) ** 2
                place += 1
            nearest = 0
            for k in range(len(patterns)):
                nearest = k if squares[k] < squares[nearest] else nearest
            right[size] += nearest == labels[row]
    for size in range(len(sizes)):
        right[size] /= max(len(rows), 1)
    return right


@inner
def _leave_one_out(
    values: Floats, labels: Integers, classes: int, rows: Integers, gram: Doubles, genes: Integers
) -> float:
    """The genes stay; only the patterns are made again without each sample."""
    right, rest, size = 0.0, rows[1:].copy(), np.full(1, len(genes))
    for out in range(len(rows)):
        if out:
            rest[out - 1] = rows[out - 1]
        weights, patterns = unmixing_weights(gram, labels, rest, classes), np.zeros((classes, len(genes)))
        for row in rest:
            for place in range(len(genes)):
                patterns[labels[row], place] += weights[labels[row], row] * values[row, genes[place]]
        right += _accuracy(values, labels, rows[out : out + 1], genes, patterns, size)[0]
    return right / len(rows)

"""Strata of like genes, by halving them again and again."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Flags, Integers
from kgica_dask.numeric.compiled import kernel

SMALLEST = 8


def stratify(measures: Doubles) -> Integers:
    """Halve the genes along whichever of (measure, gene) varies most, until 8 to 15 are left together or all are alike.

    A few wide bins would leave enough of a bias within each bin to call GC-rich motifs.
    """
    # Ties follow the first measure, so that a split among promoters of one length still sorts them by GC.
    first = np.argsort(measures[0], kind="stable")
    return _halve(measures, first[np.argsort(measures[:, first], axis=1, kind="stable")])


@kernel
def _halve(measures: Doubles, orders: Integers) -> Integers:
    """A part is one range in every row of `orders`, and stays sorted by each measure, so nothing is sorted twice."""
    n_genes = measures.shape[1]
    strata, is_low = np.empty(n_genes, np.intp), np.empty(n_genes, np.bool_)
    scratch = np.empty(n_genes, np.intp)
    pending, count = [(0, n_genes)], 0
    while pending:
        start, stop = pending.pop()
        widest = _widest(measures, orders, start, stop) if stop - start >= 2 * SMALLEST else -1
        if widest < 0:
            for at in range(start, stop):
                strata[orders[0, at]] = count
            count += 1
            continue
        middle = (start + stop) // 2
        for at in range(start, stop):
            is_low[orders[widest, at]] = at < middle
        for order in orders:
            _partition(order[start:stop], is_low, scratch)
        pending.append((start, middle))
        pending.append((middle, stop))
    return strata


@kernel
def _widest(measures: Doubles, orders: Integers, start: int, stop: int) -> int:
    """The measure with the largest variance in a part; -1 if its genes are all alike."""
    widest, largest = -1, 0.0
    for measure in range(len(measures)):
        least, total, squares = measures[measure, orders[measure, start]], 0.0, 0.0
        for at in range(start, stop):
            offset = measures[measure, orders[measure, at]] - least
            total += offset
            squares += offset * offset
        spread = squares - total * total / (stop - start)
        if spread > largest:
            widest, largest = measure, spread
    return widest


@kernel
def _partition(genes: Integers, is_low: Flags, scratch: Integers) -> None:
    """Move the low genes to the front, and keep the order on each side."""
    low = high = 0
    for gene in genes:
        genes[low] = scratch[high] = gene
        low += is_low[gene]
        high += not is_low[gene]
    for at in range(high):
        genes[low + at] = scratch[at]

"""Strata of like promoters, within which the matched null draws its genes."""

import numpy as np
from numpy.typing import NDArray

SMALLEST = 8
# The log of a GC-rich motif's site count rises about this much faster with GC content than with log length.
_GC_WEIGHT = 10


def stratify(gc: NDArray[np.float64], length: NDArray[np.int64]) -> NDArray[np.int64]:
    """Halve the genes along whichever measure varies more, until 8 to 15 are left together or all are alike.

    A few wide bins would leave enough of a GC bias within each bin to call GC-rich motifs.
    """
    measures = np.stack([_GC_WEIGHT * gc, np.log(length)])
    strata = np.empty(len(gc), np.int64)
    pending, count = [np.arange(len(gc))], 0
    while pending:
        genes = pending.pop()
        held = measures[:, genes]
        if len(genes) < 2 * SMALLEST or not np.ptp(held, axis=1).any():
            strata[genes], count = count, count + 1
        else:
            genes = genes[np.argsort(held[held.var(axis=1).argmax()], kind="stable")]
            pending += [genes[: len(genes) // 2], genes[len(genes) // 2 :]]
    return strata

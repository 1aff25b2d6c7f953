"""Held-out percentiles, from which every AUC and ROC curve follows.

A gene's percentile is the share of background genes that it outscores, ties counting half. The
mean over held-out genes is the AUC (Eq. 8 and 9).
"""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.compiled import inlined, kernel


@kernel
def choose_modes(
    labels: Integers, loadings: Floats, folds: Integers, held: int, modes: Integers, counts: Integers
) -> None:
    """Eq. 4: each cluster's mode and count of training genes, which are those in a fold other than `held`.

    `loadings` are the known genes' absolute loadings, as (gene, mode). A fold of -1 leaves a gene out.
    """
    strength = np.zeros((len(counts), loadings.shape[1]))
    for cluster in range(len(counts)):
        counts[cluster] = modes[cluster] = 0
    for gene in range(len(labels)):
        if folds[gene] >= 0 and folds[gene] != held:
            own = np.uintp(labels[gene])
            counts[own] += 1
            for mode in range(loadings.shape[1]):
                strength[own, mode] += loadings[gene, mode]
    for row in range(len(counts)):
        for mode in range(loadings.shape[1]):
            if strength[row, mode] > strength[row, modes[row]]:
                modes[row] = mode


@kernel
def multiscale_percentiles(
    labels: Integers,
    loadings: Floats,
    background: Floats,
    bounds: Integers,
    splits: Integers,
    n_folds: int,
    out: Floats,
) -> None:
    """Each known gene's percentile under Eq. 5 when its fold is held out, for every row of `splits`.

    `background` is (mode, gene), sorted within each cluster's `bounds`, so a fold costs a few
    searches and no pass over the genome. Weights are left as counts, which keeps ties exact.
    """
    n_clusters, n_known = len(bounds) - 1, len(labels)
    modes, counts = np.empty(n_clusters, np.intp), np.empty(n_clusters, np.intp)
    held, places = np.empty(n_known, np.intp), np.empty(n_known, np.intp)
    scores, beaten = np.empty(n_known), np.empty(n_known)
    for split in range(len(splits)):
        for fold in range(n_folds):
            choose_modes(labels, loadings, splits[split], fold, modes, counts)
            n_held = 0
            for gene in range(n_known):
                if splits[split, gene] == fold:
                    held[n_held], beaten[n_held] = gene, 0
                    scores[n_held] = counts[labels[gene]] * np.float64(loadings[gene, modes[labels[gene]]])
                    n_held += 1
            for cluster in range(n_clusters):
                ordered = background[modes[cluster], bounds[cluster] : bounds[cluster + 1]]
                _count_below(ordered, np.float64(counts[cluster]), scores, n_held, places, beaten)
            for i in range(n_held):
                out[split, held[i]] = beaten[i] / bounds[n_clusters]


@inlined
def _count_below(
    ordered: Floats, weight: float, scores: NDArray[np.float64], n: int, places: Integers, beaten: NDArray[np.float64]
) -> None:
    size = len(ordered)
    if weight == 0 or size == 0:
        for i in range(n):
            beaten[i] += size if scores[i] > 0 else size / 2
        return
    # The searches advance together and without branches, so their memory reads overlap.
    for i in range(n):
        places[i] = 0
    span = size
    while span > 1:
        half = span // 2
        for i in range(n):
            places[i] += half * (weight * ordered[np.uintp(places[i] + half)] < scores[i])
        span -= half
    for i in range(n):
        below = places[i] + (weight * ordered[places[i]] < scores[i])
        low, high = below, size if below < size and weight * ordered[below] == scores[i] else below
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if weight * ordered[middle] == scores[i] else (low, middle)
        beaten[i] += (below + low) / 2

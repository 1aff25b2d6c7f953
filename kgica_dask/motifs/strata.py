"""Strata of like genes, within which the matched null draws."""

from collections.abc import Mapping

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Integers, Reals
from kgica_dask.study.kernels.embedding import rank_logits

SMALLEST = 8
# The log of a GC-rich motif's site count rises about this much faster with GC content than with log length.
_GC_WEIGHT = 10
# Scores and loadings see a gene's variance, and its level only through that.
_TRAIT_WEIGHTS = {"variance": 3}


def promoter_strata(gc: Doubles, length: Integers) -> Integers:
    return stratify(np.stack([_GC_WEIGHT * gc, np.log(length)]))


def trait_strata(traits: Mapping[str, Reals]) -> Integers:
    """Traits such as level and variance have no common unit. Logits of ranks match the extremes most closely."""
    places = [_TRAIT_WEIGHTS.get(name, 1) * rank_logits(np.asarray(each, np.float32)) for name, each in traits.items()]
    return stratify(np.array(places, np.float64))


def stratify(measures: Doubles) -> Integers:
    """Halve the genes along whichever of (measure, gene) varies most, until 8 to 15 are left together or all are alike.

    A few wide bins would leave enough of a bias within each bin to call GC-rich motifs.
    """
    genes, starts = np.arange(measures.shape[1]), np.zeros(1, np.intp)
    while True:
        sizes = np.diff(starts, append=len(genes))
        stratum = np.repeat(np.arange(len(starts)), sizes)
        held = measures[:, genes]
        # Measured from each stratum's first gene, so that genes that are all alike have a spread of exactly zero.
        offsets = held - held[:, starts][:, stratum]
        spread = np.add.reduceat(offsets**2, starts, axis=1) - np.add.reduceat(offsets, starts, axis=1) ** 2 / sizes
        halved = (sizes >= 2 * SMALLEST) & (spread.max(axis=0) > 0)
        if not halved.any():
            return stratum[np.argsort(genes)]
        widest = held[spread.argmax(axis=0)[stratum], np.arange(len(genes))]
        genes = genes[np.lexsort((widest, stratum))]
        starts = np.union1d(starts, (starts + sizes // 2)[halved])

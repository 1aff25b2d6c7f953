"""Strata of like genes, within which the matched null draws."""

from collections.abc import Mapping

import numpy as np

from kgica_dask.motifs.kernels.halving import stratify
from kgica_dask.numeric.arrays import Doubles, Integers, Reals
from kgica_dask.study.kernels.embedding import rank_logits

# The log of a GC-rich motif's site count rises about this much faster with GC content than with log length.
_GC_WEIGHT = 10
# Scores and loadings see a gene's variance, and its level only through that.
_TRAIT_WEIGHTS = {"variance": 3}


def promoter_strata(gc: Doubles, length: Integers) -> Integers:
    return stratify(np.stack([_GC_WEIGHT * gc, np.log(length)]))


def trait_strata(traits: Mapping[str, Reals]) -> Integers:
    """Traits such as level and variance have no common unit. Logits of ranks match the extremes most closely."""
    places = np.empty((len(traits), len(next(iter(traits.values())))))
    for place, (name, trait) in zip(places, traits.items(), strict=True):
        # Ranks are found several times faster for values that are in order.
        order = np.argsort(trait)
        place[order] = _TRAIT_WEIGHTS.get(name, 1) * rank_logits(trait[order].astype(np.float32))
    return stratify(places)

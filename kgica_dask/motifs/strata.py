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
    places = [_TRAIT_WEIGHTS.get(name, 1) * rank_logits(np.asarray(each, np.float32)) for name, each in traits.items()]
    return stratify(np.array(places, np.float64))

"""Sets of genes with like traits, from which matched random pools are drawn."""

from typing import NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Arrays, Doubles, Floats, Integers
from kgica_dask.numeric.random import stream
from kgica_dask.ranking.leaning import discriminant_odds, logistic_odds
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.kernels.embedding import rank_logits
from kgica_dask.study.source import Scorer

SMALLEST_STRATUM = 12
WEIGHTS = {"variance": 3.0, "expression level": 1.0}
"""Strata are narrower in variance, which the score sees, than in level, which it doesn't."""
HEAVIEST = 6.0
FULL_SHARE = 0.1
"""A trait that explains this share of the scores gets the heaviest weight."""
PROBING_POOLS, PROBING_SIZE, BINS = 32, 8, 16
CROWDED = 0.1
"""A pool that crowds its strata this much leaves random pools little choice, so its leaning is fitted closely."""
LOWEST_ODDS = -600
"""No chance rounds to zero, so a stratum can be drawn to its last unit."""


class Strata(NamedTuple):
    """Units, which are genes or single rows, in sets with like traits."""

    unit_of_row: Integers
    unit_rows: Pools
    stratum_of_unit: Integers
    units: Integers
    """Sorted by stratum."""
    bounds: Integers
    traits: Doubles
    """Over (unit, trait), with a mean of zero and a variance of one."""
    whitened: Doubles
    """Over (unit, axis): the same, uncorrelated."""

    def chance(self, units: Integers) -> Doubles:
        """How likely each unit is to be in a pool like this one, beside the others of its stratum.

        Strata alone leave a bias: inside each, a pool that favours high values still has the higher ones.
        """
        if self.crowding(units) < CROWDED:
            return np.exp(discriminant_odds(self.whitened, units).clip(-30, 30))
        # A step's odds span more than a float does, and only those within a stratum are compared.
        odds = logistic_odds(self.traits, units)
        highest = np.maximum.reduceat(odds[self.units], self.bounds[:-1])
        chance: Doubles = np.exp(np.maximum(odds - highest[self.stratum_of_unit], LOWEST_ODDS))
        return chance

    def crowding(self, units: Integers) -> float:
        """The share of its genes' fellows in their strata that a pool holds, less a random pool's share."""
        own = self.stratum_of_unit[units]
        fellows = np.maximum(np.diff(self.bounds)[own] - 1, 1)
        held = np.bincount(own)[own] - 1
        return float(np.mean(held / fellows)) - (len(units) - 1) / len(self.units)


def weighted_places(scorer: Scorer, traits: Arrays, seed: int) -> Doubles:
    """Over (row, trait): logits of ranks, so that the extremes are matched most closely, times the trait's weight.

    Every trait that is matched leaves the others matched less closely. So a further trait counts by how much
    it shapes the scores of random pools, and one that the data ignore costs nothing.
    """
    scores = _random_scores(scorer, seed) if traits.keys() - WEIGHTS.keys() else None
    columns = []
    for name, trait in sorted(traits.items()):
        for values in trait.reshape(len(trait), -1).T:
            logits = rank_logits(values)
            weight = WEIGHTS[name] if scores is None or name in WEIGHTS else _weight(logits, scores)
            columns.append(weight * logits / max(logits.std(), 1e-9))
    return np.column_stack(columns)


def make_strata(unit_of_row: Integers, places: Doubles) -> Strata:
    """Cut the units in two again and again, across the trait in which they differ most. Probes count as a trait."""
    probes = np.bincount(unit_of_row)
    means = [np.bincount(unit_of_row, trait) / probes for trait in places.T]
    places = np.column_stack([*means, rank_logits(probes * 1.0)])
    units, bounds = np.arange(len(probes)), np.array([0, len(probes)])
    while np.diff(bounds).max() >= 2 * SMALLEST_STRATUM:
        units, bounds = _cut(places, units, bounds)
    stratum_of_unit = np.empty(len(probes), np.intp)
    stratum_of_unit[units] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    unit_rows = Pools(np.r_[0, np.cumsum(probes)], np.argsort(unit_of_row, kind="stable"))
    standard = (places - places.mean(axis=0)) / np.maximum(places.std(axis=0), 1e-9)
    return Strata(unit_of_row, unit_rows, stratum_of_unit, units, bounds, standard, _whiten(standard))


def _whiten(standard: Doubles) -> Doubles:
    """A small ridge keeps traits that nearly repeat each other from blowing up their difference."""
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    whitened: Doubles = standard @ (axes / np.sqrt(variances + 0.05))
    return whitened


def _cut(places: Doubles, units: Integers, bounds: Integers) -> tuple[Integers, Integers]:
    """Every stratum that is large enough is cut at its mean, which keeps tied values together and rare ones apart."""
    starts, sizes = bounds[:-1], np.diff(bounds)
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    centred = places[units] - (np.add.reduceat(places[units], starts) / sizes[:, None])[stratum]
    widest = np.add.reduceat(np.square(centred), starts).argmax(axis=1)
    values = centred[np.arange(len(units)), widest[stratum]]
    below = np.add.reduceat(values < -1e-9, starts, dtype=np.intp)
    # Units that are alike in everything are halved.
    below = np.where(below == 0, sizes // 2, below)
    cuts = starts + below.clip(SMALLEST_STRATUM, sizes - SMALLEST_STRATUM)
    return units[np.lexsort((values, stratum))], np.union1d(bounds, cuts[sizes >= 2 * SMALLEST_STRATUM])


def _random_scores(scorer: Scorer, seed: int) -> Floats:
    """Over (pool, row), each pool's centred."""
    rng = stream(seed, "trait weights")
    pools = [rng.permutation(len(scorer.groups))[:PROBING_SIZE] for _ in range(PROBING_POOLS)]
    scores = scorer.score(Pools.of(pools)).targets
    centred: Floats = scores - scores.mean(axis=1, keepdims=True)
    return centred


def _weight(logits: Doubles, scores: Floats) -> float:
    """From the share of the scores' variance that lies between bins of the trait, beyond what chance gives."""
    bins = np.unique(np.floor(BINS / (1 + np.exp(-logits))), return_inverse=True)[1]
    sizes = np.bincount(bins)
    between = sum((np.square(np.bincount(bins, score)) / sizes).sum() for score in scores)
    share = between / max(np.square(scores).sum(dtype=float), 1e-30) - (len(sizes) - 1) / len(bins)
    return HEAVIEST * float(np.sqrt(np.clip(share / FULL_SHARE, 0, 1)))

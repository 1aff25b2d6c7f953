"""Scoring many pools against one gene-by-gene affinity.

The affinity of rows i and j is features[i] @ features[j] plus a sparse link from j to i. A row's
score is its mean affinity to the pool's genes other than its own, so a pool costs one product.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.numeric.compiled import kernel, reordered_kernel


class Affinity(NamedTuple):
    """Links cancel the features' product between rows of one gene, and of a row with itself."""

    features: Floats
    link_starts: Integers
    link_rows: NDArray[np.int32]
    link_values: Floats
    groups: Integers
    """Each row's gene, numbered from zero."""
    offsets: Floats
    """Added to each row's score."""

    def sample(self, rows: Integers) -> Sample:
        return Sample(rows, self.features[rows])

    def score(self, pools: Pools, sample: Sample | None = None) -> PoolScores:
        return score_pools(self, pools, sample)


class Pools(NamedTuple):
    """Pool i is rows[starts[i] : starts[i + 1]]."""

    starts: Integers
    rows: Integers

    @classmethod
    def of(cls, pools: Sequence[Integers]) -> Pools:
        return cls(np.cumsum([0, *map(len, pools)], dtype=np.intp), np.concatenate(pools, dtype=np.intp))

    def rows_of(self, pool: int) -> Integers:
        return self.rows[self.starts[pool] : self.starts[pool + 1]]


class Sample(NamedTuple):
    """Some rows, with their features gathered once."""

    rows: Integers
    features: Floats


class PoolScores(NamedTuple):
    targets: Floats
    """As (pool, target)."""
    inside: NDArray[np.bool_]
    """Whether the target's gene is in the pool."""
    members: Floats
    """The score of each entry of Pools.rows, from the other genes of its pool."""
    weights: Floats
    """Of each entry of Pools.rows: the rows of one gene share a weight of one."""


def score_pools(affinity: Affinity, pools: Pools, sample: Sample | None = None) -> PoolScores:
    """Score all rows, or a sample of distinct rows, for each pool."""
    targets, target_features = sample or Sample(np.arange(len(affinity.features)), affinity.features)
    features, groups = _read_only(affinity.features), _read_only(affinity.groups)
    starts, rows = np.array(pools.starts), np.array(pools.rows)
    n_pools = len(starts) - 1

    weights, members = np.empty((2, len(rows)), np.float32)
    sums = np.zeros((n_pools, features.shape[1]), np.float32)
    _sum_features(features, groups, starts, rows, weights, sums, members, np.zeros(len(groups), np.int32))
    # An array from another process may be misaligned, and NumPy would then sum in another order.
    scores = sums @ np.require(target_features, requirements="A").T

    result = PoolScores(scores, np.empty(scores.shape, np.bool_), members, weights)
    local = _local_affinity(affinity, targets, rows)
    linked, last_pool = np.zeros(len(local.groups), np.float32), np.full(len(groups), -1, np.int32)
    _add_links(*local, starts, *result, linked, last_pool)
    return result


class _Local(NamedTuple):
    """The part of an Affinity that one call needs. Its rows are numbered anew, with the targets first."""

    link_starts: Integers
    link_rows: NDArray[np.int32]
    link_values: Floats
    groups: Integers
    offsets: Floats
    members: Integers
    """The new number of each entry of Pools.rows."""


def _local_affinity(affinity: Affinity, targets: Integers, members: Integers) -> _Local:
    """Random pools hold the same rows again and again, and most of their links lead to no row that is scored."""
    is_member = np.zeros(len(affinity.groups), np.bool_)
    is_member[members] = True
    is_further = is_member.copy()
    is_further[targets] = False
    rows = np.concatenate([targets, np.flatnonzero(is_further)])
    renumbered = np.full(len(affinity.groups), -1, np.int32)
    renumbered[rows] = np.arange(len(rows))

    firsts = affinity.link_starts[rows]
    lasts = np.where(is_member[rows], affinity.link_starts[rows + 1], firsts)
    room = (lasts - firsts).sum()
    links = np.zeros(len(rows) + 1, np.intp), np.empty(room, np.int32), np.empty(room, np.float32)
    _keep_links(firsts, lasts, _read_only(affinity.link_rows), _read_only(affinity.link_values), renumbered, *links)
    return _Local(*links, affinity.groups[rows], affinity.offsets[rows], renumbered[members].astype(np.intp))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Arrays from another process are read-only; making all so keeps to one compiled signature."""
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _keep_links(
    firsts: Integers,
    lasts: Integers,
    link_rows: NDArray[np.int32],
    link_values: Floats,
    renumbered: NDArray[np.int32],
    kept_starts: Integers,
    kept_rows: NDArray[np.int32],
    kept_values: Floats,
) -> None:
    n_kept = 0
    for row in range(len(firsts)):
        for link in range(np.uintp(firsts[row]), np.uintp(lasts[row])):
            # To write a link and then overwrite it is quicker than to branch.
            target = renumbered[np.uint32(link_rows[link])]
            kept_rows[np.uintp(n_kept)] = target
            kept_values[np.uintp(n_kept)] = link_values[link]
            n_kept += target >= 0
        kept_starts[row + 1] = n_kept


@reordered_kernel
def _sum_features(
    features: Floats,
    groups: Integers,
    starts: Integers,
    rows: Integers,
    weights: Floats,
    sums: Floats,
    members: Floats,
    counts: NDArray[np.int32],
) -> None:
    """Fills `weights`, each pool's `sums`, and `members` with each entry's product with its pool's sum.

    `counts` is room for the rows of each gene.
    """
    for pool in range(len(sums)):
        for i in range(starts[pool], starts[pool + 1]):
            counts[groups[rows[i]]] += 1
        for i in range(starts[pool], starts[pool + 1]):
            weight, row = np.float32(1 / counts[groups[rows[i]]]), np.uintp(rows[i])
            weights[i] = weight
            for j in range(features.shape[1]):
                sums[pool, j] += weight * features[row, j]
        for i in range(starts[pool], starts[pool + 1]):
            product, row = np.float32(0), np.uintp(rows[i])
            for j in range(features.shape[1]):
                product += features[row, j] * sums[pool, j]
            members[i] = product
            counts[groups[row]] = 0


@kernel
def _add_links(
    link_starts: Integers,
    link_rows: NDArray[np.int32],
    link_values: Floats,
    groups: Integers,
    offsets: Floats,
    rows: Integers,
    starts: Integers,
    scores: Floats,
    inside: NDArray[np.bool_],
    members: Floats,
    weights: Floats,
    linked: Floats,
    last_pool: NDArray[np.int32],
) -> None:
    """Turns the products in `scores` and `members` into mean affinities, and fills `inside`.

    `linked` is room for each row's sum of links, and `last_pool` for the last pool that held each gene.
    """
    for pool in range(len(scores)):
        n_genes = 0
        for i in range(starts[pool], starts[pool + 1]):
            n_genes += last_pool[groups[rows[i]]] != pool
            last_pool[groups[rows[i]]] = pool
            linked[rows[i]] = 0
        for t in range(scores.shape[1]):
            inside[pool, t] = last_pool[np.uintp(groups[t])] == pool
        for i in range(starts[pool], starts[pool + 1]):
            weight = weights[i]
            for link in range(np.uintp(link_starts[rows[i]]), np.uintp(link_starts[rows[i] + 1])):
                linked[np.uint32(link_rows[link])] += weight * link_values[link]
        of_all = np.float32(1 / n_genes if n_genes > 1 else 1)
        of_others = np.float32(1 / (n_genes - 1) if n_genes > 1 else 1)
        for i in range(starts[pool], starts[pool + 1]):
            members[i] = (members[i] + linked[rows[i]]) * of_others + offsets[rows[i]]
        for t in range(scores.shape[1]):
            scores[pool, t] = (scores[pool, t] + linked[t]) * (of_others if inside[pool, t] else of_all) + offsets[t]
            linked[t] = 0


def leave_one_out_aucs(pools: Pools, scores: PoolScores) -> NDArray[np.float64]:
    """How often a pool's gene, scored by the others, beats a scored row from outside the pool."""
    out = np.empty(len(pools.starts) - 1)
    _aucs(np.array(pools.starts), *scores, np.empty(scores.targets.shape[1], np.float32), out)
    return out


@kernel
def _aucs(
    starts: Integers,
    scores: Floats,
    inside: NDArray[np.bool_],
    members: Floats,
    weights: Floats,
    outside: Floats,
    out: NDArray[np.float64],
) -> None:
    """`outside` is room for one pool's scores, with its own genes put out of reach."""
    for pool in range(len(out)):
        n_outside = 0
        for t in range(scores.shape[1]):
            score = scores[pool, t]
            outside[t] = np.float32(np.inf) if inside[pool, t] else score
            n_outside += not inside[pool, t]
        wins = n_genes = 0.0
        for i in range(starts[pool], starts[pool + 1]):
            score, halves = members[i], np.int32(0)
            for t in range(len(outside)):
                halves = np.int32(halves + np.int32(outside[t] < score) + np.int32(outside[t] <= score))
            wins += weights[i] * halves / 2
            n_genes += weights[i]
        out[pool] = wins / (n_genes * n_outside) if n_outside else 0.5


def draw_in_strata(
    wanted: Integers, units: Integers, bounds: Integers, unit_rows: Pools, chance: Doubles, uniform: Floats
) -> Pools:
    """For each row of `uniform`, a pool with one unit from each of the sorted `wanted` strata, without replacement.

    Stratum s is units[bounds[s] : bounds[s + 1]]. A unit is drawn in proportion to its `chance`, and brings its rows.
    """
    lows = bounds[wanted] + np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    starts, rows = map(_read_only, unit_rows)
    return Pools(*_shuffle(lows, bounds[wanted + 1], units.copy(), chance[units], starts, rows, uniform))


@kernel
def _shuffle(
    lows: Integers, highs: Integers, units: Integers, chance: Doubles, starts: Integers, rows: Integers, uniform: Floats
) -> tuple[Integers, Integers]:
    """Each drawn unit moves to the front of its stratum, out of reach of the pool's later draws."""
    picked, ends = np.empty(uniform.shape, np.intp), np.zeros(len(uniform) + 1, np.intp)
    for pool in range(len(uniform)):
        ends[pool + 1] = ends[pool]
        for i in range(len(lows)):
            low, left = lows[i], 0.0
            for place in range(low, highs[i]):
                left += chance[np.uintp(place)]
            left *= uniform[pool, i]
            other = low
            for place in range(low, highs[i] - 1):
                left -= chance[np.uintp(place)]
                other += left >= 0
            unit = picked[pool, i] = units[other]
            units[other], units[low] = units[low], unit
            chance[other], chance[low] = chance[low], chance[other]
            ends[pool + 1] += starts[unit + 1] - starts[unit]
    out, filled = np.empty(ends[-1], np.intp), 0
    for pool in range(len(uniform)):
        for i in range(len(lows)):
            for place in range(starts[picked[pool, i]], starts[picked[pool, i] + 1]):
                out[filled] = rows[place]
                filled += 1
    return ends, out

"""The permutation test of a gene set's summed scores (Eq. 6 and 7), within strata of like genes.

One shuffle serves every ranking, set size and motif: each size is a stop in a running sum. Sums are taken in
integers, so that a tie is a tie in any order of addition.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.compiled import kernel
from kgica_dask.numeric.lanes import WIDTH, load, store
from kgica_dask.numeric.tiles import aligned


class Shuffling(NamedTuple):
    """What a draw needs. A slot is a place that a random gene of one stratum fills."""

    members: NDArray[np.uint32]
    """Genes, stratum by stratum."""
    first: Integers
    """For each slot, the range of `members` that is left to draw from."""
    last: Integers
    slots: NDArray[np.uint32]
    """(path, rank): the slot that stands in for each ranked gene. Rankings alike in their strata share a path."""
    path: Integers
    sizes: Integers
    values: NDArray[np.int32]
    """(block, gene, lane): the scores in fixed point."""
    thresholds: NDArray[np.int32]
    """(block, ranking, size, lane): the sums to reach."""


def design_test(scores: Floats, strata: Integers, rankings: Integers, sizes: Integers) -> Shuffling:
    """`scores` is (gene, motif), each row of `rankings` lists genes from the best down, and `sizes` ascend."""
    members = np.argsort(strata, kind="stable")
    bounds = np.searchsorted(strata[members], np.arange(strata.max() + 2))
    # The k-th gene that a ranking takes from a stratum is replaced by the k-th drawn from it.
    places = np.empty_like(rankings)
    for place, ranked in zip(places, strata[rankings], strict=True):
        order = np.argsort(ranked, kind="stable")
        ordered = ranked[order]
        place[order] = bounds[ordered] + np.arange(len(order)) - np.searchsorted(ordered, ordered)
    first, slots = np.unique(places, return_inverse=True)
    slots, path = np.unique(slots.reshape(places.shape), axis=0, return_inverse=True)

    values = _fixed_point(scores, sizes[-1])
    observed = np.stack([block[rankings].cumsum(axis=1)[:, sizes - 1] for block in values])
    # Rounding, here and to float32 before, must not break a tie such as 0.1 + 0.2 = 0.3.
    thresholds = observed - sizes[:, None] - (np.abs(observed) >> 22)
    last = bounds[strata[members[first]] + 1]
    return Shuffling(
        members.astype(np.uint32),
        first,
        last,
        slots.astype(np.uint32),
        path.ravel(),
        sizes,
        values,
        np.ascontiguousarray(thresholds, np.int32),
    )


def _fixed_point(scores: Floats, most_genes: int) -> NDArray[np.int32]:
    """As (block, gene, lane). Each motif is scaled by the largest power of two that lets no sum overflow."""
    shape = (-(-scores.shape[1] // WIDTH), len(scores), WIDTH)
    # Rows that start on a cache line are summed a third faster.
    values = aligned(*shape).view(np.int32)
    values.fill(0)
    for index, block in enumerate(values):
        columns = scores[:, index * WIDTH : (index + 1) * WIDTH].astype(np.float64)
        magnitudes = np.abs(columns)
        largest_sum = np.minimum(magnitudes.sum(axis=0), magnitudes.max(axis=0) * most_genes)
        block[:, : columns.shape[1]] = np.rint(np.ldexp(columns, 30 - np.frexp(largest_sum)[1]))
    return values


def count_as_large(design: Shuffling, draws: int, rng: np.random.Generator) -> Integers:
    """How many random sets reach the observed sum, as (ranking, size, motif); motifs are padded to whole blocks."""
    drawn = np.empty((draws, len(design.first)), np.uint32)
    _draw(design.members.copy(), design.first, design.last, rng.random(drawn.shape), drawn)
    counts = np.zeros(design.thresholds.shape, np.int32)
    total = np.empty((len(design.slots), WIDTH), np.int32)
    _count(drawn, design.slots, design.sizes, design.values, design.thresholds, design.path, total, counts)
    return np.concatenate(list(counts), axis=-1).astype(np.int64)


@kernel
def _draw(members: Any, first: Any, last: Any, uniform: Any, drawn: Any) -> None:
    """Fisher-Yates, as far as the slots need. Any starting order gives a uniform sample."""
    for draw in range(len(drawn)):
        for slot in range(len(first)):
            here = np.uint64(first[slot])
            there = np.uint64(first[slot] + int(uniform[draw, slot] * (last[slot] - first[slot])))
            gene = members[there]
            members[there] = members[here]
            members[here] = drawn[draw, slot] = gene


@kernel
def _count(
    drawn: Any, slots: Any, sizes: Any, values: Any, thresholds: Any, path: Any, total: Any, counts: Any
) -> None:
    for block in range(len(values)):
        for draw in range(len(drawn)):
            total[:] = 0
            for size in range(len(sizes)):
                start = sizes[size - 1] if size else 0
                for route in range(len(slots)):
                    sums = load(total, (route,))
                    for place in range(np.uintp(start), np.uintp(sizes[size])):
                        sums = sums + load(values, (block, drawn[draw, slots[route, place]]))
                    store(total, (route,), sums)
                for ranking in range(len(path)):
                    route = path[ranking]
                    for lane in range(total.shape[1]):
                        counts[block, ranking, size, lane] += (
                            total[route, lane] >= thresholds[block, ranking, size, lane]
                        )

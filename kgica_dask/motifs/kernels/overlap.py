"""The permutation test of a summed score, worked out exactly for scores of 0 and 1: membership of a gene set.

A random list takes as many genes from each stratum as the real one, so its overlap with a set is a sum of independent
hypergeometric counts. Their convolution gives p-values far smaller than any number of draws could.
"""

import math
from typing import NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Flags, Integers
from kgica_dask.numeric.compiled import kernel

SMALLEST_P = 1e-300
_GENE_BITS = 32


class Memberships(NamedTuple):
    starts: Integers
    """Set i holds genes[starts[i] : starts[i + 1]]."""
    genes: Integers
    """Within a set, those of one stratum are adjacent."""
    strata: Integers
    """By gene."""

    def only(self, chosen: Flags) -> Memberships:
        sizes = np.diff(self.starts)
        starts = np.cumulative_sum(sizes[chosen], include_initial=True)
        return Memberships(starts, self.genes[np.repeat(chosen, sizes)], self.strata)


class Overlaps(NamedTuple):
    """By set."""

    observed: Integers
    expected: Doubles
    z: Doubles
    p_value: Doubles


def arrange(sets: Integers, genes: Integers, strata: Integers) -> Memberships:
    """From pairs of a set and a gene. A pair that repeats counts once."""
    by_stratum = np.argsort(strata, kind="stable")
    place = np.empty_like(by_stratum)
    place[by_stratum] = np.arange(len(strata))
    keys = np.sort(sets << _GENE_BITS | place[genes])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    starts = np.searchsorted(keys, np.arange(sets.max(initial=0) + 2) << _GENE_BITS)
    return Memberships(starts, by_stratum[keys & (2**_GENE_BITS - 1)], strata)


def overlaps(sets: Memberships, listed: Flags) -> Overlaps:
    """The overlap of a list with every set, against all lists that take as many genes from each stratum."""
    held = np.bincount(sets.strata)
    taken = np.bincount(sets.strata[listed], minlength=len(held))
    observed = np.add.reduceat(listed[sets.genes], sets.starts[:-1], dtype=np.intp)
    expected, variance, p = _null(sets.starts, sets.strata[sets.genes], held, taken, observed)
    z = np.divide(observed - expected, np.sqrt(variance), out=np.zeros_like(p), where=variance > 0)
    return Overlaps(observed, expected, z, np.clip(p, SMALLEST_P, 1))


@kernel
def _null(
    starts: Integers, strata: Integers, held: Integers, taken: Integers, observed: Integers
) -> tuple[Doubles, Doubles, Doubles]:
    """The mean, the variance and the upper tail of each set's overlap. `strata` are those of the sets' genes."""
    mean, variance, tail = np.zeros(len(observed)), np.zeros(len(observed)), np.empty(len(observed))
    log_factorial = np.empty(held.max() + 1)
    for number in range(len(log_factorial)):
        log_factorial[number] = math.lgamma(number + 1.0)
    chances, step = np.empty(observed.max() + 1), np.empty(taken.max() + 1)
    for each, reach in enumerate(observed):
        chances[: reach + 1] = 0
        chances[0] = 1
        members = 0
        for at in range(starts[each], starts[each + 1]):
            members += 1
            if at + 1 < starts[each + 1] and strata[at + 1] == strata[at]:
                continue
            size, draws = held[strata[at]], taken[strata[at]]
            if draws:
                share = members / size
                mean[each] += draws * share
                variance[each] += draws * share * (1 - share) * (size - draws) / max(size - 1, 1)
            if draws and reach:
                most = _hypergeometric(step, size, members, draws, log_factorial)
                _add_count(chances, reach, step, most)
            members = 0
        tail[each] = chances[reach]
    return mean, variance, tail


@kernel
def _hypergeometric(chances: Doubles, size: int, members: int, draws: int, log_factorial: Doubles) -> int:
    """Fill in the chance of drawing 0, 1, ... members, and return the most that can be drawn."""
    others, most = size - members, min(members, draws)
    shared = log_factorial[members] + log_factorial[others] + log_factorial[draws] + log_factorial[size - draws]
    for hits in range(most + 1):
        misses = draws - hits
        if misses > others:
            chances[hits] = 0
        else:
            drawn = log_factorial[hits] + log_factorial[misses]
            left = log_factorial[members - hits] + log_factorial[others - misses]
            chances[hits] = math.exp(shared - log_factorial[size] - drawn - left)
    return most


@kernel
def _add_count(chances: Doubles, reach: int, step: Doubles, most: int) -> None:
    """Convolve in place. All counts from `reach` up share its cell, so the tail needs no subtraction from 1."""
    for count in range(reach - 1, -1, -1):
        before = chances[count]
        chances[count] = before * step[0]
        for hits in range(1, most + 1):
            chances[min(count + hits, reach)] += before * step[hits]

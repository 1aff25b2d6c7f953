"""A list that holds several programmes is split into parts, where each has evidence of its own.

Any list can be cut in two, and the halves then look coherent. So each half must show that something is left once
the other is set aside: the known genes that are unlike the other half must beat random pools that are unlike it too.
"""

from typing import NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Flags, Floats, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.ranking.significance import BACKGROUND_ROWS, BATCH, Null, as_high, null_aucs, tested_auc
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.whitening import whiten_partly

MOST_PARTS = 4
SMALLEST_PART = 3
MOST_ALIKE = 0.2
"""Halves whose patterns have a larger cosine are two ends of one programme."""
FIRST_LEVEL, LATER_LEVEL = 0.05, 0.005
"""Both halves must reach this p. Further cuts are several more chances, so they need a smaller one."""
UNLIKE = 0.9
"""A gene is unlike a half if its cosine with the half's centre is under this share of the members' mean."""
CEILING = 0.95
"""Above this AUC the allowed random pools are one tight programme themselves, which no list can beat. The evidence is
then that the known genes belong to it at all, so the random pools come from all genes."""
DRAWS = 2 * BATCH - 1
STARTS, STEPS = 8, 20


class Part(NamedTuple):
    rows: Integers
    """Its known rows."""
    side: Flags
    """Every row that is closer to this part than to the others."""
    auc: float
    """Leave-one-out."""
    p_value: float


def split(null: Null, x: Floats, whole: Part) -> list[Part]:
    """The parts, largest first; or the whole alone."""
    plain = unit_length(x)
    unit = unit_length(whiten_partly(x, 0.5))
    finished: list[Part] = []
    waiting = [whole]
    while waiting and len(finished) + len(waiting) < MOST_PARTS:
        part = waiting.pop(0)
        if halves := _halves(null, plain, unit, part, FIRST_LEVEL if part is whole else LATER_LEVEL):
            waiting += halves
        else:
            finished.append(part)
    return sorted(finished + waiting, key=lambda part: -len(part.rows))


def _halves(null: Null, plain: Floats, unit: Floats, part: Part, level: float) -> list[Part]:
    """Empty unless the data support a cut. `plain` and `unit` are unit profiles, before and after whitening."""
    groups = null.affinity.groups
    if _count(groups, part.rows) < 2 * SMALLEST_PART:
        return []
    cosines = _two_means(unit[part.rows]) @ unit.T
    # The probes of a gene go to one side.
    cosines = np.array([(np.bincount(groups, each) / np.bincount(groups))[groups] for each in cosines])
    first = cosines[0] >= cosines[1]
    sides = [part.side & first, part.side & ~first]
    members = [part.rows[side[part.rows]] for side in sides]
    if min(_count(groups, rows) for rows in members) < SMALLEST_PART:
        return []
    if _are_alike(plain[members[0]], plain[members[1]]):
        return []
    halves = []
    for own, other in ((0, 1), (1, 0)):
        unlike = part.side & (cosines[other] < UNLIKE * cosines[other, members[other]].mean())
        p_value = _test_among(null, part.rows[unlike[part.rows]], unlike)
        if p_value > level:
            return []
        halves.append(Part(members[own], sides[own], tested_auc(null, members[own]), p_value))
    return halves


def _test_among(null: Null, rows: Integers, allowed: Flags) -> float:
    if _count(null.affinity.groups, rows) < SMALLEST_PART:
        return 1.0
    # The other half's kind of genes would only add noise to every pool's AUC.
    background = np.flatnonzero(allowed)
    null = null._replace(background=null.affinity.sample(background[:: len(background) // BACKGROUND_ROWS + 1]))
    auc = tested_auc(null, rows)
    random_aucs = null_aucs(null, rows, range(DRAWS), allowed)
    if min(auc, np.median(random_aucs)) > CEILING:
        random_aucs = null_aucs(null, rows, range(DRAWS))
    return float(resampling_p(as_high(auc, random_aucs).sum(), DRAWS))


def _count(groups: Integers, rows: Integers) -> int:
    return len(np.unique(groups[rows]))


def _are_alike(first: Floats, second: Floats) -> bool:
    """Pairs across the cut are judged by the pairs within each half, so that noise does not pass for a difference."""
    across = first.mean(axis=0) @ second.mean(axis=0)
    within = [
        (np.square(half.sum(axis=0)).sum() - np.square(half).sum()) / (len(half) * (len(half) - 1))
        for half in (first, second)
    ]
    return bool(across > MOST_ALIKE * np.sqrt(max(min(within), 0) * max(within)))


def _two_means(unit: Floats) -> Floats:
    """Spherical k-means with two centres. Each start is a row and the row least like it."""
    best, best_fit = unit[:2], -1.0
    for start in np.linspace(0, len(unit) - 1, STARTS).astype(np.intp):
        centres = unit[[start, (unit @ unit[start]).argmin()]]
        for _ in range(STEPS):
            first = unit @ (centres[0] - centres[1]) >= 0
            sums = np.array([unit[first].sum(axis=0), unit[~first].sum(axis=0)])
            centres = unit_length(sums)
        if (fit := float(np.linalg.norm(sums, axis=1).sum())) > best_fit:
            best, best_fit = centres, fit
    return best

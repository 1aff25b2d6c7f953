"""A list that holds several programmes is split into parts, where each has evidence of its own.

Any list can be cut in two, and the halves then look coherent. So a half is compared with random pools
from its own side of the cut, which have been selected in the same way.
"""

from typing import NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Flags, Floats, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.ranking.significance import BATCH, Null, as_high, null_aucs, tested_auc
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.whitening import whiten_partly

MOST_PARTS = 4
SMALLEST_PART = 3
MOST_ALIKE = 0.25
"""Halves whose patterns have a larger cosine are two ends of one programme."""
FIRST_LEVEL, LATER_LEVEL = 0.05, 0.005
"""Both halves must reach this p. Further cuts are several more chances, so they need a smaller one."""
CEILING = 0.95
"""Above this AUC, all genes like a half's on its side are one tight programme, which no list can beat. The evidence
is then that its genes are on that side at all, so the random pools come from both."""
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
    unit = unit_length(whiten_partly(x, 0.5))
    finished: list[Part] = []
    waiting = [whole]
    while waiting and len(finished) + len(waiting) < MOST_PARTS:
        part = waiting.pop(0)
        if halves := _halves(null, unit, part, FIRST_LEVEL if part is whole else LATER_LEVEL):
            waiting += halves
        else:
            finished.append(part)
    return sorted(finished + waiting, key=lambda part: -len(part.rows))


def _halves(null: Null, unit: Floats, part: Part, level: float) -> list[Part]:
    """Empty unless the data support a cut."""
    groups = null.affinity.groups
    if len(np.unique(groups[part.rows])) < 2 * SMALLEST_PART:
        return []
    centres = _two_means(unit[part.rows])
    # The probes of a gene go to one side.
    first = np.bincount(groups, unit @ (centres[0] - centres[1]))[groups] >= 0
    sides = [part.side & first, part.side & ~first]
    members = [part.rows[side[part.rows]] for side in sides]
    if min(len(np.unique(groups[rows])) for rows in members) < SMALLEST_PART:
        return []
    if _are_alike(unit[members[0]], unit[members[1]]):
        return []
    halves = []
    for side, rows in zip(sides, members, strict=True):
        auc = tested_auc(null, rows)
        random_aucs = null_aucs(null, rows, range(DRAWS), side)
        if min(auc, np.median(random_aucs)) > CEILING:
            random_aucs = null_aucs(null, rows, range(DRAWS))
        hits = as_high(auc, random_aucs).sum()
        halves.append(Part(rows, side, auc, float(resampling_p(hits, DRAWS))))
        if halves[-1].p_value > level:
            return []
    return halves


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

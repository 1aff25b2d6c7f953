"""Finding the samples that come from one individual, from their values and from the sample sheet's structure."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from kgica_dask.numeric.arrays import Doubles, Integers, Reals

FEWEST_GENES = 8
"""With fewer, unrelated samples can look like copies."""
FEW_GENES = 30
"""With fewer, only copies can be told from chance."""
LARGEST_GROUP = 12
"""More samples than this that are alike are a subtype or a batch, unless the sheet says otherwise."""

_HEADING = re.compile(
    r"(patient|subject|donor|individual|participant|animal|mouse)[\W_]*(id|no|number|name|code)?\.?", re.IGNORECASE
)
_BLANK = ("", "na", "n/a", "#n/a", "nan", "?")


def sample_distances(values: Reals) -> Doubles:
    """One less the correlation of each pair of samples, from log values over (gene, sample), which may hold NaN.

    Genes count equally and outliers are clipped: an individual shows in all genes, and a class in a few.
    """
    present = np.isfinite(values)
    scores = np.where(present, values, 0).astype(np.float32)
    for axis in (0, 1):
        counts = np.maximum(present.sum(axis, keepdims=True), 1, dtype=np.float32)
        scores -= scores.sum(axis, keepdims=True) / counts
        scores *= present
    spread = np.sqrt(np.mean(scores**2, 1, keepdims=True))
    scores = np.clip(scores / np.maximum(spread, np.float32(1e-6)), -2.5, 2.5)
    scores -= scores.mean(0)
    products = (scores.T @ scores).astype(np.float64)
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-12))
    distances: Doubles = np.maximum(1 - products / lengths / lengths[:, None], 0)
    return distances


def level_codes(column: pd.Series[str]) -> Integers:
    """Number a column's values in order of first use. Each blank cell gets a number of its own."""
    texts = column.astype(str)
    codes = pd.factorize(texts)[0]
    blank = texts.str.lower().isin(_BLANK).to_numpy()
    return pd.factorize(np.where(blank, -1 - np.arange(len(codes)), codes))[0]


def is_individual_heading(heading: str) -> bool:
    """Whether a column calls itself 'patient' or the like. Other columns must show it by their values."""
    return bool(_HEADING.fullmatch(heading))


def joined(first: Integers, second: Integers) -> Integers:
    """The groups in which samples are together if either grouping has them together."""
    groups = np.arange(len(first))
    while True:
        before = groups
        for codes in (first, second):
            lowest = np.full(codes.max() + 1, len(groups))
            np.minimum.at(lowest, codes, groups)
            groups = lowest[codes]
        if np.array_equal(groups, before):
            return pd.factorize(groups)[0]


def are_alike(codes: Integers, distances: Doubles, conditions: Integers, known: Integers | None = None) -> bool:
    """Whether samples with one code are clearly nearer each other than their conditions alone would make them.

    Each such pair is placed among all pairs from the same two conditions. Pairs that share a `known` group are left
    out, so that a patient's age gets no credit for the patient.
    """
    known = np.arange(len(codes)) if known is None else known
    first, second = np.nonzero(np.triu(known[:, None] != known))
    together = codes[first] == codes[second]
    if not together.any():
        return False
    low, high = np.sort([conditions[first], conditions[second]], axis=0)
    by_kind = pd.Series(distances[first, second]).groupby(low * (conditions.max() + 1) + high)
    places = ((by_kind.rank() - 0.5) / by_kind.transform("size")).to_numpy()
    lead = 0.5 - places[together].mean()
    # A group of k samples has many pairs, but only k - 1 independent ones. A uniform place has variance 1 / 12.
    links = known.max() - joined(known, codes).max()
    return bool(lead >= 0.2 and lead * np.sqrt(12 * links) >= 3)


class _Group(NamedTuple):
    """Samples that are each other's nearest."""

    members: Integers
    ratio: float
    """Their distance from each other over that from the nearest outsider."""
    gap: float
    """How much farther the nearest outsider is, in standard deviations of the outsiders' distances."""


class _Bar(NamedTuple):
    """Groups pass by their ratio or their gap, and count if enough of them hold this share of the samples."""

    ratio: float
    gap: float
    groups: int
    share: float


_LONE = _Bar(ratio=0.3, gap=4.5, groups=1, share=0)
"""In public cohorts, arrays of one RNA have ratios under 0.15, and unrelated patients over 0.4."""
_COMMON = (_Bar(0.6, 2.5, 5, 0.25), _Bar(0.8, 1, 5, 0.6), _Bar(1, 0, 8, 0.9))
"""A fainter likeness counts when it runs through the cohort."""


def lookalikes(distances: Doubles, genes: int, known: Integers) -> Integers:
    """Join `known` groups of samples that are much nearer each other than any other. No label plays a part."""
    groups = known
    while genes >= FEWEST_GENES:
        # Copies hide the looser likeness of a patient's biopsies, so look again once they are joined.
        found = _one_round(_between_groups(distances, groups), genes)
        if found.max() == groups.max():
            break
        groups = found[groups]
    return groups


def _between_groups(distances: Doubles, groups: Integers) -> Doubles:
    if groups.max() + 1 == len(groups):
        return distances
    shares = np.eye(groups.max() + 1)[groups] / np.bincount(groups)
    return shares.T @ distances @ shares


def _one_round(distances: Doubles, genes: int) -> Integers:
    count, closed = len(distances), _closed_groups(distances)
    if genes < FEW_GENES:
        accepted = [group for group in closed if group.ratio < 0.01]
    elif any(_passing(closed, bar, count) for bar in _COMMON):
        accepted = closed
    else:
        accepted = _passing(closed, _LONE, count)
    codes = np.arange(count)
    for group in _disjoint(accepted, count):
        codes[group.members] = group.members[0]
    return pd.factorize(codes)[0]


def _passing(groups: list[_Group], bar: _Bar, count: int) -> list[_Group]:
    passing = _disjoint([group for group in groups if group.ratio < bar.ratio or group.gap > bar.gap], count)
    held = sum(len(group.members) for group in passing)
    return passing if len(passing) >= bar.groups and held >= bar.share * count else []


def _closed_groups(distances: Doubles) -> list[_Group]:
    count = len(distances)
    if count < 6:
        return []
    distances = np.where(np.eye(count, dtype=bool), -1, distances)
    order = np.argsort(distances, axis=1, kind="stable")
    ordered, groups = np.take_along_axis(distances, order, 1), []
    for size in range(2, max(2, min(count // 5, LARGEST_GROUP)) + 1):
        circles, named = np.unique(np.sort(order[:, :size], axis=1), axis=0, return_counts=True)
        for members in circles[named >= size]:
            inside, outside = ordered[members, size - 1], ordered[members, size:]
            ratio = np.max((inside + 1e-6) / (outside[:, 0] + 1e-6))
            # The spread of a few outsiders is too uncertain to go by.
            gap = np.min((outside[:, 0] - inside) / (outside.std(1) + 1e-6)) if count - size >= 9 else 0
            groups.append(_Group(members, float(ratio), float(gap)))
    return groups


def _disjoint(groups: list[_Group], count: int) -> list[_Group]:
    """Of groups that overlap, the one that stands out most."""
    taken, kept = np.zeros(count, bool), []
    for group in sorted(groups, key=lambda group: group.ratio):
        if not taken[group.members].any():
            taken[group.members] = True
            kept.append(group)
    return kept

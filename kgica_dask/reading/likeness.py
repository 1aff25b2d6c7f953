"""Comparing columns of numbers by their values. Arrays are over (row, column), with NaN where there is no number."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kgica_dask.numeric.arrays import Doubles
from kgica_dask.reading.cells import to_number
from kgica_dask.reading.text import Rows

COMPARED = 12
"""So many columns stand for all in a comparison."""
FEWEST_ROWS = 8
_FOLLOWING = 0.6
"""The rank correlation over genes that two samples pass, unless they are ratios."""


@dataclass(frozen=True)
class Numbers:
    """The columns of numbers in a table's first rows, by position. Each is parsed when it is first asked for."""

    name: str
    heads: dict[int, str]
    rows: Rows
    mark: str | None
    _parsed: dict[int, Doubles] = field(default_factory=dict)

    def cells(self, at: int) -> list[str]:
        return [row[at] if at < len(row) else "" for row in self.rows]

    def __getitem__(self, columns: Iterable[int]) -> Doubles:
        columns = list(columns)
        for at in set(columns) - self._parsed.keys():
            values = np.array([to_number(cell, self.mark) for cell in self.cells(at)], dtype=float)
            self._parsed[at] = np.where(np.isfinite(values), values, np.nan)
        return np.stack([self._parsed[at] for at in columns], axis=1)


def is_whole(values: Doubles) -> bool:
    return not (values % 1 > 0).any()


def are_probabilities(values: Doubles) -> bool:
    return not ((values < 0) | (values > 1)).any()


def usual_size(values: Doubles) -> float:
    """Of the values that are not 0; NaN if there are none."""
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else np.nan


def size_ratio(a: Doubles, b: Doubles) -> float:
    """How many times the usual size of one's values is the other's. At least 1."""
    ratio = usual_size(a) / usual_size(b)
    return 1.0 if np.isnan(ratio) else max(ratio, 1 / ratio)


def follows(column: Doubles, samples: Doubles) -> bool:
    """Whether a first column rises and falls with the samples over the genes."""
    return _following(column, samples)[0] > _FOLLOWING


def differ_in_range(a: Doubles, b: Doubles) -> bool:
    """Whether only one holds whole numbers, probabilities or amounts. Constants say nothing."""
    if min(len(np.unique(each[~np.isnan(each)])) for each in (a, b)) < 3:
        return False
    for one, other in ((a, b), (b, a)):
        present = other[np.abs(other) > 0]
        if len(present) < FEWEST_ROWS:
            continue
        only_whole = is_whole(one) and np.mean(present % 1 > 0) > 0.7
        only_probabilities = are_probabilities(one) and np.mean((present < 0) | (present > 1)) > 0.4
        only_amounts = np.nanmin(one) >= 0 and np.nanmax(one) > 10 and np.mean(present < 0) > 0.3
        if only_whole or only_probabilities or only_amounts:
            return True
    return False


def one_way_share(a: Doubles, b: Doubles) -> float:
    """Of the cells that differ, the share that differ in the commoner direction. A half if they are few."""
    differences = (a - b)[np.abs(a - b) > 0]
    share = float(np.mean(differences > 0)) if len(differences) >= 2 * FEWEST_ROWS else 0.5
    return max(share, 1 - share)


def is_multiple(a: Doubles, b: Doubles) -> bool:
    """Whether each column of one is that of the other, scaled: the same samples, before and after normalising."""
    are_scaled = []
    for first, second in zip(a.T, b.T, strict=True):
        both = (first > 0) & (second > 0)
        if len(set(first[both])) >= FEWEST_ROWS:
            ratios = np.log(first[both] / second[both])
            factor = np.median(ratios)
            are_scaled.append(np.median(np.abs(ratios - factor)) < min(0.005, abs(factor) / 20))
    return 2 * sum(are_scaled) > len(are_scaled)


def is_derived(a: Doubles, b: Doubles) -> bool:
    """Whether both put the samples of each row in one order, as a value and a function of it do."""
    return _correlation(_ranks(a.T).ravel(), _ranks(b.T).ravel()) > 0.95


def is_like(column: Doubles, samples: Doubles) -> bool:
    """Whether a column is plainly one more of these samples."""
    are_counts = is_whole(column) and is_whole(samples)
    # A minimum or a maximum meets one of the samples in each row, where a deeper library just lies above them.
    meets = np.mean((column == samples).any(axis=1)) > 0.5
    is_bound = samples.shape[1] > 1 and one_way_share(column, samples) > 0.98 and (meets or not are_counts)
    if is_bound or differ_in_range(column, samples):
        return False
    own, usual = _following(column, samples)
    if usual > _FOLLOWING:
        return own > usual - 0.25 and size_ratio(column, samples) < (10 if are_counts else 3)
    return _distance(column, samples) < 0.25


def is_unlike(column: Doubles, samples: Doubles) -> bool:
    """Whether a column plainly holds another quantity than these samples."""
    own, usual = _following(column, samples)
    n_rows = np.count_nonzero(~np.isnan(column))
    if n_rows < FEWEST_ROWS:
        return False
    # The number of a protein's peptides follows its intensity, but is of another size.
    ratio = size_ratio(column, samples)
    if own > _FOLLOWING:
        return ratio > 1000 or (ratio > 10 and differ_in_range(column, samples))
    chance = 1 / np.sqrt(n_rows)
    # Ratios have no level to follow, so any condition may go its own way.
    are_ratios = np.mean(samples < 0) > 0.1 or 0.5 < usual_size(samples) < 2
    goes_own_way = not are_ratios and usual > _FOLLOWING and usual - own > 2.5 * chance
    # An array that failed goes its own way too, but keeps the others' distribution.
    return differ_in_range(column, samples) or bool(goes_own_way and _distance(column, samples) > 0.2 + chance / 2)


def is_total(column: Doubles, samples: Doubles) -> bool:
    """Whether a column is the samples' sum or mean, but for rounding."""
    values, sums = column[:, 0], np.nansum(samples, axis=1)
    slack = 1e-3 * np.abs(values) + 0.006
    is_exact = any((np.abs(values - total) <= slack).all() for total in (sums, sums / samples.shape[1]))
    return bool(is_exact and np.ptp(sums) > 0 and np.ptp(samples, axis=1).any())


def _following(column: Doubles, samples: Doubles) -> tuple[float, float]:
    """How closely a column rises and falls with the samples, and how closely they do with each other."""
    ranks, own = _ranks(samples).T, _ranks(column)[:, 0]
    neighbours = [*map(_correlation, ranks, ranks[1:], strict=False)] or [0.0]
    return float(np.median([_correlation(own, each) for each in ranks])), float(np.median(neighbours))


def _distance(a: Doubles, b: Doubles) -> float:
    """Kolmogorov and Smirnov's, between the distributions. 1 if there are too few values to tell."""
    values = [np.sort(each[~np.isnan(each)]) for each in (a, b)]
    if min(map(len, values)) < FEWEST_ROWS:
        return 1.0
    shares = [np.searchsorted(each, np.concatenate(values), "right") / len(each) for each in values]
    return float(np.abs(shares[0] - shares[1]).max())


def _ranks(values: Doubles) -> Doubles:
    return pd.DataFrame(values).rank().to_numpy()


def _correlation(a: Doubles, b: Doubles) -> float:
    """Over the places where both are known; 0 if they are few, or one is constant."""
    both = ~np.isnan(a + b)
    if both.sum() < FEWEST_ROWS:
        return 0.0
    a, b = a[both] - a[both].mean(), b[both] - b[both].mean()
    return float(a @ b / np.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0

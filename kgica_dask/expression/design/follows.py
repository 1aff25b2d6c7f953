"""Which annotation of the samples some profiles follow, by a one-way analysis of variance on each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError
from kgica_dask.expression.design.annotations import Annotation, parse_annotation
from kgica_dask.expression.design.model import Design
from kgica_dask.numeric.arrays import Doubles, Integers

LEVEL = 0.05
LEAST_SHARE = 0.1
"""With thousands of samples, far less is significant, but no one would say that the genes follow it."""
MOST_GROUPS = 500
MOST_REPEATED_AMOUNTS = 20
BLOCK_SAMPLES = 512


@dataclass(frozen=True)
class Follows:
    shares: dict[str, float]
    """Each annotation's share of the profiles' variance. The one that exceeds chance by most comes first."""
    followed: list[str]
    """Those that explain more than chance would, in the same order."""

    def sentence(self) -> str | None:
        def named(names: list[str]) -> list[str]:
            return [f"{name} ({self.shares[name]:.0%})" for name in names[:3]]

        others = named([name for name in self.shares if name not in self.followed])
        if self.followed:
            rest = f", not {' or '.join(others)}" if others else ""
            return f"These genes follow {' and '.join(named(self.followed))}{rest}."
        return f"Too little evidence that these genes follow an annotation: {', '.join(others)}." if others else None


@dataclass(frozen=True)
class Variation:
    """Sums of squares over (profile, annotation), from which any set of the profiles is judged."""

    names: list[str]
    between: Doubles
    total: Doubles
    model_df: Doubles
    residual_df: Doubles

    @classmethod
    def of(cls, profiles: Any, design: Design) -> Variation:
        """`profiles` are over (row, sample), and may be lazy."""
        annotations = _informative(design.annotations)
        between, total = _sums_of_squares(profiles, annotations)
        model_df = np.array([len(each.levels) - 1 if _as_groups(each) else 1 for each in annotations], np.float64)
        free = np.array([each.given.sum() - 1 - design.nuisance.shape[1] for each in annotations], np.float64)
        return cls([each.name for each in annotations], between, total, model_df, np.maximum(free - model_df, 1))

    def follows(self, rows: Integers | slice) -> Follows:
        """The rows are tested as if they were one, which is exact where they are alike and cautious otherwise."""
        share, excess, p = self.test(self.between[rows].sum(axis=0), self.total[rows].sum(axis=0))
        order = np.argsort(-excess, kind="stable")
        followed = [self.names[at] for at in order if p[at] < LEVEL and share[at] >= LEAST_SHARE]
        return Follows({self.names[at]: float(share[at]) for at in order}, followed)

    def test(self, between: Doubles, total: Doubles) -> tuple[Doubles, Doubles, Doubles]:
        """The share explained, the same less what as many random groups would explain, and the F test's p."""
        from scipy.special import fdtrc

        share = np.clip(between / np.maximum(total, 1e-30), 0, 1)
        statistic = (share / self.model_df) / (np.maximum(1 - share, 1e-12) / self.residual_df)
        excess = 1 - (1 - share) * (self.model_df + self.residual_df) / self.residual_df
        return share, excess, np.asarray(fdtrc(self.model_df, self.residual_df, statistic), np.float64)


def _informative(annotations: pd.DataFrame) -> list[Annotation]:
    """Neither constant nor, like a title, a name for each sample."""
    found = []
    for name, column in annotations.items():
        try:
            annotation = parse_annotation(str(name), column)
        except InputError:  # Nobody asked for this column, so its unclear numbers must not stop the run.
            continue
        is_amount = annotation.numbers is not None and annotation.given.sum() > 2
        if len(annotation.levels) > 1 and (is_amount or _as_groups(annotation)):
            found.append(annotation)
    return found


def _as_groups(annotation: Annotation) -> bool:
    """A few repeated times or doses are groups too, because a response need not be a straight line."""
    most = MOST_GROUPS if annotation.numbers is None else MOST_REPEATED_AMOUNTS
    return bool(len(annotation.levels) <= min(0.6 * annotation.given.sum(), most))


def _directions(annotation: Annotation) -> Doubles:
    """Columns over the samples: first those that have a value, then the groups or the centred amounts."""
    if annotation.numbers is None or _as_groups(annotation):
        return np.column_stack([annotation.given, annotation.indicators()])
    return np.column_stack([annotation.given, np.nan_to_num(annotation.numbers - np.nanmean(annotation.numbers))])


def _sums_of_squares(profiles: Any, annotations: list[Annotation]) -> tuple[Doubles, Doubles]:
    """Explained and total. One pass over blocks of samples serves every annotation."""
    between, total = np.zeros((2, len(profiles), len(annotations)))
    if not annotations:
        return between, total
    directions = [_directions(annotation) for annotation in annotations]
    joined = np.hstack(directions)
    sums, weights, counts = np.zeros((3, len(profiles), joined.shape[1]))
    given = np.column_stack([annotation.given for annotation in annotations])
    for start in range(0, profiles.shape[1], BLOCK_SAMPLES):
        samples = slice(start, start + BLOCK_SAMPLES)
        block = np.asarray(profiles[:, samples], np.float64)
        measured, filled = ~np.isnan(block), np.nan_to_num(block)
        sums += filled @ joined[samples]
        counts += measured @ joined[samples]
        weights += measured @ np.square(joined[samples])
        total += np.square(filled) @ given[samples]
    first = 0
    for at, own in enumerate(directions):
        rest = slice(first + 1, first + own.shape[1])
        level = sums[:, first] / np.maximum(counts[:, first], 1)
        centred = sums[:, rest] - level[:, None] * counts[:, rest]
        between[:, at] = (np.square(centred) / np.maximum(weights[:, rest], 1e-30)).sum(axis=1)
        total[:, at] -= level * sums[:, first]
        first = rest.stop
    # What is left of a constant row is rounding error.
    between[total < 1e-9] = 0
    return between, total

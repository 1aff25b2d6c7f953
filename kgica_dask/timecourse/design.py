"""The null and full models of a time course, and the choice of the spline's dimension."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kgica_dask.errors import InputError, listing
from kgica_dask.numeric.arrays import Doubles
from kgica_dask.timecourse.kernels.nested import column_space, nested_basis, observed_means
from kgica_dask.timecourse.kernels.splines import spline_basis, spline_knots

_MOST_DIMENSIONS = 12
_MOST_EIGENGENES = 5


@dataclass(frozen=True)
class CourseDesign:
    """Full model: a level per individual and a curve per group. Null: one shared curve (between), or no curves."""

    samples: pd.DataFrame
    """Columns time, group and individual."""
    between: bool
    knots: Mapping[str, Doubles]
    """By group."""

    @property
    def dimensions(self) -> dict[str, int]:
        return {group: len(knots) - 1 for group, knots in self.knots.items()}

    @property
    def individuals(self) -> Doubles:
        return indicators(self.samples["individual"])

    @property
    def nested(self) -> bool:
        """Whether each individual is in one group, so that a constant offset between groups cannot be tested."""
        return bool(self.samples.groupby("individual")["group"].nunique().max() == 1)

    def curves(self, time: Doubles, group: ArrayLike) -> list[Doubles]:
        """Each group's spline columns at these points; zero at other groups' points."""
        return [
            np.where(np.reshape(np.asarray(group) == name, (-1, 1)), spline_basis(time, knots), 0)
            for name, knots in self.knots.items()
        ]

    def matrices(self) -> tuple[Doubles, Doubles]:
        """The null and the full design matrix."""
        curves = self.curves(self.samples["time"].to_numpy(), self.samples["group"])
        shared = np.sum(curves, axis=0) if self.between else indicators(self.samples["group"])
        return np.hstack([self.individuals, shared]), np.hstack([self.individuals, *curves])

    def basis(self) -> tuple[Doubles, int]:
        """See `nested_basis`. Raises if the samples cannot support the test."""
        basis, null_rank = nested_basis(*self.matrices())
        if basis.shape[1] == null_rank:
            raise InputError(
                "Nothing is left to test once each individual has its own level: no individual was sampled at "
                "several times, or in several groups. Give --independent and no --individual."
            )
        if basis.shape[1] == len(basis):
            remedies = ["lower --dimension"] * (max(self.dimensions.values()) > 1)
            remedies += ["give --independent and no --individual"] * (self.individuals.shape[1] > 1)
            remedies += ["leave out --group"] * (len(self.knots) > 1)
            raise InputError(
                f"The model has as many parameters as there are samples ({len(basis)}), which leaves no residual "
                f"degrees of freedom to measure noise. To get some, {', or '.join([*remedies, 'add samples'])}."
            )
        return basis, null_rank


def choose_design(
    values: Doubles, samples: pd.DataFrame, *, between: bool, dimension: int | None = None
) -> CourseDesign:
    """Groups that are compared share their knots. Otherwise each is a series with its own clock and dimension."""
    names = list(samples["group"].unique())
    if between:
        _check_overlap(samples)
    knots: dict[str, Doubles] = {}
    for part in [names] if between else [[name] for name in names]:
        rows = samples["group"].isin(part).to_numpy()
        times = samples[rows].groupby("group")["time"].nunique()
        if dimension and dimension >= times.max():
            raise InputError(
                f"A spline of dimension {dimension} needs {dimension + 1} different times, and there are "
                f"{times.max()}{f' in {listing(part)}' if len(names) > 1 else ''}. "
                f"Lower --dimension to {times.max() - 1} or less, or leave it out."
            )
        dimensions = [dimension] if dimension else range(1, min(times.max() - 1, _MOST_DIMENSIONS) + 1)
        choices = [spline_knots(samples["time"].to_numpy()[rows], each) for each in dimensions]
        candidates = [CourseDesign(samples[rows], between, dict.fromkeys(part, each)) for each in choices]
        best = _best(values[:, rows], candidates) if len(candidates) > 1 else candidates[0]
        knots |= best.knots
    return CourseDesign(samples, between, knots)


def _best(values: Doubles, candidates: list[CourseDesign]) -> CourseDesign:
    """The design that predicts the leading eigengenes best, by generalised cross-validation."""
    eigengenes = _eigengenes(values, column_space(candidates[0].individuals))

    def error(design: CourseDesign) -> float:
        basis = column_space(design.matrices()[1])
        spare = len(basis) - basis.shape[1]
        # Eigengenes are far less noisy than genes, and would spend the degrees of freedom that the test needs.
        if spare < max(3, len(basis) / 3):
            return np.inf
        return float(np.sum((eigengenes - basis @ (basis.T @ eigengenes)) ** 2) / spare**2)

    return min(candidates, key=error)


def _eigengenes(values: Doubles, levels: Doubles) -> Doubles:
    """(sample, pattern): the first pattern and any others that stand above noise, each scaled by its strength."""
    centred = np.nan_to_num(values - observed_means(values), copy=False)
    centred -= (centred @ levels) @ levels.T
    strength, patterns = np.linalg.eigh(centred.T @ centred)
    strength, patterns = np.maximum(strength[levels.shape[1] :], 0), patterns[:, levels.shape[1] :]
    # The upper edge of the Marchenko-Pastur law, with the median eigenvalue as the noise level.
    edge = np.median(strength) * (1 + np.sqrt(len(strength) / len(values))) ** 2 if len(strength) else 0
    count = int(np.clip(np.sum(strength > edge), 1, _MOST_EIGENGENES))
    scaled: Doubles = (patterns * np.sqrt(strength))[:, -count:]
    return scaled


def indicators(labels: pd.Series[str] | pd.Series[int]) -> Doubles:
    codes, names = pd.factorize(labels)
    return np.eye(len(names))[codes]


def _check_overlap(samples: pd.DataFrame) -> None:
    spans = samples.groupby("group")["time"].agg(["min", "max"])
    if len(spans) < 2:
        raise InputError(
            "A test between groups needs two groups that were each sampled at several times. "
            "Name their column with --group, or test for change over time with --test within."
        )
    if spans["min"].max() > spans["max"].min():
        raise InputError(
            f"Group {spans['max'].idxmin()} ends before group {spans['min'].idxmax()} starts, so their curves cannot "
            "be compared. For series on separate clocks, use --test within."
        )

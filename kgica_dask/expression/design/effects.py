"""A contrast's effects taken together: over several studies, and over the genes of a set."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from kgica_dask.expression.design.contrast import VARIABLES, tested_q
from kgica_dask.numeric.arrays import Doubles, Integers, Reals
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.pvalues import benjamini_hochberg

CHANGED_Q = 0.05
RESPONSE_LEVEL = 0.025
"""A contrast is a list's second chance to show evidence, so it is held to a stricter level."""
SET_CORRELATION = 0.01
"""Allowed between the genes of a set, as in limma's camera."""


def combine_effects(studies: Iterable[tuple[Integers, Reals, Reals]], n_genes: int) -> xr.Dataset:
    """Inverse-variance (fixed-effect) means. Each study gives its genes' rows, log fold changes and p-values.

    A study's standard error is taken from its p-value, so that few degrees of freedom count for less.
    """
    from scipy.special import ndtr, ndtri

    weighted, weight, up, down = np.zeros((4, n_genes))
    for rows, change, p in studies:
        z = -ndtri(np.clip(p.astype(np.float64), 1e-300, 1) / 2)
        # A gene that is constant in a study has no error to weigh it by.
        usable = np.isfinite(change) & (change != 0) & (z > 0)
        rows, change = rows[usable], change[usable].astype(np.float64)
        precision = np.square(z[usable] / change)
        for sums, terms in ((weighted, precision * change), (weight, precision), (up, change > 0), (down, change < 0)):
            np.add.at(sums, rows, terms)
    tested = up + down
    weight[tested == 0] = np.nan
    z = weighted / np.sqrt(weight)
    p = np.asarray(2 * ndtr(-np.abs(z)), np.float64)
    return VARIABLES.dataset(
        log_fold_change=weighted / weight,
        contrast_t=z,
        contrast_p=p,
        contrast_q=tested_q(p),
        contrast_studies=tested.astype(np.int32),
        contrast_agreement=np.where(z > 0, up, down) / np.where(tested > 0, tested, np.nan),
    )


class Response(NamedTuple):
    n_tested: int
    n_up: int
    """Rows that rise at q < CHANGED_Q."""
    n_down: int
    log_fold_change: float
    """The mean."""
    p_value: float
    """Simes's test that any of the genes responds. It holds however closely they follow each other."""
    excess_p: float
    """The test that they respond more strongly, in either direction, than other genes. Never below `p_value`."""

    def sentence(self, label: str) -> str:
        """For the known genes. `label` is the contrast's."""
        if not self.n_tested:
            return f"No known gene could be tested in the contrast ({label})."
        counts = f"{self.n_up} of {self.n_tested} up and {self.n_down} down at q < {CHANGED_Q}"
        if self.p_value >= 0.05:
            return f"Too little evidence that the known genes respond ({label}): {counts}; p = {self.p_value:.2g}."
        is_more = self.excess_p < RESPONSE_LEVEL
        beyond = "more than other genes do" if is_more else "though not clearly more than other genes do"
        return f"The known genes respond ({label}), {beyond}: {counts}; p = {self.p_value:.2g}."


@dataclass(frozen=True)
class Responses:
    """One contrast, ready to be asked about any number of sets."""

    change: Doubles
    p: Doubles
    q: Doubles
    strength: Doubles
    """Each row's percentile of |t|."""
    n_tested: int

    @classmethod
    def of(cls, effects: xr.Dataset) -> Responses:
        change, p, q = (effects[name].values for name in ("log_fold_change", "contrast_p", "contrast_q"))
        # Listed genes tend to vary more than others, and shrinking all their variances would flatter the set.
        p = np.maximum(p, effects["contrast_plain_p"].values) if "contrast_plain_p" in effects else p
        size = np.abs(effects["contrast_t"].values)
        tested = ~np.isnan(p)
        return cls(change, p, q, percentiles(size, size[tested]), int(tested.sum()))

    def among(self, rows: Integers) -> Response:
        from scipy.special import ndtr

        rows = rows[~np.isnan(self.p[rows])]
        if not (size := len(rows)):
            return Response(0, 0, 0, np.nan, 1.0, 1.0)
        simes = float(benjamini_hochberg(self.p[rows]).min())
        # Wilcoxon's test, with its variance inflated for genes that follow each other.
        inflation = 1 + (size - 1) * SET_CORRELATION
        variance = inflation * max(1 - size / self.n_tested, 1e-9) / (12 * size)
        excess_p = float(ndtr((0.5 - self.strength[rows].mean()) / np.sqrt(variance)))
        changed = self.change[rows][self.q[rows] < CHANGED_Q]
        n_up, n_down = int(np.sum(changed > 0)), int(np.sum(changed < 0))
        return Response(size, n_up, n_down, float(self.change[rows].mean()), simes, max(simes, excess_p))

"""Finding a column of individuals that the user didn't name.

Taken as independent, repeated measures let differences between individuals pass for differences between groups.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.expression.individuals import is_individual_heading
from kgica_dask.numeric.arrays import Doubles
from kgica_dask.timecourse.design import choose_design, indicators
from kgica_dask.timecourse.kernels.nested import compare_models, f_tail, nested_basis

_MOST_JUDGED = 2000
# Individuals show in the values if the share of genes with p < _LEVEL is clearly above it.
_LEVEL = 0.05
_LEAST_SHARE = 0.08


@dataclass(frozen=True)
class Individuals:
    column: str
    labels: pd.Series[str]
    """By sample."""
    note: str


def find_individuals(values: Doubles, sheet: pd.DataFrame, samples: pd.DataFrame) -> Individuals | None:
    """A column that is headed like 'donor', or else one that is laid out like it and that the values follow.

    Raises if the choice is not clear.
    """
    columns = {str(head): labels for head, labels in sheet.loc[samples.index].items() if _repeats(labels, samples)}
    found = {head: labels for head, labels in columns.items() if is_individual_heading(head)}
    reason = "marks repeated measures"
    if not found and (crossing := {head: labels for head, labels in columns.items() if _spans_times(labels, samples)}):
        judge = _Judge(values, samples)
        found = {head: chosen for head, labels in crossing.items() if (chosen := judge.choose(labels)) is not None}
        reason = "is laid out like repeated measures, and the values follow it"
    if not found:
        return None

    column, labels = next(iter(found.items()))
    opt_out = "If the samples are independent, give --independent."
    if len({tuple(pd.factorize(each)[0]) for each in found.values()}) > 1:
        choices = listing(f"'{head}'" for head in found)
        raise InputError(f"The columns {choices} could each mark individuals. Name one with --individual. {opt_out}")
    if len(blank := labels.index[sheet.loc[labels.index, column] == ""]):
        raise InputError(f"Column '{column}' marks individuals, so fill it in for {listing(blank)}. {opt_out}")
    note = f"The column '{column}' {reason}, so each of {labels.nunique()} individuals has its own level. {opt_out}"
    return Individuals(column, labels, note)


def _repeats(labels: pd.Series[str], samples: pd.DataFrame) -> bool:
    """Whether some label stands for several samples, and the labels say more than the groups do."""
    named = labels[labels != ""]
    return bool(named.duplicated().any() and named.groupby(samples["group"]).nunique().max() > 1)


def _spans_times(labels: pd.Series[str], samples: pd.DataFrame) -> bool:
    """Whether most samples have their label at other times too, and other labels at their own time.

    A phase or a batch of early samples has not: a level for each would remove the change over time itself.
    """
    at_other_times = samples["time"].groupby(labels).transform("nunique") > 1
    beside_others = labels.groupby([samples["group"], samples["time"]]).transform("nunique") > 1
    once_a_time = ~samples.assign(individual=labels).duplicated(keep=False)
    return bool((at_other_times & beside_others & once_a_time & (labels != "")).mean() > 0.5)


class _Judge:
    """Asks the values whether labels explain more than each group's curve does."""

    def __init__(self, values: Doubles, samples: pd.DataFrame) -> None:
        self.values = values[:: -(-len(values) // _MOST_JUDGED)]
        self.groups = samples["group"]
        self.curves = choose_design(self.values, samples, between=False).matrices()[1]

    def choose(self, labels: pd.Series[str]) -> pd.Series[str] | None:
        """The individuals that the labels stand for, if any. Mouse 1 of one group need not be mouse 1 of another."""
        by_group = (self.groups + " " + labels).str.strip()
        shared = self._share_explained(self.curves, labels)
        own = self._share_explained(np.hstack([self.curves, indicators(labels)]), by_group)
        # Different animals under one name differ from each other as much as from the rest.
        if self._is_clear(own) and own > 0.7 * shared:
            return by_group
        return labels if self._is_clear(shared) else None

    def _share_explained(self, model: Doubles, labels: pd.Series[str]) -> float:
        basis, rank = nested_basis(model, np.hstack([model, indicators(labels)]))
        if basis.shape[1] in (rank, len(basis)):
            return 0.0
        fit = compare_models(self.values, basis, rank)
        p = f_tail(fit.statistic[fit.tested], fit.model_df[fit.tested], fit.residual_df[fit.tested])
        return float(np.sum(p < _LEVEL) / max(len(p), 1))

    def _is_clear(self, share: float) -> bool:
        standard_error = np.sqrt(_LEVEL * (1 - _LEVEL) / len(self.values))
        return bool(share > max(_LEAST_SHARE, _LEVEL + 4 * standard_error))

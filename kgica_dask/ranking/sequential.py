"""The significance test for many sets, drawing only as many random pools as each one needs."""

from typing import Any

import numpy as np

from kgica_dask.numeric.arrays import Arrays, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.ranking.significance import BATCH, Null, as_high, null_aucs, tested_auc

ENOUGH = 20
"""A set's draws stop once this many did as well as it did (Besag and Clifford 1991)."""
SMALLEST_Q = 0.01
"""Draws go on until the best sets could reach this q-value."""


def each_set(sets: Arrays) -> list[Integers]:
    return np.split(sets["rows"], sets["starts"][1:-1])


def draw_for_sets(null: Null, sets: Arrays, before: Arrays | None, most: int) -> Arrays:
    """Go on drawing for each set until ENOUGH random pools did as well, or there are `most`."""
    records = []
    for place, rows in enumerate(each_set(sets)):
        record: dict[str, Any] = (
            {"tested_auc": tested_auc(null, rows), "permutations": 0, "hits": 0, "sum": 0.0, "squares": 0.0}
            if before is None
            else {name: values[place] for name, values in before.items()}
        )
        while record["hits"] < ENOUGH and (done := int(record["permutations"])) < most:
            start = done - done % BATCH
            aucs = null_aucs(null, rows, range(start, min(start + BATCH, most)))[done - start :]
            hits = record["hits"] + np.cumsum(as_high(record["tested_auc"], aucs))
            aucs = aucs[: np.searchsorted(hits, ENOUGH) + 1]
            record["hits"], record["permutations"] = hits[len(aucs) - 1], done + len(aucs)
            record["sum"], record["squares"] = record["sum"] + aucs.sum(), record["squares"] + aucs @ aucs
        records.append(record)
    return stack(records)


def stopped_p(hits: int, draws: int) -> float:
    return hits / draws if hits == ENOUGH else float(resampling_p(hits, draws))


def draws_needed(tested: list[Arrays]) -> int:
    """If k of n sets beat all B of their random pools, their q-value is n / (k (B + 1))."""
    hits = np.concatenate([each["hits"] for each in tested])
    return int(len(hits) / (max(np.sum(hits == 0), 1) * SMALLEST_Q))


def stack(records: list[dict[str, Any]]) -> Arrays:
    return {name: np.array([record[name] for record in records]) for name in records[0]}

"""The significance test for many sets, drawing only as many random pools as each one needs."""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Arrays, Doubles, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.ranking.significance import BATCH, Null, as_high, null_aucs, tested_auc

ENOUGH = 20
"""A set's draws stop once this many did as well as it did (Besag and Clifford 1991)."""
SMALLEST_Q = 0.01
"""Draws go on until the best sets could reach this q-value."""
LATER_ROUNDS = 4
"""Some null sets beat all their draws by luck, and make it seem that fewer are needed. A round ends 99 in 100."""
LATE_TASKS = 8
LONGEST_STEP = 50 * BATCH

_TALLY = np.dtype(
    [
        ("tested_auc", np.float64),
        ("permutations", np.int64),
        ("hits", np.int64),
        ("sum", np.float64),
        ("squares", np.float64),
    ]
)


def tally_sets(graph: Graph, null: Delayed, sets: Delayed, n_sets: int, permutations: int, tasks: int) -> Delayed:
    """A node with each set's statistic and the tally of its random pools. `sets` holds `rows` and `starts`."""
    tallies = graph.task(np.zeros, n_sets, _TALLY.descr)
    most: int | Delayed = permutations
    for number in range(1 + LATER_ROUNDS):
        shares = tasks if number < 2 else min(tasks, LATE_TASKS)
        drawn = [graph.task(_draw, null, sets, tallies, most, share, shares, save=True) for share in range(shares)]
        tallies = graph.task(_updated, tallies, drawn)
        most = graph.task(draws_needed, tallies)
    return tallies


def rows_of(sets: Arrays, place: int) -> Integers:
    return sets["rows"][sets["starts"][place] : sets["starts"][place + 1]]


def stopped_p(tallies: np.ndarray) -> Doubles:
    hits, draws = tallies["hits"], tallies["permutations"]
    return np.where(hits == ENOUGH, hits / draws, resampling_p(hits, draws))


def draws_needed(tallies: np.ndarray) -> int:
    """If k of n sets beat all B of their random pools, their q-value is n / (k (B + 1))."""
    unbeaten = max(np.sum(tallies["hits"] == 0), 1)
    return int(len(tallies) / (unbeaten * SMALLEST_Q))


def _draw(null: Null, sets: Arrays, tallies: np.ndarray, most: int, share: int, shares: int) -> Arrays:
    """Go on drawing for a share of the open sets, until ENOUGH random pools did as well or there are `most`."""
    places = np.flatnonzero((tallies["hits"] < ENOUGH) & (tallies["permutations"] < most))[share::shares]
    own = tallies[places]
    for place, tally in zip(places, own, strict=True):
        rows = rows_of(sets, place)
        if not tally["permutations"]:
            tally["tested_auc"] = tested_auc(null, rows)
        while tally["hits"] < ENOUGH and tally["permutations"] < most:
            _add_draws(tally, null, rows, most)
    return {"places": places, "tallies": own}


def _add_draws(tally: np.void, null: Null, rows: Integers, most: int) -> None:
    done = int(tally["permutations"])
    start = done - done % BATCH
    # Steps grow with the draws that are likely still to come, so little is drawn in vain.
    step = min(BATCH * (1 + done // (4 * BATCH * (1 + int(tally["hits"])))), LONGEST_STEP)
    aucs = null_aucs(null, rows, range(start, min(start + step, most)))[done - start :]
    hits = tally["hits"] + np.cumsum(as_high(tally["tested_auc"], aucs))
    aucs = aucs[: np.searchsorted(hits, ENOUGH) + 1]
    tally["hits"] = hits[len(aucs) - 1]
    tally["permutations"] += len(aucs)
    tally["sum"] += aucs.sum()
    tally["squares"] += aucs @ aucs


def _updated(tallies: np.ndarray, drawn: list[Arrays]) -> np.ndarray:
    tallies = tallies.copy()
    for part in drawn:
        tallies[part["places"]] = part["tallies"]
    return tallies

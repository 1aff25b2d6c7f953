"""The significance test for many sets, drawing only as many random pools as each one needs."""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.ranking.shared_draws import bands_of, reach_of, shared_p
from kgica_dask.ranking.significance import BATCH, Null, as_high, null_aucs, tested_aucs
from kgica_dask.study.kernels.affinity import Pools

ENOUGH = 20
"""A set's draws stop once this many did as well as it did (Besag and Clifford 1991)."""
SMALLEST_Q = 0.01
"""Draws go on until the best sets could reach this q-value."""
LATER_ROUNDS = 4
"""Some null sets beat all their draws by luck, and make it seem that fewer are needed. A round ends 99 in 100."""
LEAST_OF_OWN = 0.25
"""A shared p-value is at least this part of what the set's own draws show, in case its null has an odd shape."""
LATE_TASKS = 8
LONGEST_STEP = 50 * BATCH

_TALLY = np.dtype(
    [
        ("tested_auc", np.float64),
        ("permutations", np.int64),
        ("hits", np.int64),
        ("sum", np.float64),
        ("squares", np.float64),
        ("wanted", np.int64),  # The draws that the p-value is to be worth. It is the same for all sets.
        ("reach", np.int64),  # The draws that shared ones can stand in for; 0 if the set has only its own.
        ("shared_p", np.float64),
    ]
)


def tally_sets(
    graph: Graph, null: Delayed, sets: Delayed, sizes: Integers, permutations: int, tasks: int, exact: bool
) -> Delayed:
    """A node with each set's statistic and the tally of its random pools. `sets` holds `rows` and `starts`."""

    def draw(tallies: Delayed, shares: int) -> list[Delayed]:
        return [graph.task(_draw, null, sets, tallies, share, shares, save=True) for share in range(shares)]

    bands = graph.share(bands_of(sizes))
    tallies = graph.task(_blank, bands, permutations, exact)
    tallies = graph.task(_with_shared_p, tallies, draw(tallies, tasks), bands)
    for number in range(LATER_ROUNDS):
        tallies = graph.task(_wanting_more, tallies)
        tallies = graph.task(_updated, tallies, draw(tallies, min(tasks, LATE_TASKS) if number else tasks))
    return tallies


def p_values(tallies: np.ndarray) -> Doubles:
    hits, draws = tallies["hits"], tallies["permutations"]
    own = np.where(hits == ENOUGH, hits / draws, resampling_p(hits, draws))
    unbeaten = resampling_p(0, np.minimum(tallies["wanted"], tallies["reach"]))
    least = np.maximum(unbeaten, LEAST_OF_OWN * hits / draws)
    return np.where(tallies["reach"] > 0, np.maximum(tallies["shared_p"], least), own)


def _blank(bands: Integers, permutations: int, exact: bool) -> np.ndarray:
    tallies = np.zeros(len(bands), _TALLY)
    tallies["wanted"] = permutations
    if permutations > BATCH and not exact:
        reach = reach_of(bands, BATCH)
        tallies["reach"] = np.where(reach >= permutations, reach, 0)
    return tallies


def _with_shared_p(blank: np.ndarray, drawn: list[Arrays], bands: Integers) -> np.ndarray:
    """The tallies after the first round, in which each set that shares its draws has made one batch."""
    tallies, batch = _updated(blank, drawn), np.empty((len(blank), BATCH))
    sharing = tallies["reach"] > 0
    for part in drawn:
        batch[part["places"][sharing[part["places"]]]] = part["shared"]
    for band in np.unique(bands[sharing]):
        peers = bands == band
        tallies["shared_p"][peers] = shared_p(tallies["tested_auc"][peers], batch[peers])
    tallies["reach"][tallies["hits"] == ENOUGH] = 0
    return tallies


def _wanting_more(tallies: np.ndarray) -> np.ndarray:
    """If k of n sets beat all B of their random pools, their q-value is n / (k (B + 1))."""
    tallies = tallies.copy()
    unbeaten = max(int(_is_unbeaten(tallies).sum()), 1)
    tallies["wanted"] = np.maximum(tallies["wanted"], int(len(tallies) / (unbeaten * SMALLEST_Q)))
    # Where shared draws don't reach that far, the promising sets go on with their own.
    tallies["reach"][(tallies["hits"] == 0) & (tallies["reach"] < tallies["wanted"])] = 0
    return tallies


def _is_unbeaten(tallies: np.ndarray) -> Flags:
    unbeaten: Flags = p_values(tallies) <= resampling_p(0, tallies["wanted"])
    return unbeaten


def _draw(null: Null, sets: Arrays, tallies: np.ndarray, share: int, shares: int) -> Arrays:
    """Go on drawing for a share of the open sets, until ENOUGH random pools did as well or no more are wanted."""
    limits = np.where(tallies["reach"] > 0, BATCH, tallies["wanted"])
    places = np.flatnonzero((tallies["hits"] < ENOUGH) & (tallies["permutations"] < limits))[share::shares]
    own, shared = tallies[places], []
    pools = [Pools(**sets).rows_of(place) for place in places]
    if pools and not own["permutations"].any():
        own["tested_auc"] = tested_aucs(null, Pools.of(pools))
    for rows, tally, most in zip(pools, own, limits[places], strict=True):
        while tally["hits"] < ENOUGH and tally["permutations"] < most:
            aucs = _next_draws(tally, null, rows, most)
            _count(tally, aucs)
            if tally["reach"]:
                shared.append(aucs)
    return {"places": places, "tallies": own, "shared": np.reshape(shared, (-1, BATCH))}


def _next_draws(tally: np.void, null: Null, rows: Integers, most: int) -> Doubles:
    done = int(tally["permutations"])
    start = done - done % BATCH
    # Steps grow with the draws that are likely still to come, so little is drawn in vain.
    step = min(BATCH * (1 + done // (4 * BATCH * (1 + int(tally["hits"])))), LONGEST_STEP)
    return null_aucs(null, rows, range(start, min(start + step, most)))[done - start :]


def _count(tally: np.void, aucs: Doubles) -> None:
    """Add random pools to a tally, up to the one that makes ENOUGH."""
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

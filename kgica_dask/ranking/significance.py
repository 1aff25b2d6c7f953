"""Whether a pool predicts its own genes better than random pools with like traits.

The statistic is the leave-one-out AUC of the consensus, against one fixed sample of the genes. The
pool and every random pool go through the same function.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from dask.delayed import Delayed
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Arrays, Flags, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.numeric.random import batches, stream
from kgica_dask.ranking.strata import Strata, make_strata, weighted_places
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.study.kernels.affinity import Pools, draw_in_strata, leave_one_out_aucs
from kgica_dask.study.source import Scorer, Source

BACKGROUND_ROWS = 2048
BATCH = 100
"""Random pools from one random stream."""
BATCHES_PER_TASK = 5


class Null(NamedTuple):
    """What the test needs for any pool."""

    affinity: Scorer
    background: Any
    """The scorer's sample of rows."""
    genes: Strata
    rows: Strata
    seed: int


def null_model(source: Source) -> Delayed:
    """The node of a Null."""
    return source.graph.task(make_null, source.scorer, source.graph.share(dict(source.traits)), source.seed)


def significance(source: Source, rows: Integers, permutations: int) -> Delayed:
    """The node of a Dataset with the test's variables. One gene cannot be tested, and gives an empty one."""
    graph = source.graph
    if np.ptp(source.groups[rows]) == 0:
        return graph.task(xr.Dataset)
    null, shared = null_model(source), graph.share(rows)
    parts = batches(permutations, BATCH * BATCHES_PER_TASK)
    drawn = [graph.task(_draw, null, shared, part, save=True) for part in parts]
    return graph.task(_gather, null, shared, drawn, list(source.traits))


def tested_auc(null: Null, rows: Integers) -> float:
    return float(tested_aucs(null, Pools.of([rows]))[0])


def null_aucs(null: Null, rows: Integers, draws: range, within: Flags | None = None) -> NDArray[np.float64]:
    """The statistic of some random pools, matched to this one. `draws` starts at a multiple of BATCH.

    `within` marks the rows to draw from, which include the pool's own.
    """
    genes, first, probes = np.unique(null.affinity.groups[rows], return_index=True, return_counts=True)
    # A list of genes brings all their probes, and a list of probes usually one for each gene.
    whole = np.diff(null.genes.unit_rows.starts)[genes].sum()
    strata = null.genes if whole - probes.sum() <= probes.sum() - len(genes) else null.rows
    units = strata.unit_of_row[rows[first]]
    wanted, chance = np.sort(strata.stratum_of_unit[units]), strata.chance(units)
    if within is not None:
        chance *= np.bincount(strata.unit_of_row, within) > 0
    # The pool's own genes name its stream, so its place in a file of gene sets makes no difference.
    name, found = zlib.crc32(rows.astype("<i8").tobytes()), []
    for batch in batches(len(draws), BATCH):
        rng = stream(null.seed, "matched pools", name, draws[batch.start] // BATCH)
        uniform = rng.random((len(batch), len(wanted)), np.float32)
        pools = draw_in_strata(wanted, strata.units, strata.bounds, strata.unit_rows, chance, uniform)
        found.append(tested_aucs(null, pools))
    return np.concatenate(found)


def as_high(observed: float, null: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Ties count. The margin covers rounding, where a random pool is the same genes in another order."""
    return null >= observed - 1e-5


def compare(null: Null, rows: Integers, null_auc: NDArray[np.float64]) -> xr.Dataset:
    """The pool's statistic, those of its random pools, and the p-value."""
    observed = tested_auc(null, rows)
    p_value = resampling_p(as_high(observed, null_auc).sum(), len(null_auc))
    return VARIABLES.dataset(tested_auc=observed, null_auc=null_auc, p_value=p_value)


def tested_aucs(null: Null, pools: Pools) -> NDArray[np.float64]:
    """The statistic of each pool."""
    return leave_one_out_aucs(pools, null.affinity.score(pools, null.background))


def _draw(null: Null, rows: Integers, draws: range) -> Arrays:
    return {"auc": null_aucs(null, rows, draws)}


def _gather(null: Null, rows: Integers, drawn: list[Arrays], matched_on: list[str]) -> xr.Dataset:
    null_auc = np.concatenate([each["auc"] for each in drawn])
    return compare(null, rows, null_auc).merge(VARIABLES.dataset(matched_on=matched_on))


def make_null(scorer: Scorer, traits: Arrays, seed: int) -> Null:
    n_rows = len(scorer.groups)
    background = np.sort(stream(seed, "test background").permutation(n_rows)[:BACKGROUND_ROWS])
    places = weighted_places(scorer, traits, seed)
    genes = make_strata(scorer.groups, places)
    rows = genes if len(genes.units) == n_rows else make_strata(np.arange(n_rows), places)
    return Null(scorer, scorer.sample(background), genes, rows, seed)

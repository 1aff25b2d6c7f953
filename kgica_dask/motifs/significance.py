"""Observed sums against their null: exact moments, and a graph of permutation batches."""

import numpy as np
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.execution.reductions import add_counts
from kgica_dask.motifs.kernels.permutation import Shuffling, count_as_large, design_test
from kgica_dask.motifs.strata import promoter_strata
from kgica_dask.motifs.tables import fewest_permutations
from kgica_dask.motifs.tested import Tested
from kgica_dask.motifs.variables import VARIABLES
from kgica_dask.numeric.arrays import Arrays, Doubles, Floats, Integers
from kgica_dask.numeric.pvalues import benjamini_hochberg, resampling_p
from kgica_dask.numeric.random import batches, stream
from kgica_dask.storage.locations import Location
from kgica_dask.storage.store import open_store

ROUND = 500
"""Draws from one random stream. Tasks hold whole rounds, so their size has no bearing on the counts."""
TASK_ROUNDS = 4
MOST_TASKS = 256


def open_scores(motifs: xr.Dataset | Location, graph: Graph) -> xr.Dataset:
    """A motif scan, in memory."""
    if not isinstance(motifs, xr.Dataset):
        return open_store(motifs, "motifs", lazy=False)
    if "score" not in motifs or motifs["score"].dims != ("gene", "motif"):
        raise InputError("The motifs must be a result of scan_motifs, or its store.")
    loaded: xr.Dataset = graph.compute(motifs, "Reading scores") if motifs.chunks else motifs
    return loaded


def default_permutations(tests: int) -> int:
    """Twice what a single true motif needs, in whole thousands."""
    return max(10_000, -(-2 * fewest_permutations(tests) // 1000) * 1000)


def null_strata(store: xr.Dataset, rows: Integers, *, matched: bool) -> Integers:
    return promoter_strata(store["gc"].values[rows], store["length"].values[rows]) if matched else np.zeros_like(rows)


def compare_with_null(
    scores: Floats, strata: Integers, sets: Tested, permutations: int, seed: int, graph: Graph
) -> xr.Dataset:
    """`scores` and `strata` are those of the background."""
    design = graph.share(design_test(scores, strata, sets.rankings, sets.sizes)._asdict())
    per_task = ROUND * max(TASK_ROUNDS, -(-permutations // (ROUND * MOST_TASKS)))
    tasks = [
        graph.task(_permute, design, draws.start, draws.stop, seed, save=True)
        for draws in batches(permutations, per_task)
    ]
    counts = graph.compute(graph.reduce(add_counts, tasks), "Permuting")["counts"][..., : scores.shape[1]]
    p = resampling_p(counts, permutations)
    observed = np.array([scores[genes].cumsum(axis=0, dtype=np.float64)[sets.sizes - 1] for genes in sets.rankings])
    expected, variance = _moments(scores, strata, sets)
    z = np.divide(observed - expected, np.sqrt(variance), out=np.zeros_like(observed), where=variance > 0)
    return VARIABLES.dataset(
        ranker=sets.methods,
        size=sets.sizes,
        observed=observed,
        expected=expected,
        z=z,
        p_value=p,
        q_value=benjamini_hochberg(p),
    )


def _permute(design: Arrays, start: int, stop: int, seed: int) -> Arrays:
    counts = np.zeros((), np.int64)
    for first in range(start, stop, ROUND):
        rng = stream(seed, "motif permutations", first // ROUND)
        counts = counts + count_as_large(Shuffling(**design), min(ROUND, stop - first), rng)
    return {"counts": counts}


def _moments(scores: Floats, strata: Integers, sets: Tested) -> tuple[Doubles, Doubles]:
    """The sum of n of a stratum's N values has mean n mean and variance n var (N - n) / (N - 1); strata add."""
    held = np.bincount(strata)
    mean, spread = np.empty((2, len(held), scores.shape[1]))
    for stratum, genes in enumerate(np.split(np.argsort(strata, kind="stable"), held.cumsum()[:-1])):
        values = scores[genes]
        mean[stratum], spread[stratum] = values.mean(axis=0, dtype=np.float64), values.var(axis=0, dtype=np.float64)
    taken = np.array(
        [[np.bincount(strata[genes[:size]], minlength=len(held)) for size in sets.sizes] for genes in sets.rankings]
    )
    # Not a matrix product, whose last digits would depend on the number of BLAS threads.
    weights = taken * (held - taken) / np.maximum(held - 1, 1)
    return np.einsum("rns,sm->rnm", taken.astype(np.float64), mean), np.einsum("rns,sm->rnm", weights, spread)

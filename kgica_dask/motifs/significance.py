"""Observed sums against their null: exact moments, and a graph of permutation batches."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.execution.graph import Graph
from kgica_dask.execution.reductions import add_counts
from kgica_dask.motifs.gene_sets import GeneSets
from kgica_dask.motifs.kernels.permutation import Shuffling, count_as_large, design_test
from kgica_dask.motifs.variables import VARIABLES
from kgica_dask.numeric.pvalues import benjamini_hochberg, resampling_p
from kgica_dask.numeric.random import batches, stream

ROUND = 500
"""Draws from one random stream. Tasks hold whole rounds, so their size has no bearing on the counts."""
TASK_ROUNDS = 4
MOST_TASKS = 256


def compare_with_null(
    scores: NDArray[np.float32], strata: NDArray[np.int64], sets: GeneSets, permutations: int, seed: int, graph: Graph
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


def _permute(design: dict[str, Any], start: int, stop: int, seed: int) -> dict[str, NDArray[np.int64]]:
    counts = np.zeros((), np.int64)
    for first in range(start, stop, ROUND):
        rng = stream(seed, "motif permutations", first // ROUND)
        counts = counts + count_as_large(Shuffling(**design), min(ROUND, stop - first), rng)
    return {"counts": counts}


def _moments(
    scores: NDArray[np.float32], strata: NDArray[np.int64], sets: GeneSets
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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

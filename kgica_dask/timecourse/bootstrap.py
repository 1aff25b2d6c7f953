"""P-values from the pooled bootstrap, in batches on Dask."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgica_dask.execution.graph import Graph
from kgica_dask.execution.reductions import add_counts
from kgica_dask.numeric.arrays import Arrays, Doubles
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.numeric.random import batches, stream
from kgica_dask.timecourse.design import Design
from kgica_dask.timecourse.kernels.nested import Comparison, count_as_extreme, null_statistics, residual_pool

# Numbers that one task holds, which fixes its memory whatever the bootstrap count.
_TASK_SIZE = 3_000_000
# With fewer residual degrees of freedom the draws are too alike: at two, 5% of null genes reach p < 0.01.
FEWEST_RESIDUAL_DF = 6


def bootstrap_p(graph: Graph, fit: Comparison, design: Design, bootstraps: int, seed: int) -> Doubles:
    """P-values of the tested genes."""
    basis, null_rank = design.basis()
    pool, usable = residual_pool(fit, basis, stream(seed, "timecourse gaps"))
    observed = fit.comparable[fit.tested]
    order = np.argsort(observed)
    strata = _strata(design, basis)
    shared = graph.share(
        {"pool": pool, "basis": basis, "observed": observed[order], "strata": strata, "usable": usable}
    )
    size = max(1, _TASK_SIZE // max(pool.shape[1], len(basis) ** 2))
    tasks = [
        graph.task(bootstrap, shared, null_rank, seed, batch.start, len(batch), save=True)
        for batch in batches(bootstraps, size)
    ]
    counts = graph.compute(graph.reduce(add_counts, tasks), "Bootstrap")
    p = np.empty(len(order))
    p[order] = resampling_p(counts["as_extreme"], int(counts["total"][0]))
    return p


def bootstrap(shared: Arrays, null_rank: int, seed: int, first: int, count: int) -> Arrays:
    """One draw of arrays serves all genes, which keeps the correlation between genes."""
    rng, strata = stream(seed, "timecourse bootstrap", first), shared["strata"]
    draws = np.empty((count, len(strata)), np.int64)
    for stratum in np.unique(strata):
        inside = strata == stratum
        draws[:, inside] = rng.choice(np.flatnonzero(inside & shared["usable"]), (count, inside.sum()))
    null = null_statistics(shared["pool"], shared["basis"], null_rank, draws)
    as_extreme, total = count_as_extreme(null, shared["observed"])
    return {"as_extreme": as_extreme, "total": np.array([total])}


def _strata(design: Design, basis: Doubles) -> NDArray[np.int64]:
    """Separate series differ in noise, so each is resampled within itself when it is long enough."""
    series = pd.factorize(design.samples["group"])[0]
    residual_df = np.bincount(series, 1 - np.sum(basis**2, axis=1))
    return np.zeros_like(series) if design.between or residual_df.min() < FEWEST_RESIDUAL_DF - 0.5 else series

"""P-values from the pooled bootstrap, in batches on Dask."""

import numpy as np
import pandas as pd

from kgica_dask.execution.graph import Graph
from kgica_dask.execution.reductions import add_counts
from kgica_dask.numeric.arrays import Arrays, Doubles, Integers
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.numeric.random import batches, stream
from kgica_dask.timecourse.design import CourseDesign
from kgica_dask.timecourse.kernels.nested import count_as_extreme, null_statistics, residual_pool
from kgica_dask.timecourse.precision import FEWEST_RESIDUAL_DF, Band

# Numbers that one task holds, which fixes its memory whatever the bootstrap count.
_TASK_SIZE = 3_000_000


def bootstrap_p(
    graph: Graph, observed: Doubles, bands: list[Band], design: CourseDesign, bootstraps: int, seed: int
) -> Doubles:
    """P-values of the `observed` statistics, against one null for all bands."""
    basis, null_rank = design.basis()
    rng = stream(seed, "timecourse gaps")
    # Residuals are resampled on one scale, and take on the noise that the fit left to the sample they land on.
    spreads = np.sqrt([band.weights / band.precision for band in bands])
    lent = [residual_pool(band.fit, band.basis, spread, rng) for band, spread in zip(bands, spreads, strict=True)]
    pools, usable = zip(*lent, strict=True)
    order = np.argsort(observed)
    arrays = {
        "pool": np.hstack(pools),
        "band_ends": np.cumsum([pool.shape[1] for pool in pools]),
        "bases": np.array([band.basis for band in bands]),
        "spreads": spreads,
        "observed": observed[order],
        "strata": _strata(design, basis),
        "usable": np.all(usable, axis=0),
    }
    shared = graph.share(arrays)
    size = max(1, _TASK_SIZE // max(arrays["pool"].shape[1], len(basis) ** 2))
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
    pools = np.split(shared["pool"], shared["band_ends"][:-1], axis=1)
    bands = zip(pools, shared["bases"], shared["spreads"], strict=True)
    nulls = [null_statistics(pool, basis, null_rank, draws, spread) for pool, basis, spread in bands]
    as_extreme, total = count_as_extreme(np.hstack(nulls), shared["observed"])
    return {"as_extreme": as_extreme, "total": np.array([total])}


def _strata(design: CourseDesign, basis: Doubles) -> Integers:
    """Separate series differ in noise, so each is resampled within itself when it is long enough."""
    series = pd.factorize(design.samples["group"])[0]
    residual_df = np.bincount(series, 1 - np.sum(basis**2, axis=1))
    too_short = residual_df.min() < FEWEST_RESIDUAL_DF - 0.5
    return np.zeros_like(series) if design.between or too_short else series

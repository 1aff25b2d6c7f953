"""How well modes come back over restarts, and the number of components that this supports."""

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.random import batches, stream
from kgica_dask.study.kernels.fastica import fastica, whiten
from kgica_dask.study.profiles import unit_length

MOST_COMPONENTS = 20
FEWEST_RESTARTS = 20
RESTARTS_PER_TASK = 10
STABLE = 0.8


def agreement(modes: Floats) -> Floats:
    """For (restart, mode, dimension): each mode's best absolute cosine in another restart, averaged over those."""
    restarts, size, dimensions = modes.shape
    if restarts == 1:
        return np.full((1, size), np.nan, np.float32)
    unit = unit_length(modes.reshape(-1, dimensions))
    best = np.array([np.abs(each @ unit.T).max(axis=0) for each in unit.reshape(modes.shape)])
    best = best.reshape(restarts, restarts, size)
    best[np.arange(restarts), np.arange(restarts)] = 0
    mean: Floats = best.sum(axis=0) / (restarts - 1)
    return mean


def stability(graph: Graph, x: Delayed, n_components: int, restarts: int, seed: int) -> Delayed:
    """A node with the stability index of each mode of the most typical restart, from ICA on all genes.

    Each restart draws the genes anew, with replacement. On fixed data FastICA keeps finding the same
    accidents of the noise, and those would pass as stable.
    """
    # Twice the dimensions leave the weaker components room to wander, and cost less than all of them.
    space = graph.task(_principal_space, x, 2 * n_components + 2)
    runs = [
        graph.task(_restart_ica, space, n_components, seed, batch, save=True)
        for batch in batches(restarts, RESTARTS_PER_TASK)
    ]
    return graph.task(_typical_restart, runs)


def stability_by_components(graph: Graph, x: Delayed, most: int, restarts: int, seed: int) -> Floats:
    """The index of the least stable mode with 1, 2, ... components."""
    sizes = range(1, min(most, MOST_COMPONENTS) + 1)
    nodes = [stability(graph, x, size, max(restarts, FEWEST_RESTARTS), seed) for size in sizes]
    return np.array([index.min() for index in graph.compute(nodes, "Choosing components")], np.float32)


def choose_components(curve: Floats) -> int:
    """The most components that are all stable. If no number is, the best."""
    return int(np.flatnonzero(curve >= np.minimum(STABLE, curve.max()))[-1]) + 1


def _principal_space(x: Floats, size: int) -> dict[str, Floats]:
    data = whiten(x, np.arange(len(x)), size)
    spread = np.sqrt(data.variances).astype(np.float32)
    return {"x": x @ (data.whitening.T.astype(np.float32) * spread), "spread": spread}


def _restart_ica(space: dict[str, Floats], n_components: int, seed: int, restarts: range) -> dict[str, Floats]:
    """Unmixing vectors, scaled so that the cosine of two is the correlation of their sources over all genes."""
    x = space["x"]
    vectors = np.zeros((len(restarts), n_components, max(x.shape[1], 1)), np.float32)
    for out, restart in zip(vectors, restarts, strict=True):
        rng = stream(seed, "stability", n_components, restart)
        if x.shape[1] and (rank := len((data := whiten(x, rng.integers(len(x), size=len(x)), n_components)).variances)):
            out[:rank] = fastica(data, rng.standard_normal((rank, rank))).matrix @ data.whitening * space["spread"]
    return {"vectors": vectors}


def _typical_restart(runs: list[dict[str, Floats]]) -> NDArray[np.float32]:
    index = agreement(np.concatenate([run["vectors"] for run in runs]))
    typical: Floats = index[index.mean(axis=1).argmax()]
    return np.sort(typical)[::-1]

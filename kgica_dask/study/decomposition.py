"""One decomposition: k-means on the genes, then ICA inside each cluster. It never sees the known genes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.random import stream
from kgica_dask.numeric.tiles import project
from kgica_dask.study.kernels.fastica import fastica, whiten
from kgica_dask.study.kernels.kmeans import kmeans

Fit = dict[str, NDArray[Any]]
"""A decomposition, as `decompose` returns it. Loadings are not kept: projecting again is faster than reading them."""


def decompose(
    x: Floats, n_clusters: int, n_components: int, seed: int, restart: int, points: Floats | None = None
) -> Fit:
    """k-means runs on `points`, a row per gene, or on `x` itself. Modes beyond a cluster's rank are all zeros."""
    rng = stream(seed, "decompose", restart, n_clusters)
    clustering = kmeans(x if points is None else points, n_clusters, rng)
    fit: Fit = {
        "labels": clustering.labels,
        "kmeans_iterations": np.array(clustering.iterations),
        "kmeans_converged": np.array(clustering.converged),
        "unmixing": np.zeros((n_clusters, n_components, x.shape[1]), np.float32),
        "modes": np.zeros((n_clusters, n_components, x.shape[1]), np.float32),
        "rank": np.zeros(n_clusters, np.int16),
        "iterations": np.zeros(n_clusters, np.int16),
        "converged": np.ones(n_clusters, np.bool_),
    }
    for cluster, rows in enumerate(members(fit)):
        if len(rows) < 2:
            continue
        data = whiten(x, rows, n_components)
        rank = fit["rank"][cluster] = len(data.variances)
        if rank > 0:
            rotation = fastica(data, rng.standard_normal((rank, rank)))
            fit["unmixing"][cluster, :rank] = rotation.matrix @ data.whitening
            fit["modes"][cluster, :rank] = rotation.matrix @ (data.whitening * data.variances[:, None])
            fit["iterations"][cluster], fit["converged"][cluster] = rotation.iterations, rotation.converged
    return fit


def members(fit: Fit) -> list[NDArray[np.intp]]:
    """The rows of each cluster, in rising order."""
    return [np.flatnonzero(fit["labels"] == cluster) for cluster in range(len(fit["rank"]))]


def loadings(x: Floats, fit: Fit) -> Floats:
    """Each gene's signed loadings on its own cluster's modes, as (mode, gene).

    Eq. 2 projects the rows as they are. Subtracting the cluster's mean profile first, as
    scikit-learn's `transform` does, would remove the very pattern that the cluster shares.
    """
    out = np.empty((fit["unmixing"].shape[1], len(x)), np.float32)
    for rows, unmixing in zip(members(fit), fit["unmixing"], strict=True):
        out[:, rows] = project(x, rows, unmixing)
    return out

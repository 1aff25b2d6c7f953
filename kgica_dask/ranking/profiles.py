"""Centred gene profiles, reduced block by block where a matrix has very many samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.execution.graph import Graph
from kgica_dask.kernels.random import batches, stream
from kgica_dask.kernels.tiles import Floats

BLOCK_CELLS = 4_000_000
POWER_STEPS = 3


@dataclass(frozen=True)
class Profiles:
    x: Floats
    """(gene, dimension): each gene less its mean, and 0 in missing cells."""
    level: Floats
    variance: Floats
    axes: Floats | None
    """(dimension, sample), orthonormal; None where the dimensions are the samples themselves."""

    def over_samples(self, vectors: NDArray[np.floating]) -> NDArray[np.floating]:
        return vectors if self.axes is None else vectors @ self.axes


def make_profiles(values: xr.DataArray, max_dimensions: int, seed: int, graph: Graph) -> Profiles:
    n_genes, n_samples = values.shape
    if n_samples <= max_dimensions:
        return Profiles(**_profiles(values.values, None), axes=None)
    height = max(1, BLOCK_CELLS // n_samples)
    if values.chunks:
        blocks = list(values.data.rechunk((height, -1)).to_delayed().ravel())
    else:
        blocks = [graph.share(values.values[rows.start : rows.stop]) for rows in batches(n_genes, height)]
    # Subspace iteration (Halko et al. 2011) needs a few passes, and never a samples-by-samples matrix.
    axes = stream(seed, "axes").standard_normal((min(max_dimensions + 10, n_samples), n_samples), np.float32)
    for step in range(POWER_STEPS):
        shared = graph.share(axes)
        total = graph.reduce(_add, [graph.task(_power_step, block, shared) for block in blocks])
        axes = graph.compute(graph.task(_orthonormal, total, save=True), f"Reducing samples, pass {step + 1}")["axes"]
    axes = axes[:max_dimensions]
    shared = graph.share(axes)
    parts = graph.compute([graph.task(_profiles, block, shared, save=True) for block in blocks], "Projecting genes")
    return Profiles(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, axes=axes)


def unit_length(x: Floats) -> Floats:
    """Rows whose products are correlations. A constant gene stays at zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    return np.asarray(x / np.where(lengths > 0, lengths, 1)[:, None], np.float32)


def _profiles(values: Floats, axes: Floats | None) -> dict[str, Floats]:
    missing = np.isnan(values)
    x = np.array(values, np.float32, order="C")
    x[missing] = 0
    measured = np.maximum(values.shape[1] - missing.sum(axis=1), 1)
    level = (x.sum(axis=1, dtype=np.float64) / measured).astype(np.float32)
    x -= level[:, None]
    x[missing] = 0
    variance = np.einsum("ij,ij->i", x, x) / np.float32(values.shape[1])
    return {"x": x if axes is None else x @ axes.T, "level": level, "variance": variance}


def _power_step(values: Floats, axes: Floats) -> Floats:
    x = _profiles(values, None)["x"]
    return (x @ axes.T).T @ x


def _add(parts: list[Floats]) -> Any:
    return sum(parts[1:], parts[0])


def _orthonormal(vectors: Floats) -> dict[str, Floats]:
    return {"axes": np.linalg.svd(vectors.astype(np.float64), full_matrices=False)[2].astype(np.float32)}

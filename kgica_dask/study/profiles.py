"""Centred gene profiles, reduced block by block where a matrix has very many samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Floats, Reals
from kgica_dask.numeric.random import batches, stream

BLOCK_SAMPLES = 256
POWER_STEPS = 3


@dataclass(frozen=True)
class Profiles:
    x: Floats
    """(gene, dimension): each gene less its mean, and 0 in missing cells."""
    level: Floats
    variance: Floats
    axes: Floats | None
    """(dimension, sample), orthonormal; None where the dimensions are the samples themselves."""

    def over_samples(self, vectors: Reals) -> Reals:
        return over_samples(vectors, self.axes)


def over_samples(vectors: Reals, axes: Floats | None) -> Reals:
    """Vectors over the profiles' dimensions, as vectors over the samples."""
    return vectors if axes is None else vectors @ axes


def make_profiles(values: xr.DataArray, max_dimensions: int, seed: int, graph: Graph) -> Profiles:
    n_samples = values.shape[1]
    if n_samples <= max_dimensions:
        level = _level(_totals(values.values))["level"]
        x = _centred(values.values, level)
        return Profiles(x, level, _squares(x) / np.float32(n_samples), None)
    # Blocks of whole samples: sorting their genes moves nothing between workers, and no pass holds the matrix.
    if values.chunks:
        blocks = list(values.data.rechunk((-1, BLOCK_SAMPLES)).to_delayed().ravel())
    else:
        blocks = [graph.share(values.values[:, part.start : part.stop]) for part in batches(n_samples, BLOCK_SAMPLES)]
    totals = graph.reduce(_add, [graph.task(_totals, block) for block in blocks])
    level = graph.compute(graph.task(_level, totals, save=True), "Centring genes")["level"]
    centre, rank = graph.share(level), min(max_dimensions + 10, *values.shape)
    # Subspace iteration (Halko et al. 2011) needs a few passes, and never a samples-by-samples matrix.
    parts = [graph.task(_sketch, block, centre, rank, seed, number) for number, block in enumerate(blocks)]
    for step in range(POWER_STEPS):
        total = graph.task(_orthonormal, graph.reduce(_add, parts, width=2), save=True)
        basis = graph.compute(total, f"Reducing samples, pass {step + 1}")["basis"]
        shared = graph.share(basis)
        parts = [graph.task(_power_step, block, centre, shared) for block in blocks]
    parts = graph.compute([graph.task(_project, block, centre, shared, save=True) for block in blocks], "Projecting")
    reduced = graph.task(_principal, shared, graph.share(np.hstack([part["seen"] for part in parts])), max_dimensions)
    x, axes = graph.compute(reduced, "Rotating")
    return Profiles(x, level, _add([part["squares"] for part in parts]) / np.float32(n_samples), axes)


def unit_length(x: Floats) -> Floats:
    """Rows whose products are correlations. A constant gene stays at zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    return np.asarray(x / np.where(lengths > 0, lengths, 1)[:, None], np.float32)


def _totals(values: Floats) -> NDArray[np.float64]:
    """Each gene's sum and number of measured values."""
    measured = ~np.isnan(values)
    return np.array([values.sum(axis=1, dtype=np.float64, where=measured), measured.sum(axis=1)])


def _level(totals: NDArray[np.float64]) -> dict[str, Floats]:
    return {"level": (totals[0] / np.maximum(totals[1], 1)).astype(np.float32)}


def _centred(values: Floats, level: Floats) -> Floats:
    x: Floats = np.subtract(values, level[:, None], dtype=np.float32, order="C")
    x[np.isnan(x)] = 0
    return x


def _squares(x: Floats) -> Any:
    return np.einsum("ij,ij->i", x, x)


def _sketch(values: Floats, level: Floats, rank: int, seed: int, block: int) -> Floats:
    return _centred(values, level) @ stream(seed, "axes", block).standard_normal((values.shape[1], rank), np.float32)


def _power_step(values: Floats, level: Floats, basis: Floats) -> Floats:
    x = _centred(values, level)
    return x @ (x.T @ basis)


def _project(values: Floats, level: Floats, basis: Floats) -> dict[str, Floats]:
    x = _centred(values, level)
    return {"seen": basis.T @ x, "squares": _squares(x)}


def _add(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


def _orthonormal(vectors: Floats) -> dict[str, Floats]:
    """SciPy's QR works in place in float32, where NumPy's makes three float64 copies."""
    from scipy.linalg import qr

    return {"basis": np.ascontiguousarray(qr(vectors, mode="economic", check_finite=False)[0])}


def _principal(basis: Floats, seen: Floats, n_dimensions: int) -> tuple[Floats, Floats]:
    left, lengths, axes = np.linalg.svd(seen, full_matrices=False)
    return basis @ (left * lengths)[:, :n_dimensions], axes[:n_dimensions]

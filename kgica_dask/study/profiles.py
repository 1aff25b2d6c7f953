"""Centred gene profiles, reduced block by block where a matrix has very many samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.expression.sparse import SparseMatrix, sparse_of
from kgica_dask.numeric.arrays import Arrays, Doubles, Floats, Reals
from kgica_dask.numeric.random import batches, stream

BLOCK_SAMPLES = 256
POWER_STEPS = 3

Block = Floats | Arrays
"""Some samples: their values, or the arrays of a SparseMatrix's block."""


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
    n_genes, n_samples = values.shape
    if n_samples <= max_dimensions:
        loaded = graph.compute(values.data, "Reading") if values.chunks else values.values
        level = _level(_totals(loaded))["level"]
        x = _centred(loaded, level)
        return Profiles(x, level, _squares(x) / np.float32(n_samples), None)

    def noise(*shape: int) -> Floats:
        """Stands in for a result in a dry run."""
        return stream(seed, "stand-in").standard_normal(shape, np.float32)

    blocks = _blocks(values, graph)
    totals = graph.reduce(_add, [graph.task(_totals, block) for block in blocks])
    means = graph.task(_level, totals, save=True)
    level = graph.compute(means, "Centring genes", stand_in=lambda: {"level": noise(n_genes)})["level"]
    centre, rank = graph.share(level), min(max_dimensions + 10, n_genes, n_samples)
    # Subspace iteration (Halko et al. 2011) needs a few passes, and never a samples-by-samples matrix.
    parts = [graph.task(_sketch, block, centre, rank, seed, number) for number, block in enumerate(blocks)]
    for step in range(1, POWER_STEPS + 1):
        total = graph.task(_orthonormal, graph.reduce(_add, parts, width=2), save=True)
        found = graph.compute(total, f"Reducing samples, pass {step}", stand_in=lambda: {"basis": noise(n_genes, rank)})
        basis = graph.share(found["basis"])
        parts = [graph.task(_power_step, block, centre, basis) for block in blocks]
    parts = [graph.task(_project, block, centre, basis, save=True) for block in blocks]
    projected = graph.compute(
        parts, "Projecting", stand_in=lambda: [{"seen": noise(rank, n_samples), "squares": noise(n_genes) ** 2}]
    )
    seen = graph.share(np.hstack([part["seen"] for part in projected]))
    width = min(rank, max_dimensions)
    reduced = graph.task(_principal, basis, seen, width)
    if sparse_of(values):
        reduced = graph.task(_turned, reduced, seed)
    x, axes = graph.compute(reduced, "Rotating", stand_in=lambda: (noise(n_genes, width), noise(width, n_samples)))
    return Profiles(x, level, _add([part["squares"] for part in projected]) / np.float32(n_samples), axes)


def unit_length(x: Reals) -> Floats:
    """Rows whose products are correlations. A constant gene stays at zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
    return np.asarray(x / np.where(lengths > 0, lengths, 1)[:, None], np.float32)


def _blocks(values: xr.DataArray, graph: Graph) -> list[Delayed]:
    """Blocks of whole samples: sorting their genes moves nothing between workers, and no pass holds the matrix."""
    if sparse := sparse_of(values):
        return [graph.share(_as_arrays(sparse, *each)) for each in zip(sparse.blocks, sparse.spans(), strict=True)]
    if values.chunks:
        return list(values.data.rechunk((-1, BLOCK_SAMPLES)).to_delayed().ravel())
    return [graph.share(values.values[:, part.start : part.stop]) for part in batches(values.shape[1], BLOCK_SAMPLES)]


def _as_arrays(sparse: SparseMatrix, block: Any, span: slice) -> Arrays:
    stored = {"data": block.data, "indices": block.indices, "indptr": block.indptr}
    return stored | {"left": sparse.left, "right": sparse.right[span]}


def _sparse_terms(block: Arrays, level: Floats | None = None) -> tuple[Any, Floats, Floats]:
    """A sparse matrix and two thin ones: the block, less any level, is `stored - left @ right.T`."""
    from scipy.sparse import csr_array

    left, right = block["left"], block["right"]
    stored = csr_array((block["data"], block["indices"], block["indptr"]), (len(left), len(right)))
    if level is None:
        return stored, left, right
    return stored, np.column_stack([left, level]), np.column_stack([right, np.ones(len(right), np.float32)])


def _totals(block: Block) -> Doubles:
    """Each gene's sum and number of measured values."""
    if isinstance(block, dict):
        stored, left, right = _sparse_terms(block)
        sums = stored @ np.ones(len(right)) - left @ right.sum(axis=0, dtype=np.float64)
        return np.array([sums, np.full(len(sums), len(right))])
    measured = ~np.isnan(block)
    return np.array([block.sum(axis=1, dtype=np.float64, where=measured), measured.sum(axis=1)])


def _level(totals: Doubles) -> dict[str, Floats]:
    return {"level": (totals[0] / np.maximum(totals[1], 1)).astype(np.float32)}


def _centred(block: Block, level: Floats) -> Any:
    """An array, or for sparse values an operator that multiplies as the array would."""
    if isinstance(block, dict):
        from scipy.sparse.linalg import aslinearoperator

        stored, left, right = _sparse_terms(block, level)
        return aslinearoperator(stored) + aslinearoperator(left) @ aslinearoperator(-right.T)
    x: Floats = np.subtract(block, level[:, None], dtype=np.float32, order="C")
    x[np.isnan(x)] = 0
    return x


def _squares(x: Floats) -> Any:
    return np.einsum("ij,ij->i", x, x)


def _sparse_squares(block: Arrays, level: Floats) -> Any:
    stored, left, right = _sparse_terms(block, level)
    stored, wide = stored.astype(np.float64), right.astype(np.float64)
    products = left @ (wide.T @ wide) - 2 * (stored @ wide)
    squares = stored.power(2).sum(axis=1) + np.einsum("ij,ij->i", left, products)
    return np.maximum(squares, 0).astype(np.float32)


def _sketch(block: Block, level: Floats, rank: int, seed: int, number: int) -> Any:
    x = _centred(block, level)
    return x @ stream(seed, "axes", number).standard_normal((x.shape[1], rank), np.float32)


def _power_step(block: Block, level: Floats, basis: Floats) -> Any:
    x = _centred(block, level)
    return x @ (x.T @ basis)


def _project(block: Block, level: Floats, basis: Floats) -> dict[str, Floats]:
    x = _centred(block, level)
    return {"seen": basis.T @ x, "squares": _sparse_squares(block, level) if isinstance(block, dict) else _squares(x)}


def _add(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


def _orthonormal(vectors: Floats) -> dict[str, Floats]:
    """SciPy's QR works in place in float32, where NumPy's makes three float64 copies."""
    from scipy.linalg import qr

    return {"basis": np.ascontiguousarray(qr(vectors, mode="economic", check_finite=False)[0])}


def _principal(basis: Floats, seen: Floats, n_dimensions: int) -> tuple[Floats, Floats]:
    left, lengths, axes = np.linalg.svd(seen, full_matrices=False)
    return basis @ (left * lengths)[:, :n_dimensions], axes[:n_dimensions]


def _turned(reduced: tuple[Floats, Floats], seed: int) -> tuple[Floats, Floats]:
    """The same profiles, on axes that are turned at random.

    Some methods treat dimensions as samples, and rank them. Of single cells' components nearly all are noise, and a
    programme is just one. On turned axes it shows in every dimension, as it did in the cells.
    """
    x, axes = reduced
    turn = _orthonormal(stream(seed, "turn").standard_normal((len(axes), len(axes)), np.float32))["basis"]
    return x @ turn, turn.T @ axes

"""FastICA with tanh (Hyvarinen 1999), genes as observations and unit-variance sources."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.compiled import inlined, kernel
from kgica_dask.numeric.lanes import PARTIALS, WIDTH, accumulate, fma, if_less, load, spread, store, total
from kgica_dask.numeric.tiles import aligned, clear, combine, gram, partial_total, tile, transform

MAX_ITERATIONS = 200
TOLERANCE = 1e-4
MAX_COMPONENTS = WIDTH
# A direction with less than this share of the first one's variance is lost in float32 rounding.
RANK_TOLERANCE = 1e-6


class Whitened(NamedTuple):
    tiles: Floats
    n_genes: int
    whitening: NDArray[np.float64]
    """(component, sample); as many components as were asked for, or the rank of the rows if that is less."""
    variances: NDArray[np.float64]


class Rotation(NamedTuple):
    matrix: Floats
    """Orthogonal; takes whitened data to the sources."""
    iterations: int
    converged: bool


def whiten(x: Floats, rows: NDArray[np.intp], n_components: int) -> Whitened:
    """The leading principal components of some rows, scaled to unit variance."""
    tiles, mean = tile(x, rows, centred=True)
    variances, axes = np.linalg.eigh(gram(tiles) / len(rows))
    floor = RANK_TOLERANCE * max(variances[-1], RANK_TOLERANCE * float(mean @ mean))
    rank = min(n_components, len(rows) - 1, int((variances > floor).sum()))
    variances, axes = variances[::-1][:rank], axes.T[::-1][:rank]
    # LAPACK's signs vary between builds.
    signs = np.sign(axes[np.arange(rank), np.abs(axes).argmax(axis=1)])
    whitening = axes * (signs / np.sqrt(variances))[:, None]
    return Whitened(transform(tiles, whitening), len(rows), whitening, variances)


def fastica(data: Whitened, start: NDArray[np.floating]) -> Rotation:
    """Symmetric FastICA from a square starting matrix."""
    size = len(start)
    work = aligned(3, size, WIDTH)
    work.fill(0)
    work[0, :, :size] = start
    iterations, change = _iterate(data.tiles, data.n_genes, work, aligned(size, size + 1, PARTIALS))
    return Rotation(work[0, :, :size].copy(), iterations, change < TOLERANCE)


@inlined
def _tanh(y: Any) -> Any:
    """Lambert's continued fraction to the seventh power: within 1e-4, and it reaches 1 at the clamp."""
    y = if_less(y, -4.97, -4.97, y)
    y = if_less(4.97, y, 4.97, y)
    y2 = y * y
    return y * fma(fma(y2 + 378, y2, 17325), y2, 135135) / fma(fma(fma(y2, 28, 3150), y2, 62370), y2, 135135)


@kernel
def _iterate(tiles: Floats, n: int, work: Floats, sums: Floats) -> tuple[int, float]:
    """`work` holds three matrices with a row in the lanes: the rotation, the one before it, and scratch."""
    size = tiles.shape[1]
    w, change = work[0], np.inf
    for iteration in range(MAX_ITERATIONS + 1):
        _orthogonalise(work, w)
        if iteration > 0:
            change = 0.0
            for i in range(size):
                change = max(change, abs(abs(total(load(work, (0, i)) * load(work, (1, i)))) - 1))
        if change < TOLERANCE or iteration == MAX_ITERATIONS:
            break
        clear(sums)
        for t in range(len(tiles)):
            for i in range(size):
                g = _tanh(combine(tiles, t, w, i))
                accumulate(sums, (i, size), g, g)
                for j in range(size):
                    accumulate(sums, (i, j), g, load(tiles, (t, j)))
        for i in range(size):
            store(work, (1, i), load(work, (0, i)))
            slope = 1 - partial_total(sums, i, size) / n
            for j in range(size):
                w[i, j] = partial_total(sums, i, j) / n - slope * w[i, j]
    return iteration, change


@inlined
def _orthogonalise(work: Floats, w: Floats) -> None:
    """W <- (W W')^(-1/2) W by Newton-Schulz steps, which need only products."""
    size, norm = len(w), 1e-30
    for i in range(size):
        norm += total(load(w, (i,)) * load(w, (i,)))
    for i in range(size):
        store(w, (i,), load(w, (i,)) / np.sqrt(norm))
    for _ in range(100):
        trace = 0.0
        for i in range(size):
            row = spread(0)
            for j in range(size):
                row = fma(w[j, i], load(w, (j,)), row)
            store(work, (2, i), row)
            trace += work[2, i, i]
        for i in range(size):
            store(w, (i,), fma(-0.5, combine(work, 2, w, i), load(w, (i,)) * 1.5))
        # No singular value is above 1, so the trace of W'W tells how far all of them are from it.
        if size - trace < 1e-4:
            break

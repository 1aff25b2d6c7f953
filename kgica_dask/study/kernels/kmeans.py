"""k-means as scikit-learn does it: greedy k-means++ seeds, then Lloyd's iterations to the same tolerance."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.compiled import inlined, kernel, trailing_zeros
from kgica_dask.numeric.lanes import WIDTH, differing, fma, if_less, load, spread, store, total
from kgica_dask.numeric.tiles import aligned, combine, combine_two, project, tile

MAX_ITERATIONS = 300
TOLERANCE = 1e-4
MOST_ROWS, SAMPLED_ROWS = 65_536, 32_768
"""With more than the most rows, the centres are fitted on a sample, and every row then goes to its nearest one."""


class Clustering(NamedTuple):
    labels: NDArray[np.uint8]
    iterations: int
    converged: bool


def kmeans(x: Floats, n_clusters: int, start: np.random.Generator | Floats) -> Clustering:
    """Cluster the rows, from random seeds or from given centres. With few distinct rows, some clusters stay empty."""
    if n_clusters == 1:
        return Clustering(np.zeros(len(x), np.uint8), 0, True)
    fitted = np.arange(len(x))
    if len(x) > MOST_ROWS and isinstance(start, np.random.Generator):
        fitted = np.sort(start.choice(len(x), SAMPLED_ROWS, replace=False))
    tiles, mean = tile(x, fitted, centred=True)
    squares = np.einsum("tjl,tjl->tl", tiles, tiles)
    if isinstance(start, np.random.Generator):
        centres = np.empty((n_clusters, x.shape[1]), np.float32)
        draws = start.random((n_clusters, 2 + int(math.log(n_clusters))))
        _seed(tiles, len(fitted), squares, draws, centres, aligned(draws.shape[1] + 1, len(tiles), WIDTH))
    else:
        centres = (start - mean).astype(np.float32)
    labels = aligned(len(tiles), WIDTH)
    labels.fill(-1)
    tolerance = TOLERANCE * squares.sum(dtype=np.float64) / (len(fitted) * x.shape[1])
    iterations = _lloyd(tiles, len(fitted), centres, tolerance, labels)
    found = labels.ravel()[: len(x)] if len(fitted) == len(x) else _nearest_centres(x, centres, mean)
    return Clustering(found.astype(np.uint8), iterations, iterations < MAX_ITERATIONS)


def _nearest_centres(x: Floats, centres: Floats, mean: Floats) -> Integers:
    """`centres` are relative to `mean`."""
    closeness = project(x, np.arange(len(x)), centres)
    closeness -= np.einsum("kj,kj->k", centres, centres / 2 + mean)[:, None]
    nearest: Integers = closeness.argmax(axis=0)
    return nearest


@kernel
def _seed(tiles: Floats, n: int, squares: Floats, draws: NDArray[np.float64], centres: Floats, nearest: Floats) -> None:
    """`nearest` holds squared distances to the nearest seed: one row for the seeds so far, and one per trial."""
    n_tiles, trials = len(tiles), draws.shape[1]
    mass = np.zeros((trials + 1, n_tiles + 1))
    picked = np.empty((trials + 1, tiles.shape[1]), np.float32)
    norms = np.empty(trials + 1, np.float32)
    current = 0
    for gene in range(n_tiles * WIDTH):
        nearest[0, gene // WIDTH, gene % WIDTH] = np.inf if gene < n else 0
    for k in range(len(centres)):
        for trial in range(trials + 1):
            # The first seed is one uniform draw; the later ones are drawn in proportion to squared distance.
            gene = int(draws[0, 0] * n)
            if k > 0 and trial != current:
                gene = min(_draw(nearest, mass, current, draws[k, trial - (trial > current)]), n - 1)
            norms[trial] = squares[gene // WIDTH, gene % WIDTH]
            for j in range(tiles.shape[1]):
                picked[trial, j] = tiles[gene // WIDTH, j, gene % WIDTH]
        for t in range(n_tiles):
            before = load(nearest, (current, t))
            for trial in range(trials + 1):
                if trial != current:
                    distance = fma(-2, combine(tiles, t, picked, trial), load(squares, (t,)) + norms[trial])
                    distance = if_less(distance, before, if_less(distance, 0, 0, distance), before)
                    store(nearest, (trial, t), distance)
                    mass[trial, t + 1] = mass[trial, t] + total(distance)
        best = -1
        for trial in range(trials + 1):
            if trial != current and (best < 0 or mass[trial, n_tiles] < mass[best, n_tiles]):
                best = trial
        current = best
        for j in range(tiles.shape[1]):
            centres[k, j] = picked[best, j]


@inlined
def _draw(nearest: Floats, mass: NDArray[np.float64], row: int, uniform: float) -> int:
    target, t, lane = uniform * mass[row, -1], 0, 0
    while mass[row, t + 1] < target:
        t += 1
    reached = mass[row, t] + nearest[row, t, 0]
    while reached < target and lane < WIDTH - 1:
        lane += 1
        reached += nearest[row, t, lane]
    return t * WIDTH + lane


@kernel
def _lloyd(tiles: Floats, n: int, centres: Floats, tolerance: float, labels: Floats) -> int:
    """Only genes that change cluster touch the sums, so a late iteration is just the distances."""
    n_clusters, size = centres.shape
    # The extra row takes the label -1, which genes have at first.
    sums, counts = np.zeros((n_clusters + 1, size)), np.zeros(n_clusters + 1)
    offsets, found = np.empty(n_clusters, np.float32), np.empty(WIDTH, np.float32)
    shift = np.inf
    for iteration in range(MAX_ITERATIONS + 1):
        for k in range(n_clusters):
            offsets[k] = 0
            for j in range(size):
                offsets[k] += centres[k, j] * centres[k, j] / 2
        for t in range(len(tiles)):
            least, label = spread(np.inf), spread(0)
            for k in range(0, n_clusters, 2):
                other = min(k + 1, n_clusters - 1)
                first, second = combine_two(tiles, t, centres, k, other)
                least, label = _nearer(offsets[k] - first, k, least, label)
                least, label = _nearer(offsets[other] - second, other, least, label)
            moved = differing(label, load(labels, (t,)))
            store(found, (0,), label)
            while moved:
                lane = trailing_zeros(moved)
                moved &= moved - 1
                if t * WIDTH + lane < n:
                    _move(tiles, t, lane, int(found[lane]), labels, sums, counts)
        if shift <= tolerance:
            return iteration
        for k in range(n_clusters):
            gene = _farthest(tiles, n, centres, labels, counts) if counts[k] == 0 else -1
            if gene >= 0:
                _move(tiles, gene // WIDTH, gene % WIDTH, k, labels, sums, counts)
        shift = 0.0
        for k in range(n_clusters):
            for j in range(size if counts[k] else 0):
                centre = np.float32(sums[k, j] / counts[k])
                shift += (centre - centres[k, j]) ** 2
                centres[k, j] = centre
    return MAX_ITERATIONS


@inlined
def _nearer(distance: Any, k: int, least: Any, label: Any) -> tuple[Any, Any]:
    return if_less(distance, least, distance, least), if_less(distance, least, k, label)


@inlined
def _move(
    tiles: Floats, t: int, lane: int, new: int, labels: Floats, sums: NDArray[np.float64], counts: NDArray[np.float64]
) -> None:
    old = int(labels[t, lane])
    labels[t, lane] = new
    counts[old] -= 1
    counts[new] += 1
    for j in range(tiles.shape[1]):
        sums[old, j] -= tiles[t, j, lane]
        sums[new, j] += tiles[t, j, lane]


@inlined
def _farthest(tiles: Floats, n: int, centres: Floats, labels: Floats, counts: NDArray[np.float64]) -> int:
    """The gene that an empty cluster takes over, or -1 if all sit on their centres."""
    found, most = -1, 0.0
    for gene in range(n):
        t, lane = gene // WIDTH, gene % WIDTH
        label, distance = int(labels[t, lane]), 0.0
        for j in range(tiles.shape[1]):
            distance += (tiles[t, j, lane] - centres[label, j]) ** 2
        if distance > most and counts[label] > 1:
            found, most = gene, distance
    return found

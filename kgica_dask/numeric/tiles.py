"""Matrices as tiles of 64 genes, shaped (tile, dimension, lane), and products with them.

Unused lanes of the last tile hold zeros. Every gene goes through the same arithmetic wherever it
lies, so equal rows give equal results.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.compiled import MANY_REGISTERS, inlined, kernel
from kgica_dask.numeric.lanes import PARTIALS, WIDTH, accumulate, fma, load, spread, store


def aligned(*shape: int) -> Floats:
    """An empty array that starts on a cache line. A load across two lines costs double."""
    size = math.prod(shape)
    room = np.empty(size + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    return room[start : start + size].reshape(shape)


def tile(x: Floats, rows: NDArray[np.intp], *, centred: bool = False) -> tuple[Floats, Floats]:
    """Tiles of some rows, and what was subtracted from each: their mean if `centred`, or zeros."""
    tiles, mean = aligned(-(-len(rows) // WIDTH), x.shape[1], WIDTH), np.zeros(x.shape[1])
    # A matrix from another process may be read-only. One signature serves both, and halves compiling.
    x = np.ascontiguousarray(x).view()
    x.flags.writeable = False
    _gather(x, rows, centred, mean, tiles)
    return tiles, mean.astype(np.float32)


@kernel
def _gather(x: Floats, rows: NDArray[np.intp], centred: bool, mean: NDArray[np.float64], tiles: Floats) -> None:
    if centred:
        for row in rows:
            for j in range(x.shape[1]):
                mean[j] += x[np.uintp(row), j]
        for j in range(x.shape[1]):
            mean[j] /= len(rows)
    for t in range(len(tiles)):
        used = min(WIDTH, len(rows) - t * WIDTH)
        for j in range(x.shape[1]):
            if used < WIDTH:
                store(tiles, (t, j), spread(0))
            shift = np.float32(mean[j])
            for lane in range(used):
                tiles[t, j, lane] = x[np.uintp(rows[np.uintp(t * WIDTH + lane)]), j] - shift


@inlined
def combine(tiles: Floats, t: int, weights: Floats, i: int) -> Any:
    """The products of row i of `weights` with each gene of tile t."""
    lanes = spread(0)
    for j in range(tiles.shape[1]):
        lanes = fma(weights[i, j], load(tiles, (t, j)), lanes)
    return lanes


@inlined
def combine_two(tiles: Floats, t: int, weights: Floats, i: int, other: int) -> tuple[Any, Any]:
    """As `combine` for two rows, which share each load where that is faster. The sums are the same either way."""
    if not MANY_REGISTERS:
        return combine(tiles, t, weights, i), combine(tiles, t, weights, other)
    first = second = spread(0)
    for j in range(tiles.shape[1]):
        genes = load(tiles, (t, j))
        first = fma(weights[i, j], genes, first)
        second = fma(weights[other, j], genes, second)
    return first, second


@inlined
def store_four(tiles: Floats, t: int, weights: Floats, i: int, out: Floats) -> None:
    """The same for the four rows from i on, into the rows of `out`."""
    if not MANY_REGISTERS:
        for row in range(4):
            store(out, (row,), combine(tiles, t, weights, i + row))
        return
    a = b = c = d = spread(0)
    for j in range(tiles.shape[1]):
        genes = load(tiles, (t, j))
        a = fma(weights[i, j], genes, a)
        b = fma(weights[i + 1, j], genes, b)
        c = fma(weights[i + 2, j], genes, c)
        d = fma(weights[i + 3, j], genes, d)
    store(out, (0,), a)
    store(out, (1,), b)
    store(out, (2,), c)
    store(out, (3,), d)


def transform(tiles: Floats, weights: NDArray[np.floating]) -> Floats:
    """Tiles of x @ weights.T."""
    out = aligned(len(tiles), len(weights), WIDTH)
    _transform(tiles, np.array(weights, np.float32, order="C"), out)
    return out


@kernel
def _transform(tiles: Floats, weights: Floats, out: Floats) -> None:
    for t in range(len(tiles)):
        for i in range(len(weights)):
            store(out, (t, i), combine(tiles, t, weights, i))


def project(x: Floats, rows: NDArray[np.intp], weights: NDArray[np.floating]) -> Floats:
    """weights @ x[rows].T"""
    tiles = transform(tile(x, rows)[0], weights)
    return tiles.transpose(1, 0, 2).reshape(len(weights), len(tiles) * WIDTH)[:, : len(rows)]


def gram(tiles: Floats) -> NDArray[np.float64]:
    """The lower triangle of x.T @ x."""
    size = tiles.shape[1]
    out = np.zeros((size, size))
    _gram(tiles, aligned(size, size, PARTIALS), out)
    return out


@kernel
def _gram(tiles: Floats, sums: Floats, out: NDArray[np.float64]) -> None:
    size = tiles.shape[1]
    clear(sums)
    for t in range(len(tiles)):
        for i in range(size):
            lanes = load(tiles, (t, i))
            for j in range(i + 1):
                accumulate(sums, (i, j), lanes, load(tiles, (t, j)))
    for i in range(size):
        for j in range(i + 1):
            out[i, j] = partial_total(sums, i, j)


@inlined
def clear(sums: Floats) -> None:
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            for part in range(PARTIALS):
                sums[i, j, part] = 0


@inlined
def partial_total(sums: Floats, i: int, j: int) -> float:
    value = 0.0
    for part in range(PARTIALS):
        value += sums[i, j, part]
    return value

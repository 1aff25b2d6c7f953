"""Exact nearest neighbours among short rows, without storing all their products.

Each lane of a tile is one query, and all rows stream past it. A query keeps only the rows that beat its floor. When
its room runs out, the worse of them are dropped and the floor rises, so that soon hardly any row passes.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.compiled import kernel, trailing_zeros
from kgica_dask.numeric.lanes import WIDTH, differing, fma, if_less, load, spread, store
from kgica_dask.numeric.tiles import aligned, tile

Keys = NDArray[np.int64]
"""A negated product in the high half and a row in the low half: one sort puts the best first and settles ties."""

STEP = 4
"""Rows that are multiplied at once. They share each load of the queries."""
ROOM = 3
"""A query holds up to this many times the rows that it wants."""


def nearest(x: Floats, rows: range, count: int) -> NDArray[np.int32]:
    """For some rows, the `count` rows with the largest inner product, largest first. Ties go to the earlier row."""
    # The last step is filled up with NaN, which passes no floor.
    padded = np.pad(x, ((0, -len(x) % STEP), (0, 0)), constant_values=np.nan)
    steps = np.ascontiguousarray(padded).reshape(-1, STEP, x.shape[1])
    tiles, _ = tile(x, np.array(rows))
    return np.concatenate([_nearest_to_tile(steps, queries, count) for queries in tiles])[: len(rows)]


def _nearest_to_tile(steps: Floats, queries: Floats, count: int) -> NDArray[np.int32]:
    keys = np.full((WIDTH, ROOM * count + STEP), np.iinfo(np.int64).max)
    filled = np.zeros(WIDTH, np.intp)
    floors = np.full(WIDTH, -np.inf, np.float32)
    products = aligned(STEP, WIDTH)
    step = 0
    while step < len(steps):
        step = _collect(steps, step, queries, floors, keys, filled, products)
        keys.partition(count - 1)
        filled[:] = count
        floors = -_ordered(keys[:, count - 1] >> 32).astype(np.int32).view(np.float32)
    # The cast keeps the low half.
    return np.sort(keys[:, :count]).astype(np.int32)


@register_jitable
def _ordered(bits: Any) -> Any:
    """A float's bits as an integer that sorts as the float does, or such an integer as the float's bits again."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@kernel
def _collect(
    steps: Floats, first: int, queries: Floats, floors: Floats, keys: Keys, filled: Integers, products: Floats
) -> int:
    """Add the keys of rows that pass, until a query's room runs out. Returns the step to go on from."""
    fullest = 0
    for step in range(first, len(steps)):
        if fullest + STEP > keys.shape[1]:
            return step
        a = b = c = d = spread(0)
        for j in range(len(queries)):
            lanes = load(queries, (j,))
            a = fma(steps[step, 0, j], lanes, a)
            b = fma(steps[step, 1, j], lanes, b)
            c = fma(steps[step, 2, j], lanes, c)
            d = fma(steps[step, 3, j], lanes, d)
        store(products, (0,), a)
        store(products, (1,), b)
        store(products, (2,), c)
        store(products, (3,), d)
        floor = load(floors, (0,))
        for i in range(STEP):
            passed = differing(if_less(floor, load(products, (i,)), 1, 0), 0)
            while passed:
                lane = trailing_zeros(passed)
                passed &= passed - 1
                bits = np.float32(-products[i, lane]).view(np.int32)
                keys[lane, filled[lane]] = (_ordered(bits) << 32) + step * STEP + i
                filled[lane] += 1
                fullest = max(fullest, filled[lane])
    return len(steps)

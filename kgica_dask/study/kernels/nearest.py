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
from kgica_dask.numeric.lanes import WIDTH, differing, if_less, load
from kgica_dask.numeric.tiles import aligned, store_four, tile

Keys = NDArray[np.int64]
"""A negated product in the high half and a row in the low half: one sort puts the best first and settles ties."""

STEP = 4
"""Rows that `store_four` multiplies at once."""
ROOM = 3
"""A query holds up to this many times the rows that it wants."""


def nearest(x: Floats, rows: range, count: int) -> NDArray[np.int32]:
    """For some rows, the `count` rows with the largest inner product, largest first. Ties go to the earlier row."""
    # The last step is filled up with NaN, which passes no floor.
    padded = np.ascontiguousarray(np.pad(x, ((0, -len(x) % STEP), (0, 0)), constant_values=np.nan))
    tiles, _ = tile(x, np.array(rows))
    return np.concatenate([_nearest_to_tile(padded, queries, count) for queries in tiles[:, None]])[: len(rows)]


def _nearest_to_tile(x: Floats, queries: Floats, count: int) -> NDArray[np.int32]:
    keys = np.full((WIDTH, ROOM * count + STEP), np.iinfo(np.int64).max)
    filled = np.zeros(WIDTH, np.intp)
    floors = np.full(WIDTH, -np.inf, np.float32)
    products = aligned(STEP, WIDTH)
    row = 0
    while row < len(x):
        row = _collect(x, row, queries, floors, keys, filled, products)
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
    x: Floats, first: int, queries: Floats, floors: Floats, keys: Keys, filled: Integers, products: Floats
) -> int:
    """Add the keys of rows that pass, until a query's room runs out. Returns the row to go on from."""
    fullest = 0
    for row in range(first, len(x), STEP):
        if fullest + STEP > keys.shape[1]:
            return row
        store_four(queries, 0, x, row, products)
        floor = load(floors, (0,))
        for i in range(STEP):
            passed = differing(if_less(floor, load(products, (i,)), 1, 0), 0)
            while passed:
                lane = trailing_zeros(passed)
                passed &= passed - 1
                bits = np.float32(-products[i, lane]).view(np.int32)
                keys[lane, filled[lane]] = (_ordered(bits) << 32) + row + i
                filled[lane] += 1
                fullest = max(fullest, filled[lane])
    return len(x)

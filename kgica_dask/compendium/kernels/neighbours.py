"""Nearest neighbours among long rows, with each product computed once. It is most of the cost of merging studies.

A sample of the rows gives each row a floor that about twice the wanted number of products pass. Only those are kept.

Two rows that few studies measure are often alike by chance, and would have only each other for neighbours. So each
product is multiplied by the larger of the two rows' `trust`.
"""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.compiled import kernel
from kgica_dask.numeric.random import batches

Pairs = tuple[NDArray[np.int32], NDArray[np.int32], Floats]
"""Rows, their possible neighbours, and their products."""

TILE = 1024
SAMPLED_ROWS = 2048


def product_floors(points: Floats, trust: Floats, rows: range, count: int) -> Floats:
    stride = max(len(points) // SAMPLED_ROWS, 1)
    products = points[rows.start : rows.stop] @ np.ascontiguousarray(points[::stride]).T
    products *= np.maximum.outer(trust[rows.start : rows.stop], trust[::stride])
    place = min(2 * count // stride + 3, products.shape[1])
    return np.partition(products, -place, axis=1)[:, -place].copy()


def passing_pairs(points: Floats, trust: Floats, floors: Floats, rows: range) -> Pairs:
    """Among the pairs of one of these rows with a later row, in both directions."""
    own = points[rows.start : rows.stop]
    found = []
    for part in batches(len(points) - rows.start, TILE):
        first = rows.start + part.start
        found.append(_passing(own @ points[first : first + len(part)].T, trust, floors, rows.start, first))
    first_rows, second_rows, products = map(np.concatenate, zip(*found, strict=True))
    return first_rows, second_rows, products


@kernel
def _passing(products: Floats, trust: Floats, floors: Floats, first_row: int, first_column: int) -> Pairs:
    rows, columns = np.empty(2 * products.size, np.int32), np.empty(2 * products.size, np.int32)
    passed, n = np.empty(2 * products.size, np.float32), 0
    column_floors, column_trust = floors[first_column:], trust[first_column:]
    for i in range(products.shape[0]):
        row, own = first_row + i, products[i]
        floor, row_trust = floors[row], trust[row]
        for j in range(len(own)):
            own[j] *= max(row_trust, column_trust[j])
        for j in range(np.uintp(max(row + 1 - first_column, 0)), np.uintp(len(own))):
            if own[j] >= min(floor, column_floors[j]):
                column = first_column + np.intp(j)
                if own[j] >= floor:
                    rows[n], columns[n], passed[n] = row, column, own[j]
                    n += 1
                if own[j] >= column_floors[j]:
                    rows[n], columns[n], passed[n] = column, row, own[j]
                    n += 1
    return rows[:n].copy(), columns[:n].copy(), passed[:n].copy()


def best_pairs(parts: list[Pairs], n_rows: int, count: int) -> NDArray[np.int32]:
    """Each row's neighbours, nearest first. The rare row that had too few pass is filled up with itself."""
    rows, columns, products = map(np.concatenate, zip(*parts, strict=True))
    order, starts = _by_row(rows, n_rows)
    columns, products = columns[order], -products[order]
    found = np.repeat(np.arange(n_rows, dtype=np.int32)[:, None], count, axis=1)
    for row, (start, stop) in enumerate(zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)):
        best = products[start:stop].argsort()[:count]
        found[row, : len(best)] = columns[start:stop][best]
    return found


@kernel
def _by_row(rows: NDArray[np.int32], n_rows: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A counting sort: the order, and where each row starts in it."""
    starts = np.zeros(n_rows + 1, np.int64)
    for row in rows:
        starts[row + 1] += 1
    starts = np.cumsum(starts)
    order, filled = np.empty(len(rows), np.int32), starts.copy()
    for at in range(len(rows)):
        order[filled[rows[at]]] = at
        filled[rows[at]] += 1
    return order, starts

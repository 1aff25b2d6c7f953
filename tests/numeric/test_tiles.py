import numba
import numpy as np
import pytest

from kgica_dask.numeric import tiles
from kgica_dask.numeric.lanes import WIDTH, store


def products(x, weights):
    """Of rows 1 to 4 of `weights` at once, and then of rows 0 and 5 at once, by newly compiled code."""
    two, four = numba.njit(tiles.combine_two.py_func), numba.njit(tiles.store_four.py_func)

    @numba.njit
    def multiply(tiled, weights, out):
        four(tiled, 0, weights, 1, out)
        first, second = two(tiled, 0, weights, 0, 5)
        store(out, (4,), first)
        store(out, (5,), second)

    out = tiles.aligned(6, WIDTH)
    multiply(tiles.tile(x, np.arange(WIDTH))[0], weights, out)
    return out


def test_products_are_the_same_with_many_registers_and_with_few(monkeypatch):
    rng = np.random.default_rng(0)
    x, weights = rng.standard_normal((WIDTH, 13), np.float32), rng.standard_normal((6, 13), np.float32)
    found = []
    for many in (False, True):
        monkeypatch.setattr(tiles, "MANY_REGISTERS", many)
        found.append(products(x, weights))
    np.testing.assert_array_equal(*found)
    assert found[0] == pytest.approx(weights[[1, 2, 3, 4, 0, 5]] @ x.T, abs=1e-5)

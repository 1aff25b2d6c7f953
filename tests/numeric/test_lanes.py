import numba
import numpy as np
import pytest

from kgica_dask.numeric import lanes
from kgica_dask.numeric.lanes import accumulate, differing, fma, if_less, load, spread, store, total


@numba.njit
def every_operation(x, out, sums):
    a, b = load(x, (0,)), load(x, (1,))
    store(out, (0,), (a + b) * 2 - a / b)
    store(out, (1,), fma(a, b, spread(3)))
    store(out, (2,), if_less(a, b, a, 0))
    accumulate(sums, (0,), a, b)
    return total(a), differing(a, b)


@numba.njit
def add_rows(x):
    store(x, (0,), load(x, (0,)) + load(x, (1,)))


def test_lanes_compute_as_numpy_does():
    x = np.random.default_rng(0).uniform(1, 2, (2, lanes.WIDTH)).astype(np.float32)
    a, b = x
    b[5:] = a[5:] * np.where(np.arange(5, lanes.WIDTH) == 40, 1.5, 1)
    out, sums = np.zeros((3, lanes.WIDTH), np.float32), np.ones(lanes.PARTIALS, np.float32)
    summed, mask = every_operation(x, out, sums)
    np.testing.assert_allclose(out, [(a + b) * 2 - a / b, a * b + 3, np.where(a < b, a, 0)], rtol=1e-6)
    np.testing.assert_allclose(sums, 1 + (a * b).reshape(-1, lanes.PARTIALS).sum(axis=0), rtol=1e-6)
    assert summed == pytest.approx(a.sum())
    assert mask == 0b11111 | 1 << 40


def test_whole_numbers_are_added_exactly():
    x = np.random.default_rng(0).integers(-(2**30), 2**30, (2, lanes.WIDTH), np.int32)
    expected = x.sum(axis=0)
    add_rows(x)
    np.testing.assert_array_equal(x[0], expected)


@pytest.mark.parametrize("x", [np.ones((2, 64)), np.ones((2, 64), np.float32, order="F")])
def test_other_arrays_are_refused(x):
    with pytest.raises(Exception, match="Lanes need a contiguous array"):
        add_rows(x)

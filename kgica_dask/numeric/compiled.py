"""Numba's options, in one place."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numba.extending
from numba.cpython.unsafe import numbers

F = TypeVar("F", bound=Callable[..., Any])

# An inlined step needs no entry from Python, and no reference counts on its arrays.
_INLINED: dict[str, Any] = {
    "forceinline": True,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

# Callers leave out an intrinsic's first parameter, which numba's own annotations don't say.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
trailing_zeros: Callable[..., int] = numbers.trailing_zeros


def kernel(function: F) -> F:
    """Compile with strict floating-point order."""
    return _cached(function)


def vector_kernel(function: F) -> F:
    """Compile with sums reordered and fused so that loops vectorise. Inputs must be finite."""
    return _cached(function, fastmath=True)


def inlined(function: F) -> F:
    """A step of a kernel, compiled into each kernel that calls it."""
    return cast(F, numba.njit(**_INLINED)(function))


def _cached(function: F, **options: Any) -> F:
    """Where the install is read-only, numba caches in the user's cache folder. A container may not have one either."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(F, compiled)

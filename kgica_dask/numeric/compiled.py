"""Numba's options and cache, in one place. Every undocumented name of numba that we need is here too."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numba.extending
from llvmlite import binding
from numba.core import cgutils as cgutils
from numba.core import event
from numba.cpython.unsafe import numbers

from kgica_dask.wording import logger

log = logger(__name__)


# Entries from C and from Python take time to compile. No kernel needs the first, and only outer ones the second.
_OUTER: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = _OUTER | {"no_cpython_wrapper": True}
_INLINED: dict[str, Any] = _INNER | {"forceinline": True, "_nrt": False}

_FEATURES = binding.get_host_cpu_features()
MANY_REGISTERS = bool(_FEATURES.get("avx512f"))
"""Whether the registers hold several vectors of lanes. Others would keep all but one in memory."""

# Callers leave out an intrinsic's first parameter, which numba's own annotations don't say.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic
trailing_zeros: Callable[..., int] = numbers.trailing_zeros


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with strict floating-point order."""
    return _cached(function)


def reordered_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile with sums reordered and fused, which is faster. Inputs must be finite."""
    return _cached(function, fastmath=True)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A small step of a kernel, which makes no arrays and so needs no reference counts."""
    return cast(F, numba.njit(**_INLINED)(function))


def inner[F: Callable[..., Any]](function: F) -> F:
    """A part of a kernel, which Python cannot call."""
    return cast(F, numba.njit(**_INNER)(function))


def pasted[F: Callable[..., Any]](function: F) -> F:
    """A part of a kernel that calls other parts. Every level of calls would compile all those below it once more."""
    return cast(F, numba.njit(**_INNER, inline="always")(function))


_kernels: set[Any] = set()


class _SaysWhyItWaits(event.Listener):
    """Logs one line, before numba compiles the first of our kernels that is not in its cache."""

    has_said = False

    def on_start(self, event: Any) -> None:
        if not self.has_said and event.data["dispatcher"] in _kernels:
            self.has_said = True
            log.info("Compiling numerical code for this processor. It is kept, so later runs don't wait for this.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _SaysWhyItWaits())


def _cached[F: Callable[..., Any]](function: F, **options: Any) -> F:
    compiled: Any = numba.njit(**_OUTER, **options)(function)
    # Numba names its cache files after the function, so other code or another processor gets files of its own.
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_cache_key(function.__module__)}"
    # A container may have no folder that can be written.
    with suppress(RuntimeError):
        compiled.enable_caching()
    function.__qualname__ = name
    _kernels.add(compiled)
    return cast(F, compiled)


@cache
def _cache_key(module: str) -> str:
    """A hash of this processor, and of all the source that a module's kernels can draw on."""
    processor = [binding.get_host_cpu_name(), _FEATURES.flatten()]
    chosen_processor = [getattr(numba.config, name) for name in ("CPU_NAME", "CPU_FEATURES")]
    sources = [_source(each) for each in sorted(_imported(module))]
    return hashlib.sha256(repr([processor, chosen_processor, sources]).encode()).hexdigest()[:12]


def _imported(module: str) -> set[str]:
    """The module, and those of its own package that it imports from, directly or not."""
    package = module.partition(".")[0]
    found, pending = set(), {module}
    while pending:
        found.add(name := pending.pop())
        for parent, names in re.findall(rf"^from ({package}\b[\w.]*) import (.*)", _source(name), re.MULTILINE):
            candidates = {parent, *(f"{parent}.{child}" for child in re.findall(r"\w+", names))}
            pending |= (candidates & sys.modules.keys()) - found
    return found


@cache
def _source(module: str) -> str:
    file = getattr(sys.modules[module], "__file__", None)
    return Path(file).read_text("utf-8") if file else ""

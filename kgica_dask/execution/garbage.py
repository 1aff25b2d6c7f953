"""Sparing the garbage collector a search through all that imports make, which is a fifth of a short run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    gc.set_threshold(200_000)


@contextmanager
def lasting_objects() -> Iterator[None]:
    """What exists at the block's end is never searched for cycles. It is for our own processes, not a caller's."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        collect_rarely()
        gc.enable()

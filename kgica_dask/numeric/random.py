"""Random streams by position, so that results don't depend on the scheduler or the worker count."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *coordinates: int) -> np.random.Generator:
    """The generator for one task: the same arguments always give the same numbers."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *coordinates)))


def batches(total: int, size: int) -> list[range]:
    """Consecutive ranges that cover `total`; the last may be short."""
    return [range(start, min(start + size, total)) for start in range(0, total, size)]

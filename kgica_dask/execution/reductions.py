"""Ways to merge the results of tasks, for `Graph.reduce`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def add_counts(parts: list[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Integers add up alike in any order, so the batches' sizes don't matter."""
    return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}

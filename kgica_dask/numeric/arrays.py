"""The kinds of array, each named once. Vector kernels don't check what they load, so a name fixes a width."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Reals = NDArray[np.floating]
"""Of either width. Never the argument of a kernel."""
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
"""What a task returns when it is to have a checkpoint."""

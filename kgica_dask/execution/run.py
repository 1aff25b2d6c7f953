"""A graph that is ready to run, as threads and clusters take it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kgica_dask.execution.nodes import Tasks


@dataclass(frozen=True)
class Run:
    tasks: Tasks
    keys: list[Any]
    """The tasks whose results are wanted."""
    receive: Callable[[Any, Any], None]
    """Called once with each of those keys and its result, in the thread that started the run."""
    progress: Callable[[int, int], None]
    independent: bool = False
    """Whether the keys are jobs of their own: earlier ones start first, and one that kills workers fails alone."""

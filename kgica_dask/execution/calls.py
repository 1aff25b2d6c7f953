"""A task as a worker runs it."""

from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from kgica_dask.execution import limits
from kgica_dask.execution.faults import ClusterError
from kgica_dask.execution.nodes import fill_in
from kgica_dask.numeric.arrays import Arrays
from kgica_dask.storage import checkpoints, code
from kgica_dask.wording import logger

log = logger(__name__)

_in_call = ContextVar("in_call", default=False)


def inside_task() -> bool:
    """Whether this thread is running a task: one of ours, or a caller's own on a Dask worker."""
    return _in_call.get() or limits.current_worker() is not None


class LostCheckpoint(Exception):
    """A checkpoint that was listed cannot be read."""


@dataclass(eq=False, repr=False)
class Call:
    key: str
    function: Callable[..., Any]
    arguments: Any
    """With a slot for the result of each input."""
    save: bool
    memory: int
    folder: str | None
    found: str | None
    """The file that holds this task's checkpoint."""
    code_hash: str

    def read(self) -> Arrays:
        if (loaded := checkpoints.load(str(self.folder), self.key, self.found)) is None:
            raise LostCheckpoint(self.key)
        return loaded

    def __call__(self, *inputs: Any) -> Any:
        if self.code_hash != code.CODE_HASH:  # A worker may join after the first check.
            raise ClusterError("A worker has other code of kgica_dask than the client. Give them one environment.")
        if not self.save:
            return self._compute(inputs)
        if self.folder and (loaded := checkpoints.load(self.folder, self.key, self.found)) is not None:
            return loaded
        # A fresh result has the types of a loaded one.
        arrays = {name: np.asarray(value) for name, value in self._compute(inputs).items()}
        if self.folder:
            checkpoints.save(self.folder, self.key, arrays)
        log.debug("Computed %s", self.key)
        return arrays

    def _compute(self, inputs: tuple[Any, ...]) -> Any:
        # A task inside another lives on that one's memory, and would otherwise wait for it for ever.
        memory = limits.memory.reserved(self.memory) if self.memory and not _in_call.get() else nullcontext()
        outer = _in_call.set(True)
        try:
            with memory, limits.native_threads.limited():
                return self.function(*fill_in(self.arguments, inputs))
        finally:
            _in_call.reset(outer)

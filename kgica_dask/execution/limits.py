"""What the tasks of one process share: its native threads and its memory."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import Any

from threadpoolctl import get_cached_controller

_MEMORY_SHARE = 0.6  # Above this share of its limit, a Dask worker starts to spill results to disk.


class NativeThreads:
    """Keeps BLAS and OpenMP at one thread while tasks run, and then gives their owner's counts back."""

    def __init__(self) -> None:
        self.users = 0
        self._lock = threading.Lock()
        self._originals: dict[str, tuple[Any, int]] = {}

    @contextmanager
    def limited(self) -> Iterator[None]:
        # Some libraries have one count for the process, which the last task to leave restores.
        common, by_thread = _libraries(get_cached_controller())
        with self._lock:
            self.users += 1
            for library in common:
                if library.filepath not in self._originals:
                    self._originals[library.filepath] = library, library.num_threads
                    _set_threads(library, 1)
        try:
            with by_thread.limit(limits=1) if by_thread.lib_controllers else nullcontext():
                yield
        finally:
            with self._lock:
                self.users -= 1
                while self._originals and not self.users:
                    _set_threads(*self._originals.popitem()[1])


@lru_cache(1)
def _libraries(controller: Any) -> tuple[list[Any], Any]:
    """The libraries with one count for the process, and a controller of those with one for each thread."""
    common = [each for each in controller.lib_controllers if not _counts_by_thread(each)]
    others = [each.filepath for each in controller.lib_controllers if _counts_by_thread(each)]
    return common, controller.select(filepath=others)


def _counts_by_thread(library: Any) -> bool:
    if library.internal_api == "openblas":
        return bool(library.threading_layer == "openmp")
    return library.internal_api in ("openmp", "mkl")


def _set_threads(library: Any, count: int) -> None:
    """Threadpoolctl lets only one thread set OpenBLAS's count, and silently ignores the others."""
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


class Memory:
    """Makes a task wait until the memory that it asks for is free. A task that is alone always runs."""

    def __init__(self) -> None:
        self._taken = 0
        self._changed = threading.Condition()

    @contextmanager
    def reserved(self, size: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._taken or self._taken + size <= _MEMORY_SHARE * memory_limit())
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()


def memory_limit() -> int:
    """The worker's limit, or else that of this machine, container or job."""
    worker = current_worker()
    if worker and worker.memory_manager.memory_limit:
        return int(worker.memory_manager.memory_limit)
    from distributed.system import MEMORY_LIMIT

    return int(MEMORY_LIMIT)


def current_worker() -> Any:
    """The Dask worker whose task this is, or None."""
    if "distributed" in sys.modules:  # Importing it is slow, and without it there is no worker.
        from distributed import get_worker

        with suppress(ValueError):
            return get_worker()
    return None


native_threads, memory = NativeThreads(), Memory()

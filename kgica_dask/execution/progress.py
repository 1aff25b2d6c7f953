"""Counting a graph's finished tasks on the scheduler. A future for every task would keep every result in memory."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, SchedulerPlugin


@contextmanager
def finished_tasks(client: Client, keys: Iterable[Any]) -> Iterator[Callable[[], int]]:
    """Yields a function that tells how many of the keys have finished."""
    counter = _Counter(client.id, keys)
    client.register_plugin(counter)
    try:
        yield lambda: int(client.run_on_scheduler(_count, counter.name))
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):  # The scheduler may be gone, or be a new one.
                client.unregister_scheduler_plugin(counter.name)


class _Counter(SchedulerPlugin):
    def __init__(self, client: str, keys: Iterable[Any]) -> None:
        self.name = f"kgica-progress-{secrets.token_hex(8)}"
        self.client, self.unfinished, self.finished = client, set(keys), 0

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if finish == "memory" and key in self.unfinished:
            self.unfinished.remove(key)
            self.finished += 1

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:  # A client that is killed cannot tidy up.
            scheduler.remove_plugin(self.name)


def _count(name: str, dask_scheduler: Any) -> int:
    counter = dask_scheduler.plugins.get(name)
    return counter.finished if counter else 0

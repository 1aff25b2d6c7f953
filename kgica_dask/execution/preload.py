"""Dask loads this into the scheduler and the workers that we start."""

from typing import Any


def dask_setup(server: Any) -> None:
    """Dask always opens an HTTP port, with no password, that shows logs and tasks. It has no setting against that."""
    server.http_server.stop()
    server.services.pop("dashboard", None)

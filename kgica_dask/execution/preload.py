"""Dask loads this into the scheduler and the workers that we start."""

import gc

from distributed import Scheduler, Worker

from kgica_dask.execution.tls import keep_failures_apart


def dask_setup(server: Scheduler | Worker) -> None:
    keep_failures_apart()
    # Dask always opens an HTTP port, with no password, that shows logs and tasks. It has no setting against that.
    server.http_server.stop()
    server.services.pop("dashboard", None)
    if isinstance(server, Worker):  # The scheduler is in our caller's process.
        gc.set_threshold(200_000)  # By default the collector takes a twelfth of a small analysis's time.

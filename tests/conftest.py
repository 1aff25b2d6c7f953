import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("KGICA_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set KGICA_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def kgica():
    """Run the command in a new process, and check its exit status."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "kgica_dask", *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def _two_processes():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster


@pytest.fixture
def two_process_client(_two_processes):
    """Call it in a `with` statement: analyses inside run on a two-process distributed cluster."""
    from distributed import Client

    return lambda: Client(_two_processes)

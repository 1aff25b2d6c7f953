"""Running an analysis for a command: the cluster, progress and messages."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from kgica_dask.cli.options import RunOptions

if TYPE_CHECKING:
    from kgica_dask.execution.graph import Execution

log = logging.getLogger("kgica_dask")


@contextmanager
def running(run: RunOptions) -> Iterator["Execution"]:
    """Connect to the scheduler, and show messages and progress on standard error."""
    from kgica_dask.execution.graph import Execution

    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.ERROR if run.quiet else logging.INFO)
    yield Execution(workers=run.workers, checkpoints=run.checkpoints)


def run_command(name: str, arguments: Mapping[str, Any], out: str, run: RunOptions) -> None:
    """Run an analysis into its output folder, and print its answer."""
    from kgica_dask.workflow.folder import run_analysis
    from kgica_dask.workflow.registry import find_analysis

    with running(run) as execution:
        result = run_analysis(name, arguments, out, execution=execution, report=run.report, overwrite=run.overwrite)
    log.info("%s\nResults are in %s", find_analysis(name).headline(result), out)

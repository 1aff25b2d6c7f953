"""kgica demo"""

from typing import Annotated

import typer

from kgica_dask.cli.options import RunOptions, with_options
from kgica_dask.cli.running import running
from kgica_dask.execution.garbage import lasting_objects
from kgica_dask.settings import Settings

app = typer.Typer()


@app.command()
@with_options
def demo(
    out: Annotated[str, typer.Option(metavar="DIR", help="A local folder for the inputs and results.")] = "demo",
    *,
    request: Settings,
    run: RunOptions,
) -> None:
    """Run ranking, motif enrichment, ranking across studies and diagnosis on simulated data."""
    with lasting_objects():
        from kgica_dask.workflow.demo import run_demo

    with running(run) as execution:
        run_demo(out, seed=request.seed, execution=execution, report=run.report, overwrite=run.overwrite)

"""kgica timecourse"""

import typer

from kgica_dask.cli.options import Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.timecourse.settings import TimecourseRequest

app = typer.Typer()


@app.command()
@with_options
def timecourse(request: TimecourseRequest, out: Out, run: RunOptions) -> None:
    """Find genes that change over time, or differ between groups over time."""
    run_command("timecourse", request, out, run)

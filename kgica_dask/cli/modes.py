"""kgica modes"""

import typer

from kgica_dask.cli.options import Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.modes.settings import ModesRequest

app = typer.Typer()


@app.command()
@with_options
def modes(request: ModesRequest, out: Out, run: RunOptions) -> None:
    """Find a matrix's stable modes, and what each follows and matches. It needs no known genes."""
    run_command("modes", request, out, run)

"""kgica rank and kgica screen"""

import typer

from kgica_dask.cli.options import Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.ranking.settings import RankRequest, ScreenRequest

app = typer.Typer()


@app.command()
@with_options
def rank(request: RankRequest, out: Out, run: RunOptions) -> None:
    """Rank every gene by how well it fits a list of known genes."""
    run_command("rank", request, out, run)


@app.command()
@with_options
def screen(request: ScreenRequest, out: Out, run: RunOptions) -> None:
    """Find the gene sets that carry signal in a matrix, and new candidates for each."""
    run_command("screen", request, out, run)

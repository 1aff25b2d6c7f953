"""kgica index"""

from dataclasses import dataclass, replace
from typing import Annotated

import typer
from msgspec import Meta

from kgica_dask.cli.options import RunOptions, WriteOptions, with_options
from kgica_dask.cli.running import log, running
from kgica_dask.compendium.settings import IndexRequest

app = typer.Typer()
Out = Annotated[str, typer.Option(metavar="INDEX", help="The index, local or a URL. An earlier one is updated.")]


@dataclass(frozen=True, kw_only=True)
class IndexOptions(WriteOptions):
    """An index is its own checkpoint, and has no report."""

    scheduler: Annotated[
        str | None, Meta(description="A Dask scheduler's address or file, or 'processes' for local ones.")
    ] = None


@app.command()
@with_options
def index(request: IndexRequest, out: Out, run: IndexOptions) -> None:
    """Index many studies, so that rank and screen answer from all of them at once.

    A rerun does only what has changed. If a study cannot be used, the rest go on, and the command exits with 1.
    """
    from kgica_dask.compendium.build import build

    with running(RunOptions(quiet=run.quiet, workers=run.workers, scheduler=run.scheduler)) as execution:
        built = build(replace(request, execution=execution), out, overwrite=run.overwrite)
    log.info("%s\nThe index is in %s", built.headline(), out)
    if built.failed:
        raise typer.Exit(1)

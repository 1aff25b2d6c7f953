"""kgica import"""

from typing import Annotated, Any

import typer

from kgica_dask.cli.options import Expression, RunOptions, with_options
from kgica_dask.cli.running import log, messages
from kgica_dask.reading.settings import ReadSettings

app = typer.Typer()


@app.command("import")
@with_options(ReadSettings)
def import_(
    expression: Expression,
    store: Annotated[str, typer.Argument(metavar="STORE.zarr", help="The new store; local or a URL.")],
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Convert a matrix to a chunked zarr store, which every command reads faster and in pieces.

    It runs on this machine, and needs no scheduler.
    """
    import dask

    from kgica_dask.reading.expression import import_expression
    from kgica_dask.storage.locations import redact

    with messages(run.quiet), dask.config.set(num_workers=run.workers):
        matrix = import_expression(expression, store, overwrite=run.overwrite, **options)
    log.info("Stored %s genes x %s samples in %s", *(f"{size:,}" for size in matrix.shape), redact(store))

"""kgica import"""

from functools import partial
from typing import Annotated

import typer

from kgica_dask.cli.options import WriteOptions, with_options
from kgica_dask.cli.running import log, messages
from kgica_dask.reading.settings import ReadRequest

app = typer.Typer()
Store = Annotated[str, typer.Argument(metavar="STORE.zarr", help="The new store; local or a URL.")]


@app.command("import")
@partial(with_options, without=["seed"])  # Nothing here is random.
def import_(request: ReadRequest, store: Store, run: WriteOptions) -> None:
    """Convert a matrix to a chunked zarr store, which every command reads faster and in pieces.

    It runs on this machine, and needs no scheduler.
    """
    import dask

    from kgica_dask.expression.importing import import_matrix
    from kgica_dask.storage.locations import redact

    with messages(run.quiet), dask.config.set(num_workers=run.workers):
        matrix = import_matrix(request.source, store, request, overwrite=run.overwrite)
    log.info("Stored %s genes x %s samples in %s", *(f"{size:,}" for size in matrix.shape), redact(store))

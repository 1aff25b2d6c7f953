"""kgica motifs and kgica enrich"""

from dataclasses import replace
from typing import Annotated

import typer

from kgica_dask.cli.options import Out, RunOptions, with_options
from kgica_dask.cli.running import log, run_command, running
from kgica_dask.motifs.settings import EnrichRequest, ScanRequest

app = typer.Typer()
Store = Annotated[str, typer.Option(metavar="STORE.zarr", help="The store to write; local or a URL.")]


@app.command()
@with_options
def motifs(request: ScanRequest, out: Store, run: RunOptions) -> None:
    """Score every gene's promoter for every transcription factor's motif."""
    from kgica_dask.motifs.scan import scan
    from kgica_dask.storage.locations import redact

    with running(run) as execution:
        store = scan(replace(request, out=out, overwrite=run.overwrite, execution=execution))
    log.info("Scores of %d genes for %d motifs are in %s", store.sizes["gene"], store.sizes["motif"], redact(out))


@app.command()
@with_options
def enrich(request: EnrichRequest, out: Out, run: RunOptions) -> None:
    """Find the gene sets, or the promoter motifs, that are enriched in top-ranked or listed genes."""
    run_command("enrich", request, out, run)

"""kgica motifs and kgica enrich"""

from typing import Annotated, Any

import typer

from kgica_dask.cli.options import IdMap, Out, RunOptions, with_options
from kgica_dask.cli.running import log, run_command, running
from kgica_dask.motifs.settings import EnrichSettings, ScanSettings

app = typer.Typer()


def _file(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@app.command()
@with_options(ScanSettings)
def motifs(
    *,
    promoters: Annotated[str | None, _file("FASTA", "One promoter a gene, ending where the gene starts.")] = None,
    genome: Annotated[str | None, _file("FASTA", "A genome to cut promoters from.")] = None,
    annotation: Annotated[str | None, _file("GFF", "The genome's genes: GFF3, GTF or BED.")] = None,
    matrices: Annotated[
        str | None, _file("FILE", "JASPAR, MEME or TRANSFAC matrices, or a collection such as JASPAR2024:fungi.")
    ] = None,
    table: Annotated[str | None, _file("FILE", "Ready-made scores of genes by TFs, in place of --matrices.")] = None,
    out: Annotated[str, _file("STORE.zarr", "The store to write; local or a URL.")],
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Score every gene's promoter for every transcription factor's motif."""
    from kgica_dask.motifs.scan import scan_motifs
    from kgica_dask.storage.locations import redact

    with running(run) as execution:
        sources = {"genome": genome, "annotation": annotation, "table": table}
        store = scan_motifs(
            promoters, matrices, **sources, out=out, overwrite=run.overwrite, execution=execution, **options
        )
    log.info("Scores of %d genes for %d motifs are in %s", store.sizes["gene"], store.sizes["motif"], redact(out))


@app.command()
@with_options(EnrichSettings)
def enrich(
    genes: Annotated[str, typer.Argument(metavar="RANK_DIR|GENES", help="The folder of a ranking, or a gene list.")],
    *,
    motifs: Annotated[str, _file("STORE.zarr", "The store from `kgica motifs`.")],
    out: Out,
    background: Annotated[str | None, _file("GENES", "The measured genes. A ranking brings its own.")] = None,
    known: Annotated[str | None, _file("GENES", "Known genes, to leave out. A ranking brings its own.")] = None,
    tfs: Annotated[str | None, _file("FILE|A,B,...", "TFs for the mean-p curve and the promoter map.")] = None,
    id_map: IdMap = None,
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Find the motifs that are enriched in the promoters of top-ranked or listed genes."""
    inputs = {"genes": genes, "motifs": motifs, "background": background, "known": known, "tfs": tfs, "id_map": id_map}
    run_command("enrich", inputs | options, out, run)

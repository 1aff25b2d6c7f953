"""kgica screen"""

from typing import Annotated, Any

import typer

from kgica_dask.cli.options import Expression, IdMap, Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.ranking.settings import ScreenSettings

app = typer.Typer()


@app.command()
@with_options(ScreenSettings)
def screen(
    expression: Expression,
    *,
    gene_sets: Annotated[str, typer.Option(metavar="SETS.gmt", help="Gene sets, as a GMT or GMX file.")],
    out: Out,
    id_map: IdMap = None,
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Find the gene sets that carry signal in a matrix, and new candidates for each."""
    run_command("screen", {"expression": expression, "gene_sets": gene_sets, "id_map": id_map, **options}, out, run)

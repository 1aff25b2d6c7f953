"""kgica rank"""

from typing import Annotated, Any

import typer

from kgica_dask.cli.options import Expression, IdMap, Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.ranking.settings import RankSettings

app = typer.Typer()


@app.command()
@with_options(RankSettings)
def rank(
    expression: Expression,
    *,
    known: Annotated[list[str], typer.Option(metavar="GENES", help="Known genes. Repeat it to merge several lists.")],
    out: Out,
    test: Annotated[str | None, typer.Option(metavar="GENES", help="An independent list to test the ranking.")] = None,
    id_map: IdMap = None,
    samples: Annotated[
        str | None, typer.Option(metavar="SHEET", help="A time course's sample sheet; adds the edge baseline.")
    ] = None,
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Rank every gene by how well it fits a list of known genes."""
    inputs = {"expression": expression, "known": known, "test": test, "id_map": id_map, "samples": samples}
    run_command("rank", inputs | options, out, run)

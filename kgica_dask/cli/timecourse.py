"""kgica timecourse"""

from typing import Annotated, Any

import typer

from kgica_dask.cli.options import Expression, IdMap, Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.timecourse.settings import TimecourseSettings

app = typer.Typer()


@app.command()
@with_options(TimecourseSettings)
def timecourse(
    expression: Expression,
    *,
    samples: Annotated[str, typer.Option(metavar="SHEET", help="A table with a row for each sample.")],
    out: Out,
    id_map: IdMap = None,
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Find genes that change over time, or differ between groups over time."""
    run_command("timecourse", {"expression": expression, "samples": samples, "id_map": id_map, **options}, out, run)

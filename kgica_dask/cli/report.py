"""kgica report"""

from typing import Annotated

import typer

from kgica_dask.cli.running import log, messages

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="An analysis's output folder; local or a URL.")],
    figures: Annotated[
        str | None, typer.Option(metavar="svg,pdf,png", help="Also save every plot under DIR/figures in these formats.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an edited report or figure.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print errors only.")] = False,
) -> None:
    """Rebuild report.html from a folder's results.zarr."""
    from kgica_dask.report.page import write_report

    with messages(quiet):
        url = write_report(folder, figures.split(",") if figures else (), overwrite=overwrite)
    log.info("The report is %s", url)

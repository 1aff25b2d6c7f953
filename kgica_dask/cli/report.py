"""kgica report"""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="An analysis's output folder; local or a URL.")],
    figures: Annotated[
        str | None, typer.Option(metavar="svg,pdf,png", help="Also save every plot under DIR/figures in these formats.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print errors only.")] = False,
) -> None:
    """Rebuild report.html from a folder's results.zarr."""
    from kgica_dask.report.page import write_report
    from kgica_dask.storage.locations import redact

    url = write_report(folder, figures.split(",") if figures else ())
    if not quiet:
        typer.echo(f"The report is {redact(url)}", err=True)

"""The `kgica` command: arguments, progress and messages."""

from importlib import import_module
from importlib.util import find_spec

import typer

app = typer.Typer(
    help="Find biomarker genes from expression data and a list of known genes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    from kgica_dask.errors import InputError

    for name in ("demo", "importing", "rank", "screen", "motifs", "timecourse", "diagnose", "batch", "report"):
        if find_spec(f"kgica_dask.cli.{name}"):
            app.add_typer(import_module(f"kgica_dask.cli.{name}").app)
    try:
        app(prog_name="kgica")
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None

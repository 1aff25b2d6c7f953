"""The `kgica` command: arguments, progress and messages."""

import gc
import os
from typing import Annotated

import typer

import kgica_dask
from kgica_dask.cli import batch, demo, diagnose, importing, index, modes, motifs, rank, report, timecourse
from kgica_dask.errors import InputError
from kgica_dask.execution.garbage import collect_rarely
from kgica_dask.wording import command_line

app = typer.Typer(
    help="Find biomarker genes from expression data and a list of known genes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (demo, importing, index, rank, motifs, modes, timecourse, diagnose, batch, report):
    app.add_typer(module.app)


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        typer.echo(kgica_dask.__version__)
        raise typer.Exit


def main() -> None:
    collect_rarely()
    # OpenBLAS's idle threads would spin for 2**28 cycles, a tenth of a second, on cores that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    try:
        with command_line():
            app(prog_name="kgica")
    except InputError as error:
        typer.echo(f"Error: {error.args[0]}", err=True)
        raise SystemExit(2) from None
    finally:
        gc.freeze()  # Python would search every object for cycles as it exits.

"""kgica diagnose"""

import typer

from kgica_dask.cli.options import Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.diagnosis.settings import FitRequest, PredictRequest

diagnose = typer.Typer(help="Tell classes of samples apart with a small gene panel.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(diagnose, name="diagnose")


@diagnose.command()
@with_options
def fit(request: FitRequest, out: Out, run: RunOptions) -> None:
    """Choose a gene panel, and measure it on held-out samples."""
    run_command("diagnose", request, out, run)


@diagnose.command()
@with_options
def predict(request: PredictRequest, out: Out, run: RunOptions) -> None:
    """Give new samples the class of their nearest pattern. For research use."""
    run_command("predict", request, out, run)

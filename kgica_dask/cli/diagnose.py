"""kgica diagnose"""

from typing import Annotated, Any

import typer

from kgica_dask.cli.options import Expression, IdMap, Out, RunOptions, with_options
from kgica_dask.cli.running import run_command
from kgica_dask.diagnosis.settings import FitSettings, LabelSettings

diagnose = typer.Typer(help="Tell classes of samples apart with a small gene panel.", no_args_is_help=True)
app = typer.Typer()
app.add_typer(diagnose, name="diagnose")


@diagnose.command()
@with_options(FitSettings)
def fit(
    expression: Expression,
    *,
    labels: Annotated[str, typer.Option(metavar="FILE", help="Each sample's class: a table or a CLS file.")],
    out: Out,
    id_map: IdMap = None,
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Choose a gene panel, and measure it on held-out samples."""
    run_command("diagnose", {"expression": expression, "labels": labels, "id_map": id_map, **options}, out, run)


@diagnose.command()
@with_options(LabelSettings)
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL.json", help="A model that `kgica diagnose fit` wrote.")],
    expression: Expression,
    *,
    out: Out,
    labels: Annotated[str | None, typer.Option(metavar="FILE", help="True classes, to measure accuracy.")] = None,
    id_map: IdMap = None,
    options: dict[str, Any],
    run: RunOptions,
) -> None:
    """Give new samples the class of their nearest pattern. For research use."""
    inputs = {"model": model, "expression": expression, "labels": labels, "id_map": id_map}
    run_command("predict", {**inputs, **options}, out, run)

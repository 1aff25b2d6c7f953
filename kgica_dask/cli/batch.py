"""kgica run and kgica status"""

from collections import Counter
from typing import Annotated, Any

import typer

from kgica_dask.cli.running import cluster_settings, log, messages

app = typer.Typer()


@app.command()
def run(
    description: Annotated[str, typer.Argument(metavar="ANALYSIS.toml", help="The batch and its cluster.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check the inputs and print the costs.")] = False,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="In place of the file's output folder.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the file's top-level seed.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="In place of the file's number of workers.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="In place of the file's cluster: an address, a scheduler file or 'processes'.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace results that were edited, run by hand or by another batch.")
    ] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no report.html.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print errors only.")] = False,
) -> None:
    """Run the batch of analyses that a TOML file describes. A rerun skips what is finished and unchanged."""
    from kgica_dask.workflow.batch import run_batch

    given: dict[str, Any] = {"out": out, "seed": seed, "report": False if no_report else None, "workers": workers}
    given["cluster"] = cluster_settings(scheduler, workers) if scheduler else None
    changes = {name: value for name, value in given.items() if value is not None}
    with messages(quiet, times=not dry_run) as progress:
        if dry_run:
            from kgica_dask.workflow.plan import plan_batch

            plan = plan_batch(description, overwrite=overwrite, **changes)
            typer.echo(plan.text())
            raise typer.Exit(2 if plan.problems else 0)
        statuses = run_batch(description, overwrite=overwrite, progress=progress, **changes).values()
    counts = Counter(status.state for status in statuses)
    log.info("%d finished, %d failed.", counts["finished"], counts["failed"])
    if counts["failed"]:
        raise typer.Exit(2 if all(status.bad_input for status in statuses if status.state == "failed") else 1)


@app.command()
def status(folder: Annotated[str, typer.Argument(metavar="DIR", help="An output folder, or a batch's.")]) -> None:
    """Say what is finished, running, failed or damaged. Exits with 0 only if all is finished."""
    from kgica_dask.workflow.batch import read_status

    with messages(quiet=False):
        statuses = read_status(folder)
    width = max(map(len, statuses))
    for name, each in statuses.items():
        typer.echo(f"{name:{width}}  {each.state:11}  {each.detail}".rstrip())
    if any(each.state != "finished" for each in statuses.values()):
        raise typer.Exit(1)

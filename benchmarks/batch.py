"""A batch of many small analyses on two processes: its time, and how busy it keeps the workers.

python -m benchmarks.batch [--against CHECKOUT] [--datasets 30] [--no-report]

With --against, the code in that folder runs the same batch in the same run.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import header, row, time_process
from kgica_dask.simulate.expression import simulate_expression

POOLS = 3
# Loaded by each worker, whatever the code under test. It adds up the time between each task's start and end.
_METER = """
import os, time
from distributed import WorkerPlugin

class Meter(WorkerPlugin):
    def setup(self, worker):
        self.started = {}
        self.log = open(os.path.join(os.environ["METER"], str(os.getpid())), "a", buffering=1)

    def transition(self, key, start, finish, **_):
        if finish == "executing":
            self.started[key] = time.time()
        elif start == "executing" and key in self.started:
            print(self.started.pop(key), time.time(), file=self.log)

async def dask_setup(worker):
    await worker.plugin_add(Meter(), name="meter")
"""


def write_batch(folder: Path, n_datasets: int, report: bool) -> Path:
    lines = ['out = "out"', f"report = {str(report).lower()}", "[cluster]", 'kind = "processes"', "workers = 2"]
    lines += [f'options.preload = ["{folder}/meter.py"]', "[datasets]"]
    (folder / "meter.py").write_text(_METER)
    planted = simulate_expression(3000, 16, seed=0)
    for number in range(n_datasets):
        matrix = simulate_expression(3000, 16, seed=number).expression
        matrix.to_pandas().to_csv(folder / f"study{number}.tsv", sep="\t", float_format="%.4f")
        lines.append(f'study{number} = "study{number}.tsv"')
    lines.append("[pools]")
    for number in range(POOLS):
        (folder / f"pool{number}.txt").write_text("\n".join(planted.modules[number][:40]))
        lines.append(f'pool{number} = "pool{number}.txt"')
    (folder / "batch.toml").write_text("\n".join([*lines, "[[rank]]", ""]))
    return folder / "batch.toml"


def measure(batch: Path, checkout: Path, name: str) -> float:
    meter = batch.parent / f"meter-{name}"
    meter.mkdir()
    env = {"PYTHONPATH": str(checkout), "METER": str(meter)}
    command = [sys.executable, "-P", "-m", "kgica_dask", "run", batch, "--quiet", "--out", batch.parent / name]
    seconds = time_process(*command, env=env).seconds
    spans = [[*map(float, line.split())] for file in meter.iterdir() for line in file.read_text().splitlines()]
    busy = sum(end - start for start, end in spans) / 2
    first_to_last = max(end for _, end in spans) - min(start for start, _ in spans)
    row(name, seconds, f"{busy / seconds:.0%}", f"{busy / first_to_last:.0%}")
    return seconds


def warm(batch: Path, checkout: Path) -> None:
    """Fill numba's cache."""
    with TemporaryDirectory() as out:
        arguments = ["rank", "study0.tsv", "--known", "pool0.txt", "--out", out, "--quiet", "--no-report"]
        command = [sys.executable, "-P", "-m", "kgica_dask", *arguments]
        subprocess.run(command, cwd=batch.parent, env=os.environ | {"PYTHONPATH": str(checkout)}, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--datasets", type=int, default=30)
    parser.add_argument("--no-report", action="store_true")
    options = parser.parse_args()
    checkouts = {"this": Path(__file__).parents[1]} | ({"other": options.against.resolve()} if options.against else {})
    with TemporaryDirectory() as scratch:
        batch = write_batch(Path(scratch), options.datasets, not options.no_report)
        header("Code", "Seconds", "Workers busy, of the whole command", "From the first task to the last")
        seconds = {}
        for name, checkout in checkouts.items():
            warm(batch, checkout)
            seconds[name] = measure(batch, checkout, name)
        if options.against:
            print(f"\nThis code is {seconds['other'] / seconds['this']:.2f} times as fast.")


if __name__ == "__main__":
    main()

"""The default `kgica rank` on more and more simulated rows, and on the most beside another copy of the source.

python -m benchmarks.rows [FOLDER]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import header, row, time_process
from kgica_dask.simulate.expression import simulate_expression

ROWS = (20_000, 50_000, 100_000, 200_000)
SAMPLES = 24
WARM_UP_ROWS = 2000
HERE = Path(__file__).parents[1]


def simulate(n_rows: int, scratch: Path) -> Path:
    folder = scratch / str(n_rows)
    folder.mkdir()
    simulation = simulate_expression(n_rows, SAMPLES, module_size=300, n_known=100, signal=0.7)
    simulation.expression.to_pandas().to_csv(folder / "expression.tsv", sep="\t", float_format="%.4f")
    (folder / "known.txt").write_text("\n".join(simulation.known))
    return folder


def rank(source: Path, inputs: Path) -> tuple[float, float, float, str]:
    """Seconds, CPU seconds, peak memory and held-out AUC."""
    out = Path(tempfile.mkdtemp(dir=inputs))
    command = ["rank", inputs / "expression.tsv", "--known", inputs / "known.txt", "--out", out, "--quiet"]
    timing = time_process(sys.executable, "-P", "-m", "kgica_dask", *command, env={"PYTHONPATH": str(source)})
    auc = json.loads((out / "summary.json").read_text())["auc"]
    return timing.seconds, timing.cpu_seconds, timing.peak_mb, f"{auc:.4f}"


def main(other: Path | None) -> None:
    header("Rows", "Source", "Seconds", "CPU seconds", "Peak MB", "Held-out AUC")
    with tempfile.TemporaryDirectory() as folder:
        # A first run compiles the kernels.
        small = simulate(WARM_UP_ROWS, Path(folder))
        rank(HERE, small)
        for n_rows in ROWS:
            inputs = simulate(n_rows, Path(folder))
            ours = rank(HERE, inputs)
            row(f"{n_rows:,}", "ours", *ours)
        if other:
            rank(other, small)
            theirs = rank(other, inputs)
            row(f"{ROWS[-1]:,}", "theirs", *theirs)
            print(f"\nOurs is {theirs[0] / ours[0]:.2f} times as fast.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)

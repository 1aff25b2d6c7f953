"""The dry run's estimates beside the real run's peak memory and disk, on one thread.

python -m benchmarks.dry_run [BATCH.toml...]    Default: simulated inputs, one analysis at a time.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import KGICA, header, row, time_process
from kgica_dask.simulate.studies import simulate_studies
from kgica_dask.workflow.plan import plan_batch

_ONE = 'datasets.one = "studies/study1.tsv"\n'
BATCHES = {
    "rank": _ONE + 'pools.p = "known.txt"\n[[rank]]',
    "modes": _ONE + "[[modes]]",
    "index": '[index.all]\nstudies = "studies"',
}


def write_batches(folder: Path) -> list[Path]:
    truth = simulate_studies(3, 20_000, 24)
    (folder / "studies").mkdir()
    for name, matrix in truth:
        matrix.to_pandas().to_csv(folder / f"studies/{name}.tsv", sep="\t", float_format="%.3f")
    (folder / "known.txt").write_text("\n".join(truth.known))
    for name, text in BATCHES.items():
        (folder / f"{name}.toml").write_text(f'out = "{name}"\ncheckpoints = "{name}/kept"\n{text}')
    return [folder / f"{name}.toml" for name in BATCHES]


def main() -> None:
    header("Batch", "Memory planned, MB", "Peak, MB", "Disk planned, MB", "Used, MB")
    with TemporaryDirectory() as scratch:
        for batch in [*map(Path, sys.argv[1:])] or write_batches(Path(scratch)):
            out = Path(scratch, batch.stem)
            plan = plan_batch(batch, out=out).table
            peak = time_process(*KGICA, "run", batch, "--out", out, "--workers", 1, "--quiet").peak_mb
            used = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
            row(batch.stem, plan["memory"].max() / 2**20, peak, plan["disk"].sum() / 2**20, used / 2**20)


if __name__ == "__main__":
    main()

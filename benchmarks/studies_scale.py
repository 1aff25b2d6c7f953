"""An index of many simulated studies of 8,000 genes x 24 samples: time and memory as their number grows.

    python -m benchmarks.studies_scale FOLDER [COUNT ...] [--only build|ask] [--restarts 10]

FOLDER keeps the studies and the indexes, and needs 3 GB for a thousand. Every step is a process of its own, on all
cores. Delete the indexes in it to time their building again.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import kgica_dask
from benchmarks.timing import KGICA, time_process
from kgica_dask.simulate.studies import SimulatedStudies, simulate_studies


def simulation(count: int) -> SimulatedStudies:
    """Each study measures 8,000 of 10,000 genes. The known genes' module varies in a tenth of them."""
    return simulate_studies(count, 10_000, 24, n_modules=40, n_known=40, n_relevant=count // 10, coverage=0.8)


def write_studies(folder: Path, truth: SimulatedStudies) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if len(list(folder.iterdir())) < len(truth.active):
        for name, study in truth:
            study.to_pandas().reset_index().to_parquet(folder / f"{name}.parquet")


def measured(*arguments: object) -> dict[str, float]:
    """Of one `kgica` command."""
    timing = time_process(*KGICA, *arguments, "--quiet")
    return {"seconds": timing.seconds, "cpu_seconds": timing.cpu_seconds, "peak_mb": timing.peak_mb}


def time_score(path: Path, truth: SimulatedStudies) -> dict[str, float]:
    started = time.perf_counter()
    index = kgica_dask.open_index(path)
    times = [time.perf_counter()]
    for _ in range(6):
        scores = index.score(truth.known)
        times.append(time.perf_counter())
    top = scores.drop(truth.known).nlargest(len(truth.hidden)).index
    return {
        "open_seconds": times[0] - started,
        "first_seconds": times[1] - times[0],
        "seconds": float(np.median(np.diff(times[1:]))),
        "hidden_at_top": float(top.isin(truth.hidden).mean()),
    }


def show(step: str, count: int, figures: dict[str, float]) -> None:
    print(json.dumps({"step": step, "studies": count} | {k: round(v, 3) for k, v in figures.items()}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("counts", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--only", choices=["build", "ask"])
    parser.add_argument("--restarts", type=int, default=10, help="Fewer make each study quicker, and no smaller.")
    asked = parser.parse_args()
    for count in asked.counts:
        truth, folder = simulation(count), asked.folder / str(count)
        index, known = folder / "index.zarr", folder / "known.txt"
        if asked.only != "ask":
            write_studies(folder / "studies", truth)
            show("index", count, measured("index", folder / "studies", "--out", index, "--restarts", asked.restarts))
        if asked.only != "build":
            known.write_text("\n".join(truth.known))
            show("rank", count, measured("rank", index, "--known", known, "--out", folder / "rank", "--overwrite"))
            show("score", count, time_score(index, truth))


if __name__ == "__main__":
    main()

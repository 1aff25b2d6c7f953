"""Ranking 100,000 single cells, beside Scanpy's normalisation and PCA: python -m benchmarks.cells FOLDER [STEP]...

The steps are `write`, `rank` and `scanpy`; all by default. Scanpy must be installed for the last.
The reduction was developed on the simulation's seed 0, so this uses another.
"""

import sys
from pathlib import Path

import pandas as pd

from benchmarks.timing import KGICA, header, row, time_process

CELLS, GENES, KNOWN = 100_000, 20_000, 15
SCANPY = """
import sys, scanpy
data = scanpy.read_h5ad(sys.argv[1])
scanpy.pp.normalize_total(data, target_sum=1e4)
scanpy.pp.log1p(data)
scanpy.pp.pca(data, n_comps=200)
"""


def write(folder: Path) -> None:
    from anndata import AnnData

    from kgica_dask.simulate.cells import simulate_cells

    made = simulate_cells(CELLS, GENES, seed=1)
    print(f"{made.counts.nnz / (CELLS * GENES):.1%} of the values are not 0.")
    folder.mkdir(parents=True, exist_ok=True)
    AnnData(made.counts, made.cells, made.genes).write_h5ad(folder / "cells.h5ad")
    (folder / "known.txt").write_text("\n".join(made.programme[:KNOWN]))
    (folder / "hidden.txt").write_text("\n".join(made.programme[KNOWN:]))


def rank(folder: Path) -> None:
    options = ["--known", folder / "known.txt", "--out", folder / "ranked", "--overwrite"]
    timing = time_process(*KGICA, "rank", folder / "cells.h5ad", *options)
    top = set(pd.read_csv(folder / "ranked/ranking.tsv", sep="\t")["gene"][:100])
    hidden = (folder / "hidden.txt").read_text().split()
    found = f"{len(top.intersection(hidden))} of {len(hidden)}"
    row("kgica rank", timing.seconds, timing.cpu_seconds, timing.peak_mb, found)


def scanpy(folder: Path) -> None:
    timing = time_process(sys.executable, "-c", SCANPY, folder / "cells.h5ad")
    row("Scanpy: normalise, log, 200 components", timing.seconds, timing.cpu_seconds, timing.peak_mb, "")


if __name__ == "__main__":
    header("Program", "Seconds", "CPU seconds", "Peak MB", "Hidden genes in the top 100")
    for step in sys.argv[2:] or ["write", "rank", "scanpy"]:
        {"write": write, "rank": rank, "scanpy": scanpy}[step](Path(sys.argv[1]))

"""Importing text beside pandas.read_csv, and reading everyday files: python -m benchmarks.importing"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import KGICA, header, row, time_call, time_process
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings

GENES, SAMPLES = 54_675, 2_000
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1], sep='\\t', index_col=0)"


def write_matrix(path: Path, genes: int, samples: int) -> None:
    """Log intensities with four decimals. Digits are laid out as bytes, because formatting would take minutes."""
    rng = np.random.default_rng(0)
    digits = np.array([f"\t{value / 1e4:.4f}" for value in range(160_000)], dtype="S8")
    with path.open("wb") as file:
        file.write("\t".join(["gene", *(f"s{at}" for at in range(samples))]).encode() + b"\n")
        for gene in range(genes):
            values = np.clip(rng.normal(rng.uniform(3, 12), 0.7, samples) * 1e4, 0, 159_999).astype(int)
            file.write(b"%d_at" % gene + digits[values].tobytes().replace(b"\0", b"") + b"\n")


def imports(folder: Path) -> None:
    header("Matrix", "Text, MB", "Reader", "Seconds", "CPU seconds", "Peak MB", "Times as fast as pandas")
    for genes in (GENES // 10, GENES // 2, GENES):
        text = folder / "matrix.tsv"
        write_matrix(text, genes, SAMPLES)
        ours = time_process(*KGICA, "import", text, folder / f"{genes}.zarr", "--quiet")
        peer = time_process(sys.executable, "-c", PANDAS, text)
        for name, timing in (("kgica import", ours), ("pandas.read_csv alone", peer)):
            figures = (timing.seconds, timing.cpu_seconds, timing.peak_mb, peer.seconds / timing.seconds)
            row(f"{genes:,} x {SAMPLES:,}", text.stat().st_size / 1e6, name, *figures)


def everyday_files(data: Path) -> None:
    header("File", "Read and prepare, s", "read_csv alone, s")
    for name in ("yeast/spellman.tsv", "human/GSE20986_series_matrix.txt.gz", "human/GSE197067_tcell_counts.tsv.gz"):
        ours = time_call(partial(prepare_expression, data / name, InputSettings()), 3)
        peer = time_call(partial(pd.read_csv, data / name, sep="\t", index_col=0, comment="!"), 3)
        row(name, ours.seconds, peer.seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        imports(Path(scratch))
    if "KGICA_DATA" in os.environ:
        everyday_files(Path(os.environ["KGICA_DATA"]))

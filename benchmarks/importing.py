"""Importing text beside pandas.read_csv, and reading everyday files: python -m benchmarks.importing [parsers]"""

import io
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.timing import KGICA, header, row, time_call, time_process
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.reading.blocks import parse_block, read_blocks
from kgica_dask.reading.cells import MISSING
from kgica_dask.reading.text import read_text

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


def parse_with_arrow(text: bytes, width: int) -> object:
    """The least that Arrow must do for the same result, on one thread."""
    types = {f"f{at}": pa.float64() if at else pa.string() for at in range(width)}
    table = pa.csv.read_csv(
        pa.BufferReader(text),
        pa.csv.ReadOptions(column_names=list(types), use_threads=False, block_size=2**23),
        pa.csv.ParseOptions(delimiter="\t"),
        pa.csv.ConvertOptions(column_types=types, null_values=sorted(MISSING)),
    )
    batches = table.drop_columns("f0").to_batches()
    return table["f0"].to_numpy(), [np.asarray(each.to_tensor(null_to_nan=True), np.float32) for each in batches]


def parsers(data: Path) -> None:
    """CPU seconds of the compiled parser and of Arrow's, on every compressed table of the public data."""
    found = []
    for path in sorted(data.glob("**/*.tsv.gz")):
        text = read_text(path)
        layout = read_blocks(io.StringIO(text), InputSettings(), path.name, np.float32)[0]
        body = text.partition("\n")[2].encode()
        ours = time_call(partial(parse_block, body, range(body.count(b"\n")), layout, "\t", np.float32), 3)
        peer = time_call(partial(parse_with_arrow, body, layout.width), 3)
        found.append((len(layout.samples), ours.cpu_seconds, peer.cpu_seconds))
    times = pd.DataFrame(found, columns=["samples", "ours", "arrow"])
    header("Samples", "Files", "Compiled, s", "Arrow, s", "Times as fast")
    for name, part in (
        ("Under 50", times[times["samples"] < 50]),
        ("More", times[times["samples"] >= 50]),
        ("All", times),
    ):
        row(name, len(part), part["ours"].sum(), part["arrow"].sum(), part["arrow"].sum() / part["ours"].sum())


if __name__ == "__main__":
    if sys.argv[1:] != ["parsers"]:
        with tempfile.TemporaryDirectory() as scratch:
            imports(Path(scratch))
    if "KGICA_DATA" in os.environ:
        parsers(Path(os.environ["KGICA_DATA"]))
        everyday_files(Path(os.environ["KGICA_DATA"]))

"""Whole `kgica screen` processes beside the extra-trees peer, on all cores.

    python -m benchmarks.screen

The peer fits a forest for each of ten folds. It is timed on one fold of three sets for each core,
and its start-up is not counted.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks import ranking_peers as peers
from benchmarks.timing import KGICA, data_folder, header, row, time_call, time_process

N_SETS = 1000


def compare(name: str, matrix: Path, table: pd.DataFrame, gene_sets: Path, out: Path) -> None:
    pools, x = list(peers.read_pools(table, gene_sets).values()), peers.centre(table)
    sample = pools[: 3 * (os.cpu_count() or 1)]

    def first_folds(ranker: peers.Ranker) -> None:
        splits = [(np.delete(pool, np.s_[::10]), pool[::10]) for pool in sample]
        Parallel(n_jobs=-1)(delayed(peers.held_out_auc)(ranker, x, *split) for split in splits)

    first_folds(peers.variance)
    theirs = 10 * time_call(lambda: first_folds(peers.forest)).seconds / len(sample)
    options = ["--gene-sets", gene_sets, "--min-size", peers.SMALLEST_POOL, "--out", out, "--no-report", "--quiet"]
    ours = time_process(*KGICA, "screen", matrix, *options)
    each = ours.seconds / len(pd.read_csv(out / "gene_sets.tsv", sep="\t"))
    row(name, ours.seconds, each, theirs, theirs / each, ours.peak_mb)


def write_probe_sets(data: Path, path: Path) -> None:
    """Random parts of the Hallmark sets, as probes. Most carry signal, which costs the test most."""
    rng = np.random.default_rng(0)
    symbols = pd.read_csv(data / "human/GPL570_probe_to_symbol.tsv", sep="\t", index_col=0).iloc[:, 0]
    lines = (data / "human/hallmark.gmt").read_text().splitlines()
    parents = [symbols.index[symbols.isin(line.split("\t")[2:])] for line in lines]
    parents = [probes for probes in parents if len(probes) >= 200]
    parts = [rng.choice(parents[i % len(parents)], rng.integers(50, 201), replace=False) for i in range(N_SETS)]
    path.write_text("".join("\t".join([f"set{i}", "", *probes]) + "\n" for i, probes in enumerate(parts)))


def main() -> None:
    data = data_folder()
    header("Screen", "Seconds", "Seconds per set", "Extra-trees, seconds per set", "Times faster", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name, matrix, gene_sets in (
            ("Yeast, 24 GO sets", "yeast/spellman.tsv", "yeast/go_pools.gmt"),
            ("Hypoxia, 42 Hallmark sets", "human/GSE18494_hypoxia.tsv", "human/hallmark.gmt"),
        ):
            table = pd.read_csv(data / matrix, sep="\t", index_col=0)
            compare(name, data / matrix, table, data / gene_sets, scratch / name)
        matrix_path = data / "human/GSE20986_series_matrix.txt.gz"
        table = pd.read_csv(matrix_path, sep="\t", index_col=0, comment="!")
        write_probe_sets(data, scratch / "sets.gmt")
        compare(f"54,675 probes, {N_SETS:,} sets", matrix_path, table, scratch / "sets.gmt", scratch / "genome")


if __name__ == "__main__":
    main()

"""An index of the public studies beside its peers: quality, noise, calibration and speed.

    python -m benchmarks.studies FOLDER [quality] [noise] [null] [speed] [--peers spell seek logistic forest]

FOLDER keeps the indexes between runs. Every third gene set played no part in choosing the score's constants.
"""

import argparse
import copy
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import kgica_dask
from benchmarks.compendium_peers import FOLDS, PEERS, Benchmark
from benchmarks.timing import data_folder, header, row, time_call
from kgica_dask.compendium.source import Compendium
from kgica_dask.execution.graph import Graph
from kgica_dask.ranking.significance import as_high, null_aucs, null_model, tested_auc

SETS = {"yeast": "yeast/go_pools.gmt", "human": "compendium/human_sets.gmt"}
LISTS, DRAWS = 200, 99


def files_of(organism):
    return sorted((data_folder() / "compendium" / organism).glob("*.tsv*"))


def benchmark_of(organism):
    return Benchmark(files_of(organism), data_folder() / SETS[organism])


def index_of(organism, folder):
    return kgica_dask.build_index(files_of(organism), folder / f"{organism}.zarr")


def ranker_of(index, benchmark):
    """Through `score`. A gene that the index lacks, because it never varies, scores 0."""
    places = index.genes.get_indexer(benchmark.genes)
    return lambda known: np.append(index.score(list(benchmark.genes[known])).to_numpy(), 0)[places]


def quality(folder, peers):
    header("Studies", "Ranker", "AUC", "Recall", "Sets tuned on", "Sets kept aside")
    for organism in SETS:
        benchmark = benchmark_of(organism)
        parts = [copy.copy(benchmark), copy.copy(benchmark)]
        for part, is_aside in zip(parts, (False, True), strict=True):
            part.splits = [split for at, split in enumerate(benchmark.splits) if (at // FOLDS % 3 == 2) == is_aside]
        rankers = {"index": ranker_of(index_of(organism, folder), benchmark)}
        for name, ranker in (rankers | {name: PEERS[name](benchmark) for name in peers}).items():
            whole = benchmark.evaluate(ranker)
            apart = ["{auc:.3f}, {recall:.3f}".format_map(part.evaluate(ranker)) for part in parts]
            row(organism, name, whole["auc"], whole["recall"], *apart)


def noise(folder, _):
    """Each real study gets a twin with its genes and its size, and Gaussian noise for values."""
    header("Studies", "AUC, recall", "With as many of noise", "Their mean reliability")
    for organism in SETS:
        benchmark, rng = benchmark_of(organism), np.random.default_rng(0)
        studies = {file.name: file for file in files_of(organism)}
        for file in files_of(organism):
            real = pd.read_csv(file, sep="\t", index_col=0)
            studies[f"noise {file.name}"] = pd.DataFrame(rng.normal(8, 1, real.shape), real.index, real.columns)
        plain, path = index_of(organism, folder), folder / f"{organism}_noise.zarr"
        if not path.exists():  # The real studies' entries are the same.
            shutil.copytree(folder / f"{organism}.zarr", path)
        noisy = kgica_dask.build_index(studies, path)
        figures = [benchmark.evaluate(ranker_of(index, benchmark)) for index in (plain, noisy)]
        reliability = noisy.studies["reliability"].filter(like="noise").mean()
        row(organism, *("{auc:.3f}, {recall:.3f}".format_map(each) for each in figures), float(reliability))


def null(folder, _):
    header("Studies", f"{LISTS} lists of 20 to 100 genes", "Mean AUC", "Share with p < 0.05")
    for organism in SETS:
        source = Compendium(index_of(organism, folder), Graph(), 0, {})
        model, rng = source.graph.compute(null_model(source), "Strata"), np.random.default_rng(1)
        for name, power in {"at random": 0, "biased to widely measured genes": 4}.items():
            chances = source.n_studies**power / np.sum(source.n_studies**power)
            lists = [np.sort(rng.choice(source.groups, rng.integers(20, 101), False, chances)) for _ in range(LISTS)]
            aucs = [tested_auc(model, rows) for rows in lists]
            hits = [
                as_high(auc, null_aucs(model, rows, range(DRAWS))).sum() for auc, rows in zip(aucs, lists, strict=True)
            ]
            # With 99 draws, p can be 0.05 itself. Counting that makes 5% the share to expect.
            row(organism, name, float(np.mean(aucs)), f"{np.mean((np.array(hits) + 1) / (DRAWS + 1) <= 0.05):.1%}")


def speed(*_):
    files, benchmark = files_of("human"), benchmark_of("human")
    benchmark.splits = benchmark.splits[::9]
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(temporary, "index.zarr")
        first = time_call(lambda: kgica_dask.build_index(files[:-1], path))
        added = time_call(lambda: kgica_dask.build_index(files, path))
        size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
        rankers = {"index": ranker_of(kgica_dask.open_index(path), benchmark)}
    header("Human studies", "Figure")
    row(f"Building {len(files) - 1}, seconds (CPU)", f"{first.seconds:.1f} ({first.cpu_seconds:.1f})")
    row("Adding one more", f"{added.seconds:.1f} ({added.cpu_seconds:.1f})")
    row("Ratio", added.seconds / first.seconds)
    row("MB a study on disk", size / len(files) / 1e6)
    for name, ranker in (rankers | {name: PEERS[name](benchmark) for name in ("spell", "seek")}).items():
        ranker(benchmark.splits[0][0])
        row(f"Milliseconds a list, {name}", 1000 * benchmark.evaluate(ranker)["seconds"])


def main():
    parts = {part.__name__: part for part in (quality, noise, null, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peers", nargs="*", default=["spell", "seek"], choices=list(PEERS))
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in asked.parts:
        parts[name](asked.folder, asked.peers)


if __name__ == "__main__":
    main()

"""What the suite compares each feature with: seconds for the same job, with every core put to perfect use.

Slow peers are timed on one core, on a part of the job that repeats, and scaled up. Start-up is not counted.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import diagnosis_script, ranking_peers, sklearn_protocol
from benchmarks.motifs import moods_seconds, numpy_loop
from benchmarks.suite_inputs import Size
from benchmarks.timecourse import refit_p
from benchmarks.timing import time_call
from kgica_dask import open_result
from kgica_dask.motifs.matrices import read_matrices
from kgica_dask.motifs.promoters import read_promoters

CORES = os.cpu_count() or 1


@cache
def _matrix(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(folder / "expression.tsv", sep="\t", index_col=0)
    return ranking_peers.centre(table), np.flatnonzero(table.index.isin((folder / "known.txt").read_text().split()))


@cache
def _protocol(folder: Path, components: int, max_clusters: int, splits: int) -> float:
    """The script's 10 restarts and 100 outer folds, from three cluster counts of one restart."""
    x, known = _matrix(folder)
    counts = sorted({round(each) for each in np.linspace(0.5, max_clusters + 0.49, 7)[1::2]})
    fits = time_call(lambda: [sklearn_protocol.decompose(x, count, components, 0) for count in counts])
    train, test = np.split(known, [len(known) * 9 // 10])
    fold = time_call(lambda: sklearn_protocol.held_out_auc(fits.value[-1], train, test, known), 5)
    return 10 * max_clusters * (fits.seconds / len(counts) + 100 * splits * fold.seconds) / CORES


def protocol(size: Size, folder: Path) -> float:
    return _protocol(folder, size.options.get("components", 5), size.options.get("max_clusters", 10), 11)


def single_ica(_size: Size, folder: Path) -> float:
    return _protocol(folder, 5, 1, 1)


@cache
def _forest(folder: Path) -> float:
    x, known = _matrix(folder)
    return time_call(lambda: ranking_peers.held_out_auc(ranking_peers.forest, x, known[10:], known[:10])).seconds


def forests(_size: Size, folder: Path) -> float:
    """Ten folds, once, where ours repeats them ten times."""
    return 10 * _forest(folder) / CORES


def forests_by_set(size: Size, folder: Path) -> float:
    return size.sets * forests(size, folder)


def read_csv(_size: Size, folder: Path) -> float:
    return time_call(lambda: pd.read_csv(folder / "expression.tsv", sep="\t", index_col=0), 2).seconds


def moods(size: Size, folder: Path) -> float:
    sequences = dict(list(read_promoters(folder / "promoters.fa")[0].items())[:2000])
    matrices = {each.id: each.frequencies for each in read_matrices(folder / "matrices.jaspar")}
    return moods_seconds(sequences, matrices) * size.genes / len(sequences) / CORES


def numpy_draws(size: Size, folder: Path) -> float:
    scores = np.random.default_rng(0).poisson(1, (size.genes, size.motifs)).astype(np.float32)
    result = open_result(folder / "enrich")
    draws, sizes = result.attrs["summary"]["permutations"], result["size"].values
    return time_call(lambda: numpy_loop(scores, 200, sizes)).seconds * draws / 200 / CORES


def lstsq(size: Size, folder: Path) -> float:
    result = open_result(folder / "timecourse").attrs
    basis = np.linalg.qr(np.vander(np.arange(size.samples) % 6, result["summary"]["dimension"] + 1, increasing=True))[0]
    seconds = time_call(lambda: refit_p(_matrix(folder)[0], basis[:, :1], basis, 10)).seconds
    return seconds * result["settings"]["bootstraps"] / 10 / CORES


def scripted_diagnosis(_size: Size, folder: Path) -> float:
    values = diagnosis_script.default_values(pd.read_csv(folder / "tumours.tsv", sep="\t", index_col=0).to_numpy().T)
    labels = pd.read_csv(folder / "labels.tsv", sep="\t")["label"].factorize()[0]
    return 1000 * time_call(lambda: diagnosis_script.shuffled_accuracy(values, labels, 0, False)).seconds / CORES

"""The known genes and their folds, which every method shares."""

from functools import lru_cache
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from kgica_dask.errors import InputError
from kgica_dask.numeric.arrays import Doubles, Integers
from kgica_dask.numeric.random import stream

SCORES_PER_STEP = 2_000_000
"""Folds are scored in batches of about this many scores, which bounds the memory."""
FEWEST_FOR_PRECISION = 5
"""With fewer known genes, intervals and lifts would be false precision, and are left out."""


class Pool(TypedDict):
    rows: Integers
    """The known genes' rows."""
    genes: Integers
    """For each known row, the number of its gene: probes of one gene share it."""
    weights: NDArray[np.float64]
    """Each known row's share of an AUC. They sum to 1, and every gene has the same total."""
    background: NDArray[np.bool_]
    """For every row of the matrix, whether it is outside the pool."""
    folds: Integers
    """(repeat, known row): the fold in which the row is held out."""


def make_pool(rows: Integers, groups: Integers, n_folds: int, repeats: int, seed: int) -> Pool:
    distinct, genes = np.unique(groups[rows], return_inverse=True)
    if len(rows) == len(groups):
        raise InputError("Every gene of the matrix is a known gene, so there is nothing to compare them with.")
    background = np.ones(len(groups), np.bool_)
    background[rows] = False
    folds = gene_folds(len(distinct), n_folds, repeats, seed).take(genes, axis=1)
    return Pool(rows=rows, genes=genes, weights=row_weights(genes), background=background, folds=folds)


@lru_cache(maxsize=256)
def gene_folds(n_genes: int, n_folds: int, repeats: int, seed: int) -> Integers:
    """As (repeat, gene): the fold in which the gene is held out. With few genes, each is a fold of its own."""
    return np.array([deal(np.arange(n_genes), n_folds, stream(seed, "folds", repeat)) for repeat in range(repeats)])


def count_genes(pool: Pool) -> int:
    return int(pool["genes"].max()) + 1


def row_weights(groups: Integers) -> Doubles:
    """Each row's share of a mean in which every gene counts once, however many probes it has."""
    _, genes, probes = np.unique(groups, return_inverse=True, return_counts=True)
    return 1 / (probes[genes] * len(probes))


def independent_rows(rows: Integers, groups: Integers, pool: Pool) -> Integers:
    """The rows of a test list that are not known genes."""
    rows = rows[~np.isin(groups[rows], groups[pool["rows"]])]
    if not len(rows):
        raise InputError("Every test gene is also a known gene, so the test would not be independent.")
    if len(rows) == pool["background"].sum():
        raise InputError("Every gene is a known gene or a test gene, so there is nothing to compare them with.")
    return rows


def deal(genes: Integers, n_folds: int, rng: np.random.Generator) -> Integers:
    """A random fold for each row, with the rows of one gene together."""
    distinct, position = np.unique(genes, return_inverse=True)
    return rng.permutation(len(distinct))[position] % n_folds


def nested_splits(pool: Pool, repeats: range, seed: int) -> Integers:
    """(repeat, 1 + outer fold, known row): the outer folds, then the inner folds of each, with -1 for held-out rows."""
    n_folds = int(pool["folds"].max()) + 1
    splits = np.full((len(repeats), 1 + n_folds, len(pool["rows"])), -1)
    for split, repeat in zip(splits, repeats, strict=True):
        split[0], rng = pool["folds"][repeat], stream(seed, "inner folds", repeat)
        for fold in range(n_folds):
            training = split[0] != fold
            split[1 + fold, training] = deal(pool["genes"][training], n_folds, rng)
    return splits

"""How often the pool test calls lists that share nothing but a technical trait.

    python -m benchmarks.pool_test [MATRICES]

Each matrix is noise, 4,000 genes by 24 samples. A gene's chance of being listed depends on its traits alone.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.timing import header, row
from kgica_dask import screen_gene_sets

N_GENES, N_SAMPLES, N_LISTS = 4000, 24, 200
EXTREME_SIZES, EXTREME_MATRICES = (10, 20, 40, 100, 300), 40


class Condition(NamedTuple):
    values: np.ndarray
    chance: np.ndarray
    traits: dict[str, np.ndarray] | None = None


def noise(rng: np.random.Generator) -> np.ndarray:
    level = rng.normal(8, 1.5, (N_GENES, 1))
    return level + np.exp(rng.normal(-1, 0.4, level.shape)) * rng.standard_normal((N_GENES, N_SAMPLES))


def missing_cells(rng: np.random.Generator) -> Condition:
    share = rng.beta(0.5, 2.5, N_GENES).clip(max=0.75)
    values = np.where(rng.random((N_GENES, N_SAMPLES)) < share[:, None], np.nan, noise(rng))
    return Condition(values, np.exp(share / share.std()))


def missing_block(rng: np.random.Generator) -> Condition:
    """Three platforms. Two lack a fifth of the genes each, and lists favour those that the first lacks."""
    values, lacked = noise(rng), rng.integers(5, size=N_GENES)
    values[lacked == 0, :8] = np.nan
    values[lacked == 1, 8:16] = np.nan
    return Condition(values, np.where(lacked == 0, 10, 1))


def zero_counts(rng: np.random.Generator) -> Condition:
    depth = np.geomspace(0.1, 3, N_SAMPLES)
    mean = np.exp(rng.normal(3, 1.5, (N_GENES, 1))) * depth
    shape = np.exp(rng.normal(1.5, 0.7, (N_GENES, 1)))
    counts = rng.negative_binomial(shape, shape / (shape + mean))
    zeros = (counts == 0).mean(axis=1)
    return Condition(counts, np.exp(np.minimum(zeros, 0.3) / 0.1))


def biased(rng: np.random.Generator, n_biased: int) -> Condition:
    """Each sample has its own slope on the first traits, and lists favour high values. The table holds both."""
    traits = rng.standard_normal((N_GENES, 2))
    slopes = 0.15 * rng.standard_normal((n_biased, N_SAMPLES))
    table = {"gc": 0.45 + 0.07 * traits[:, 0], "length": np.exp(7.5 + 0.8 * traits[:, 1]).round()}
    return Condition(noise(rng) + traits[:, :n_biased] @ slopes, np.exp(0.7 * traits[:, :n_biased].sum(axis=1)), table)


CONDITIONS = {
    "Genes with missing cells": missing_cells,
    "A block that one platform lacks": missing_block,
    "Zero counts at uneven depth": zero_counts,
    "GC bias, with its table": lambda rng: biased(rng, 1),
    "GC and length bias, with their table": lambda rng: biased(rng, 2),
    "GC bias, without a table": lambda rng: biased(rng, 1)._replace(traits=None),
}


def false_calls(condition: Condition, rng: np.random.Generator, n_lists: int = N_LISTS) -> tuple[float, float]:
    """The lists' mean AUC, and their share with p < 0.05."""
    table = pd.DataFrame(condition.values).rename(index="G{}".format, columns="S{}".format)
    traits = condition.traits and pd.DataFrame(condition.traits, table.index)
    chance = condition.chance / condition.chance.sum()
    sizes = rng.integers(20, 150, n_lists)
    lists = {str(at): rng.choice(table.index, size, False, chance) for at, size in enumerate(sizes)}
    result = screen_gene_sets(table, lists, traits=traits, min_size=3, restarts=2, repeats=1, folds=3, permutations=199)
    return float(result["auc"].mean()), float((result["p_value"] < 0.05).mean())


def extreme_lists(values: np.ndarray, rng: np.random.Generator) -> dict[str, list[np.ndarray]]:
    """Lists of each size that are cut from the matrix's own order by variance."""
    spread = values.std(axis=1)
    falling = np.argsort(-spread)
    orders = {
        "The most variable genes": falling,
        "The least variable genes": falling[::-1],
        "The most variable of the brighter half": falling[values.mean(axis=1)[falling] > 8],
        "Both ends": np.column_stack([falling, falling[::-1]]).ravel(),
        "A band, from the 200th on": falling[200:],
    }
    lists = {name: [order[:size] for size in EXTREME_SIZES] for name, order in orders.items()}
    halves = [rng.choice(falling[: 2 * size], size, replace=False) for size in EXTREME_SIZES]
    return lists | {"Half of the most variable genes": halves}


def extreme_p_values(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each kind of extreme list, its p-values on one matrix of noise."""
    values = noise(rng)
    table, kinds = pd.DataFrame(values).rename(index="G{}".format, columns="S{}".format), extreme_lists(values, rng)
    lists = {f"{kind} {len(rows)}": table.index[rows] for kind, each in kinds.items() for rows in each}
    p_value = screen_gene_sets(table, lists, restarts=2, repeats=1, folds=3, permutations=199)["p_value"]
    return {kind: p_value.sel(gene_set=[f"{kind} {size}" for size in EXTREME_SIZES]).values for kind in kinds}


def main(matrices: str = "5") -> None:
    """The share of 200 lists has a standard error of 1.5 points, so each condition gets several matrices."""
    header(f"{N_LISTS} lists on each matrix that favour", "Mean AUC", "Share with p < 0.05", "By matrix")
    for number, (name, make) in enumerate(CONDITIONS.items()):
        streams = [np.random.default_rng([seed, number]) for seed in range(int(matrices))]
        aucs, shares = np.transpose([false_calls(make(rng), rng) for rng in streams])
        row(name, float(aucs.mean()), f"{shares.mean():.1%}", ", ".join(f"{share:.1%}" for share in shares))

    header("Lists of", "Share with p < 0.05", "p < 0.01")
    found = [extreme_p_values(np.random.default_rng([seed, len(CONDITIONS)])) for seed in range(EXTREME_MATRICES)]
    for kind in found[0]:
        p_values = np.concatenate([each[kind] for each in found])
        row(kind, f"{np.mean(p_values < 0.05):.1%}", f"{np.mean(p_values < 0.01):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])

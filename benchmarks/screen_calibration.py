"""Whether the p-values of a screen that shares its draws are as good as exact ones.

    python -m benchmarks.screen_calibration [lists] [tails] [calls]

lists: whole screens of lists without signal, by default and with `exact`.
tails: further random pools of each set stand in for the set, so a share t of them should get p <= t.
calls: the GO sets that are called by default and with `exact`.

The sharing was designed with the colon study at hand. The other matrices played no part.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.pool_test import noise
from benchmarks.shortlist import make_ready
from benchmarks.timing import data_folder, header, row
from kgica_dask import screen_gene_sets
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.ranking.shared_draws import bands_of, reach_of, shared_p
from kgica_dask.ranking.significance import BATCH, null_aucs

N_LISTS = 2000
SETS_BY_SIZE = {(10, 15): 500, (25, 50): 500, (200, 800): 60}
FURTHER_DRAWS = 400
LEVELS = (0.05, 0.01, 0.001)
STUDIES = {
    "Colon": "compendium/human/GSE4183_colon.tsv.gz",
    "Hypoxia": "human/GSE18494_hypoxia.tsv",
    "Yeast": "yeast/spellman.tsv",
}


def matrices() -> Iterator[tuple[str, pd.DataFrame]]:
    for name, path in STUDIES.items():
        yield name, pd.read_csv(data_folder() / path, sep="\t", index_col=0)
    yield "Noise", pd.DataFrame(noise(np.random.default_rng(0))).rename(index="G{}".format, columns="S{}".format)


def draw_list(table_spread: pd.Series, size: int, bias: float, rng: np.random.Generator) -> pd.Index:
    """A gene's chance of being listed grows `bias`-fold from the least variable gene to the most."""
    chance = bias ** table_spread.to_numpy()
    return table_spread.index[rng.choice(len(chance), size, False, chance / chance.sum())]


def spread_ranks(table: pd.DataFrame) -> pd.Series:
    return table.std(axis=1).dropna().rank(pct=True)


def lists() -> None:
    """Sizes are much like those of GO sets. Half of the lists are random, and half favour variable genes."""
    header("Matrix", "Lists", "Mean AUC", *(f"p <= {level}, exact" for level in LEVELS), "Called at q < 0.05, exact")
    for name, table in matrices():
        rng, spread = np.random.default_rng(1), spread_ranks(table)
        for kind, bias in (("random", 1), ("biased", 50)):
            sizes = (10 + rng.lognormal(2.6, 1.2, N_LISTS)).astype(int).clip(max=400)
            sets = {str(at): draw_list(spread, size, bias, rng) for at, size in enumerate(sizes)}
            both = [screen_gene_sets(table, sets, restarts=2, repeats=1, exact=exact) for exact in (False, True)]
            shares = [", ".join(f"{np.mean(each['p_value'].values <= level):.2%}" for each in both) for level in LEVELS]
            called = ", ".join(str(each.attrs["summary"]["n_significant"]) for each in both)
            row(name, kind, float(both[0]["auc"].mean()), *shares, called)


def tails() -> None:
    """Random and biased lists share each band, which is the hard case: their nulls differ most."""
    levels = (*LEVELS, 0.0001)
    header("Matrix", "Lists", "Exact draws", *(f"p <= {level}" for level in levels))
    for name, table in matrices():
        rng, spread = np.random.default_rng(2), spread_ranks(table)
        sizes = np.concatenate([rng.integers(*limits, count) for limits, count in SETS_BY_SIZE.items()])
        biases = np.resize([1, 50, 2500], len(sizes))
        ready = make_ready(table, [draw_list(spread, *each, rng) for each in zip(sizes, biases, strict=True)])
        aucs = np.array([null_aucs(ready.null, rows, range(BATCH + FURTHER_DRAWS)) for rows in ready.sets])
        p, bands = np.empty((len(sizes), FURTHER_DRAWS)), bands_of(sizes)
        for band in np.unique(bands):
            own = aucs[bands == band]
            p[bands == band] = shared_p(own[:, BATCH:].T, own[:, :BATCH]).T
        # A screen gives no approximated p below what the band reaches.
        p = np.maximum(p, 1 / (reach_of(bands, BATCH)[:, None] + 1))
        kinds = {"all": p, "random": p[biases == 1], "biased": p[biases == 50], "strongly biased": p[biases == 2500]}
        for kind, values in (kinds | {"200 genes or more": p[sizes >= 200]}).items():
            row(name, kind, f"{values.size:,}", *(f"{np.mean(values <= level):.3%}" for level in levels))


def calls() -> None:
    header("Matrix", "Sets", "Approximated", "Called", "Called with exact", "Called by both", "Largest exact p called")
    sets = read_gene_sets(data_folder() / "human/go_bp.gmt")
    for name in ("Colon", "Hypoxia"):
        shared, exact = (screen_gene_sets(data_folder() / STUDIES[name], sets, exact=each) for each in (False, True))
        exact = exact.sel(gene_set=shared["gene_set"])
        ours, theirs = shared["q_value"].values < 0.05, exact["q_value"].values < 0.05
        counts = [shared["approximated"].values.sum(), ours.sum(), theirs.sum(), (ours & theirs).sum()]
        row(name, len(ours), *counts, float(exact["p_value"].values[ours].max(initial=0)))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["lists", "tails", "calls"]:
        {"lists": lists, "tails": tails, "calls": calls}[part]()

"""The shortlist's error rate and lift, the splitting of lists, and the ranking from very few genes.

    python -m benchmarks.shortlist [planted] [contrast] [tuning] [held-out]

The compendium's studies take turns by name: one half served to choose constants, and the other played no part.
Each study is decomposed once, with default settings, and then serves all its lists.
"""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.timing import data_folder, header, row
from kgica_dask import rank_genes
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.ranking.consensus import pool_scores
from kgica_dask.ranking.judgement import judge_pool
from kgica_dask.ranking.pool import make_pool
from kgica_dask.ranking.significance import Null, compare, null_aucs, null_model
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.study import Study

FDR, DRAWS = 0.1, 199
Figures = dict[Any, list[Any]]


class Ready(NamedTuple):
    null: Null
    x: np.ndarray
    freedom: int
    sets: list[np.ndarray]

    def test(self, rows: np.ndarray) -> xr.Dataset:
        return compare(self.null, rows, null_aucs(self.null, rows, range(DRAWS)))

    def judge(self, rows: np.ndarray) -> xr.Dataset:
        pool = make_pool(np.sort(rows), self.null.affinity.groups, 2, 1, 0)
        return judge_pool(self.null, self.x, np.array(self.freedom), pool, self.test(pool["rows"]), None, FDR)


def make_ready(matrix: Any, sets: list[list[str]]) -> Ready:
    settings = DecompositionSettings()
    prepared = prepare_expression(matrix, settings)
    study = Study(prepared, settings, Graph())
    null = study.graph.compute(null_model(study), "Decomposing")
    return Ready(null, study.profiles.x, study.freedom, [prepared.index.match(genes).rows for genes in sets])


def planted(first_seed: int = 0, seeds: int = 4) -> None:
    """Five modules of 120 among 3,000 genes. Each in turn gives a list of 20, and as many lists are random."""
    header("Samples", "Signal", "False share", "Power", "Lists split", "Random lists with an empty shortlist")
    for n_samples in (10, 20, 40):
        for signal in (0.5, 1.0, 1.5, 2.0):
            found = []
            for seed in range(first_seed, first_seed + seeds):
                made = simulate_expression(n_samples=n_samples, signal=signal, seed=seed)
                ready, rng = make_ready(made.expression, made.modules), np.random.default_rng([seed, n_samples])
                for module in ready.sets:
                    result = ready.judge(rng.choice(module, 20, replace=False))
                    taken = np.flatnonzero(result["shortlisted"])
                    true = np.isin(taken, module).sum()
                    random = ready.judge(rng.choice(len(ready.x), 20, replace=False))
                    false = (len(taken) - true) / max(len(taken), 1)
                    is_split = result.sizes["part_number"] > 1
                    found.append([false, true / (len(module) - 20), is_split, not random["shortlisted"].any()])
            row(n_samples, signal, *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def contrast(seeds: int = 20) -> None:
    """24 samples in two arms. 300 genes outside the module change, and so do some of its 120."""
    header("Module genes that change", "Of the 20 known", "False share", "Power")
    sheet = pd.DataFrame({"sample": [f"S{at:02d}" for at in range(1, 25)], "arm": ["treated", "control"] * 12})
    for changed in (slice(0), slice(80, None), slice(None, None, 2), slice(None)):
        found = []
        for seed in range(seeds):
            made = simulate_expression(2000, 24, n_known=20, signal=1.5, seed=seed)
            table, module = made.expression.to_pandas(), made.modules[0]
            others = np.random.default_rng(seed).choice(table.index.difference(module), 300, replace=False)
            table.loc[module[changed], table.columns[::2]] += 1.2
            table.loc[others, table.columns[::2]] += np.resize(np.float32([1.2, -1.2]), (300, 1))
            options = {"samples": sheet, "contrast": "arm:treated,control", "restarts": 1, "max_clusters": 3}
            result = rank_genes(table, made.known, repeats=1, permutations=DRAWS, **options)
            taken = result["gene"].values[result["shortlisted"].values]
            # If known genes change, that is part of their pattern, and other genes that change follow it in earnest.
            n_known = len(set(module[changed]) & set(made.known))
            true = np.isin(taken, [*module[changed], *(others if n_known else [])])
            hidden = set(module[changed]) - set(made.known)
            found.append([np.sum(~true) / max(len(taken), 1), len(hidden & set(taken)) / max(len(hidden), 1)])
        row(len(module[changed]), n_known, *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def few_genes(ready: Ready, rng: np.random.Generator, figures: Figures, organism: str) -> None:
    """Hidden members in the top 100, beside products of profiles that keep all, part or none of their length."""
    lengths = np.maximum(np.linalg.norm(ready.x, axis=1, keepdims=True), 1e-9)
    plain = [ready.x / lengths**power for power in (0, 0.5, 1)]
    for size in (1, 3, 6):
        for members in ready.sets * 3:
            known = np.sort(rng.choice(members, size, replace=False))
            scores = np.array([pool_scores(ready.null.affinity, known), *(x @ x[known].sum(axis=0) for x in plain)])
            scores[:, known] = -np.inf
            top = np.argpartition(-scores, 100)[:, :100]
            figures["few", organism, size].append(np.isin(top, members).sum(axis=1))


def lifts(ready: Ready, rng: np.random.Generator, figures: Figures) -> None:
    """Half of a set is given. The hidden half shows how dense members really are."""
    for members in ready.sets[::2]:
        known, hidden = np.array_split(rng.permutation(members), 2)
        result = ready.judge(known)
        taken = np.flatnonzero(result["shortlisted"])
        if len(taken):
            top = taken[np.argsort(result["part_rank"].values[taken], kind="stable")[:100]]
            in_genome = len(hidden) / (len(ready.x) - len(known))
            observed = [np.isin(genes, hidden).mean() / in_genome for genes in (taken, top)]
            figures["lift", "The shortlist"].append([result["shortlist_lift"], observed[0]])
            figures["lift", "Its first 100, by `lift`"].append([result["lift"].values[top].mean(), observed[1]])
            figures["size"].append(len(taken))
    for _ in range(10):
        random = rng.choice(len(ready.x), rng.integers(5, 100), replace=False)
        figures["random"].append(not ready.judge(random)["shortlisted"].any())


def mixtures(ready: Ready, rng: np.random.Generator, figures: Figures) -> None:
    tests = [ready.test(members) for members in ready.sets]
    for kind, level, least_auc in (("p < 0.05", 0.05, 0), ("p <= 0.01, AUC over 0.7", 0.0101, 0.7)):
        chosen = [at for at, test in enumerate(tests) if test["p_value"] < level and test["tested_auc"] > least_auc]
        for _ in range(8 if len(chosen) > 1 else 0):
            first, second = (ready.sets[at] for at in rng.choice(chosen, 2, replace=False))
            both, alone = ready.judge(np.union1d(first, second)), ready.judge(first)
            figures["split", kind].append([both.sizes["part_number"] > 1, alone.sizes["part_number"] > 1])


def real(half: int) -> None:
    data = data_folder()
    paths: list[Path] = sorted((data / "compendium").glob("*/*.tsv.gz"))
    collections = {"human": "human/hallmark.gmt", "yeast": "yeast/go_pools.gmt"}
    figures: Figures = defaultdict(list)
    for path in paths[half::2]:
        ready = make_ready(path, list(read_gene_sets(data / collections[path.parent.name]).values()))
        ready = ready._replace(sets=[members for members in ready.sets if len(members) >= 40])
        rng = np.random.default_rng(list(path.name.encode()))
        few_genes(ready, rng, figures, path.parent.name)
        lifts(ready, rng, figures)
        mixtures(ready, rng, figures)

    def rows(kind: str) -> list[tuple[Any, np.ndarray]]:
        return [(key[1:], np.array(values, float)) for key, values in figures.items() if key[0] == kind]

    header("Hidden members in the top 100", "Known genes", "Ours", "Product", "Square-root product", "Correlation")
    for key, values in rows("few"):
        row(*key, *(f"{mean:.2f}" for mean in values.mean(axis=0)))
    header("Lift", "Lists", "Predicted", "Observed")
    for key, values in rows("lift"):
        row(*key, len(values), *values.mean(axis=0).tolist())
    header("Sets with", "Mixtures", "Mixtures split", "Single sets split")
    for key, values in rows("split"):
        row(*key, len(values), *(f"{share:.0%}" for share in values.mean(axis=0)))
    print(f"\nMedian shortlist: {np.median(figures['size']):.0f} genes.")
    print(f"Empty for {np.mean(figures['random']):.0%} of {len(figures['random'])} random lists.")


def main(*chosen: str) -> None:
    parts = {"planted": planted, "contrast": contrast, "tuning": lambda: real(0), "held-out": lambda: real(1)}
    for name in chosen or parts:
        print(f"\n{name}")
        parts[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])

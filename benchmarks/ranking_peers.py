"""Held-out AUC of the general-purpose rankers that a user could pick instead.

Every gene set with at least 50 measured genes is one knowledge pool. Held-out genes
are compared with all genes outside the pool, over ten folds.

    python -m benchmarks.ranking_peers EXPRESSION.tsv SETS.gmt [RANKER ...]
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

Array = NDArray[Any]
Ranker = Callable[[Array, Array], Any]
SMALLEST_POOL = 50


def variance(x: Array, _is_known: Array) -> Any:
    return x.std(axis=1)


def neighbours(x: Array, is_known: Array) -> Any:
    """Mean correlation with the five most similar known genes."""
    unit = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-9)
    return np.sort(unit @ unit[is_known].T, axis=1)[:, -5:].mean(axis=1)


def logistic(x: Array, is_known: Array) -> Any:
    return LogisticRegression(alpha=100, class_weight="balanced", max_iter=200).fit(x, is_known).decision_function(x)


def extra_trees() -> ExtraTreesClassifier:
    return ExtraTreesClassifier(
        150,
        min_samples_leaf=5,
        class_weight="balanced",
        bootstrap=True,
        max_samples=0.5,
        oob_score=True,
        random_state=0,
    )


def forest(x: Array, is_known: Array) -> Any:
    """Out-of-bag votes, so that no gene is scored by a tree that saw it as a negative."""
    model = extra_trees()
    with warnings.catch_warnings():
        # Training genes can be in every bag; their own scores are never used.
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        model.fit(np.column_stack([x, x.std(axis=1)]), is_known)
    return model.oob_decision_function_[:, 1]


RANKERS: dict[str, Ranker] = {ranker.__name__: ranker for ranker in (variance, neighbours, logistic, forest)}


def held_out_auc(ranker: Ranker, x: Array, training: Array, held_out: Array) -> float:
    """Against all genes that are in neither list."""
    scores = ranker(x, np.isin(np.arange(len(x)), training))
    compared = np.concatenate([scores[held_out], np.delete(scores, np.concatenate([training, held_out]))])
    return float(roc_auc_score(np.arange(len(compared)) < len(held_out), compared))


def pool_auc(ranker: Ranker, x: Array, pool: Array) -> float:
    splits = KFold(10, shuffle=True, random_state=0).split(pool)
    return float(np.mean([held_out_auc(ranker, x, pool[train], pool[test]) for train, test in splits]))


def pool_aucs(ranker: Ranker, x: Array, pools: Iterable[Array]) -> Array:
    return np.array(Parallel(n_jobs=-1)(delayed(pool_auc)(ranker, x, pool) for pool in pools))


def centre(table: pd.DataFrame) -> Array:
    return table.sub(table.mean(axis=1), axis=0).fillna(0).to_numpy()


def read_pools(table: pd.DataFrame, gene_sets: str | Path) -> dict[str, Array]:
    lines = [line.split("\t") for line in Path(gene_sets).read_text().splitlines()]
    pools = {line[0]: np.flatnonzero(table.index.isin(line[2:])) for line in lines}
    return {name: pool for name, pool in pools.items() if len(pool) >= SMALLEST_POOL}


def main(expression: str, gene_sets: str, *rankers: str) -> None:
    table = pd.read_csv(expression, sep="\t", index_col=0)
    x, pools = centre(table), read_pools(table, gene_sets)
    means = {name: round(pool_aucs(RANKERS[name], x, pools.values()).mean(), 4) for name in rankers or RANKERS}
    print(json.dumps({"pools": len(pools), **means}))


if __name__ == "__main__":
    main(*sys.argv[1:])

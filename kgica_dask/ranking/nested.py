"""Nested cross-validation of the paper's score (Eq. 4 and 5), which chooses the cluster count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Arrays, Doubles, Floats, Integers
from kgica_dask.numeric.random import batches
from kgica_dask.numeric.tiles import project
from kgica_dask.ranking.kernels.auc import multiscale_percentiles
from kgica_dask.ranking.pool import Pool, nested_splits
from kgica_dask.study.decomposition import Fit, members
from kgica_dask.study.study import Study

HELD_OUT_PER_TASK = 250_000


class Validated(NamedTuple):
    """One restart's cross-validation. A cluster count is given by its position among those tried."""

    held_out: Floats
    """Percentiles as (repeat, known row), each at the count that its fold chose."""
    chosen: Integers
    """As (repeat, fold): the count that did best in the inner folds."""
    auc: Doubles
    """At each fixed count."""


def cross_validate(study: Study, pool: Pool, counts: Sequence[int]) -> list[Delayed]:
    """For each restart, the node of a Validated."""
    graph = study.graph
    shared = graph.share(pool)
    repeats, n_known = pool["folds"].shape
    repeats_per_task = max(1, HELD_OUT_PER_TASK // (n_known * (int(pool["folds"].max()) + 1)))
    splits = [graph.task(nested_splits, shared, part, study.seed) for part in batches(repeats, repeats_per_task)]

    def scored(restart: int, count: int) -> list[Delayed]:
        fit = study.fit(restart, count)
        return [graph.task(_score_folds, study.x, fit, shared, each, save=True) for each in splits]

    return [
        graph.task(_choose_counts, shared, [scored(restart, count) for count in counts])
        for restart in range(study.settings.restarts)
    ]


def best_count(restarts: list[Validated]) -> int:
    """The count with the best mean held-out AUC; the smallest wins a tie."""
    return int(np.mean([each.auc for each in restarts], axis=0).argmax())


def _score_folds(x: Floats, fit: Fit, pool: Pool, splits: Integers) -> Arrays:
    """Outer percentiles as (repeat, known row), and the inner AUC of each outer fold as (repeat, fold)."""
    labels = fit["labels"][pool["rows"]].astype(np.intp)
    known = np.empty((len(labels), fit["unmixing"].shape[1]), np.float32)
    background = []
    for cluster, rows in enumerate(members(fit)):
        strength = np.abs(project(x, rows, fit["unmixing"][cluster]))
        outside = pool["background"][rows]
        known[labels == cluster] = strength[:, ~outside].T
        background.append(np.sort(np.compress(outside, strength, axis=1)))
    bounds = np.cumsum([0, *(each.shape[1] for each in background)])
    out = np.zeros(splits.shape, np.float32)
    flat = splits.reshape(-1, len(labels)).copy()
    n_folds = splits.shape[1] - 1
    multiscale_percentiles(labels, known, np.hstack(background), bounds, flat, n_folds, out.reshape(flat.shape))
    in_training = (splits[:, 1:] >= 0) * pool["weights"]
    inner = (out[:, 1:] * pool["weights"]).sum(axis=-1) / np.maximum(in_training.sum(axis=-1), 1e-300)
    return {"outer": out[:, 0].copy(), "inner": inner}


def _choose_counts(pool: Pool, by_count: list[list[Arrays]]) -> Validated:
    """Each outer fold takes the count that did best in its own inner folds."""
    outer = np.array([np.concatenate([part["outer"] for part in parts]) for parts in by_count])
    inner = np.array([np.concatenate([part["inner"] for part in parts]) for parts in by_count])
    chosen = inner.argmax(axis=0)
    by_row = np.take_along_axis(chosen, pool["folds"], axis=1)
    held_out = np.take_along_axis(outer, by_row[None], axis=0)[0]
    return Validated(held_out, chosen, (outer * pool["weights"]).sum(axis=-1).mean(axis=1))

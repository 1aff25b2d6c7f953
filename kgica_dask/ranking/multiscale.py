"""The paper's score (Eq. 4 and 5), with the cluster count chosen by nested cross-validation."""

from collections.abc import Sequence

import numpy as np
from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Arrays, Floats, Integers
from kgica_dask.numeric.random import batches
from kgica_dask.numeric.tiles import project
from kgica_dask.ranking.kernels.auc import choose_modes, multiscale_percentiles
from kgica_dask.ranking.pool import Pool, nested_splits
from kgica_dask.study.decomposition import Fit, loadings, members
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.stability import agreement
from kgica_dask.study.study import Study

HELD_OUT_PER_TASK = 250_000


def cross_validate(study: Study, pool: Pool, counts: Sequence[int]) -> list[Delayed]:
    """For each restart, a node with its nested cross-validation over the cluster counts."""
    graph, shared = study.graph, study.graph.share(pool)
    repeats, n_known = pool["folds"].shape
    parts = batches(repeats, max(1, HELD_OUT_PER_TASK // (n_known * study.settings.folds)))
    splits = [graph.task(nested_splits, shared, part, study.settings.seed) for part in parts]
    return [
        graph.task(
            _choose_counts,
            shared,
            [
                [
                    graph.task(_score_folds, study.x, study.fit(restart, count), shared, each, save=True)
                    for each in splits
                ]
                for count in counts
            ],
        )
        for restart in range(study.settings.restarts)
    ]


def multiscale(study: Study, pool: Pool, counts: Sequence[int] | None = None) -> Delayed:
    """The final score is the mean over restarts, at the count with the best mean held-out AUC."""
    graph, shared, counts = study.graph, study.graph.share(pool), counts or study.settings.cluster_counts
    curves = graph.task(_join_restarts, cross_validate(study, pool, counts), counts)
    finals = [
        graph.task(_score_genes, study.x, [study.fit(restart, count) for count in counts], curves, shared)
        for restart in range(study.settings.restarts)
    ]
    return graph.task(_average_restarts, curves, finals)


def best_count(curves: Arrays) -> int:
    """The position of the best cluster count; the smallest wins a tie."""
    return int(curves["auc_by_restart"].mean(axis=0).argmax())


def _score_folds(x: Floats, fit: Fit, pool: Pool, splits: Integers) -> Arrays:
    """Outer percentiles as (repeat, known row), and the inner AUC of each outer fold as (repeat, fold)."""
    n_modes, labels = fit["unmixing"].shape[1], fit["labels"][pool["rows"]].astype(np.intp)
    known, background = np.empty((len(labels), n_modes), np.float32), []
    for cluster, rows in enumerate(members(fit)):
        strength, outside = np.abs(project(x, rows, fit["unmixing"][cluster])), pool["background"][rows]
        known[labels == cluster] = strength[:, ~outside].T
        background.append(np.sort(np.compress(outside, strength, axis=1)))
    bounds = np.cumsum([0, *(each.shape[1] for each in background)])
    out = np.zeros(splits.shape, np.float32)
    flat = splits.reshape(-1, len(labels)).copy()
    multiscale_percentiles(
        labels, known, np.hstack(background), bounds, flat, splits.shape[1] - 1, out.reshape(flat.shape)
    )
    inner = (out[:, 1:] * pool["weights"]).sum(axis=-1) / ((splits[:, 1:] >= 0) * pool["weights"]).sum(axis=-1)
    return {"outer": out[:, 0].copy(), "inner": inner}


def _choose_counts(pool: Pool, scored: list[list[Arrays]]) -> Arrays:
    """Each outer fold takes the count that did best in its own inner folds."""
    outer, inner = (
        np.array([np.concatenate([part[name] for part in parts]) for parts in scored]) for name in ("outer", "inner")
    )
    chosen = inner.argmax(axis=0)
    by_gene = np.take_along_axis(chosen, pool["folds"], axis=1)
    return {
        "percentile": np.take_along_axis(outer, by_gene[None], axis=0)[0],
        "chosen": chosen,
        "auc": (outer * pool["weights"]).sum(axis=-1).mean(axis=1),
    }


def _join_restarts(restarts: list[Arrays], counts: Sequence[int]) -> Arrays:
    return {
        "percentile": np.concatenate([each["percentile"] for each in restarts]),
        "n_clusters": np.array(counts),
        "auc_by_restart": np.array([each["auc"] for each in restarts]),
        "times_chosen": np.bincount(np.ravel([each["chosen"] for each in restarts]), minlength=len(counts)),
    }


def _score_genes(x: Floats, fits: list[Fit], curves: Arrays, pool: Pool) -> Arrays:
    """Eq. 4 and 5 with all the known genes."""
    fit, rows = fits[best_count(curves)], pool["rows"]
    labels, signed = fit["labels"].astype(np.intp), loadings(x, fit)
    modes, counts = np.empty((2, len(fit["rank"])), np.intp)
    choose_modes(labels[rows], np.abs(signed[:, rows]).T.copy(), np.zeros_like(rows), 1, modes, counts)
    loading = signed[modes[labels], np.arange(len(x))]
    # ICA leaves signs open: turn each mode the way that its known genes go.
    signs = np.where(np.bincount(labels[rows], loading[rows], len(modes)) < 0, -1, 1).astype(np.float32)
    weights = (counts / len(rows)).astype(np.float32)
    return {
        "score": weights[labels] * np.abs(loading),
        "labels": fit["labels"],
        "all_modes": fit["modes"].reshape(-1, x.shape[1]),
        "chosen": np.arange(len(modes)) * len(signed) + modes,
        "signs": signs,
        "weights": weights,
    }


def _average_restarts(curves: Arrays, finals: list[Arrays]) -> Arrays:
    """The reported modes are those of the restart whose scores lie closest to the mean, heaviest first."""
    scores = np.array([final["score"] for final in finals])
    score = scores.mean(axis=0)
    typical = int((unit_length(scores) * score).sum(axis=1).argmax())
    final, stability = finals[typical], agreement(np.array([final["all_modes"] for final in finals]))[typical]
    order = np.argsort(-final["weights"], kind="stable")
    return curves | {
        "score": score,
        "cluster": np.argsort(order)[final["labels"]].astype(np.int16) + 1,
        "mode_profile": (final["all_modes"][final["chosen"]] * final["signs"][:, None])[order],
        "mode_weight": final["weights"][order],
        "mode_stability": stability[final["chosen"]][order],
    }

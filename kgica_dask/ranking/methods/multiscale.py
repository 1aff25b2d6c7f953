"""The paper's score (Eq. 4 and 5), with the cluster count chosen by nested cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.ranking.kernels.auc import choose_modes
from kgica_dask.ranking.nested import Validated, best_count
from kgica_dask.ranking.pool import Pool
from kgica_dask.ranking.ranker import Question, Ranker, Scores
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.study.decomposition import Fit, loadings
from kgica_dask.study.profiles import over_samples, unit_length
from kgica_dask.study.stability import agreement


class _Restart(NamedTuple):
    score: Floats
    labels: NDArray[np.integer]
    all_modes: Floats
    chosen: Integers
    """Each cluster's mode, as a row of `all_modes`."""
    signs: Floats
    weights: Floats


def at_best_count(question: Question, counts: Sequence[int], validated: list[Delayed]) -> Delayed:
    """The final score is the mean over restarts, at the count with the best mean held-out AUC."""
    study, graph = question.study, question.study.graph
    best = graph.task(best_count, validated)
    restarts = []
    for restart in range(study.settings.restarts):
        fits = [study.fit(restart, count) for count in counts]
        restarts.append(graph.task(_score_genes, study.x, fits, best, question.shared_pool))
    return graph.task(_average_restarts, restarts, validated, list(counts), study.axes)


def _build(question: Question) -> Delayed:
    return at_best_count(question, question.study.settings.cluster_counts, question.validated)


def _score_genes(x: Floats, fits: list[Fit], best: int, pool: Pool) -> _Restart:
    """Eq. 4 and 5 with all the known genes."""
    fit, rows = fits[best], pool["rows"]
    labels = fit["labels"].astype(np.intp)
    signed = loadings(x, fit)
    modes, counts = np.empty((2, len(fit["rank"])), np.intp)
    choose_modes(labels[rows], np.abs(signed[:, rows]).T.copy(), np.zeros_like(rows), 1, modes, counts)
    loading = signed[modes[labels], np.arange(len(x))]
    # ICA leaves signs open: turn each mode the way that its known genes go.
    signs = np.where(np.bincount(labels[rows], loading[rows], len(modes)) < 0, -1, 1).astype(np.float32)
    weights = (counts / len(rows)).astype(np.float32)
    return _Restart(
        score=weights[labels] * np.abs(loading),
        labels=fit["labels"],
        all_modes=fit["modes"].reshape(-1, x.shape[1]),
        chosen=np.arange(len(modes)) * len(signed) + modes,
        signs=signs,
        weights=weights,
    )


def _average_restarts(
    restarts: list[_Restart], validated: list[Validated], counts: list[int], axes: Floats | None
) -> Scores:
    """The reported modes are those of the restart whose scores lie closest to the mean, heaviest first."""
    scores = np.array([restart.score for restart in restarts])
    score = scores.mean(axis=0)
    closest = int((unit_length(scores) * score).sum(axis=1).argmax())
    typical = restarts[closest]
    stability = agreement(np.array([restart.all_modes for restart in restarts]))[closest]
    order = np.argsort(-typical.weights, kind="stable")
    profiles = (typical.all_modes[typical.chosen] * typical.signs[:, None])[order]
    evidence = VARIABLES.dataset(
        cluster=np.argsort(order)[typical.labels].astype(np.int16) + 1,
        mode=np.arange(len(order)) + 1,
        mode_profile=over_samples(profiles, axes),
        mode_weight=typical.weights[order],
        mode_stability=stability[typical.chosen][order],
    )
    curves = VARIABLES.dataset(
        n_clusters=np.array(counts),
        auc_by_restart=np.array([each.auc for each in validated]),
        times_chosen=np.bincount(np.ravel([each.chosen for each in validated]), minlength=len(counts)),
    )
    return Scores(score, np.concatenate([each.held_out for each in validated]), evidence, curves)


RANKER = Ranker(
    build=_build,
    caption="the score of Chen et al.",
    ranks_by="knowledge-guided multi-scale ICA [chen2008]",
    explanation="In each cluster the mode on which the known genes loaded most was chosen, and a gene's score was its "
    "absolute loading times the cluster's share of the known genes. The cluster count was chosen inside the training "
    "folds.",
    place=2,
    cluster_counts=lambda settings: settings.cluster_counts,
)

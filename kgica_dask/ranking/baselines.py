"""The paper's baselines, and controls that ignore the known genes."""

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Arrays, Floats, Integers
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.tiles import project
from kgica_dask.ranking.multiscale import cross_validate, multiscale
from kgica_dask.ranking.pool import Pool
from kgica_dask.study.decomposition import Fit, members
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.study import Study

SCORES_PER_STEP = 2_000_000


def ica(study: Study, pool: Pool) -> Delayed:
    """ICA on all genes: the multi-scale method with one cluster."""
    return multiscale(study, pool, [1])


def correlation(study: Study, pool: Pool) -> Delayed:
    """Absolute correlation with the known genes' mean profile."""
    return study.graph.task(_correlation, study.x, study.unit, study.graph.share(pool), save=True)


def cluster_correlation(study: Study, pool: Pool) -> Delayed:
    """The same within each cluster, weighted as in Eq. 5. As in the paper, the counts are the multi-scale method's."""
    graph, counts, shared = study.graph, study.settings.cluster_counts, study.graph.share(pool)
    validated = cross_validate(study, pool, counts)
    best = graph.task(_best_count, validated)
    restarts = [
        graph.task(
            _cluster_correlation,
            study.x,
            study.unit,
            shared,
            [study.fit(restart, count) for count in counts],
            validated[restart],
            best,
            save=True,
        )
        for restart in range(study.settings.restarts)
    ]
    return graph.task(_average, restarts)


def fixed(study: Study, pool: Pool, score: NDArray[np.floating]) -> Delayed:
    """A score that learns nothing from the pool, so every known gene is as good as held out."""
    return study.graph.task(_fixed, study.graph.share(score), study.graph.share(pool))


def variance(study: Study, pool: Pool) -> Delayed:
    return fixed(study, pool, study.profiles.variance)


def level(study: Study, pool: Pool) -> Delayed:
    return fixed(study, pool, study.profiles.level)


def _fixed(score: NDArray[np.floating], pool: Pool) -> Arrays:
    return {"score": score, "percentile": percentiles(score[pool["rows"]], score[pool["background"]])[None]}


def _best_count(validated: list[Arrays]) -> int:
    return int(np.mean([each["auc"] for each in validated], axis=0).argmax())


def _correlation(x: Floats, unit: Floats, pool: Pool) -> Arrays:
    chosen = np.zeros((len(pool["folds"]), pool["folds"].max() + 1), np.intp)
    return _correlate_folds(x, unit, pool, [[np.arange(len(x))]], chosen, 0)


def _cluster_correlation(x: Floats, unit: Floats, pool: Pool, fits: list[Fit], validated: Arrays, best: int) -> Arrays:
    return _correlate_folds(x, unit, pool, [members(fit) for fit in fits], validated["chosen"], best)


def _correlate_folds(
    x: Floats, unit: Floats, pool: Pool, clusterings: list[list[Integers]], chosen: Integers, best: int
) -> Arrays:
    """`chosen` gives each (repeat, fold) its clustering, and `best` the one for the final score."""
    percentile = np.empty(pool["folds"].shape, np.float32)
    step = max(1, SCORES_PER_STEP // len(x))
    for choice in np.unique(chosen):
        places = np.argwhere(chosen == choice)
        for start in range(0, len(places), step):
            repeats, folds = places[start : start + step].T
            held = pool["folds"][repeats] == folds[:, None]
            known, background = _correlate(x, unit, pool, clusterings[choice], ~held)
            for repeat, out, own, others in zip(repeats, held, known, background, strict=True):
                percentile[repeat, out] = percentiles(own[out], others)
    known, background = _correlate(x, unit, pool, clusterings[best], np.ones((1, len(pool["rows"])), np.bool_))
    score, order = np.empty(len(x), np.float32), np.concatenate(clusterings[best])
    score[pool["rows"]], score[order[pool["background"][order]]] = known[0], background[0]
    return {"score": score, "percentile": percentile}


def _correlate(
    x: Floats, unit: Floats, pool: Pool, clusters: list[Integers], training: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Scores of the known rows and of the background, cluster by cluster, for each row of `training`."""
    known, background = np.empty(training.shape, np.float32), []
    for rows in clusters:
        outside = pool["background"][rows]
        inside = np.searchsorted(pool["rows"], rows[~outside])
        weight = training[:, inside].sum(axis=1) / training.sum(axis=1)
        targets = unit_length(training[:, inside].astype(np.float32) @ x[rows[~outside]]) * weight[:, None]
        known[:, inside] = project(unit, rows[~outside], targets)
        background.append(project(unit, rows[outside], targets))
    joined = np.hstack(background)
    return np.abs(known), np.abs(joined, out=joined)


def _average(restarts: list[Arrays]) -> Arrays:
    return {
        "score": np.mean([each["score"] for each in restarts], axis=0),
        "percentile": np.concatenate([each["percentile"] for each in restarts]),
    }

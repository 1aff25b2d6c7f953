"""Absolute correlation with the known genes' mean profile."""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Arrays, Flags, Floats, Integers
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.tiles import project
from kgica_dask.ranking.pool import SCORES_PER_STEP, Pool
from kgica_dask.ranking.ranker import Question, Ranker, Scores
from kgica_dask.study.profiles import unit_length


def correlate_folds(
    x: Floats, unit: Floats, pool: Pool, clusterings: list[list[Integers]], chosen: Integers, best: int
) -> Arrays:
    """`chosen` gives each (repeat, fold) its clustering, and `best` the one for the final score."""
    held_out = np.empty(pool["folds"].shape, np.float32)
    step = max(1, SCORES_PER_STEP // len(x))
    for choice in np.unique(chosen):
        places = np.argwhere(chosen == choice)
        for start in range(0, len(places), step):
            repeats, folds = places[start : start + step].T
            held = pool["folds"][repeats] == folds[:, None]
            known, background = _correlate(x, unit, pool, clusterings[choice], ~held)
            for repeat, out, own, others in zip(repeats, held, known, background, strict=True):
                held_out[repeat, out] = percentiles(own[out], others)
    known, background = _correlate(x, unit, pool, clusterings[best], np.ones((1, len(pool["rows"])), np.bool_))
    by_cluster = np.concatenate(clusterings[best])
    score = np.empty(len(x), np.float32)
    score[pool["rows"]] = known[0]
    score[by_cluster[pool["background"][by_cluster]]] = background[0]
    return {"score": score, "held_out": held_out}


def average(runs: list[Arrays]) -> Scores:
    score = np.mean([run["score"] for run in runs], axis=0)
    return Scores(score, np.concatenate([run["held_out"] for run in runs]))


def _build(question: Question) -> Delayed:
    study = question.study
    run = study.graph.task(_correlation, study.x, study.unit, question.shared_pool, save=True)
    return study.graph.task(average, [run])


def _correlation(x: Floats, unit: Floats, pool: Pool) -> Arrays:
    one_cluster = [np.arange(len(x))]
    chosen = np.zeros((len(pool["folds"]), pool["folds"].max() + 1), np.intp)
    return correlate_folds(x, unit, pool, [one_cluster], chosen, 0)


def _correlate(x: Floats, unit: Floats, pool: Pool, clusters: list[Integers], training: Flags) -> tuple[Floats, Floats]:
    """Scores of the known rows and of the background, cluster by cluster, for each row of `training`."""
    known = np.empty(training.shape, np.float32)
    background = []
    for rows in clusters:
        outside = pool["background"][rows]
        inside = np.searchsorted(pool["rows"], rows[~outside])
        weight = training[:, inside].sum(axis=1) / np.maximum(training.sum(axis=1), 1)
        targets = unit_length(training[:, inside].astype(np.float32) @ x[rows[~outside]]) * weight[:, None]
        known[:, inside] = project(unit, rows[~outside], targets)
        background.append(project(unit, rows[outside], targets))
    joined = np.hstack(background)
    return np.abs(known), np.abs(joined, out=joined)


RANKER = Ranker(
    build=_build,
    caption="with the known genes' mean profile",
    ranks_by="their absolute correlation with the known genes' mean profile [chen2008]",
    place=4,
)

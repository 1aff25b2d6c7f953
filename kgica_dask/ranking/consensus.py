"""The default method: a gene's score is its mean affinity to the known genes other than itself.

Nothing is fitted or tuned to the pool, so a held-out gene has no way to influence its own score.
"""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Arrays, Floats
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.random import batches, stream
from kgica_dask.ranking.baselines import SCORES_PER_STEP
from kgica_dask.ranking.evidence import evidence
from kgica_dask.ranking.pool import Pool
from kgica_dask.study.affinity import affinity
from kgica_dask.study.kernels.affinity import Affinity, Pools, score_pools
from kgica_dask.study.study import Study

RESAMPLES = 200
RESAMPLES_PER_TASK = 50
TOP = 100


def consensus(study: Study, pool: Pool) -> Delayed:
    graph, shared, node = study.graph, study.graph.share(pool), affinity(study)
    ranks = [
        graph.task(_resample_ranks, node, shared, study.settings.seed, part)
        for part in batches(RESAMPLES, RESAMPLES_PER_TASK)
    ]
    return graph.task(_gather, graph.task(_score, node, shared), ranks, evidence(study, pool))


def held_out_percentiles(affinity: Affinity, pool: Pool) -> Floats:
    """As (repeat, known row): the share of the background that a row outscores when its fold is held out."""
    out, rows = np.empty(pool["folds"].shape, np.float32), pool["rows"]
    places = list(np.ndindex(len(out), pool["folds"].max() + 1))
    for part in batches(len(places), max(1, SCORES_PER_STEP // len(pool["background"]))):
        splits = [(repeat, pool["folds"][repeat] == fold) for repeat, fold in places[part.start : part.stop]]
        scores = score_pools(affinity, Pools.of([rows[~held] for _, held in splits])).targets
        for (repeat, held), score in zip(splits, scores, strict=True):
            out[repeat, held] = percentiles(score[rows[held]], score[pool["background"]])
    return out


def gene_scores(affinity: Affinity, pool: Pool) -> Floats:
    score: Floats = score_pools(affinity, Pools.of([pool["rows"]])).targets[0]
    return score


def _score(affinity: Affinity, pool: Pool) -> Arrays:
    score = gene_scores(affinity, pool)
    misfit = ~pool["background"] & (percentiles(score, score[pool["background"]]) < 0.5)
    return {"score": score, "percentile": held_out_percentiles(affinity, pool), "misfit": misfit}


def _resample_ranks(affinity: Affinity, pool: Pool, seed: int, resamples: range) -> Arrays:
    """Ranks from random halves of the known genes. A half's mean varies as much as a bootstrap sample's."""
    n_genes = pool["genes"].max() + 1
    halves = [
        stream(seed, "halves", each).permutation(n_genes)[pool["genes"]] < (n_genes + 1) // 2 for each in resamples
    ]
    scores = score_pools(affinity, Pools.of([pool["rows"][half] for half in halves])).targets
    ranks, places = np.empty(scores.shape, np.int32), np.arange(1, scores.shape[1] + 1, dtype=np.int32)
    for rank, score in zip(ranks, scores, strict=True):
        rank[np.argsort(-score)] = places
    return {"ranks": ranks}


def _gather(scored: Arrays, resampled: list[Arrays], evidence: Arrays) -> Arrays:
    ranks = np.sort(np.hstack([each["ranks"].T for each in resampled]).copy(order="C"), axis=1)
    rank, tail = np.argsort(np.argsort(-scored["score"], kind="stable")) + 1, RESAMPLES // 40
    return {
        **scored,
        **evidence,
        # Tied genes come in any order, which could leave a gene's own rank outside.
        "rank_low": np.minimum(ranks[:, tail - 1], rank),
        "rank_high": np.maximum(ranks[:, -tail], rank),
        "top_frequency": (ranks <= TOP).mean(axis=1),
    }

"""The consensus: a gene's score is its mean affinity to the known genes other than itself.

Nothing is fitted or tuned to the pool, so a held-out gene has no way to influence its own score.
"""

import numpy as np
import xarray as xr
from dask.delayed import Delayed
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.random import batches, stream
from kgica_dask.ranking.evidence import similar_known
from kgica_dask.ranking.pool import SCORES_PER_STEP, Pool
from kgica_dask.ranking.ranker import Scores
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.source import Scorer, Source

RESAMPLES = 200
RESAMPLES_PER_TASK = 50
TOP = 100


def consensus(source: Source, pool: Pool) -> Delayed:
    """The node of the Scores, with rank intervals, misfits and similar known genes as evidence."""
    graph = source.graph
    shared = graph.share(pool)
    resampled = [
        graph.task(_resample_ranks, source.scorer, shared, source.seed, part)
        for part in batches(RESAMPLES, RESAMPLES_PER_TASK)
    ]
    scores = graph.task(_score, source.scorer, shared)
    return graph.task(_with_evidence, scores, shared, resampled, similar_known(source, pool))


def gene_scores(scorer: Scorer, pool: Pool) -> Floats:
    score: Floats = scorer.score(Pools.of([pool["rows"]])).targets[0]
    return score


def held_out_percentiles(scorer: Scorer, pool: Pool) -> Floats:
    """As (repeat, known row): the share of the background that a row outscores when its fold is held out."""
    out = np.empty(pool["folds"].shape, np.float32)
    rows = pool["rows"]
    places = list(np.ndindex(len(out), pool["folds"].max() + 1))
    for part in batches(len(places), max(1, SCORES_PER_STEP // len(pool["background"]))):
        splits = [(repeat, pool["folds"][repeat] == fold) for repeat, fold in places[part.start : part.stop]]
        scores = scorer.score(Pools.of([rows[~held] for _, held in splits])).targets
        for (repeat, held), score in zip(splits, scores, strict=True):
            out[repeat, held] = percentiles(score[rows[held]], score[pool["background"]])
    return out


def _score(scorer: Scorer, pool: Pool) -> Scores:
    return Scores(gene_scores(scorer, pool), held_out_percentiles(scorer, pool))


def _resample_ranks(scorer: Scorer, pool: Pool, seed: int, resamples: range) -> NDArray[np.int32]:
    """Ranks from random halves of the known genes. A half's mean varies as much as a bootstrap sample's."""
    n_genes = pool["genes"].max() + 1
    halves = []
    for resample in resamples:
        shuffled = stream(seed, "halves", resample).permutation(n_genes)
        halves.append(pool["rows"][shuffled[pool["genes"]] < (n_genes + 1) // 2])
    scores = scorer.score(Pools.of(halves)).targets
    ranks = np.empty(scores.shape, np.int32)
    places = np.arange(1, scores.shape[1] + 1, dtype=np.int32)
    for rank, score in zip(ranks, scores, strict=True):
        rank[np.argsort(-score)] = places
    return ranks


def _with_evidence(scores: Scores, pool: Pool, resampled: list[NDArray[np.int32]], similar: xr.Dataset) -> Scores:
    score = scores.score
    rank = np.argsort(np.argsort(-score, kind="stable")) + 1
    ranks = np.sort(np.hstack([each.T for each in resampled]).copy(order="C"), axis=1)
    tail = RESAMPLES // 40
    evidence = VARIABLES.dataset(
        misfit=~pool["background"] & (percentiles(score, score[pool["background"]]) < 0.5),
        # Tied genes come in any order, which could leave a gene's own rank outside.
        rank_low=np.minimum(ranks[:, tail - 1], rank),
        rank_high=np.maximum(ranks[:, -tail], rank),
        top_frequency=(ranks <= TOP).mean(axis=1),
    )
    return Scores(score, scores.held_out, evidence.merge(similar))

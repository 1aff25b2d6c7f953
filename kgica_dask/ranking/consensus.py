"""The consensus: a gene's score is its mean affinity to the known genes other than itself.

Nothing is fitted or tuned to the pool, so a held-out gene has no way to influence its own score.
"""

import numpy as np
import xarray as xr
from dask.delayed import Delayed
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers, Reals
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.random import batches, stream
from kgica_dask.ranking.evidence import similar_known
from kgica_dask.ranking.pool import FEWEST_FOR_PRECISION, SCORES_PER_STEP, Pool, count_genes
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
    n_resamples = RESAMPLES if count_genes(pool) >= FEWEST_FOR_PRECISION else 0
    resampled = [
        graph.task(_resample_ranks, source.scorer, shared, source.seed, part)
        for part in batches(n_resamples, RESAMPLES_PER_TASK)
    ]
    scores = graph.task(_score, source.scorer, shared)
    return graph.task(_with_evidence, scores, shared, resampled, similar_known(source, pool))


def gene_scores(scorer: Scorer, pool: Pool) -> Floats:
    return pool_scores(scorer, pool["rows"])


def pool_scores(scorer: Scorer, rows: Integers) -> Floats:
    """A lone known gene has no others to be scored by, and comes first."""
    score: Floats = scorer.score(Pools.of([rows])).targets[0]
    if np.ptp(scorer.groups[rows]) == 0:
        score[rows] = np.nextafter(score.max(), np.float32(np.inf))
    return score


def held_out_percentiles(scorer: Scorer, pool: Pool) -> Floats:
    """As (repeat, known row): the share of the background that a row outscores when its fold is held out."""
    out = np.full(pool["folds"].shape, 0.5, np.float32)
    if count_genes(pool) == 1:
        return out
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
    n_genes = count_genes(pool)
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
    misfit = ~pool["background"] & (percentiles(score, score[pool["background"]]) < 0.5)
    evidence = similar.merge(VARIABLES.dataset(misfit=misfit))
    if resampled:
        evidence.update(_rank_intervals(score, resampled))
    return Scores(score, scores.held_out, evidence)


def _rank_intervals(score: Reals, resampled: list[NDArray[np.int32]]) -> xr.Dataset:
    rank = np.argsort(np.argsort(-score, kind="stable")) + 1
    ranks = np.empty((len(score), RESAMPLES), np.int32)
    np.concatenate([each.T for each in resampled], axis=1, out=ranks)
    ranks.sort(axis=1)
    tail = RESAMPLES // 40
    return VARIABLES.dataset(
        # Tied genes come in any order, which could leave a gene's own rank outside.
        rank_low=np.minimum(ranks[:, tail - 1], rank),
        rank_high=np.maximum(ranks[:, -tail], rank),
        top_frequency=(ranks <= TOP).mean(axis=1),
    )

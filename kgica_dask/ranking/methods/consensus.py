"""The default method, with the modes that describe its known genes."""

from dataclasses import replace

import xarray as xr
from dask.delayed import Delayed

from kgica_dask.ranking.consensus import consensus
from kgica_dask.ranking.evidence import main_modes
from kgica_dask.ranking.ranker import Question, Ranker, Scores


def _build(question: Question) -> Delayed:
    study, pool = question.study, question.pool
    return study.graph.task(_with_modes, consensus(study, pool), main_modes(study, pool))


def _with_modes(scores: Scores, modes: xr.Dataset) -> Scores:
    return replace(scores, evidence=scores.evidence.merge(modes))


RANKER = Ranker(
    build=_build,
    caption="affinity to the known genes, over all modes",
    ranks_by="a consensus that extends knowledge-guided multi-scale ICA [chen2008]",
    explanation="A gene's score was its mean affinity to the known genes other than itself. The affinity combines all "
    "modes of all decompositions with the genes' profiles, contrasts and nearest neighbours, and does not use the "
    "known genes.",
    place=1,
    cluster_counts=lambda settings: settings.cluster_counts,
)

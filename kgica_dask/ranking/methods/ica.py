"""ICA on all genes: the multi-scale method with one cluster."""

from dask.delayed import Delayed

from kgica_dask.ranking.methods.multiscale import at_best_count
from kgica_dask.ranking.nested import cross_validate
from kgica_dask.ranking.ranker import Question, Ranker, Scores


def _build(question: Question) -> Delayed:
    validated = cross_validate(question.study, question.pool, [1])
    return question.study.graph.task(_without_details, at_best_count(question, [1], validated))


def _without_details(scores: Scores) -> Scores:
    """Its curve of one point is kept only if it ranks alone, since the multi-scale method's has the same names."""
    return Scores(scores.score, scores.held_out, scores.evidence.merge(scores.details))


RANKER = Ranker(
    build=_build,
    caption="the same without clusters",
    ranks_by="their absolute loading on the independent component that fitted the known genes best [chen2008]",
    place=3,
    cluster_counts=lambda settings: [1],
)

"""Correlation within each cluster, weighted as in Eq. 5. As in the paper, the counts are the multi-scale method's."""

from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Arrays, Floats
from kgica_dask.ranking.methods.correlation import average, correlate_folds
from kgica_dask.ranking.nested import Validated, best_count
from kgica_dask.ranking.pool import Pool
from kgica_dask.ranking.ranker import Question, Ranker
from kgica_dask.study.decomposition import Fit, members


def _build(question: Question) -> Delayed:
    study, graph, pool = question.study, question.study.graph, question.shared_pool
    best = graph.task(best_count, question.validated)
    runs = []
    for restart, validated in enumerate(question.validated):
        fits = [study.fit(restart, count) for count in study.settings.cluster_counts]
        runs.append(graph.task(_cluster_correlation, study.x, study.unit, pool, fits, validated, best, save=True))
    return graph.task(average, runs)


def _cluster_correlation(
    x: Floats, unit: Floats, pool: Pool, fits: list[Fit], validated: Validated, best: int
) -> Arrays:
    return correlate_folds(x, unit, pool, [members(fit) for fit in fits], validated.chosen, best)


RANKER = Ranker(
    build=_build,
    caption="the same within clusters",
    ranks_by="their weighted correlation with the known genes' mean in their cluster [chen2008]",
    place=5,
    cluster_counts=lambda settings: settings.cluster_counts,
)

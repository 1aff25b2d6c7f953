"""Rank genes by one method or several, on the same folds."""

import numpy as np
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression, prepare_expression
from kgica_dask.genes.lists import GeneSource
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Integers, Reals
from kgica_dask.ranking.output import files, headline
from kgica_dask.ranking.pool import Pool, make_pool
from kgica_dask.ranking.ranker import Question, Ranker, rankers
from kgica_dask.ranking.result import (
    assemble,
    combine,
    describe_genes,
    describe_samples,
    describe_traits,
    headline_figures,
)
from kgica_dask.ranking.settings import RankRequest
from kgica_dask.ranking.significance import significance
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.study.study import Study
from kgica_dask.study.traits import with_traits


@keywords_of(RankRequest)
def rank_genes(request: RankRequest) -> xr.Dataset:
    """Rank every gene of a matrix by how well it fits the known genes, with a held-out AUC.

    Returns
    -------
    xarray.Dataset
        `score` and `rank` by gene, with the evidence for them. `attrs["summary"]` has the headline figures.

    Examples
    --------
    >>> result = rank_genes(expression, known, restarts=2)
    >>> result.attrs["summary"]["auc"] > 0.9
    True
    """
    return ANALYSIS.run(request)


def rank(request: RankRequest) -> xr.Dataset:
    graph = Graph(request.execution)
    prepared = prepare_expression(request.expression, request, id_map=request.id_map)
    prepared = with_traits(prepared, request.traits)
    match = prepared.match_genes(request.known)
    pool = make_pool(match.rows, prepared.groups, request.folds, request.repeats, request.seed)
    test_rows = None if request.test is None else _test_rows(prepared, request.test, pool)
    change_over_time, times = _time_course(prepared, request)
    study = Study(prepared, request, graph)
    question = Question(study, pool, change_over_time)

    methods = _methods(request.method, has_times=change_over_time is not None)
    counts = sorted({count for method in methods.values() for count in method.cluster_counts(request)})
    scoring = {name: method.build(question) for name, method in methods.items()}
    checks = [study.convergence(counts)]
    if request.method is None:
        checks.append(significance(study, pool["rows"], request.permutations))
    scored, checked = graph.compute((scoring, checks), "Ranking")

    ranking = assemble(scored, pool, prepared.groups, request.seed, test_rows)
    genes = describe_genes(prepared.values, prepared.index, match)
    samples = describe_samples(study.profiles, prepared.values["sample"], ranking["rank"].values)
    result = combine([genes, describe_traits(study), samples, times, ranking, *checked])
    summary = headline_figures(result, pool)
    summary["n_samples"] = result.sizes["sample"]
    if counts:
        summary["components"] = study.components
        summary["fits_converged"] = result["fit_converged"].values.mean()
    return describe(result, summary=summary, notes=[*prepared.notes, *study.notes])


def _methods(asked: str | None, has_times: bool) -> dict[str, Ranker]:
    if asked is not None:
        return {asked: rankers()[asked]}
    return {name: method for name, method in rankers().items() if has_times or not method.needs_times}


def _time_course(prepared: Expression, request: RankRequest) -> tuple[Reals | None, xr.Dataset]:
    """Each row's change over time, and the samples' times and groups, if there is a sheet."""
    if request.samples is None:
        if request.method == "edge" or request.time or request.group or request.individual:
            raise InputError("The edge baseline, --time, --group and --individual need a sample sheet: add --samples.")
        return None, xr.Dataset()
    from kgica_dask.timecourse.baseline import score_edge

    time = request.time or "time"
    score, sheet = score_edge(prepared.values, request.samples, time, request.group, request.individual)
    return score, VARIABLES.dataset(sample_time=sheet["time"].to_numpy(), sample_group=sheet["group"].to_numpy(object))


def _test_rows(prepared: Expression, test: GeneSource, pool: Pool) -> Integers:
    rows = prepared.match_genes(test, "Test genes").rows
    rows = rows[~np.isin(prepared.groups[rows], prepared.groups[pool["rows"]])]
    if not len(rows):
        raise InputError("Every test gene is also a known gene, so the test would not be independent.")
    if len(rows) == pool["background"].sum():
        raise InputError("Every gene is a known gene or a test gene, so there is nothing to compare them with.")
    return rows


ANALYSIS = Analysis("rank", RankRequest, rank, files, headline)

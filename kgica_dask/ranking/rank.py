"""Rank genes by one method or several, on the same folds."""

from typing import cast

import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.compendium.listing import are_several
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.design.adjust import adjust_expression
from kgica_dask.expression.design.contrast import contrast_effects
from kgica_dask.expression.design.model import read_design
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.source import ExpressionSource
from kgica_dask.keywords import keywords_of
from kgica_dask.ranking.conditions import describe_follows, design_steps, read_time_course
from kgica_dask.ranking.evidence import describe_main_modes
from kgica_dask.ranking.judgement import judge
from kgica_dask.ranking.output import files, headline
from kgica_dask.ranking.pool import independent_rows, make_pool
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
from kgica_dask.ranking.shown import describe_profiles
from kgica_dask.study.study import Study
from kgica_dask.study.traits import with_traits


@keywords_of(RankRequest)
def rank_genes(request: RankRequest) -> xr.Dataset:
    """Rank every gene of a matrix, or of many studies, by how well it fits the known genes, with a held-out AUC.

    Returns
    -------
    xarray.Dataset
        `score`, `rank`, `q_value` and `shortlisted` by gene, with the evidence for them. `attrs["summary"]` has the
        verdict and the headline figures.

    Examples
    --------
    >>> result = rank_genes(expression, known, restarts=2)
    >>> result.attrs["summary"]["auc"] > 0.9
    True
    """
    return ANALYSIS.run(request)


def rank(request: RankRequest) -> xr.Dataset:
    if are_several(request.expression):
        from kgica_dask.ranking.studies import rank_studies  # One study need not load the code for many.

        return rank_studies(request)
    graph = Graph(request.execution)
    prepared = prepare_expression(cast(ExpressionSource, request.expression), request, id_map=request.id_map)
    prepared = with_traits(prepared, request.traits)
    match = prepared.match_genes(request.known)
    pool = make_pool(match.rows, prepared.groups, request.folds, request.repeats, request.seed)
    test_rows = None
    if request.test is not None:
        test_rows = independent_rows(prepared.match_genes(request.test, "Test genes").rows, prepared.groups, pool)
    design = read_design(prepared.values, request.samples, request)
    effects = contrast_effects(prepared, design) if design.contrast else None
    course = read_time_course(prepared, design, request)
    adjusted = adjust_expression(prepared, design)
    study = Study(adjusted, request, graph, design.nuisance.shape[1])
    if not study.profiles.x[pool["rows"]].any():
        raise InputError("No known gene varies over the samples, so there is no pattern to rank other genes by.")
    question = Question(study, pool, course.change)

    methods = _methods(request.method, has_times=course.change is not None)
    counts = sorted({count for method in methods.values() for count in method.cluster_counts(request)})
    scoring = {name: method.build(question) for name, method in methods.items()}
    checks = [study.convergence(counts)]
    if request.method is None:
        checks.append(judge(study, pool, request, effects))
    scored, checked = graph.compute((scoring, checks), "Ranking")

    ranking = assemble(scored, pool, prepared.groups, request.seed, test_rows)
    genes = describe_genes(prepared.values, prepared.index, match)
    samples = describe_samples(study.profiles, prepared.values["sample"], ranking["rank"].values)
    changes = xr.Dataset() if effects is None else effects
    result = combine([genes, describe_traits(study), changes, samples, course.samples, ranking, *checked])
    if "main_mode" in result:
        result = combine([result, describe_main_modes(result, study.profiles, design)])
    follows, annotated = describe_follows(adjusted, design, result)
    grouping = [design.contrast.column, *follows.shares] if design.contrast else list(follows.shares)
    result = combine([result, annotated, describe_profiles(adjusted, study.profiles, design, pool["rows"], grouping)])

    summary = headline_figures(result, pool, design.contrast.label if design.contrast else None)
    summary["n_samples"] = result.sizes["sample"]
    summary["follows"] = follows.shares
    summary["followed"] = follows.followed
    summary["contrast_column"] = design.contrast.column if design.contrast else None
    summary["follows_sentence"] = follows.sentence()
    if counts:
        summary["components"] = study.components
        summary["fits_converged"] = result["fit_converged"].values.mean()
    notes = [*prepared.notes, *design.notes, *course.notes, *study.notes]
    return describe(result, summary=summary, notes=notes, steps=design_steps(prepared, design))


def _methods(asked: str | None, has_times: bool) -> dict[str, Ranker]:
    if asked is not None:
        return {asked: rankers()[asked]}
    return {name: method for name, method in rankers().items() if has_times or not method.needs_times}


ANALYSIS = Analysis("rank", RankRequest, rank, files, headline)

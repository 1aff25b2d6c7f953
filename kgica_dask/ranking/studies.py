"""`rank` over several studies, or an index of them."""

from typing import Any

import numpy as np
import xarray as xr

from kgica_dask.analysis import describe
from kgica_dask.compendium.source import Compendium, open_studies
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression
from kgica_dask.ranking.by_study import VARIABLES as STUDY_VARIABLES
from kgica_dask.ranking.by_study import by_study, followed_by_study, followed_overall
from kgica_dask.ranking.consensus import consensus
from kgica_dask.ranking.judgement import judge
from kgica_dask.ranking.pool import independent_rows, make_pool
from kgica_dask.ranking.result import assemble, combine, describe_genes, describe_traits, headline_figures
from kgica_dask.ranking.settings import RankRequest, ScreenRequest
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.study.traits import with_traits
from kgica_dask.wording import logger

log = logger(__name__)


def open_compendium(request: RankRequest | ScreenRequest) -> tuple[Compendium, Expression]:
    """The source, and its genes as a matrix without samples, whose notes say which studies were left out."""
    graph = Graph(request.execution)
    index = open_studies(request, graph)
    for note in index.notes():
        log.warning("%s", note)
    index.names.notes.extend(index.notes())
    genes = with_traits(index.names, request.traits)
    return Compendium(index, graph, request.seed, genes.traits), genes


def compendium_figures(source: Compendium) -> dict[str, Any]:
    about = source.data.attrs["studies"]
    return {"n_studies": len(about), "n_samples": sum(each["n_samples"] for each in about)}


def rank_studies(request: RankRequest) -> xr.Dataset:
    if request.method not in (None, "consensus") or request.time or request.group or request.individual:
        raise InputError("Several studies are ranked by the consensus. Other methods and baselines take one matrix.")
    source, genes = open_compendium(request)
    match = genes.match_genes(request.known)
    pool = make_pool(match.rows, source.groups, request.folds, request.repeats, request.seed)
    test_rows = None
    if request.test is not None:
        test_rows = independent_rows(genes.match_genes(request.test, "Test genes").rows, source.groups, pool)
    effects = source.effects()
    is_tested = request.method is None
    checks = [by_study(source, pool["rows"], request.permutations if is_tested else 0)]
    if is_tested:
        checks.append(judge(source, pool, request, effects))
    scores, checked = source.graph.compute((consensus(source, pool), checks), "Ranking")

    ranking = assemble({"consensus": scores}, pool, source.groups, request.seed, test_rows)
    changes = xr.Dataset() if effects is None else effects
    named = describe_genes(genes.values, genes.index, match)
    result = combine([named, describe_traits(source), changes, ranking, *checked])
    result, follows = _with_follows(source, result)
    summary = headline_figures(result, pool, source.contrast) | compendium_figures(source) | follows
    summary["contrast_column"] = None
    summary["discordant_studies"] = result["study"].values[result["study_discordant"].values != ""]
    return describe(result, summary=summary, notes=genes.notes, steps=source.steps())


def _with_follows(source: Compendium, result: xr.Dataset) -> tuple[xr.Dataset, dict[str, Any]]:
    """What the known genes follow in each study, in each part, and for the summary in all."""
    places, weights = source.index.merged.scorer.places, result["study_weight"].values
    is_known = result["known"].values
    each = followed_by_study(source.data, places, np.flatnonzero(is_known))
    whole = followed_overall(each, weights)
    if whole.shares:
        result = result.merge(STUDY_VARIABLES.dataset(study_follows=[next(iter(one.followed), "") for one in each]))
    if whole.shares and "part" in result:
        part_rows = [
            np.flatnonzero(is_known & (result["part"].values == part)) for part in result["part_number"].values
        ]
        own = [followed_overall(followed_by_study(source.data, places, rows), weights) for rows in part_rows]
        result = result.merge(VARIABLES.dataset(part_follows=[next(iter(one.followed), "") for one in own]))
    return result, {"follows": whole.shares, "followed": whole.followed, "follows_sentence": whole.sentence()}

"""Rank genes by one method or several, on the same folds."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from kgica_dask.analysis import Analysis, describe
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression, prepare_expression
from kgica_dask.genes.lists import GeneSource
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Arrays, Integers
from kgica_dask.ranking import baselines
from kgica_dask.ranking.consensus import consensus
from kgica_dask.ranking.evaluation import evaluate, evaluate_test
from kgica_dask.ranking.multiscale import multiscale
from kgica_dask.ranking.output import files, headline
from kgica_dask.ranking.pool import Pool, make_pool
from kgica_dask.ranking.result import gene_arrays, headline_figures, overview
from kgica_dask.ranking.settings import RankRequest
from kgica_dask.ranking.significance import significance
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.reading.samples import SheetSource
from kgica_dask.study.study import Study

Ranker = Callable[[Study, Pool], Delayed]
"""Builds a node with `score` per gene, held-out `percentile` as (run, known row), and any further result variables."""

METHODS: dict[str, Ranker] = {
    "consensus": consensus,
    "multiscale": multiscale,
    "ica": baselines.ica,
    "correlation": baselines.correlation,
    "cluster-correlation": baselines.cluster_correlation,
    "variance": baselines.variance,
    "level": baselines.level,
}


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
    match = prepared.match_genes(request.known)
    pool = make_pool(match.rows, prepared.groups, request.folds, request.repeats, request.seed)
    test_rows = None if request.test is None else _test_rows(prepared, request.test, pool)
    methods, design = _methods(prepared, request.samples, request)
    study = Study(prepared, request, graph)
    nodes = [method(study, pool) for method in methods.values()]
    null = significance(study, pool["rows"], request.permutations) if request.method is None else None
    scored, tested, convergence = graph.compute((nodes, null, study.convergence()), "Ranking")

    scores = np.array([each["score"] for each in scored], np.float32)
    order = np.argsort(-scores[0], kind="stable")
    # Where two methods give a variable, the earlier one's stands.
    arrays: Arrays = {name: values for each in reversed(scored) for name, values in each.items()}
    arrays |= {"ranker": np.array(list(methods), object), "method_score": scores, "score": scores[0]}
    arrays |= {"rank": np.argsort(order) + 1, **evaluate([each["percentile"] for each in scored], pool, request.seed)}
    arrays |= (
        gene_arrays(prepared, match, pool) | overview(study.profiles, order) | design | study.details | convergence
    )
    arrays |= tested or {}
    if "main_mode" in arrays:
        # The multi-scale method's clusters are numbered by its modes, which gave way to the consensus's.
        arrays.pop("cluster", None)
    if test_rows is not None:
        arrays |= evaluate_test(scores, test_rows, prepared.groups, pool)
    if "mode_profile" in arrays:
        arrays["mode_profile"] = study.profiles.over_samples(arrays["mode_profile"])
        arrays["mode"] = np.arange(len(arrays["mode_profile"])) + 1
    summary = headline_figures(arrays, study, pool)
    result = VARIABLES.dataset(**arrays)
    return describe(result, summary=summary, notes=prepared.notes)


def _methods(
    prepared: Expression, samples: SheetSource | None, settings: RankRequest
) -> tuple[dict[str, Ranker], Arrays]:
    """The methods to run, and the samples' times and groups if there is a sheet."""
    methods, design = dict(METHODS), {}
    if samples is not None:
        from kgica_dask.timecourse.baseline import score_edge

        score, sheet = score_edge(
            prepared.values, samples, settings.time or "time", settings.group, settings.individual
        )
        methods["edge"] = partial(baselines.fixed, score=score)
        design = {"sample_time": sheet["time"].to_numpy(), "sample_group": sheet["group"].to_numpy(object)}
    elif settings.method == "edge" or settings.time or settings.group or settings.individual:
        raise InputError("The edge baseline, --time, --group and --individual need a sample sheet: add --samples.")
    return {name: method for name, method in methods.items() if settings.method in (None, name)}, design


def _test_rows(prepared: Expression, test: GeneSource, pool: Pool) -> Integers:
    rows = prepared.match_genes(test, "Test genes").rows
    rows = rows[~np.isin(prepared.groups[rows], prepared.groups[pool["rows"]])]
    if not len(rows):
        raise InputError("Every test gene is also a known gene, so the test would not be independent.")
    if len(rows) == pool["background"].sum():
        raise InputError("Every gene is a known gene or a test gene, so there is nothing to compare them with.")
    return rows


ANALYSIS = Analysis("rank", RankRequest, rank, files, headline)

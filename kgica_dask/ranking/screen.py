"""Every set of a collection as a pool, against one set of decompositions."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression, prepare_expression
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Arrays, Integers
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.numeric.random import batches
from kgica_dask.ranking.consensus import gene_scores, held_out_percentiles
from kgica_dask.ranking.pool import make_pool
from kgica_dask.ranking.sequential import draw_for_sets, draws_needed, each_set, stack, stopped_p
from kgica_dask.ranking.settings import ScreenRequest
from kgica_dask.ranking.significance import Null, null_model
from kgica_dask.storage.variables import Variables, gene_names, to_table
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.study import Study
from kgica_dask.wording import logger

log = logger(__name__)

TASKS = 96
"""Sets are split into about this many batches, whatever the number of workers."""

VARIABLES = {
    "gene_set": ("gene_set", "Name of the set; the most significant comes first."),
    "size": ("gene_set", "Its genes that the matrix measures."),
    "listed": ("gene_set", "Names that the set lists."),
    "auc": ("gene_set", "Held-out AUC of the consensus."),
    "p_value": ("gene_set", "Against random pools matched for level and variance."),
    "q_value": ("gene_set", "Benjamini-Hochberg, over the sets that were tested."),
    "tested_auc": ("gene_set", "The test's statistic: the set's leave-one-out AUC."),
    "null_auc": ("gene_set", "Mean of that statistic over the random pools."),
    "null_sd": ("gene_set", "Its standard deviation over them."),
    "permutations": ("gene_set", "Random pools that the p-value rests on."),
    "candidate": ("gene_set top", "The best genes outside the set, best first."),
    "candidate_score": ("gene_set top", "Their scores."),
    "skipped": ("skipped", "Sets with too few measured genes, or with no gene outside them."),
}


@keywords_of(ScreenRequest)
def screen_gene_sets(request: ScreenRequest) -> xr.Dataset:
    """Find the gene sets that carry signal in a matrix, and each one's best new candidates.

    The sets may also be a mapping from names to genes.

    Returns
    -------
    xarray.Dataset
        `auc`, `p_value`, `q_value` and `candidate` by gene set, the most significant first.

    Examples
    --------
    >>> result = screen_gene_sets(expression, {"module": known}, restarts=2)
    >>> result.attrs["summary"]["top_sets"]
    ['module']
    """
    return ANALYSIS.run(request)


def screen(request: ScreenRequest) -> xr.Dataset:
    graph = Graph(request.execution)
    sets = read_gene_sets(request.gene_sets)
    prepared = prepare_expression(request.expression, request, id_map=request.id_map)
    pools = _match_sets(prepared, sets, request.min_size)
    study = Study(prepared, request, graph)
    null, rows = null_model(study), list(pools.values())
    parts = [
        graph.share(Pools.of(rows[part.start : part.stop])._asdict())
        for part in batches(len(rows), len(rows) // TASKS + 2)
    ]
    scored = [
        graph.task(_score_sets, null, part, request.folds, request.repeats, request.candidates, save=True)
        for part in parts
    ]
    first = [graph.task(draw_for_sets, null, part, None, request.permutations, save=True) for part in parts]
    most = graph.task(draws_needed, first)
    final = [graph.task(draw_for_sets, null, *each, most, save=True) for each in zip(parts, first, strict=True)]
    arrays = _join(*graph.compute((scored, final), "Screening"))

    draws, hits = arrays["permutations"], arrays.pop("hits")
    arrays["p_value"] = np.array(list(map(stopped_p, hits, draws)))
    arrays["q_value"] = benjamini_hochberg(arrays["p_value"])
    arrays["null_auc"] = arrays.pop("sum") / draws
    arrays["null_sd"] = np.sqrt(np.maximum(arrays.pop("squares") / draws - arrays["null_auc"] ** 2, 0))
    arrays["candidate"] = np.append(gene_names(prepared.values), "")[arrays["candidate"]]
    arrays |= {"gene_set": np.array(list(pools), object), "listed": np.array([len(sets[name]) for name in pools])}
    excess = (arrays["tested_auc"] - arrays["null_auc"]) / np.maximum(arrays["null_sd"], 1e-9)
    order = np.lexsort((-excess, arrays["p_value"]))
    arrays = {name: values[order] for name, values in arrays.items()}
    arrays["skipped"] = np.array([name for name in sets if name not in pools], object)
    summary = {
        "n_sets": len(pools),
        "n_significant": np.sum(arrays["q_value"] < 0.05),
        "n_skipped": len(arrays["skipped"]),
        "top_sets": arrays["gene_set"][arrays["q_value"] < 0.05][:10],
        "n_genes": prepared.values.sizes["gene"],
        "n_samples": prepared.values.sizes["sample"],
        "components": study.components,
    }
    result = Variables(VARIABLES).dataset(**arrays)
    return describe(result, summary=summary, notes=[*prepared.notes, *study.notes])


def _match_sets(prepared: Expression, sets: dict[str, list[str]], min_size: int) -> dict[str, Integers]:
    """The rows of each set that can be tested."""
    if not sets:
        raise InputError("There are no gene sets. A GMT line holds a name, a description and the genes, between tabs.")
    prepared.match_genes([list(dict.fromkeys(name for names in sets.values() for name in names))], "Genes in the sets")
    rows = {name: prepared.index.match(names).rows for name, names in sets.items()}
    sizes = {name: len(np.unique(prepared.groups[each])) for name, each in rows.items()}
    n_genes = len(np.unique(prepared.groups))
    pools = {name: rows[name] for name, size in sizes.items() if min_size <= size < n_genes}
    reason = f"fewer than {min_size} measured genes (see --min-size), or no gene outside"
    if not pools:
        raise InputError(f"Every set has {reason} it. The largest has {max(sizes.values())} of the {n_genes:,} genes.")
    if skipped := [name for name in sets if name not in pools]:
        prepared.notes.append(f"Left out {len(skipped):,} of {len(sets):,} sets, with {reason}: {listing(skipped)}.")
        log.info("%s", prepared.notes[-1])
    return pools


def _score_sets(null: Null, sets: Arrays, folds: int, repeats: int, n_candidates: int) -> Arrays:
    groups, records = null.affinity.groups, []
    for rows in each_set(sets):
        size = len(np.unique(groups[rows]))
        pool = make_pool(rows, groups, min(folds, size), repeats, null.seed)
        auc = held_out_percentiles(null.affinity, pool).mean(axis=0) @ pool["weights"]
        score = gene_scores(null.affinity, pool)
        left = np.where(np.isin(groups, groups[rows]), -np.inf, score)
        best = _best_genes(left, groups, n_candidates)
        found = np.where(best < 0, np.nan, score[best])
        records.append({"size": size, "auc": auc, "candidate": best, "candidate_score": found})
    return stack(records)


def _best_genes(scores: Any, groups: Integers, count: int) -> Integers:
    """The best row of each of the best genes; -1 once they run out."""
    enough = min(count * np.bincount(groups).max(), len(scores))
    rows = np.flatnonzero((scores >= np.partition(scores, -enough)[-enough]) & np.isfinite(scores))
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])][:count]
    return np.pad(rows, (0, count - len(rows)), constant_values=-1)


def _join(*stages: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for parts in stages for name in parts[0]}


def gene_set_table(result: xr.Dataset) -> pd.DataFrame:
    names = ["gene_set", "size", "auc", "p_value", "q_value", "null_auc", "permutations", "listed"]
    candidates = [", ".join(filter(None, each)) for each in result["candidate"].values.tolist()]
    return to_table(result, *names).assign(top_candidates=candidates)


def headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    lines = [
        f"{summary['n_significant']:,} of {summary['n_sets']:,} gene sets carry signal "
        "beyond expression level and variance (q < 0.05)."
    ]
    for row in gene_set_table(result).head(min(summary["n_significant"], 5)).to_dict("records"):
        lines.append("{gene_set}: AUC {auc:.3f}, q = {q_value:.2g}.".format_map(row))
    return "\n".join(lines)


ANALYSIS = Analysis("screen", ScreenRequest, screen, lambda result: {"gene_sets.tsv": gene_set_table(result)}, headline)

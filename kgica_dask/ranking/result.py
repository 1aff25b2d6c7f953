"""From the methods' scores to a rank result, whether they came from one study or from many."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.expression.design.effects import Responses
from kgica_dask.genes.identifiers import GeneIndex, Match
from kgica_dask.numeric.arrays import Integers
from kgica_dask.ranking.evaluation import evaluate, evaluate_test
from kgica_dask.ranking.pool import Pool, count_genes
from kgica_dask.ranking.ranker import Scores
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.ranking.verdict import signal_sentence, verdict_of
from kgica_dask.storage.variables import gene_names
from kgica_dask.study.profiles import Profiles
from kgica_dask.study.source import Source

TOP_PROFILES = 50


def combine(datasets: Sequence[xr.Dataset]) -> xr.Dataset:
    """One Dataset of all their variables. Two that disagree on one are an error, so their order doesn't matter."""
    return xr.merge(datasets, compat="identical", join="exact")


def assemble(
    scored: Mapping[str, Scores], pool: Pool, groups: Integers, seed: int, test_rows: Integers | None = None
) -> xr.Dataset:
    """Every method's scores and figures of merit. The first method gives the ranking and its evidence."""
    first = next(iter(scored.values()))
    scores = np.array([each.score for each in scored.values()], np.float32)
    order = np.argsort(-scores[0], kind="stable")
    ranking = VARIABLES.dataset(ranker=list(scored), method_score=scores, score=scores[0], rank=np.argsort(order) + 1)
    figures = evaluate([each.held_out for each in scored.values()], pool, seed)
    tested = xr.Dataset() if test_rows is None else evaluate_test(scores, test_rows, groups, pool)
    return combine([ranking, figures, tested, first.evidence, *(each.details for each in scored.values())])


def describe_genes(genes: xr.DataArray | xr.Dataset, index: GeneIndex, match: Match) -> xr.Dataset:
    """The rows' names, from the coordinates of `genes`, and what became of the list of known genes."""
    ids = genes["gene"].values.astype(object)
    known = np.zeros(len(ids), np.bool_)
    known[match.rows] = True
    source = np.full(len(ids), "", object)
    matched = match.table[match.table["status"] == "matched"]
    for lists, names in matched.groupby("source", sort=False)["name"]:
        rows = index.match(names).rows
        source[rows] = [f"{before}; {lists}" if before else lists for before in source[rows]]
    return VARIABLES.dataset(
        gene=ids,
        symbol=gene_names(genes),
        known=known,
        source=source,
        known_gene=ids[match.rows],
        **{f"match_{name}": match.table[name].to_numpy(object) for name in ("name", "status", "gene", "source")},
    )


def describe_traits(source: Source) -> xr.Dataset:
    """Those with one value a row, so that later analyses of the ranking can allow for them."""
    traits = {name: values for name, values in source.traits.items() if values.ndim == 1}
    return VARIABLES.dataset(trait=list(traits), trait_value=np.array(list(traits.values()), np.float32))


def describe_samples(profiles: Profiles, samples: xr.DataArray, rank: Integers) -> xr.Dataset:
    """What a report needs of the matrix itself."""
    variances, axes = np.linalg.eigh((profiles.x.T @ profiles.x).astype(np.float64))
    leading = np.maximum(variances[::-1][:2], 0)
    return VARIABLES.dataset(
        sample=samples.values.astype(object),
        top_profile=profiles.over_samples(profiles.x[np.argsort(rank)[:TOP_PROFILES]]),
        sample_pc=profiles.over_samples(axes.T[::-1][:2]).T * np.sqrt(leading),
        pc_variance=leading / (profiles.variance.sum(dtype=float) * len(samples)),
    )


def headline_figures(result: xr.Dataset, pool: Pool, contrast: str | None = None) -> dict[str, Any]:
    """The summary. Its figures are those of `method`, unless their name says otherwise. `contrast` is a label."""
    first = result.isel(ranker=0)
    order = np.argsort(result["rank"].values)
    interval = [first["auc_low"].item(), first["auc_high"].item()]
    candidates = order[pool["background"][order]]
    summary = {
        "method": first["ranker"].item(),
        "auc": first["auc"].item(),
        "auc_interval": None if np.isnan(interval).any() else interval,
        "test_auc": first["test_auc"].item() if "test_auc" in result else None,
        "auc_by_method": dict(zip(result["ranker"].values, result["auc"].values, strict=True)),
        "n_genes": len(order),
        "n_known": count_genes(pool),
        "top_candidates": pd.unique(result["symbol"].values[candidates])[:10],
        **_cluster_figures(result),
        **_test_figures(result),
        **_shortlist_figures(result),
        "contrast": contrast,
        "response": None if contrast is None else Responses.of(result).among(pool["rows"])._asdict(),
    }
    summary["verdict"] = verdict_of(summary)
    if "fdr" in result:
        summary["significance"] = signal_sentence(result, summary)
    return summary


def _cluster_figures(result: xr.Dataset) -> dict[str, Any]:
    """These are the paper's method's, whichever gives the ranking, and `n_clusters_method` says so."""
    if "auc_by_restart" not in result:
        return {"n_clusters_method": None, "n_clusters": None, "auc_by_n_clusters": None}
    curve = result["auc_by_restart"].mean("restart").to_series()
    return {
        "n_clusters_method": "multiscale" if "multiscale" in result["ranker"].values else "ica",
        "n_clusters": curve.idxmax(),
        "auc_by_n_clusters": [curve.get(count) for count in range(1, curve.index.max() + 1)],
    }


def _test_figures(result: xr.Dataset) -> dict[str, Any]:
    if "null_auc" not in result:
        return {"p_value": None}
    return {
        "p_value": float(result["p_value"]),
        "null_auc_mean": result["null_auc"].values.mean(),
        "matched_on": result["matched_on"].values,
    }


def _shortlist_figures(result: xr.Dataset) -> dict[str, Any]:
    if "shortlisted" not in result:
        return {}
    return {
        "n_parts": result.sizes["part_number"],
        "n_shortlist": int(result["shortlisted"].sum()),
        "fdr": float(result["fdr"]),
        "shortlist_lift": float(result["shortlist_lift"]),
    }

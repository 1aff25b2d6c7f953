"""What a rank result holds beside the methods' own arrays."""

from typing import Any

import numpy as np
import pandas as pd

from kgica_dask.expression.prepare import Expression
from kgica_dask.genes.identifiers import Match
from kgica_dask.numeric.arrays import Arrays, Integers
from kgica_dask.ranking.multiscale import best_count
from kgica_dask.ranking.pool import Pool
from kgica_dask.ranking.significance import summarise
from kgica_dask.storage.variables import gene_names
from kgica_dask.study.profiles import Profiles
from kgica_dask.study.study import Study

TOP_PROFILES = 50


def gene_arrays(prepared: Expression, match: Match, pool: Pool) -> Arrays:
    ids = prepared.values["gene"].values.astype(object)
    source = np.full(len(ids), "", object)
    matched = match.table[match.table["status"] == "matched"]
    for lists, names in matched.groupby("source", sort=False)["name"]:
        rows = prepared.index.match(names).rows
        source[rows] = [f"{before}; {lists}" if before else lists for before in source[rows]]
    return {
        "gene": ids,
        "symbol": gene_names(prepared.values),
        "sample": prepared.values["sample"].values.astype(object),
        "known": ~pool["background"],
        "source": source,
        "known_gene": ids[pool["rows"]],
        **{f"match_{name}": match.table[name].to_numpy(object) for name in ("name", "status", "gene", "source")},
    }


def overview(profiles: Profiles, order: Integers) -> Arrays:
    """What a report needs of the matrix itself."""
    variances, axes = np.linalg.eigh((profiles.x.T @ profiles.x).astype(np.float64))
    leading = np.maximum(variances[::-1][:2], 0)
    return {
        "top_profile": profiles.over_samples(profiles.x[order[:TOP_PROFILES]]),
        "sample_pc": profiles.over_samples(axes.T[::-1][:2]).T * np.sqrt(leading),
        "pc_variance": leading / (profiles.variance.sum(dtype=float) * len(profiles.over_samples(profiles.x[0]))),
    }


def headline_figures(arrays: Arrays, study: Study, pool: Pool) -> dict[str, Any]:
    order = np.argsort(arrays["rank"])
    summary = {
        "method": arrays["ranker"][0],
        "auc": arrays["auc"][0],
        "auc_interval": [arrays["auc_low"][0], arrays["auc_high"][0]],
        "test_auc": arrays["test_auc"][0] if "test_auc" in arrays else None,
        "p_value": None,
        "n_clusters": None,
        "auc_by_n_clusters": None,
        "auc_by_method": dict(zip(arrays["ranker"], arrays["auc"], strict=True)),
        "n_genes": len(order),
        "n_samples": len(arrays["sample"]),
        "n_known": pool["genes"].max() + 1,
        "top_candidates": pd.unique(arrays["symbol"][order[pool["background"][order]]])[:10],
    }
    if "n_clusters" in arrays:
        curve = dict(zip(arrays["n_clusters"], arrays["auc_by_restart"].mean(axis=0), strict=True))
        summary["n_clusters"] = arrays["n_clusters"][best_count(arrays)]
        summary["auc_by_n_clusters"] = [curve.get(count) for count in range(1, max(curve) + 1)]
    if "null_auc" in arrays:
        summary |= summarise(float(arrays["tested_auc"]), arrays["null_auc"])
    if study.fits:
        summary |= {"components": study.components, "fits_converged": arrays["fit_converged"].mean()}
    return summary

"""A rank result as tables and as a few sentences."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.storage.variables import to_table

_GENE_COLUMNS = ["rank", "score", "known", "symbol", "source", "in_test", "cluster"]
_EVIDENCE_COLUMNS = ["rank_low", "rank_high", "top_frequency", "main_mode", "mode_sign", "misfit"]
_METHOD_COLUMNS = [
    "auc",
    "auc_low",
    "auc_high",
    "average_precision",
    "recall_50",
    "recall_100",
    "test_auc",
    "paired_p",
    "ks_p",
]


def ranking_table(result: xr.Dataset) -> pd.DataFrame:
    """Every gene, best first."""
    table = to_table(result, "gene", *(name for name in _GENE_COLUMNS + _EVIDENCE_COLUMNS if name in result))
    if "similar_gene" in result:
        names = np.append(result["symbol"].values.astype(object), "")[result["similar_gene"].values]
        table["similar_known"] = [", ".join(filter(None, each)) for each in names.tolist()]
        table["best_r"] = result["similar_r"].values[:, 0].round(3)
    table = table.sort_values("rank", ignore_index=True)
    return table.drop(columns="symbol") if table["symbol"].equals(table["gene"]) else table


def method_table(result: xr.Dataset) -> pd.DataFrame:
    return to_table(result, method="ranker", **{name: name for name in _METHOD_COLUMNS if name in result})


def mode_table(result: xr.Dataset) -> pd.DataFrame:
    """The reported modes, with a column for each sample."""
    profiles = pd.DataFrame(result["mode_profile"].values, columns=result["sample"].values)
    return pd.concat([to_table(result, "mode", "mode_weight", "mode_stability"), profiles], axis=1)


def match_table(result: xr.Dataset) -> pd.DataFrame:
    return to_table(result, name="match_name", status="match_status", gene="match_gene", source="match_source")


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    return {
        "ranking.tsv": ranking_table(result),
        "methods.tsv": method_table(result),
        "known_genes.tsv": match_table(result),
        **({"modes.tsv": mode_table(result)} if "mode_profile" in result else {}),
    }


def headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    lines = [
        f"Ranked {summary['n_genes']:,} genes by {summary['method']}, from {summary['n_known']:,} known genes.",
        "Held-out AUC {:.3f} (95% interval {:.3f} to {:.3f}; 0.5 is chance).".format(
            summary["auc"], *summary["auc_interval"]
        ),
    ]
    if "significance" in summary:
        lines.append(summary["significance"])
    if "matched_on" in summary:
        lines.append(f"Random pools were matched on {listing(summary['matched_on'], 20)}.")
    if summary["test_auc"] is not None:
        lines.append(f"AUC on the independent test list: {summary['test_auc']:.3f}.")
    if summary["method"] == "multiscale":
        lines.append(f"Clusters: {summary['n_clusters']}.")
    if "misfit" in result and (summary["p_value"] or 0) < 0.05 and result["misfit"].any():
        misfits = pd.unique(result["symbol"].values[result["misfit"].values])
        lines.append(f"Known genes that don't fit the rest: {listing(misfits)}.")
    return "\n".join([*lines, f"Top new candidates: {listing(summary['top_candidates'], 10)}."])

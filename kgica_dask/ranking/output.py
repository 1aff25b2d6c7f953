"""A rank result as tables and as a few sentences."""

import pandas as pd
import xarray as xr

from kgica_dask.errors import listing

_GENE_COLUMNS = ["rank", "score", "known", "symbol", "source", "in_test", "cluster"]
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
    table = _table(result, ["gene", *_GENE_COLUMNS]).sort_values("rank", ignore_index=True)
    return table.drop(columns="symbol") if table["symbol"].equals(table["gene"]) else table


def method_table(result: xr.Dataset) -> pd.DataFrame:
    return _table(result, ["method", *_METHOD_COLUMNS])


def match_table(result: xr.Dataset) -> pd.DataFrame:
    names = ["name", "status", "gene", "source"]
    return _table(result, [f"match_{name}" for name in names]).set_axis(names, axis=1)


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    return {
        "ranking.tsv": ranking_table(result),
        "methods.tsv": method_table(result),
        "known_genes.tsv": match_table(result),
    }


def headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    lines = [
        f"Ranked {summary['n_genes']:,} genes by {summary['method']}, from {summary['n_known']:,} known genes.",
        "Held-out AUC {:.3f} (95% interval {:.3f} to {:.3f}; 0.5 is chance).".format(
            summary["auc"], *summary["auc_interval"]
        ),
    ]
    if summary["test_auc"] is not None:
        lines.append(f"AUC on the independent test list: {summary['test_auc']:.3f}.")
    if summary["method"] == "multiscale":
        lines.append(f"Clusters: {summary['n_clusters']}.")
    return "\n".join([*lines, f"Top new candidates: {listing(summary['top_candidates'], 10)}."])


def _table(result: xr.Dataset, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: result[name].values for name in names if name in result})

"""A rank result as tables and as a few sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.modes import description
from kgica_dask.numeric.arrays import Integers
from kgica_dask.ranking import study_output
from kgica_dask.ranking.verdict import candidates_sentence, findings, misfit_sentence, part_genes
from kgica_dask.storage.variables import to_table

_GENE_COLUMNS = ["rank", "score", "known", "symbol", "source", "in_test", "cluster"]
_EVIDENCE_COLUMNS = ["rank_low", "rank_high", "top_frequency", "main_mode", "mode_sign", "misfit"]
_SHORTLIST_COLUMNS = ["part", "part_rank", "q_value", "lift", "log_fold_change", "contrast_q", "contrast_agreement"]
_PART_COLUMNS = ["size", "auc", "p_value", "follows", "direction", "log_fold_change", "contrast_p"]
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
    for name in _SHORTLIST_COLUMNS + study_output.GENE_COLUMNS:
        if name in result:
            table[name] = result[name].values
    if "log_fold_change" in result:
        change = result["log_fold_change"].values
        table["direction"] = np.select([change > 0, change < 0], ["up", "down"], "")
    table = table.sort_values("rank", ignore_index=True)
    return table.drop(columns="symbol") if table["symbol"].equals(table["gene"]) else table


def shortlist_table(result: xr.Dataset, ranking: pd.DataFrame) -> pd.DataFrame:
    """The rows of the `ranking` table that are on the shortlist. Parts take turns, so that none is crowded out."""
    if "shortlisted" not in result:
        return ranking.iloc[:0]
    chosen = ranking[result["shortlisted"].values[ranking_order(result)]].sort_values("part_rank", kind="stable")
    turn = chosen.groupby("part").cumcount().to_numpy()
    return chosen.iloc[np.lexsort((chosen["part"], turn))].reset_index(drop=True)


def ranking_order(result: xr.Dataset) -> Integers:
    return np.argsort(result["rank"].values)


def part_table(result: xr.Dataset) -> pd.DataFrame:
    columns = {name: f"part_{name}" for name in _PART_COLUMNS if f"part_{name}" in result}
    table = to_table(result, part="part_number", **columns)
    shortlisted = result["part"].values[result["shortlisted"].values]
    table["n_shortlist"] = [np.sum(shortlisted == number) for number in table["part"]]
    table["known_genes"] = [", ".join(part_genes(result, number, known=True)) for number in table["part"]]
    table["top_candidates"] = [", ".join(part_genes(result, number, known=False)[:10]) for number in table["part"]]
    return table


def method_table(result: xr.Dataset) -> pd.DataFrame:
    return to_table(result, method="ranker", **{name: name for name in _METHOD_COLUMNS if name in result})


def mode_table(result: xr.Dataset) -> pd.DataFrame:
    """The reported modes, with a column for each sample."""
    profiles = pd.DataFrame(result["mode_profile"].values, columns=result["sample"].values)
    table = to_table(result, "mode", "mode_weight", "mode_stability")
    if "mode_member" in result:
        described = ["follows", "follows_share", "follows_q", "n_members", "top_genes"]
        table[described] = description.mode_table(result)[described]
    return pd.concat([table, profiles], axis=1)


def match_table(result: xr.Dataset) -> pd.DataFrame:
    return to_table(result, name="match_name", status="match_status", gene="match_gene", source="match_source")


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    ranking = ranking_table(result)
    tables = {
        "shortlist.tsv": shortlist_table(result, ranking),
        "ranking.tsv": ranking,
        "methods.tsv": method_table(result),
        "known_genes.tsv": match_table(result),
    }
    if "part_number" in result:
        tables["parts.tsv"] = part_table(result)
    if "study" in result:
        tables["studies.tsv"] = study_output.study_table(result)
    if "mode_profile" in result:
        tables["modes.tsv"] = mode_table(result)
    if "mode_member" in result:
        tables["members.tsv"] = description.member_table(result)
    return tables


def headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    known = f"{summary['n_known']:,} known {'gene' if summary['n_known'] == 1 else 'genes'}"
    lines: list[str | None] = [f"Ranked {summary['n_genes']:,} genes by {summary['method']}, from {known}."]
    if summary["auc"] is not None:
        lines.append(f"Held-out AUC {summary['auc']:.3f} ({interval_text(summary)}; 0.5 is chance).")
    if "matched_on" in summary:
        lines.append(f"Random pools were matched on {listing(summary['matched_on'], 20)}.")
    lines += findings(result)
    if "study" in result:
        lines += [study_output.study_sentence(result), *study_output.discord_sentences(result)]
    if summary["test_auc"] is not None:
        lines.append(f"AUC on the independent test list: {summary['test_auc']:.3f}.")
    if summary["method"] == "multiscale":
        lines.append(f"Clusters: {summary['n_clusters']}.")
    lines += [misfit_sentence(result), candidates_sentence(result)]
    return "\n".join(filter(None, lines))


def interval_text(summary: Mapping[str, Any]) -> str:
    if summary["auc_interval"] is None:
        return "too few genes for an interval"
    return "95% interval {:.3f} to {:.3f}".format(*summary["auc_interval"])

"""The tables of a ranking's report."""

import numpy as np
import xarray as xr

from kgica_dask.ranking.output import match_table, method_table, ranking_table
from kgica_dask.ranking.ranker import rankers
from kgica_dask.report.content import Column, Table, numbers, p_values, words
from kgica_dask.report.pages.shared import gene_columns

_STATUSES = {
    "ambiguous": "ambiguous: could be several genes",
    "filtered": "filtered out of the matrix",
    "absent": "not in the matrix",
    "date": "turned into a date by a spreadsheet",
}


def genes_table(result: xr.Dataset) -> Table:
    rows = ranking_table(result)
    known = np.where(rows["known"], np.where(rows.get("misfit", False), "yes, but unlike the rest", "yes"), "")
    columns = [
        numbers("Rank", rows["rank"], ".0f"),
        *gene_columns(rows),
        words("Known", known),
        numbers("Score", rows["score"], "#.3g"),
    ]
    if "in_test" in rows:
        columns.append(words("In test list", np.where(rows["in_test"], "yes", "")))
    if "rank_low" in rows:
        ranges = [
            f"{low} to {high}" for low, high in zip(rows["rank_low"].tolist(), rows["rank_high"].tolist(), strict=True)
        ]
        signs = np.where(rows["mode_sign"] < 0, " inverted", "").astype(object)
        modes = np.where(rows["main_mode"] > 0, rows["main_mode"].astype(str).to_numpy(object) + signs, "")
        columns += [
            Column("Rank range", ranges, True, "where it falls in 95% of resamples of the known genes."),
            numbers("In top 100", rows["top_frequency"], ".0%", "how often in those resamples."),
            Column("Mode", modes.tolist(), True, "the pattern, drawn below, that the gene follows most."),
            words("Most like", rows["similar_known"], "the known genes that it correlates with best."),
        ]
    elif "cluster" in rows:
        columns.append(numbers("Mode", rows["cluster"], ".0f", "its cluster's pattern, drawn below."))
    caption = "The same table is in ranking.tsv."
    return Table("All genes, best first", columns, caption, searchable=True, hide=("Hide known genes", "Known"))


def methods_table(result: xr.Dataset) -> Table:
    rows = method_table(result)
    intervals = [f"{low:.3f} to {high:.3f}" for low, high in zip(rows["auc_low"], rows["auc_high"], strict=True)]
    columns = [
        words("Method", rows["method"]),
        numbers("AUC", rows["auc"], ".3f"),
        Column("95% interval", intervals, True),
        numbers("Average precision", rows["average_precision"], ".3f"),
        numbers("Found in top 50", rows["recall_50"], ".0%", "held-out genes that were among the top 50 candidates."),
        numbers("In top 100", rows["recall_100"], ".0%"),
    ]
    if "test_auc" in rows:
        columns.append(numbers("Test AUC", rows["test_auc"], ".3f"))
    if len(rows) > 1:
        columns += [
            p_values("Paired p", rows["paired_p"], "against the first row, over held-out genes."),
            p_values("K-S p", rows["ks_p"], "the comparison of Chen et al., which overstates differences."),
        ]
    caption = "; ".join(
        f"{name} ({ranker.caption})" for name, ranker in rankers().items() if name in set(rows["method"])
    )
    return Table("Figures by method", columns, f"Methods: {caption}.")


def matches_table(result: xr.Dataset) -> Table:
    rows = match_table(result).sort_values("status", key=lambda status: status == "matched", kind="stable")
    columns = [
        words("Name in the list", rows["name"]),
        words("Outcome", rows["status"].replace(_STATUSES)),
        words("Id in the matrix", rows["gene"]),
    ]
    if rows["source"].nunique() > 1:
        columns.append(words("List", rows["source"]))
    title = f"Which known genes were found: {np.sum(rows['status'] == 'matched'):,} of {len(rows):,} names"
    return Table(title, columns, "Names that did not match come first.", searchable=True)

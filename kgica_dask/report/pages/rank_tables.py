"""The tables of a ranking's report."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.modes.description import member_table, mode_table
from kgica_dask.ranking.output import (
    match_table,
    method_table,
    part_table,
    ranking_order,
    ranking_table,
    shortlist_table,
)
from kgica_dask.ranking.ranker import rankers
from kgica_dask.report.content import Column, Table, count, numbers, p_values, words
from kgica_dask.report.pages.details import SUPPORTED_SHARE, is_supported, ranking_details
from kgica_dask.report.pages.shared import gene_columns
from kgica_dask.report.pages.studies import support_columns

_SCORES = {
    "consensus": "likeness to the known genes. Near 0 is no more than to any gene; -10 marks one that never varies."
}
_STATUSES = {
    "ambiguous": "ambiguous: could be several genes",
    "filtered": "filtered out of the matrix",
    "absent": "not in the matrix",
    "date": "turned into a date by a spreadsheet",
}


def shortlist_tables(result: xr.Dataset, ranking: pd.DataFrame | None = None) -> list[Table]:
    """The shortlist, and the list's parts if it has several."""
    summary, tables = result.attrs["summary"], []
    if summary.get("n_shortlist"):
        rows = shortlist_table(result, ranking_table(result) if ranking is None else ranking)
        columns = [numbers("Rank", rows["rank"], ".0f"), *gene_columns(rows), *_shortlist_columns(rows)]
        columns.append(_most_like(rows))
        caption = "Click a gene to see why it is here. The same table is in shortlist.tsv."
        if "direction" not in rows:
            caption += " A run with --contrast adds each gene's direction and fold change."
        tables.append(Table(f"The shortlist: {count(len(rows), 'gene')}", columns, caption, searchable=True))
    if summary.get("n_parts", 1) > 1:
        tables.append(_parts_table(result))
    return tables


def genes_table(result: xr.Dataset, ranking: pd.DataFrame | None = None) -> Table:
    rows = ranking_table(result) if ranking is None else ranking
    order, supported = ranking_order(result), is_supported(rows)
    rows = rows.assign(similar_known=rows["similar_known"].where(supported, "")) if "similar_known" in rows else rows
    is_split = result.attrs["summary"].get("n_parts", 1) > 1
    misfit = not is_split and rows.get("misfit", False)
    known = np.where(rows["known"], np.where(misfit, "yes, but unlike the rest", "yes"), "")
    columns = [
        numbers("Rank", rows["rank"], ".0f"),
        *gene_columns(rows),
        words("Known", known),
        numbers("Score", rows["score"], "#.3g", _SCORES.get(result.attrs["summary"]["method"], "larger is better.")),
    ]
    if result.attrs["summary"].get("n_shortlist"):
        columns.append(words("Shortlist", np.where(result["shortlisted"].values[order], "yes", "")))
    columns += _shortlist_columns(rows)
    if "in_test" in rows:
        columns.append(words("In test list", np.where(rows["in_test"], "yes", "")))
    if "rank_low" in rows:
        ranges = [
            f"{low} to {high}" for low, high in zip(rows["rank_low"].tolist(), rows["rank_high"].tolist(), strict=True)
        ]
        columns.append(Column("Rank range", ranges, True, "where it falls in 95% of resamples of the known genes."))
        columns.append(numbers("In top 100", rows["top_frequency"], ".0%", "how often in those resamples."))
    if "main_mode" in rows:
        signs = np.where(rows["mode_sign"] < 0, " inverted", "").astype(object)
        modes = np.where(
            supported & (rows["main_mode"] > 0), rows["main_mode"].astype(str).to_numpy(object) + signs, ""
        )
        meaning = "the pattern, drawn below, that the gene follows most; inverted if it falls where the pattern rises."
        columns.append(Column("Mode", modes.tolist(), True, meaning))
    elif "cluster" in rows:
        columns.append(numbers("Mode", rows["cluster"], ".0f", "its cluster's pattern, drawn below."))
    if "similar_known" in rows:
        columns.append(_most_like(rows))
    caption = "Click a gene to see its profile and why it ranks there. The same table is in ranking.tsv."
    if "similar_known" in rows:
        caption += f" Likenesses are shown for the top {SUPPORTED_SHARE:.0%} only: further down they are chance."
    details = ranking_details(result, rows, order)
    return Table("All genes, best first", columns, caption, True, ("Hide known genes", "Known"), details)


def _shortlist_columns(rows: pd.DataFrame) -> list[Column]:
    """Those that say something: a list without evidence has no q-values or lifts to speak of."""
    columns = []
    if "part" in rows and rows["part"].max() > 1:
        columns.append(numbers("Part", rows["part"], ".0f", "the part of the list that it is closest to."))
    if "q_value" in rows and rows["q_value"].min() < 1:
        columns.append(p_values("q", rows["q_value"], "the lowest false discovery rate at which it passes."))
    if "lift" in rows and rows["lift"].notna().any():
        meaning = "how many times as dense known genes are around its place as in the genome."
        columns.append(numbers("Lift", rows["lift"], ".1f", meaning))
    if "log_fold_change" in rows:
        columns.append(words("Direction", rows["direction"]))
        columns.append(numbers("Log2 change", rows["log_fold_change"], "+.2f", "in the contrast."))
        columns.append(p_values("Contrast q", rows["contrast_q"]))
    return columns + support_columns(rows)


def _most_like(rows: pd.DataFrame) -> Column:
    return words("Most like", rows["similar_known"], "the known genes that it correlates with best.")


def _parts_table(result: xr.Dataset) -> Table:
    rows = part_table(result)
    columns = [
        numbers("Part", rows["part"], ".0f"),
        words("Known genes", rows["known_genes"]),
        numbers("AUC", rows["auc"], ".3f"),
        p_values("p", rows["p_value"], "for signal beyond the part that it was split from."),
        *(words(name.title(), rows[name]) for name in ("follows", "direction") if name in rows),
        numbers("Shortlisted", rows["n_shortlist"], ".0f"),
        words("Top candidates", rows["top_candidates"]),
    ]
    return Table("The parts of the list", columns, "The same table is in parts.tsv.")


def modes_tables(result: xr.Dataset) -> list[Table]:
    """What each mode follows, and its genes."""
    if "mode_member" not in result:
        return []
    rows = mode_table(result)
    members = member_table(result).groupby("mode")["symbol"].unique()
    columns = [
        numbers("Mode", rows["mode"], ".0f"),
        numbers("Weight", rows["weight"], ".2f"),
        words("Follows", rows["follows"], "the sample annotation that explains it best, if any does beyond chance."),
        numbers("Share", rows["follows_share"], ".0%", "of the mode's variance."),
        numbers("Members", rows["n_members"], ",.0f"),
        words("Members, strongest first", [", ".join(members.get(mode, ())) for mode in rows["mode"]]),
    ]
    shown = columns if "association_p" in result else [*columns[:2], *columns[4:]]
    return [Table("The modes and their genes", shown)]


def methods_table(result: xr.Dataset) -> Table:
    rows = method_table(result)
    ends = zip(rows["auc_low"], rows["auc_high"], strict=True)
    intervals = ["" if np.isnan(low) else f"{low:.3f} to {high:.3f}" for low, high in ends]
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
    if rows["paired_p"].notna().any():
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
        columns.append(replace(words("List", rows["source"]), paths=True))
    title = f"Which known genes were found: {np.sum(rows['status'] == 'matched'):,} of {len(rows):,} names"
    return Table(title, columns, "Names that did not match come first.", searchable=True)

"""A screen's variables, its table and its few sentences."""

import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.storage.variables import Variables, to_table

LEVEL = 0.05

_DECLARED = {
    "gene_set": ("gene_set", "Name of the set; the most significant comes first."),
    "size": ("gene_set", "Its genes that the matrix measures."),
    "listed": ("gene_set", "Names that the set lists."),
    "auc": ("gene_set", "Held-out AUC of the consensus."),
    "p_value": ("gene_set", "Against matched random pools."),
    "q_value": ("gene_set", "Benjamini-Hochberg, over the sets that were tested."),
    "tested_auc": ("gene_set", "The test's statistic: the set's leave-one-out AUC."),
    "null_auc": ("gene_set", "Mean of that statistic over the random pools."),
    "null_sd": ("gene_set", "Its standard deviation over them."),
    "effect": ("gene_set", "The set's statistic less that mean. It orders sets with the same p-value."),
    "permutations": ("gene_set", "Random pools drawn for the set."),
    "approximated": ("gene_set", "Whether the p-value also rests on the random pools of other sets of like size."),
    "candidate": ("gene_set top", "The best genes outside the set, best first."),
    "candidate_score": ("gene_set top", "Their scores."),
    "follows": ("gene_set", "The sample annotation that explains the set's genes best, if any does beyond chance."),
    "follows_share": ("gene_set", "Its share of their variance."),
    "log_fold_change": ("gene_set", "Mean of its genes' log2 fold changes in the contrast."),
    "n_up": ("gene_set", "Its genes that rise in the contrast, at q < 0.05."),
    "n_down": ("gene_set", "Those that fall."),
    "contrast_p": ("gene_set", "That its genes respond to the contrast, and more strongly than other genes."),
    "contrast_q": ("gene_set", "Benjamini-Hochberg, over the sets that were tested."),
    "skipped": ("skipped", "Sets with too few measured genes, or with no gene outside them."),
}
VARIABLES = Variables(_DECLARED)

_COLUMNS = ["gene_set", "size", "auc", "p_value", "q_value", "null_auc", "permutations", "listed"]
_OF_CONTRAST = ["log_fold_change", "n_up", "n_down", "contrast_p", "contrast_q"]
_FURTHER = ["effect", "follows", "follows_share", *_OF_CONTRAST, "approximated"]


def gene_set_table(result: xr.Dataset) -> pd.DataFrame:
    candidates = [", ".join(filter(None, each)) for each in result["candidate"].values.tolist()]
    further = {name: result[name].values for name in _FURTHER if name in result}
    return to_table(result, *_COLUMNS).assign(top_candidates=candidates, **further)


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    return {"gene_sets.tsv": gene_set_table(result)}


def headline(result: xr.Dataset) -> str:
    summary, table = result.attrs["summary"], gene_set_table(result)
    n_sets, n_significant = summary["n_sets"], summary["n_significant"]
    lines = [f"{n_significant:,} of {n_sets:,} gene sets carry signal beyond matched random lists (q < {LEVEL})."]
    if n_significant < n_sets:
        lines[0] += f" For the other {n_sets - n_significant:,} there is too little evidence to tell."
    for row in table.head(min(n_significant, 5)).to_dict("records"):
        follows = "; follows {follows} ({follows_share:.0%})" if row.get("follows") else ""
        lines.append(("{gene_set}: AUC {auc:.3f}, q = {q_value:.2g}" + follows + ".").format_map(row))
    if "contrast_q" in table:
        lines.append(_responding(table, summary["contrast"]))
    return "\n".join(lines)


def _responding(table: pd.DataFrame, contrast: str) -> str:
    responding = table[table["contrast_q"] < LEVEL].sort_values("contrast_p", kind="stable")
    if responding.empty:
        return f"Too little evidence that any set responds more than other genes do ({contrast})."
    named = ["{gene_set} ({n_up} up, {n_down} down)".format_map(row) for row in responding.to_dict("records")]
    return f"Responding more than other genes do ({contrast}; q < {LEVEL}): {listing(named)}."

"""What a ranking shows, in words. The command line and the report both say these sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.expression.design.effects import RESPONSE_LEVEL, Response
from kgica_dask.wording import worded

LEVEL = 0.05
HIGH_AUC = 0.8


def has_evidence(p_value: float | None, response_p: float | None) -> bool:
    """The known genes beat matched random pools, or respond to the contrast more than other genes do."""
    return (p_value is not None and p_value < LEVEL) or (response_p is not None and response_p < RESPONSE_LEVEL)


def verdict_of(summary: Mapping[str, Any]) -> str:
    """'evidence', 'too little evidence' or 'untested'. No test here can show that there is no signal."""
    if summary["p_value"] is None and "n_shortlist" not in summary:
        return "untested"
    response = summary.get("response") or {}
    return "evidence" if has_evidence(summary["p_value"], response.get("excess_p")) else "too little evidence"


def signal_sentence(result: xr.Dataset, summary: Mapping[str, Any]) -> str:
    """What the test against random pools says."""
    p = summary["p_value"]
    if summary["n_known"] == 1:
        return "One known gene is too little evidence to test: genes are ranked by their likeness to it."
    if p is None:
        return f"Ranking by {summary['method']} alone has no significance test, and noise can give a high AUC."
    auc, null_auc = float(result["tested_auc"]), summary["null_auc_mean"]
    figures = f"p = {p:.3g}; leave-one-out AUC {auc:.2f}, matched random pools {null_auc:.2f}"
    if p < LEVEL:
        return f"The known genes share a signal beyond their expression level and variance ({figures})."
    if 1 / (result["null_auc"].size + 1) >= LEVEL:
        return worded(f"Too few random pools: p cannot fall below {LEVEL}. Raise --permutations ({figures}).")
    unclear = "Too little evidence to tell whether the known genes share more than their expression level and variance"
    if min(auc, null_auc) < HIGH_AUC:
        return f"{unclear} ({figures})."
    advice = "" if summary.get("contrast") else " The ranking may still be right: test it with --contrast."
    return worded(f"{unclear}: they predict each other well, but so do equally variable genes ({figures}).{advice}")


def findings(result: xr.Dataset) -> list[str]:
    """The verdict first; then what the genes follow, their parts, and how many candidates to take."""
    summary = result.attrs["summary"]
    sentences = [signal_sentence(result, summary)]
    if summary.get("response"):
        responds = Response(**summary["response"]).sentence(summary["contrast"])
        is_the_evidence = verdict_of(summary) == "evidence" and not has_evidence(summary["p_value"], None)
        sentences.insert(0 if is_the_evidence else 1, responds)
    if summary.get("follows_sentence"):
        sentences.append(summary["follows_sentence"] + _adjusting_advice(result))
    if summary.get("n_parts", 1) > 1:
        sentences.append(f"The list holds {summary['n_parts']} parts, and the overall ranking may favour one of them.")
        sentences += [_part_sentence(result, number) for number in result["part_number"].values]
    if "n_shortlist" in summary:
        sentences.append(shortlist_sentence(summary))
    return sentences


def shortlist_sentence(summary: Mapping[str, Any]) -> str:
    n, rate = summary["n_shortlist"], f"{100 * summary['fdr']:g}%"
    if verdict_of(summary) != "evidence":
        return "The shortlist is empty, because the list has too little evidence."
    if not n:
        both = "both fits and differs" if summary.get("contrast") else "fits"
        return worded(f"The shortlist is empty: no new gene {both} clearly enough for --fdr {summary['fdr']:g}.")
    pattern = "their part's pattern" if summary["n_parts"] > 1 else "the known genes' pattern"
    unchanged = " or don't change in the contrast" if summary.get("contrast") else ""
    sentence = (
        f"Take the {n:,} {'gene' if n == 1 else 'genes'} of the shortlist: at most {rate} are expected to be false, "
        f"which means that they match {pattern} only by chance{unchanged}, not that they lack the function"
    )
    if (lift := summary["shortlist_lift"]) is None:
        return f"{sentence}."
    times = f"{lift:,.0f}" if lift >= 10 else f"{lift:.1f}"
    return f"{sentence}; known genes are {times} times as dense among the genes that pass as in the genome."


def candidates_sentence(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    doubt = ", unconfirmed" if verdict_of(summary) == "too little evidence" else ""
    return f"Top new candidates{doubt}: {listing(summary['top_candidates'], 10)}."


def misfit_sentence(result: xr.Dataset) -> str | None:
    """Only a list that hangs together can have misfits. In a split list they would be its smaller parts."""
    summary = result.attrs["summary"]
    if "misfit" not in result or (summary["p_value"] or 0) >= LEVEL or summary.get("n_parts", 1) > 1:
        return None
    misfits = pd.unique(result["symbol"].values[result["misfit"].values])
    return f"Known genes that don't fit the rest: {listing(misfits)}." if len(misfits) else None


def part_genes(result: xr.Dataset, number: int, *, known: bool) -> list[str]:
    """A part's known genes or its candidates, best first."""
    rows = np.flatnonzero((result["part"].values == number) & (result["known"].values == known))
    return list(pd.unique(result["symbol"].values[rows[np.argsort(result["part_rank"].values[rows])]]))


def _adjusting_advice(result: xr.Dataset) -> str:
    """A ranking by cell line or batch looks as good as any, so the user is told how to get past it."""
    summary = result.attrs["summary"]
    if not summary["followed"] or len(summary["follows"]) < 2 or summary["followed"][0] == summary["contrast_column"]:
        return ""
    return worded(f" If that is not what you study, take it out with --adjust '{summary['followed'][0]}'.")


def _part_sentence(result: xr.Dataset, number: int) -> str:
    part = result.sel(part_number=number)
    figures = [f"AUC {float(part['part_auc']):.2f}", f"p = {float(part['part_p_value']):.2g}"]
    if "part_follows" in part and part["part_follows"].item():
        figures.append(f"follows {part['part_follows'].item()}")
    if "part_direction" in part and part["part_direction"].item():
        figures.append(f"goes {part['part_direction'].item()}")
    known = listing(part_genes(result, number, known=True), 4)
    candidates = ", ".join(part_genes(result, number, known=False)[:5])
    return f"Part {number} ({known}): {', '.join(figures)}. Its top candidates: {candidates}."

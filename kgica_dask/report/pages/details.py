"""What opens when a gene is clicked: its profile, and in words why it stands where it does."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.expression.design.effects import CHANGED_Q
from kgica_dask.numeric.arrays import Flags, Integers
from kgica_dask.ranking.shown import BINS
from kgica_dask.ranking.verdict import verdict_of
from kgica_dask.report.content import Details, Profiles
from kgica_dask.timecourse.curves import fitted_curves
from kgica_dask.timecourse.settings import SIGNIFICANT_Q

SUPPORTED_SHARE = 0.1
"""Every gene is most like some known gene, and follows some mode. Below this share of the ranks, that is chance."""
TOP_SHARE = 0.01
CURVE_POINTS = 12


def is_supported(rows: pd.DataFrame) -> Flags:
    """The rows of a ranking table whose likeness to known genes is worth showing."""
    supported = (rows["rank"] <= SUPPORTED_SHARE * len(rows)) | rows["known"] | (rows.get("q_value", 1) <= 0.1)
    return np.asarray(supported, np.bool_)


def ranking_details(result: xr.Dataset, rows: pd.DataFrame, order: Integers) -> Details:
    """`rows` is the ranking table, and `order` gives each of its rows' place in the result."""
    summary, total = result.attrs["summary"], len(rows)
    supported, known = is_supported(rows), rows["known"].to_numpy()
    high = rows["rank"].to_numpy() <= TOP_SHARE * total + known.sum()
    low = rows["rank"].to_numpy() > total / 2
    is_constant = (rows["score"] <= -10).to_numpy() & (summary["method"] == "consensus")
    lacks_signal = verdict_of(summary) == "too little evidence"
    shortlisted = result["shortlisted"].values[order] if "shortlisted" in result else np.zeros(total, np.bool_)
    place = f"It ranks {{Rank}} of {total:,}"
    by_likeness = summary["method"] not in ("variance", "level", "edge")
    slots: list[dict[str, Any]] = [
        {"This is one of your known genes.": known, "It is on the shortlist.": shortlisted},
        {
            "Its expression never varies here, so it is evidence of nothing. Such genes get the lowest score, "
            "{Score}, and come last.": is_constant,
            f"{place} by {summary['method']}, which takes no account of the known genes.": not by_likeness,
            f"{place}, because it changes over the samples as the known genes do.": high | shortlisted,
            f"{place}: these data show no more likeness to the known genes than most genes have.": low,
            f"{place}: at most a weak likeness to the known genes, which is no reason to follow it up.": ~supported,
            f"{place}, with some likeness to the known genes.": True,
        },
        {"It is most like {Most like}.": supported & (rows.get("similar_known", "") != "")},
        {
            "It goes against the pattern of the known genes nearest to it: it falls where they rise.": supported
            & (rows.get("mode_sign", 0) < 0)
        },
        {"Its rank moves from {Rank range} with the choice of known genes.": supported & ("rank_low" in rows)},
        _contrast_sentences(rows, summary.get("contrast"), summary.get("fdr", CHANGED_Q)),
        {"The list as a whole shows too little evidence, so this place may be chance.": high & lacks_signal},
    ]
    return Details(*_choose(slots, total), _ranking_profiles(result, order, np.flatnonzero(known)))


def timecourse_details(result: xr.Dataset, order: Integers, direction: Any) -> Details:
    """`direction` is the table's column of that name."""
    summary = result.attrs["summary"]
    tested, q = result["tested"].values[order], result["q_value"].values[order]
    finding = "its course differs between the groups" if summary["test"] == "between" else "it changes over time"
    slots: list[dict[str, Any]] = [
        {
            "It was not tested: it is constant, or has too few values.": ~tested,
            f"It ranks {{Rank}} of {len(order):,}, and {finding} (q = {{q}}).": q < SIGNIFICANT_Q,
            f"It ranks {{Rank}} of {len(order):,}. There is too little evidence that {finding} (q = {{q}}).": True,
        },
        {"Its largest fitted change is {Change} log2 units: {Direction}.": tested & (direction != "")},
    ]
    return Details(*_choose(slots, len(order)), _course_profiles(result, order))


def _choose(slots: list[dict[str, Any]], size: int) -> tuple[list[str], Any]:
    """In each slot, a row takes the first sentence whose condition it meets."""
    sentences = [sentence for slot in slots for sentence in slot]
    choices = np.full((size, len(slots)), -1, np.int16)
    for at, slot in enumerate(slots):
        for sentence, condition in reversed(slot.items()):
            choices[np.broadcast_to(np.asarray(condition, np.bool_), size), at] = sentences.index(sentence)
    return sentences, choices


def _contrast_sentences(rows: pd.DataFrame, contrast: str | None, level: float) -> dict[str, Any]:
    """`level` is the shortlist's own, so that no gene on it is said to lack evidence of a change."""
    if "log_fold_change" not in rows:
        return {}
    changed, figures = rows["contrast_q"] <= level, "by {Log2 change} log2 units (q = {Contrast q})"
    # Braces in a group's name must not pass for a column's.
    label = str(contrast).replace("{", "(").replace("}", ")")
    return {
        f"It goes up ({label}) {figures}.": changed & (rows["log_fold_change"] > 0),
        f"It goes down ({label}) {figures}.": changed,
        f"There is too little evidence that it changes ({label}; q = {{Contrast q}}).": rows["contrast_q"].notna(),
    }


def _ranking_profiles(result: xr.Dataset, order: Integers, known: Integers) -> Profiles | None:
    if "profile" not in result:
        return None
    titles, groups = result["shown_title"].values, result["shown_group"].values
    # A gap sets each group apart.
    places = np.arange(len(titles)) + 0.6 * pd.factorize(groups)[0]
    columns = pd.DataFrame({"x": places, "group": groups, "title": titles, "curve": False})
    if len(titles) == result.sizes["sample"]:
        x_label, caption = "", "Each point is a sample. Point at one for its name."
    elif len(titles) == BINS and titles[0].startswith("0 to"):
        x_label = "Samples, in order of the known genes' mean"
        caption = f"Each point is the mean of a twentieth of the {result.sizes['sample']:,} samples."
    else:
        x_label, caption = "", "Each point is the mean of a group, whose size is in brackets."
    if adjusted := result.attrs["settings"].get("adjust"):
        caption += f" Values are adjusted for {', '.join(adjusted)}."
    ticks = dict(zip(places.tolist(), titles, strict=True))
    values = result["profile"].values[order]
    return Profiles(values, columns, ticks, x_label, "Log2, from the gene's mean", caption, known.tolist(), "Most like")


def _course_profiles(result: xr.Dataset, order: Integers) -> Profiles:
    """The samples, and then each group's curve at a few times."""
    times, grids = result["sample_time"].values, result["curve_time"].values
    spaced = np.linspace(0, grids.shape[1] - 1, CURVE_POINTS).astype(int)
    sampled = np.flatnonzero(np.isin(grids, times).any(axis=0) & (len(set(times)) <= CURVE_POINTS))
    result = result.isel(point=np.union1d(spaced, sampled))
    grids = result["curve_time"].values
    curves = fitted_curves(result, order).reshape(grids.size, len(order)).T
    samples = {"x": times, "group": result["sample_group"].values, "title": result["sample"].values, "curve": False}
    lines = {"x": grids.ravel(), "group": np.repeat(result["group"].values, grids.shape[1]), "title": "", "curve": True}
    return Profiles(
        values=np.hstack([result["expression"].values[order], curves], dtype=np.float32),
        columns=pd.concat([pd.DataFrame(samples), pd.DataFrame(lines)]),
        ticks={time: f"{time:g}" for time in np.unique(times).tolist()},
        x_label=result.attrs["settings"]["time"],
        y_label="Log2 expression",
        caption="Points are samples, and lines are the fitted curves.",
    )


def course_directions(result: xr.Dataset, order: Integers) -> Any:
    """The sign of each gene's largest change, in words."""
    names, times = result["group"].values, result["sample_time"].values
    sampled = np.isin(result["curve_time"].values, times)
    result = result.assign(curve_basis=result["curve_basis"].where(sampled[..., None]))
    curves = fitted_curves(result.isel(point=sampled.any(axis=0)), order)
    genes = np.arange(len(order))
    if result.attrs["summary"]["test"] == "between":
        # Where each individual is in one group, the test compares shapes, and levels say nothing.
        members = pd.Series(result["sample_group"].values).groupby(result["sample_individual"].values).nunique()
        if members.max() == 1:
            curves = curves - _first_measured(curves)
        gaps = np.nan_to_num(np.fmax.reduce(curves) - np.fmin.reduce(curves))
        highest = np.nan_to_num(curves[:, gaps.argmax(axis=0), genes], nan=-np.inf).argmax(axis=0)
        words = np.array([f"higher in {name}" for name in names], object)[highest]
    else:
        changes = np.nan_to_num(curves - _first_measured(curves)).reshape(-1, len(order))
        words = np.where(changes[np.abs(changes).argmax(axis=0), genes] > 0, "up", "down").astype(object)
    return np.where(result["tested"].values[order], words, "")


def _first_measured(curves: Any) -> Any:
    return np.take_along_axis(curves, np.isnan(curves).argmin(axis=1)[:, None], axis=1)

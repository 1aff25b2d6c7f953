"""Each sample's time, group and individual."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.samples import SheetSource, read_sample_sheet
from kgica_dask.reading.text import find_column

_BLANK = ("", "na", "n/a", "#n/a", "nan")
_UNITS = {"hr": "h", "hour": "h", "day": "d", "minute": "min", "wk": "w", "week": "w"}
_TIME = re.compile(r"(\D*?)([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(\D*)")


def read_sheet(source: SheetSource, names: Iterable[str]) -> pd.DataFrame:
    """A row of text for each name, in their order; blank for a sample that the sheet lacks."""
    names = list(names)
    return read_sample_sheet(source, names, partial=True).reindex(names, fill_value="")


def describe_samples(table: pd.DataFrame, time: str, group: str | None, individual: str | None) -> pd.DataFrame:
    """Columns time (NaN if none), group and individual ("" if not asked for)."""

    def column(name: str) -> pd.Series[str]:
        return table.iloc[:, find_column(table.columns, name, "The sample sheet")]

    described = pd.DataFrame({"time": _numbers(column(time), time), "group": "", "individual": ""}, index=table.index)
    for role, name in (("group", group), ("individual", individual)):
        if name is not None:
            described[role] = column(name)
            if len(blank := described.index[(described[role] == "") & described["time"].notna()]):
                raise InputError(f"Column '{name}' of the sample sheet is blank for {listing(blank)}. Fill it in.")
            _check_spelling(described[role], name)
    return described


def usable_samples(described: pd.DataFrame, groups: Sequence[str] | None = None) -> tuple[pd.DataFrame, list[str]]:
    """The samples that lie on a curve, in an order that doesn't depend on the file's, and notes on the others."""
    notes = []
    if groups:
        if absent := sorted(set(groups) - set(described["group"])):
            known = listing(sorted(set(described["group"]) - {""}), 20)
            remedy = f"The groups are: {known}." if known else "Name the column of groups with --group."
            raise InputError(f"There is no group {listing(absent)}. {remedy}")
        described = described[described["group"].isin(groups)]
    if len(untimed := described.index[described["time"].isna()]):
        notes.append(f"Left out {len(untimed)} samples that have no time in the sample sheet: {listing(untimed)}.")
    samples = described.dropna(subset="time")
    moving = samples.groupby("group")["time"].transform("nunique") > 1
    if not moving.any():
        raise InputError("No group has samples at two different times. Check the columns given as --time and --group.")
    if not moving.all():
        names = listing(samples["group"][~moving].unique())
        notes.append(f"A group sampled at one time has no curve, so {(~moving).sum()} samples were left out: {names}.")
    return samples[moving].sort_index().sort_values(["group", "time", "individual"], kind="stable"), notes


def _check_spelling(labels: pd.Series[str], column: str) -> None:
    """A slip would make a new group or individual. Single letters and genotypes such as Aa may differ by case."""
    spellings: dict[str, str] = {}
    for text in labels.unique():
        key = text if len(text) < 3 and text.isalpha() else normalize("NFKC", text).casefold().rstrip(".")
        if (other := spellings.setdefault(key, text)) != text:
            raise InputError(f"Column '{column}' has both '{other}' and '{text}'. Spell them alike, or clearly apart.")


def _numbers(texts: pd.Series[str], column: str) -> pd.Series[float]:
    """Times may carry a unit or a prefix, such as 6h or day 3, if all carry the same."""
    times, units = pd.Series(np.nan, texts.index), {}
    texts = texts[~texts.str.lower().isin(_BLANK)]
    # The dot of t.10 is no decimal point. The hyphen of day-1 is a minus only if some time lacks it.
    joint = "[-.]" if texts.str.contains(r"[A-Za-z]-").all() else r"\."
    for sample, text in texts.items():
        # Before three digits a comma could also mark thousands, so that is left to fail.
        plain = re.sub(r"(?<=\d),(?!\d{3}(?!\d))(?=\d)", ".", text.lower().replace("\N{MINUS SIGN}", "-"))
        if not (parts := _TIME.fullmatch(re.sub(rf"^([a-z]+){joint}", r"\1 ", plain))):
            raise InputError(
                f"The time of sample {sample} in column '{column}' is '{text}'. "
                "Write a number, such as 1.5 or 6h, or leave it blank to leave the sample out."
            )
        times[str(sample)] = float(parts[2])
        # Zero is the same in any unit, but birth, P0, comes after E10.5.
        if float(parts[2]) or parts[1] == "p":
            prefix, unit = (part.strip(" ._").removesuffix("s") for part in (parts[1], parts[3]))
            units[_UNITS.get(prefix, prefix), _UNITS.get(unit, unit)] = text
    if len(units) > 1:
        raise InputError(f"Column '{column}' mixes units: {listing(units.values())}. Give all times in one unit.")
    return times

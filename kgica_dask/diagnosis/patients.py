"""Which samples must share a fold, and what else in the sheet could pass for the class."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgica_dask.diagnosis.metrics import balanced_accuracy
from kgica_dask.errors import listing
from kgica_dask.expression.individuals import (
    are_alike,
    is_individual_heading,
    joined,
    level_codes,
    lookalikes,
    sample_distances,
)
from kgica_dask.numeric.arrays import Doubles, Floats, Integers

FEWEST_PATIENTS = 3
"""In a class: one to hold out, one to choose the panel's size and one to fit."""
COINCIDENCE = 0.8
"""The balanced accuracy from which a column counts as nearly the class."""


@dataclass(frozen=True)
class Patients:
    codes: Integers
    reasons: list[str]
    """Each completes 'Samples ...', and says which were joined."""


def find_patients(values: Floats, labels: Integers, sheet: pd.DataFrame, named: pd.Series[str] | None) -> Patients:
    """Join samples by the `named` column, or else by the sheet and their names, and then by their values.

    `values` are logs over (sample, gene). The sheet is indexed by the samples, and lacks the column of classes.
    """
    distances = sample_distances(values.T)
    found = _from_sheet(sheet, labels, distances) if named is None else Patients(level_codes(named), [_sharing(named)])
    codes = lookalikes(distances, values.shape[1], found.codes)
    # The samples of a small class are alike because they are a class.
    is_one_group = patients_by_class(labels, codes) == 1
    codes = pd.factorize(np.where(np.isin(codes, codes[is_one_group[labels]]), -1 - found.codes, codes))[0]
    new = [code for code in np.flatnonzero(np.bincount(codes) > 1) if np.ptp(found.codes[codes == code])]
    if not new:
        return found
    examples = listing((" = ".join(sheet.index[codes == code]) for code in new), 3)
    return Patients(codes, [*found.reasons, f"whose values mark them as copies or as one individual's ({examples})"])


def patients_by_class(labels: Integers, patients: Integers) -> Integers:
    counts: Integers = np.count_nonzero(_table(patients, labels), axis=0)
    return counts


def coinciding_columns(sheet: pd.DataFrame, labels: Integers, patients: Integers) -> dict[str, float]:
    """The columns that alone nearly tell the class, each with its balanced accuracy on patients left out in turn."""
    found = {}
    for name, column in sheet.items():
        codes = _categories(column)
        own = pd.factorize(patients * (codes.max() + 1) + codes)[0]
        others = _table(codes, labels)[codes] - _table(own, labels)[own]
        called = np.where(others.any(1), np.argmax(others / np.bincount(labels), 1), -1)
        if (accuracy := balanced_accuracy(called, labels)) >= COINCIDENCE:
            found[str(name)] = accuracy
    return found


def _from_sheet(sheet: pd.DataFrame, labels: Integers, distances: Doubles) -> Patients:
    """Finer columns go first, so that a coarser one must earn its further joins: a patient's age does not."""
    patients = np.arange(len(labels))
    reasons: list[str] = []
    columns = [column for _, column in sheet.items()]
    columns.sort(key=lambda column: (not _is_headed(column), -level_codes(column).max()))
    for column in [*columns, *_name_stems(sheet.index)]:
        codes = joined(patients, level_codes(column))
        if codes.max() == patients.max():
            continue
        is_stated = not reasons and _is_headed(column)
        if is_stated or _marks_patients(column, codes, patients, labels, distances):
            patients = codes
            reasons.append(_sharing(column))
    return Patients(patients, reasons)


def _is_headed(column: pd.Series[str]) -> bool:
    return is_individual_heading(str(column.name)) and int(level_codes(column).max()) > 0


def _marks_patients(
    column: pd.Series[str], codes: Integers, known: Integers, labels: Integers, distances: Doubles
) -> bool:
    if patients_by_class(labels, codes).min() < FEWEST_PATIENTS:
        return False
    table = _table(codes, labels)
    sizes = table.sum(1)
    # Scores and ages have ties that follow the class too, but not ties that are all of one size.
    could_be_ids = column.name is not None and (_numbers(column) is None or np.ptp(sizes) == 0)
    if could_be_ids and _keeps_to_classes(codes, known, labels):
        return True
    # Large groups that mix the classes are batches, which give no label away.
    could_leak = table.max(1).sum() >= 0.8 * len(labels) or sizes.mean() <= 2 * table.shape[1]
    return bool(could_leak) and are_alike(codes, distances, labels, known)


def _keeps_to_classes(codes: Integers, known: Integers, labels: Integers) -> bool:
    """Whether nearly all new groups are of one class each, which chance would hardly bring about."""
    parts = np.count_nonzero(_table(codes, known), axis=1)
    is_pure = np.count_nonzero(_table(codes, labels), axis=1)[parts > 1] == 1
    shares = np.bincount(labels) / len(labels)
    log_chances = np.log(np.sum(shares ** np.minimum(parts[parts > 1, None], 100), axis=1))
    log_chance = log_chances[is_pure].sum() + math.log(math.comb(len(is_pure), int(is_pure.sum())))
    return bool(is_pure.mean() >= 0.8 and log_chance < math.log(0.005))


def _name_stems(samples: pd.Index[str]) -> list[pd.Series[str]]:
    """The names cut at each separator, longest first: PT1 of PT1-S2."""
    parts = [re.split(r"[\W_]+", name) for name in samples]
    lengths = range(max(map(len, parts)) - 1, 0, -1)
    return [pd.Series(["-".join(each[:length]) for each in parts], dtype=object) for length in lengths]


def _sharing(column: pd.Series[str]) -> str:
    return "whose names start alike" if column.name is None else f"with one value of '{column.name}'"


def _numbers(column: pd.Series[str]) -> pd.Series[float] | None:
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.notna().mean() > 0.8 else None


def _categories(column: pd.Series[str]) -> Integers:
    """A measurement is cut into up to ten ranges."""
    numbers, ranges = _numbers(column), int(np.clip(len(column) // 6, 2, 10))
    if numbers is None or numbers.nunique() <= ranges:
        return pd.factorize(column.astype(str))[0]
    return pd.factorize(np.ceil(numbers.rank(pct=True).fillna(0) * ranges))[0]


def _table(rows: Integers, columns: Integers) -> Integers:
    """Counts of samples by two codes."""
    width = columns.max() + 1
    return np.bincount(rows * width + columns, minlength=(rows.max() + 1) * width).reshape(-1, width)

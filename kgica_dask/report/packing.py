"""A table's rows and its genes' profiles, packed into the page for its script to read."""

import gzip
from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from kgica_dask.report.content import Details, Profiles, Table

# In base 64 these keep a page under 5 MB, so that it can be mailed.
TABLE_BYTES = 2_100_000
PROFILE_BYTES = 1_150_000
_STEPS = 127
_MISSING = -128


class Packed(NamedTuple):
    text: str
    """Base 64."""
    rows: int
    """How many of the table's rows it holds."""


def pack_table(table: Table, clean: Callable[[str], str]) -> Packed:
    """Compressed JSON: a list of cells for each column."""
    columns = [[*map(clean, column.cells)] if column.paths else column.cells for column in table.columns]
    rows = len(columns[0])
    while True:
        packed = _compressed([cells[:rows] for cells in columns])
        if len(packed) <= TABLE_BYTES:
            return Packed(b64encode(packed).decode(), rows)
        rows = int(0.95 * rows * TABLE_BYTES / len(packed))


def pack_details(details: Details) -> Packed:
    """Compressed JSON. Profiles that don't all fit are those of the first rows, and of the ones to compare with."""
    choices = {"choices": details.choices.astype(np.int8).tobytes(), "slots": details.choices.shape[1]}
    content: dict[str, Any] = {"sentences": details.sentences, **choices, "profiles": None}
    rows = np.arange(len(details.choices))
    if profiles := details.profiles:
        most = PROFILE_BYTES // (profiles.values.shape[1] + 8)
        rows = np.sort(np.argsort(~np.isin(rows, profiles.reference), kind="stable")[:most])
        content["profiles"] = _profiles(profiles, rows)
    return Packed(b64encode(_compressed(content)).decode(), len(rows))


def _profiles(profiles: Profiles, rows: Any) -> dict[str, Any]:
    """A byte for each value, between the lowest and the highest of its row."""
    values = profiles.values[rows].astype(np.float32)
    low, high = np.nan_to_num(np.fmin.reduce(values, axis=1)), np.nan_to_num(np.fmax.reduce(values, axis=1))
    middle, step = (low + high) / 2, (high - low) / (2 * _STEPS)
    steps = np.rint((values - middle[:, None]) / np.where(step > 0, step, 1)[:, None])
    return {
        "bytes": np.nan_to_num(steps, nan=_MISSING).astype(np.int8).tobytes(),
        "scales": np.column_stack([middle, step]).astype("<f4").tobytes(),
        "rows": None if len(rows) == len(profiles.values) else rows.tolist(),
        "reference": np.asarray(profiles.reference).tolist(),
        "columns": profiles.columns.to_dict("list"),
        "ticks": list(profiles.ticks.items()),
        **{name: getattr(profiles, name) for name in ("x_label", "y_label", "caption", "companions")},
    }


def _compressed(content: Any) -> bytes:
    return gzip.compress(msgspec.json.encode(content), 1, mtime=0)

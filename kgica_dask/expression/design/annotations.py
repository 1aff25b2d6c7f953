"""What is known of each sample, from a sheet and from the matrix's own file."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.numeric.arrays import Doubles, Flags, Integers
from kgica_dask.reading.cells import MISSING, find_decimal_mark, to_number
from kgica_dask.reading.samples import SheetSource, read_sample_sheet

# As a treatment, these name the controls.
_BLANKS = MISSING - {"none", "None", "NONE", "-", "null", "Null", "ND"}


@dataclass(frozen=True)
class Annotation:
    """One column, as groups of samples and, where all its cells are numbers, as those too."""

    name: str
    levels: list[str]
    codes: Integers
    """Each sample's place in `levels`; -1 where its cell is blank."""
    numbers: Doubles | None

    @property
    def given(self) -> Flags:
        return self.codes >= 0

    def indicators(self) -> Doubles:
        """Over (sample, level)."""
        return np.asarray(self.codes[:, None] == np.arange(len(self.levels)), np.float64)


def read_annotations(values: xr.DataArray, sheet: SheetSource | None = None) -> pd.DataFrame:
    """Text by sample. A sheet's column takes the place of the matrix's own of that name.

    A sheet may list only some samples; the others are blank.
    """
    samples = pd.Index(values["sample"].values, dtype=object, name="sample")
    own = {
        str(name): coordinate.values.astype(str).astype(object)
        for name, coordinate in values.coords.items()
        if coordinate.dims == ("sample",) and name != "sample"
    }
    table = pd.DataFrame(own, samples)
    if sheet is None:
        return table
    listed = read_sample_sheet(sheet, samples, partial=True).reindex(samples, fill_value="")
    return pd.concat([listed, table.drop(columns=listed.columns, errors="ignore")], axis=1)


def parse_annotation(name: str, column: pd.Series[str]) -> Annotation:
    cells = [str(cell).strip() for cell in column]
    counts = Counter(cell for cell in cells if cell not in _BLANKS)
    number_of = _as_numbers(list(counts), name)
    # Tumor and tumor are one group, as are 1 and 1.0, but the genotypes Aa and AA are two.
    key_of: Mapping[str, Any] = number_of or {cell: cell.casefold() if len(cell) > 2 else cell for cell in counts}
    usual = {key_of[cell]: cell for cell in sorted(counts, key=lambda cell: (counts[cell], cell))}
    place_of = {key: place for place, key in enumerate(sorted(usual))}
    codes = np.array([place_of[key_of[cell]] if cell in counts else -1 for cell in cells], np.intp)
    numbers = np.array([number_of.get(cell, np.nan) for cell in cells]) if number_of else None
    return Annotation(name, [usual[key] for key in place_of], codes, numbers)


def _as_numbers(cells: list[str], name: str) -> dict[str, float]:
    """Empty unless every cell is a number."""
    if any(to_number(cell, ".") is None and to_number(cell, ",") is None for cell in cells):
        return {}
    mark = find_decimal_mark(cells, "\t", f"the column '{name}'")
    numbers = {cell: to_number(cell, mark) for cell in cells}
    finite = {cell: number for cell, number in numbers.items() if number is not None and np.isfinite(number)}
    return finite if len(finite) == len(cells) else {}

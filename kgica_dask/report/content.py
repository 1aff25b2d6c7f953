"""What a page is made of. All text is plain: the template escapes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    draw: Callable[[xr.Dataset], Figure]
    """A function of `report.plots`. Its name is the saved figure's."""
    title: str
    caption: str


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]
    numeric: bool = False
    meaning: str = ""

    @property
    def style(self) -> str:
        """The cells' class in the style sheet."""
        return "number" if self.numeric else "long" if any(len(cell) > 32 for cell in self.cells[:15]) else "name"


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    caption: str = ""
    searchable: bool = False
    """A searchable table is also sorted and paged in the browser."""
    hide: tuple[str, str] | None = None
    """A tick box's label, and the column whose non-empty rows it hides."""


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Plot | Table]


@dataclass(frozen=True)
class Page:
    title: str
    answer: Sequence[str]
    """Sentences; the first is the verdict."""
    facts: Mapping[str, str]
    """Headline figures by their meaning."""
    sections: Sequence[Section]
    methods: Sequence[str]
    """Sentences, with citations as [key] for a key of `citations.CITATIONS`."""
    cautions: Sequence[str] = field(default_factory=list)


def words(name: str, values: Iterable[Any], meaning: str = "") -> Column:
    return Column(name, [str(each) for each in np.asarray(values, object).tolist()], meaning=meaning)


def numbers(name: str, values: Any, form: str = ".3g", meaning: str = "") -> Column:
    """A column in a format such as ".2f"; a missing number is blank."""
    cells = [format(each, form) if each == each else "" for each in np.asarray(values, np.float64).tolist()]
    return Column(name, cells, True, meaning)


def percent(share: float) -> str:
    """Never rounded up to 100% or down to 0%, which would claim that there is no exception."""
    text = f"{share:.0%}"
    if text in ("0%", "100%") and 1e-9 < share < 1 - 1e-9:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return text


def p_values(name: str, values: Any, meaning: str = "") -> Column:
    """No test here supports more zeros than these, and none gives a p of zero."""
    column = numbers(name, np.where(np.asarray(values) < 1e-12, 0, values), ".2g", meaning)
    return Column(name, ["< 1e-12" if cell == "0" else cell for cell in column.cells], True, meaning)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

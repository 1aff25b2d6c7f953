"""What a page is made of. All text is plain: the template escapes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Reals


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
    paths: bool = False
    """Its cells may name files, whose folders the page leaves out."""

    @property
    def style(self) -> str:
        """The cells' class in the style sheet."""
        return "number" if self.numeric else "long" if any(len(cell) > 32 for cell in self.cells[:15]) else "name"


@dataclass(frozen=True)
class Profiles:
    """What the browser draws for one gene."""

    values: Reals
    """Over (row of the table, column)."""
    columns: pd.DataFrame
    """Each column's `x`, `group` and `title`, and `curve`: whether it is a point of a line, or a sample."""
    ticks: Mapping[float, str]
    x_label: str
    y_label: str
    caption: str
    reference: Sequence[int] = ()
    """Rows whose middle half is drawn as a band behind every gene."""
    companions: str = ""
    """A column of the table that names genes to draw beside each one."""


@dataclass(frozen=True)
class Details:
    """What opens when a gene is clicked, in any table of the page."""

    sentences: Sequence[str]
    """In them, {Name} stands for the gene's cell in the column of that name."""
    choices: NDArray[np.int16]
    """Over (row of the table, slot): the sentences that apply to the gene, and -1 in an unused slot."""
    profiles: Profiles | None = None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[Column]
    caption: str = ""
    searchable: bool = False
    """A searchable table is also paged. Any table can be sorted, copied and saved."""
    hide: tuple[str, str] | None = None
    """A tick box's label, and the column whose non-empty rows it hides."""
    details: Details | None = None
    """For the one table of a page that holds every gene."""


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
    # Most columns of a long table repeat a few values.
    codes, distinct = pd.factorize(np.asarray(values, np.float64))
    texts = np.array([*(format(each, form) for each in distinct.tolist()), ""], object)
    return Column(name, texts[codes].tolist(), True, meaning)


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

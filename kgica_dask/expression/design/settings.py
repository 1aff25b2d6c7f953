"""Settings of an experiment's design."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from kgica_dask.settings import Input, Settings

if TYPE_CHECKING:
    from kgica_dask.reading.samples import SheetSource

SheetInput = Annotated[
    "SheetSource | None", Input("A table with a row for each sample. The matrix's own annotations count too.", "SHEET")
]


@dataclass(frozen=True, kw_only=True)
class DesignSettings(Settings):
    adjust: Annotated[
        tuple[str, ...] | None,
        Meta(description="Take out the effect of these columns, such as donors, batches or ages."),
    ] = None
    contrast: Annotated[
        str | None,
        Meta(description="COLUMN:A,B tests every gene for A against B; a column of numbers, for a slope."),
    ] = None

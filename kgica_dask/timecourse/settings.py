"""Settings of the time-course analysis."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from kgica_dask.expression.settings import IdMapInput, InputSettings
from kgica_dask.reading.settings import MatrixInput
from kgica_dask.settings import Input, Request

if TYPE_CHECKING:
    from kgica_dask.reading.samples import SheetSource

SIGNIFICANT_Q = 0.05


@dataclass(frozen=True)
class TimecourseRequest(InputSettings, Request):
    expression: MatrixInput
    samples: Annotated["SheetSource", Input("A table with a row for each sample.", "SHEET")]
    _: KW_ONLY
    id_map: IdMapInput = None
    time: Annotated[str, Meta(description="The sample sheet's column of times.")]
    group: Annotated[str | None, Meta(description="The column of groups: treatments, or separate series.")] = None
    individual: Annotated[
        str | None, Meta(description="The column of individuals that were sampled repeatedly. Default: found.")
    ] = None
    independent: Annotated[
        bool, Meta(description="Take samples as independent, even if a column of the sheet marks individuals.")
    ] = False
    groups: Annotated[tuple[str, ...] | None, Meta(description="Use these groups only.")] = None
    test: Annotated[
        Literal["within", "between"] | None,
        Meta(description="Change over time within groups, or a difference between them. Default: between, if grouped."),
    ] = None
    dimension: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | Literal["auto"],
        Meta(description="Degrees of freedom of a curve, besides its level: 1 is a straight line."),
    ] = "auto"
    bootstraps: Annotated[
        int, Meta(ge=1, le=100_000, description="Resamplings of the arrays; all genes share the null.")
    ] = 300

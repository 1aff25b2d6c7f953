"""Settings of the time-course analysis."""

from typing import Annotated, Literal

from msgspec import Meta

from kgica_dask.expression.settings import InputSettings

SIGNIFICANT_Q = 0.05


class TimecourseSettings(InputSettings, frozen=True, kw_only=True):
    time: Annotated[str, Meta(description="The sample sheet's column of times.")]
    group: Annotated[str | None, Meta(description="The column of groups: treatments, or separate series.")] = None
    individual: Annotated[
        str | None, Meta(description="The column of individuals, when each was sampled repeatedly.")
    ] = None
    groups: Annotated[tuple[str, ...] | None, Meta(description="Use these groups only.")] = None
    test: Annotated[
        Literal["within", "between"] | None,
        Meta(description="Change over time within groups, or a difference between them. Default: between, if grouped."),
    ] = None
    dimension: Annotated[
        Annotated[int, Meta(ge=1)] | Literal["auto"],
        Meta(description="Degrees of freedom of a curve, besides its level: 1 is a straight line."),
    ] = "auto"
    bootstraps: Annotated[int, Meta(ge=1, description="Resamplings of the arrays; all genes share the null.")] = 300

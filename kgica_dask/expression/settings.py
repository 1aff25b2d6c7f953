"""How an expression matrix is prepared."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from kgica_dask.reading.settings import ReadSettings
from kgica_dask.settings import Input

if TYPE_CHECKING:
    from kgica_dask.reading.id_maps import IdMapSource

IdMapInput = Annotated[
    "IdMapSource | None", Input("Probes or aliases to genes: a table or a GEO platform file.", "TABLE", many=True)
]
Scale = Literal["counts", "cells", "abundance", "intensity", "ratio", "log"]


@dataclass(frozen=True, kw_only=True)
class InputSettings(ReadSettings):
    """Settings of every analysis that takes an expression matrix."""

    scale: Annotated[
        Literal["auto", "counts", "cells", "abundance", "intensity", "ratio", "log"],
        Meta(
            description="What the values are. 'cells' is counts of single cells, 'abundance' is TPM or FPKM, 'ratio' "
            "is unlogged; 'log' leaves them alone."
        ),
    ] = "auto"
    min_count: Annotated[
        float, Meta(ge=0, description="Counts: keep genes with this many reads in a tenth of the samples.")
    ] = 10.0
    probes: Annotated[
        Literal["collapse", "keep"], Meta(description="Keep each gene's strongest probe, or all its probes.")
    ] = "collapse"
    quantile: Annotated[bool, Meta(description="Give every sample the same distribution.")] = False
    impute: Annotated[bool, Meta(description="Fill missing cells from the ten nearest genes.")] = False

"""Settings of the search for modes."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from kgica_dask.errors import InputError
from kgica_dask.expression.design.settings import DesignSettings, SheetInput
from kgica_dask.expression.settings import IdMapInput
from kgica_dask.motifs.settings import GENE_SETS, MOTIFS, MinSize
from kgica_dask.reading.settings import MatrixInput
from kgica_dask.settings import Request
from kgica_dask.study.settings import DecompositionSettings

if TYPE_CHECKING:
    import xarray as xr

    from kgica_dask.genes.lists import GeneSetSource
    from kgica_dask.storage.locations import Location

MOST_CANDIDATES = 100_000


@dataclass(frozen=True, kw_only=True)
class ModeSettings(DecompositionSettings):
    max_modes: Annotated[int, Meta(ge=1, le=200, description="Report at most this many modes.")] = 20
    restarts: Annotated[int, Meta(ge=2, le=500, description="Random starts, over which a mode must recur.")] = 5
    genes_per_restart: Annotated[
        int, Meta(ge=500, le=1_000_000, description="Each restart decomposes a sample of this many genes.")
    ] = 4000

    def __post_init__(self) -> None:
        super().__post_init__()
        components = self.components if isinstance(self.components, int) else 1
        if (candidates := self.restarts * sum(self.cluster_counts) * components) > MOST_CANDIDATES:
            raise InputError(
                f"These settings make {candidates:,} modes to compare with each other, and the limit is "
                f"{MOST_CANDIDATES:,}. Lower --restarts, --max-clusters or --components."
            )


@dataclass(frozen=True)
class ModesRequest(ModeSettings, DesignSettings, Request):
    expression: MatrixInput
    _: KW_ONLY
    samples: SheetInput = None
    gene_sets: Annotated["GeneSetSource | None", GENE_SETS] = None
    motifs: Annotated["xr.Dataset | Location | None", MOTIFS] = None
    id_map: IdMapInput = None
    min_size: MinSize = 5

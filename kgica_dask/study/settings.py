"""Settings of the decompositions."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from kgica_dask.errors import InputError
from kgica_dask.expression.settings import InputSettings

MOST_DECOMPOSITIONS = 5000
MOST_MODES = 2_000_000


@dataclass(frozen=True, kw_only=True)
class DecompositionSettings(InputSettings):
    """The defaults are the paper's yeast settings."""

    components: Annotated[
        Annotated[int, Meta(ge=1, le=64)] | Literal["auto"],
        Meta(description="Independent components per cluster; 'auto' chooses by stability over restarts."),
    ] = 5
    max_clusters: Annotated[int, Meta(ge=1, le=250, description="Try every cluster count from 1 to this.")] = 10
    clusters: Annotated[
        Annotated[int, Meta(ge=1, le=250)] | None, Meta(description="Use this cluster count and no other.")
    ] = None
    cluster_by: Annotated[
        Literal["correlation", "euclidean"], Meta(description="Cluster genes by their shape, or by shape and size.")
    ] = "correlation"
    restarts: Annotated[int, Meta(ge=1, le=500, description="Random starts of k-means and ICA to average over.")] = 10
    max_dimensions: Annotated[
        int, Meta(ge=2, le=5000, description="More samples than this are reduced to as many principal components.")
    ] = 200

    def __post_init__(self) -> None:
        decompositions = self.restarts * len(self.cluster_counts)
        components = self.components if isinstance(self.components, int) else 1
        modes = self.restarts * sum(self.cluster_counts) * components
        if decompositions > MOST_DECOMPOSITIONS or modes > MOST_MODES:
            raise InputError(
                f"These settings make {decompositions:,} decompositions with {modes:,} modes, and the limits are "
                f"{MOST_DECOMPOSITIONS:,} and {MOST_MODES:,}. Lower --restarts, --max-clusters or --components."
            )

    @property
    def cluster_counts(self) -> list[int]:
        return [self.clusters] if self.clusters else list(range(1, self.max_clusters + 1))

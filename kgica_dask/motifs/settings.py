"""Settings of motif scanning and enrichment."""

from typing import Annotated, Literal

from msgspec import Meta

from kgica_dask.settings import Settings

Positive = Annotated[int, Meta(ge=1)]


class ScanSettings(Settings, frozen=True, kw_only=True):
    upstream: Annotated[int, Meta(ge=1, le=100_000, description="Bases to cut before each gene.")] = 2000
    core_cutoff: Annotated[float, Meta(ge=0, le=1, description="The least core similarity of a site.")] = 0.9
    matrix_cutoff: Annotated[float, Meta(ge=0, le=1, description="The least matrix similarity of a site.")] = 0.9


class EnrichSettings(Settings, frozen=True, kw_only=True):
    sizes: Annotated[
        Annotated[tuple[Positive, ...], Meta(min_length=1)] | None,
        Meta(description="Test this many top genes. Default: 100, 200, ... 1000 of a ranking, or all of a list."),
    ] = None
    permutations: Annotated[
        Positive | None, Meta(description="Random sets per test. Default: 40 per motif, and at least 10,000.")
    ] = None
    null: Annotated[
        Literal["matched", "uniform"] | None,
        Meta(description="Random sets matched on GC and length (the default, given promoters), or the paper's."),
    ] = None
    keep_known: Annotated[bool, Meta(description="Leave the known genes in the sets and the background.")] = False
    map_genes: Annotated[int, Meta(ge=1, le=1000, description="Top genes whose site positions are kept.")] = 10

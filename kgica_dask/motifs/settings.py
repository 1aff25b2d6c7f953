"""Settings of motif scanning and enrichment."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from kgica_dask.expression.settings import IdMapInput
from kgica_dask.settings import Control, Input, Request, Settings

if TYPE_CHECKING:
    import xarray as xr

    from kgica_dask.expression.source import ExpressionSource
    from kgica_dask.genes.lists import GeneSetSource, GeneSource
    from kgica_dask.motifs.matrices import MatrixSource
    from kgica_dask.motifs.promoters import PromoterSource
    from kgica_dask.storage.locations import Location

Size = Annotated[int, Meta(ge=1, le=1_000_000)]
Permutations = Annotated[int, Meta(ge=1, le=10_000_000)]


@dataclass(frozen=True)
class ScanRequest(Request):
    promoters: Annotated[
        "PromoterSource | None", Input("One promoter a gene, ending where the gene starts.", "FASTA")
    ] = None
    matrices: Annotated[
        "MatrixSource | None", Input("A file of motif matrices, or a collection such as JASPAR2024:fungi.", "FILE")
    ] = None
    _: KW_ONLY
    genome: Annotated["Location | None", Input("A genome to cut promoters from.", "FASTA")] = None
    annotation: Annotated["Location | None", Input("The genome's genes: GFF3, GTF or BED.", "GFF")] = None
    table: Annotated[
        "ExpressionSource | None", Input("Ready-made scores of genes by TFs, in place of matrices.", "FILE")
    ] = None
    out: Annotated["Location | None", Control("A zarr store for the scores to stream into.")] = None
    overwrite: Annotated[bool, Control("Replace an earlier store of kgica's.")] = False
    upstream: Annotated[int, Meta(ge=1, le=100_000, description="Bases to cut before each gene.")] = 2000
    core_cutoff: Annotated[float, Meta(ge=0, le=1, description="The least core similarity of a site.")] = 0.9
    matrix_cutoff: Annotated[float, Meta(ge=0, le=1, description="The least matrix similarity of a site.")] = 0.9


GenesInput = Annotated[
    "xr.Dataset | GeneSource", Input("A ranking or its folder, or a gene list.", "RANK_DIR|GENES", argument=True)
]
MOTIFS = Input("The scores of a motif scan.", "STORE.zarr")
GENE_SETS = Input("Gene sets, such as pathways: a GMT or GMX file, or a table.", "SETS.gmt")
MinSize = Annotated[int, Meta(ge=1, le=100_000, description="Leave out gene sets with fewer genes in the background.")]


@dataclass(frozen=True, kw_only=True)
class ListSettings(Request):
    """Which genes are tested, and against which."""

    background: Annotated["GeneSource | None", Input("The measured genes. A ranking brings its own.", "GENES")] = None
    known: Annotated["GeneSource | None", Input("Known genes, to leave out. A ranking brings its own.", "GENES")] = None
    id_map: IdMapInput = None
    sizes: Annotated[
        Annotated[tuple[Size, ...], Meta(min_length=1, max_length=1000)] | None,
        Meta(description="Test this many top genes. Default: 200, for motifs 100, 200, ... 1000; or all of a list."),
    ] = None
    shortlist: Annotated[bool, Meta(description="Test a ranking's shortlist in place of its top genes.")] = False
    null: Annotated[
        Literal["matched", "uniform"] | None,
        Meta(description="Random lists matched on GC and length (motifs) or level and variance (gene sets), or not."),
    ] = None
    keep_known: Annotated[bool, Meta(description="Leave the known genes in the sets and the background.")] = False


@dataclass(frozen=True, kw_only=True)
class MotifSettings(Settings):
    tfs: Annotated["GeneSource | None", Input("TFs for the mean-p curve and the promoter map.", "FILE|A,B,...")] = None
    permutations: Annotated[
        Permutations | None, Meta(description="Random sets per motif test. Default: 40 per motif, and at least 10,000.")
    ] = None
    map_genes: Annotated[int, Meta(ge=1, le=1000, description="Top genes whose site positions are kept.")] = 10


@dataclass(frozen=True, kw_only=True)
class GeneSetSettings(Settings):
    expression: Annotated[
        "ExpressionSource | None", Input("The matrix behind a list, for the background and the matched null.", "FILE")
    ] = None
    min_size: MinSize = 5


@dataclass(frozen=True)
class MotifRequest(ListSettings, MotifSettings):
    genes: GenesInput
    motifs: Annotated["xr.Dataset | Location", MOTIFS]


@dataclass(frozen=True)
class GeneSetRequest(ListSettings, GeneSetSettings):
    genes: GenesInput
    gene_sets: Annotated["GeneSetSource", GENE_SETS]


@dataclass(frozen=True)
class EnrichRequest(ListSettings, MotifSettings, GeneSetSettings):
    """Either of the two, as the command line and a batch ask for it."""

    genes: GenesInput
    motifs: Annotated["xr.Dataset | Location | None", MOTIFS] = None
    gene_sets: Annotated["GeneSetSource | None", GENE_SETS] = None

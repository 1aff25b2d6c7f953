"""Settings of gene ranking."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from kgica_dask.compendium.settings import StudiesInput, named_files
from kgica_dask.errors import InputError
from kgica_dask.expression.design.settings import DesignSettings, SheetInput
from kgica_dask.expression.settings import IdMapInput
from kgica_dask.settings import Input, Request
from kgica_dask.study.settings import DecompositionSettings

if TYPE_CHECKING:
    from kgica_dask.genes.lists import GeneSetSource, GeneSource
    from kgica_dask.study.traits import TraitSource

# Found without an import, because `kgica --help` reads this file.
METHOD_NAMES = tuple(module.name.replace("_", "-") for module in iter_modules([str(Path(__file__).parent / "methods")]))
if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[METHOD_NAMES]

TraitsInput = Annotated[
    "TraitSource | None", Input("Genes with traits such as GC content or length, to match random pools on.", "TABLE")
]
Folds = Annotated[int, Meta(ge=2, le=200, description="Folds of cross-validation; fewer if the genes are fewer.")]
MOST_FOLDS = 1_000_000


@dataclass(frozen=True)
class RankRequest(DesignSettings, DecompositionSettings, Request):
    expression: StudiesInput
    known: Annotated["GeneSource", Input("Known genes. Several lists are merged.", "GENES", many=True)]
    _: KW_ONLY
    test: Annotated["GeneSource | None", Input("An independent list to test the ranking.", "GENES")] = None
    id_map: IdMapInput = None
    traits: TraitsInput = None
    samples: SheetInput = None
    method: Annotated[
        Method | None, Meta(description="Run this method alone. Default: the best one, with baselines and a test.")
    ] = None
    folds: Folds = 10
    repeats: Annotated[
        int, Meta(ge=1, le=1000, description="Times that cross-validation is repeated on new folds.")
    ] = 10
    permutations: Annotated[
        int, Meta(ge=1, le=1_000_000, description="Matched random pools in the significance test.")
    ] = 999
    fdr: Annotated[float, Meta(gt=0, lt=1, description="The shortlist's false discovery rate.")] = 0.1
    time: Annotated[str | None, Meta(description="The sample sheet's column of times, for the edge baseline.")] = None
    group: Annotated[str | None, Meta(description="The sample sheet's column of groups or series.")] = None
    individual: Annotated[str | None, Meta(description="The sample sheet's column of donors or subjects.")] = None

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | named_files(self.expression)

    def __post_init__(self) -> None:
        super().__post_init__()
        folds = self.repeats * self.folds * self.restarts * len(self.cluster_counts)
        if folds > MOST_FOLDS:
            raise InputError(
                f"These settings score {folds:,} folds, and the limit is {MOST_FOLDS:,}. "
                "Lower --repeats, --folds, --restarts or --max-clusters."
            )


@dataclass(frozen=True)
class ScreenRequest(DecompositionSettings, DesignSettings, Request):
    expression: StudiesInput
    gene_sets: Annotated["GeneSetSource", Input("Gene sets, as a GMT or GMX file.", "SETS.gmt")]
    _: KW_ONLY
    id_map: IdMapInput = None
    samples: SheetInput = None
    traits: TraitsInput = None
    min_size: Annotated[int, Meta(ge=3, le=100_000, description="Leave out sets with fewer measured genes.")] = 10
    folds: Folds = 10
    repeats: Annotated[
        int, Meta(ge=1, le=1000, description="Times that cross-validation is repeated on new folds.")
    ] = 3
    permutations: Annotated[
        int,
        Meta(
            ge=1, le=1_000_000, description="Matched random pools for a promising set; more if its q-value needs them."
        ),
    ] = 999
    candidates: Annotated[int, Meta(ge=1, le=1000, description="Top new candidates to list for each set.")] = 10
    exact: Annotated[bool, Meta(description="Test each set by its own random pools alone, which is slower.")] = False

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | named_files(self.expression)

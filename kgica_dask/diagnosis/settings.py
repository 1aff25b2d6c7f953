"""Settings of diagnosis."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from kgica_dask.errors import InputError
from kgica_dask.expression.settings import IdMapInput
from kgica_dask.reading.settings import MatrixInput, ReadSettings
from kgica_dask.settings import Input, Request

if TYPE_CHECKING:
    from kgica_dask.diagnosis.model import ModelSource
    from kgica_dask.expression.source import ExpressionSource
    from kgica_dask.genes.lists import GeneSource

Scale = Literal["auto", "counts", "abundance", "intensity", "ratio", "log"]
NO_PATIENTS = "none"
MOST_FITS = 100_000_000
MOST_RANKINGS = 10_000


@dataclass(frozen=True, kw_only=True)
class LabelSettings(ReadSettings):
    """Nothing that looks across samples, such as quantile normalisation, is offered: it would cross the folds."""

    label_column: Annotated[str | None, Meta(description="The column of the labels file that holds the classes.")] = (
        None
    )
    scale: Annotated[Scale, Meta(description="What the values are. All but 'log' are logged.")] = "auto"
    class_map: Annotated[
        tuple[str, ...] | dict[str, str] | None,
        Meta(description="The model's class for labels of a new cohort that are named otherwise, as 'cancer=tumour'."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class FitSettings(LabelSettings):
    patient: Annotated[
        str | None,
        Meta(
            description="The labels' column of patients, whose samples are held out together, or 'none'. "
            "Default: found from the sheet, the samples' names and their values."
        ),
    ] = None
    positive: Annotated[
        str | None, Meta(description="The class that sensitivity refers to. Default: not the normal or control one.")
    ] = None
    protocol: Annotated[
        Literal["default", "paper"], Meta(description="'paper' fits as Zhang et al. did, and validates that honestly.")
    ] = "default"
    max_genes: Annotated[int, Meta(ge=2, le=200, description="The largest panel.")] = 10
    target_accuracy: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        Meta(
            description="Stop growing the panel at this accuracy. Default: at 1, once it has as many genes as there "
            "are clear markers; in the paper's protocol at 0.9."
        ),
    ] = None
    relative: Annotated[
        bool, Meta(description="Judge a sample's panel genes against each other, so that its scale doesn't matter.")
    ] = True
    models: Annotated[int, Meta(ge=1, le=20, description="Panels to fit, with no gene in common.")] = 3
    folds: Annotated[int, Meta(ge=3, le=1000, description="Folds of cross-validation.")] = 10
    repeats: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        Meta(description="Times that cross-validation is repeated on new folds. Default: 10, or 2 with candidates."),
    ] = None
    permutations: Annotated[
        int, Meta(ge=0, le=1_000_000, description="Label shuffles in the permutation test; 0 for none.")
    ] = 1000
    peers: Annotated[bool, Meta(description="Also score shrunken centroids and a linear SVM on the same folds.")] = True
    min_level: Annotated[
        float, Meta(gt=1, description="Paper's protocol: keep genes with this unlogged level in every sample.")
    ] = 2.0
    splits: Annotated[int, Meta(ge=1, le=2000, description="Paper's protocol: random halves to try.")] = 10
    candidates: Annotated[
        Annotated[int, Meta(ge=0, le=100_000)] | None,
        Meta(description="How many of the best candidates join the known genes. Default: 50."),
    ] = None
    validate_scale: Annotated[
        Scale, Meta(description="What the second cohort's values are. Default: logged if the first one's are.")
    ] = "auto"


@dataclass(frozen=True)
class FitRequest(FitSettings, Request):
    expression: MatrixInput
    labels: Annotated[Any, Input("Each sample's class: a table or a CLS file, joined by name.", "FILE")]
    _: KW_ONLY
    id_map: IdMapInput = None
    known: Annotated[
        "GeneSource | None",
        Input("Build the panel from these genes and their best candidates, ranked in each fold.", "GENES", many=True),
    ] = None
    genes: Annotated["GeneSource | None", Input("Build the panel from these genes alone.", "GENES", many=True)] = None
    validate: Annotated[
        "ExpressionSource | None",
        Input("A second cohort to test the panel on. Only genes that both measure are used.", "EXPRESSION"),
    ] = None
    validate_labels: Annotated[Any, Input("The second cohort's classes.", "FILE")] = None

    def __post_init__(self) -> None:
        is_restricted = self.known is not None or self.genes is not None
        if self.known is not None and self.genes is not None:
            raise InputError("Give --known or --genes, not both: the first adds candidates, and the second is fixed.")
        if self.candidates is not None and self.known is None:
            raise InputError("--candidates needs the genes to rank them by: give --known.")
        if is_restricted and self.protocol == "paper":
            raise InputError("--protocol paper chooses from all genes, so it can't take --known or --genes.")
        if self.validate is None and self.validate_labels is not None:
            raise InputError("--validate-labels needs the second cohort's matrix: give --validate.")
        if self.validate_labels is None and self.class_map:
            raise InputError("--class-map renames the second cohort's labels: give --validate-labels.")
        searches = self.splits if self.protocol == "paper" else 1
        fits = (self.permutations + self.n_repeats * self.models) * self.folds * searches
        if fits > MOST_FITS:
            raise InputError(
                f"These settings ask for {fits:,} panels, and the limit is {MOST_FITS:,}. "
                "Lower --permutations, --repeats, --folds or --splits."
            )
        if self.n_candidates and (rankings := self.n_repeats * self.folds) > MOST_RANKINGS:
            raise InputError(
                f"These settings ask for {rankings:,} rankings, and the limit is {MOST_RANKINGS:,}. "
                "Lower --repeats or --folds."
            )

    @property
    def n_candidates(self) -> int:
        if self.known is None:
            return 0
        return 50 if self.candidates is None else self.candidates

    @property
    def n_repeats(self) -> int:
        """Each fold with candidates costs a ranking."""
        return self.repeats or (2 if self.n_candidates else 10)


@dataclass(frozen=True)
class PredictRequest(LabelSettings, Request):
    model: Annotated["ModelSource", Input("A fitted model: model.json.", "MODEL.json", argument=True)]
    expression: MatrixInput
    labels: Annotated[Any, Input("True classes, to measure accuracy.", "FILE")] = None
    _: KW_ONLY
    id_map: IdMapInput = None
    recentre: Annotated[
        bool,
        Meta(description="Move the whole cohort to the training cohort's levels. It must have samples of every class."),
    ] = False

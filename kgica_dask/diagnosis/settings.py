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

NO_PATIENTS = "none"
MOST_FITS = 100_000_000


@dataclass(frozen=True, kw_only=True)
class LabelSettings(ReadSettings):
    """Nothing that looks across samples, such as quantile normalisation, is offered: it would cross the folds."""

    label_column: Annotated[str | None, Meta(description="The column of the labels file that holds the classes.")] = (
        None
    )
    scale: Annotated[
        Literal["auto", "counts", "abundance", "intensity", "ratio", "log"],
        Meta(description="What the values are. All but 'log' are logged."),
    ] = "auto"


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
        Meta(description="Stop growing the panel at this accuracy. Default: 1, and 0.9 in the paper's protocol."),
    ] = None
    relative: Annotated[
        bool, Meta(description="Judge a sample's panel genes against each other, so that its scale doesn't matter.")
    ] = True
    models: Annotated[int, Meta(ge=1, le=20, description="Panels to fit, with no gene in common.")] = 3
    folds: Annotated[int, Meta(ge=3, le=1000, description="Folds of cross-validation.")] = 10
    repeats: Annotated[
        int, Meta(ge=1, le=1000, description="Times that cross-validation is repeated on new folds.")
    ] = 10
    permutations: Annotated[
        int, Meta(ge=0, le=1_000_000, description="Label shuffles in the permutation test; 0 for none.")
    ] = 1000
    peers: Annotated[bool, Meta(description="Also score shrunken centroids and a linear SVM on the same folds.")] = True
    min_level: Annotated[
        float, Meta(gt=1, description="Paper's protocol: keep genes with this unlogged level in every sample.")
    ] = 2.0
    splits: Annotated[int, Meta(ge=1, le=2000, description="Paper's protocol: random halves to try.")] = 10

    def __post_init__(self) -> None:
        searches = self.splits if self.protocol == "paper" else 1
        fits = (self.permutations + self.repeats * self.models) * self.folds * searches
        if fits > MOST_FITS:
            raise InputError(
                f"These settings ask for {fits:,} panels, and the limit is {MOST_FITS:,}. "
                "Lower --permutations, --repeats, --folds or --splits."
            )


@dataclass(frozen=True)
class FitRequest(FitSettings, Request):
    expression: MatrixInput
    labels: Annotated[Any, Input("Each sample's class: a table or a CLS file, joined by name.", "FILE")]
    _: KW_ONLY
    id_map: IdMapInput = None


@dataclass(frozen=True)
class PredictRequest(LabelSettings, Request):
    model: Annotated["ModelSource", Input("A fitted model: model.json.", "MODEL.json", argument=True)]
    expression: MatrixInput
    labels: Annotated[Any, Input("True classes, to measure accuracy.", "FILE")] = None
    _: KW_ONLY
    id_map: IdMapInput = None

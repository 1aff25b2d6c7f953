"""How an expression matrix is read."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from kgica_dask.settings import Control, Input, Settings

if TYPE_CHECKING:
    from kgica_dask.expression.source import ExpressionSource
    from kgica_dask.storage.locations import Location


MatrixInput = Annotated[
    "ExpressionSource",
    Input("A matrix with genes in rows: a file or store, local or a URL.", "EXPRESSION", argument=True),
]


@dataclass(frozen=True, kw_only=True)
class ReadSettings(Settings):
    """Which cells of a file are the matrix."""

    keep_samples: Annotated[
        tuple[str, ...] | None, Meta(description="Use only these samples; * and ? are wildcards.")
    ] = None
    drop_samples: Annotated[
        tuple[str, ...] | None, Meta(description="Leave out these samples; * and ? are wildcards.")
    ] = None
    transpose: Annotated[bool, Meta(description="The file has samples in rows and genes in columns.")] = False
    sheet: Annotated[str | None, Meta(description="The workbook's sheet to read.")] = None
    layer: Annotated[str | None, Meta(description="The AnnData layer to read, or 'raw'. Default: X.")] = None
    pseudobulk: Annotated[
        tuple[str, ...] | None,
        Meta(description="Sum single cells to a sample for each combination of these annotations, such as donor."),
    ] = None
    id_column: Annotated[str | None, Meta(description="The column of gene ids. Default: the first.")] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Meta(description="The decimal mark, where the file leaves it open.")
    ] = None


@dataclass(frozen=True)
class ReadRequest(ReadSettings):
    source: MatrixInput


@dataclass(frozen=True)
class ImportRequest(ReadSettings):
    source: MatrixInput
    store: Annotated["Location", Control("The new store; local or a URL.")]
    _: KW_ONLY
    overwrite: Annotated[bool, Control("Replace an earlier store of kgica's.")] = False

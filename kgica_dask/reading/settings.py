"""How an expression matrix is read."""

from typing import Annotated, Literal

from msgspec import Meta

from kgica_dask.settings import Settings


class ReadSettings(Settings, frozen=True, kw_only=True):
    """Which cells of a file are the matrix."""

    keep_samples: Annotated[
        tuple[str, ...] | None, Meta(description="Use only these samples; * and ? are wildcards.")
    ] = None
    drop_samples: Annotated[
        tuple[str, ...] | None, Meta(description="Leave out these samples; * and ? are wildcards.")
    ] = None
    transpose: Annotated[bool, Meta(description="The file has samples in rows and genes in columns.")] = False
    sheet: Annotated[str | None, Meta(description="The workbook's sheet, or the AnnData layer, to read.")] = None
    id_column: Annotated[str | None, Meta(description="The column of gene ids. Default: the first.")] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, Meta(description="The decimal mark, where the file leaves it open.")
    ] = None

"""How an expression matrix is read and prepared."""

from typing import Annotated, Literal

from msgspec import Meta

from kgica_dask.settings import Settings

Scale = Literal["counts", "abundance", "intensity", "ratio", "log"]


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


class InputSettings(ReadSettings, frozen=True, kw_only=True):
    """Settings of every analysis that takes an expression matrix."""

    scale: Annotated[
        Literal["auto", "counts", "abundance", "intensity", "ratio", "log"],
        Meta(
            description="What the values are. 'abundance' is TPM or FPKM, 'ratio' is unlogged; 'log' leaves them alone."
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

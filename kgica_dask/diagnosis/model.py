"""model.json: all that is needed to diagnose a new sample."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
import xarray as xr

from kgica_dask.diagnosis.panel import Panel
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.errors import InputError
from kgica_dask.reading.text import read_text
from kgica_dask.storage.locations import Location, name_of

FORMAT = "kgica_dask diagnostic model"
FORMAT_VERSION = 2
"""Version 1 lacks `class_sizes` and `zero_is_missing`."""

ModelSource = Location | Mapping[str, Any] | xr.Dataset


class Model(msgspec.Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    use: str = "For research only. Not a clinical test."
    protocol: str
    genes: list[str]
    preprocessing: Preprocessing
    patterns: dict[str, list[float]]
    """Each class's preprocessed level of each gene."""
    covariance: list[list[float]]
    """Of the genes within a class."""
    distance_limit: float
    """A sample farther than this from every pattern is flagged."""
    held_out_accuracy: float
    class_sizes: list[Annotated[int, msgspec.Meta(ge=1)]] | None = None
    """The patients behind each pattern."""
    zero_is_missing: bool = False
    """As in proteomics, where 0 means not detected."""

    def __post_init__(self) -> None:
        rows = [*self.patterns.values(), *self.covariance]
        if len(self.patterns) < 2 or {len(self.covariance), *map(len, rows)} != {len(self.genes)} or not self.genes:
            raise ValueError("It needs two or more patterns, and patterns and covariance need one value a gene")
        if self.class_sizes is not None and len(self.class_sizes) != len(self.patterns):
            raise ValueError("It needs one class size a pattern")
        if not np.linalg.eigvalsh(self.covariance).min() > 0:
            raise ValueError("The covariance is not positive definite")

    def panel(self) -> Panel:
        """The panel for a matrix that has just these genes."""
        patterns = np.array(list(self.patterns.values()))
        return Panel(np.arange(len(self.genes)), patterns, np.array(self.covariance), self.preprocessing)


def read_model(source: ModelSource) -> Model:
    """Read model.json or its parsed content, or take the main model of a fit."""
    name = name_of(source, "The model")
    try:
        if isinstance(source, xr.Dataset):
            content = source.attrs.get("models", [None])[0]
        else:
            content = source if isinstance(source, Mapping) else msgspec.json.decode(read_text(source))
        if not isinstance(content, Mapping) or content.get("format") != FORMAT:
            raise InputError(f"{name} is not a model. Give the model.json that `kgica diagnose fit` wrote.")
        if content.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{name} has format version {content.get('format_version')}, and this kgica_dask reads "
                f"versions 1 to {FORMAT_VERSION}. Upgrade it, or fit the model again."
            )
        return msgspec.convert(content, Model)
    except msgspec.MsgspecError as error:
        raise InputError(f"{name} is not a whole model.json: {error}") from None

"""Settings of an index."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from kgica_dask.expression.design.settings import DesignSettings, SheetInput
from kgica_dask.expression.settings import IdMapInput
from kgica_dask.settings import Control, Input, Request
from kgica_dask.study.settings import DecompositionSettings

if TYPE_CHECKING:
    from kgica_dask.compendium.arguments import StudiesSource
    from kgica_dask.storage.locations import Location

StudiesInput = Annotated[
    "StudiesSource",
    Input(
        "A matrix with genes in rows, local or a URL; or several, a folder of them, a table of studies or an index.",
        "STUDY...",
        argument=True,
        many=True,
    ),
]
_Studies = Annotated[
    "StudiesSource",
    Input(
        "Matrices, folders of them, or tables of studies. In Python, also a mapping from names to matrices.",
        "STUDY...",
        argument=True,
        many=True,
    ),
]


@dataclass(frozen=True, kw_only=True)
class StudySettings(DesignSettings, DecompositionSettings):
    """All that decides one study's entry. A table of studies may have a column for each."""


@dataclass(frozen=True)
class IndexRequest(StudySettings, Request):
    studies: _Studies
    _: KW_ONLY
    id_map: IdMapInput = None
    samples: SheetInput = None

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | named_files(self.studies)


@dataclass(frozen=True)
class BuildRequest(IndexRequest):
    studies: _Studies  # Declared again, because a class's own fields come first in a call.
    out: Annotated["Location", Control("The index, local or a URL. An earlier one is brought up to date.")]
    _: KW_ONLY
    overwrite: Annotated[bool, Control("Replace an index whose catalogue was edited.")] = False


def named_files(studies: "StudiesSource") -> dict[str, list[str]]:
    """The files that tables of studies name are inputs too, so that a change to one is noticed."""
    from kgica_dask.compendium.arguments import files_in_tables

    files = files_in_tables(studies)
    return {"study_files": files} if files else {}

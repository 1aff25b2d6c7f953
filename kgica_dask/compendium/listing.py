"""From what the user named to a list of studies, each with its own inputs and settings."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, get_origin

import pandas as pd

from kgica_dask.compendium.arguments import FILE_COLUMNS, NOTHING, StudiesSource, as_table, named_items, placed
from kgica_dask.compendium.catalogue import is_index
from kgica_dask.compendium.settings import StudySettings
from kgica_dask.errors import InputError, listing
from kgica_dask.reading.studies import beside, is_folder_of_studies, matrices_in, study_name
from kgica_dask.settings import Settings, alternatives
from kgica_dask.storage.locations import name_of, redact
from kgica_dask.wording import logger

log = logger(__name__)

MOST_STUDIES = 10_000


@dataclass(frozen=True)
class Listed:
    """One study. Its paths are absolute, because workers read them."""

    name: str
    inputs: dict[str, Any]
    """`expression`, and `id_map` and `samples` if it has them."""
    settings: StudySettings


def are_several(source: StudiesSource) -> bool:
    """Whether this is anything but one plain matrix."""
    if isinstance(source, list | tuple | Mapping) and not hasattr(source, "dims"):
        return True
    if isinstance(source, str | os.PathLike) and is_folder_of_studies(os.fspath(source)):
        return True
    return is_index(source) or as_table(source) is not None


def list_studies(source: StudiesSource, request: Settings) -> list[Listed]:
    """Sorted by name. The request's own id map, sheet and settings serve wherever a table gives none."""
    settings = StudySettings(**{name: getattr(request, name) for name in StudySettings.keywords()})
    shared = {name: placed(getattr(request, name)) for name in ("id_map", "samples")}
    default = Listed("", {name: value for name, value in shared.items() if value is not None}, settings)
    studies = _named_apart([study for name, item in named_items(source) for study in _expand(name, item, default)])
    if not studies:
        raise InputError("There are no studies. Name matrices, a folder of them, or a table of studies.")
    if len(studies) > MOST_STUDIES:
        raise InputError(f"There are {len(studies):,} studies, and an index holds at most {MOST_STUDIES:,}.")
    if any(study.settings.probes == "keep" for study in studies):
        raise InputError("Studies are joined by gene, so --probes keep is for one matrix only.")
    return sorted(studies, key=lambda study: study.name)


def _expand(name: str, item: Any, default: Listed) -> Iterator[Listed]:
    if is_index(item):
        raise InputError(f"{redact(item)} is an index, which must stand alone. To add to it, index all its studies.")
    if isinstance(item, str) and is_folder_of_studies(item):
        for path in matrices_in(item):
            if not is_index(path):
                yield replace(default, inputs=default.inputs | {"expression": path})
    elif (table := as_table(item)) is not None:
        yield from _from_table(table, item, default)
    else:
        yield replace(default, name=name, inputs=default.inputs | {"expression": item})


def _from_table(table: pd.DataFrame, source: Any, default: Listed) -> Iterator[Listed]:
    title = name_of(source, "The table of studies")
    known = ["study", *FILE_COLUMNS, *StudySettings.keywords()]
    unused = [heading for heading in table.columns if heading not in known]
    for heading in unused:
        if meant := get_close_matches(heading, [name for name in known if name not in table], 1, cutoff=0.85):
            raise InputError(f"{title} has a column '{heading}'. Head it '{meant[0]}', or give it an unlike name.")
    if unused:
        log.info("%s: these columns are not settings, and were not used: %s.", title, listing(unused))
    for number, row in enumerate(table.drop(columns=unused).to_dict("records"), 1):
        cells = {str(heading): cell for heading, cell in row.items() if cell}
        try:
            yield _from_row(cells, source, default)
        except InputError as error:
            raise InputError(f"{title}, study {number}: {error.args[0]}") from None


def _from_row(cells: dict[str, str], table: Any, default: Listed) -> Listed:
    if "expression" not in cells:
        raise InputError("It names no matrix.")
    name = cells.pop("study", "")
    inputs, settings = dict(default.inputs), default.settings.settings()
    for heading, cell in cells.items():
        if cell.casefold() in NOTHING and heading != "expression":
            inputs.pop(heading, None)
            settings.pop(heading, None)
        elif heading in FILE_COLUMNS:
            inputs[heading] = beside(table, cell)
        elif any(get_origin(kind) is tuple for kind in alternatives(StudySettings.keywords()[heading].annotation)):
            settings[heading] = [part.strip() for part in cell.split(",")]
        else:
            settings[heading] = int(cell) if cell.isdecimal() and heading == "components" else cell
    return Listed(name, inputs, StudySettings.parse(settings))


def _named_apart(studies: list[Listed]) -> list[Listed]:
    """Files of one name are told apart by their folders, and then by their extensions."""
    choices = [_possible_names(study, number) for number, study in enumerate(studies, 1)]
    counts = [Counter(names) for names in zip(*choices, strict=True)]
    named: dict[str, Listed] = {}
    for study, names in zip(studies, choices, strict=True):
        name = next((name for name, count in zip(names, counts, strict=True) if count[name] == 1), names[0])
        is_repeat = name in named and not study.name and named[name].settings == study.settings
        if name in named and not is_repeat:
            raise InputError(f"Two studies are called '{name}'. Give each its own name, in a table's column 'study'.")
        named[name] = replace(study, name=name)
    return list(named.values())


def _possible_names(study: Listed, number: int) -> list[str]:
    source = study.inputs["expression"]
    if study.name or not isinstance(source, str):
        return [study.name or f"study {number}"] * 4
    *_, folder, file = redact(source).split("/")
    return [study_name(source), f"{folder}/{study_name(source)}", file, redact(source)]

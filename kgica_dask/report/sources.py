"""How a page names its inputs: by file name, and never with the folders of the machine that made it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import xarray as xr

from kgica_dask.errors import listing

_LISTS = ("known", "gene_sets", "motifs", "model", "labels")
_DATA = ("expression", "genes")
_FOLDERS = re.compile(r"(?<![^\s('\"=])(?:\w+://|~?/|[A-Za-z]:\\)(?:[^\s/\\]+[/\\])+(?=[^\s/\\])")


def subject(result: xr.Dataset) -> str:
    """The list and the data, as in 'known.txt in matrix.tsv'. A list that was no file is named by its genes."""
    inputs = result.attrs.get("inputs", {})
    lists, data = (next((inputs[name] for name in names if name in inputs), None) for names in (_LISTS, _DATA))
    named = [listing(map(_file_name, _sources(each)), 3) for each in (lists, data)]
    if "match_name" in result and isinstance(lists, Mapping) and "token" in lists:
        named[0] = listing(result["match_name"].values, 3)
    return " in ".join(filter(None, named))


def folder_remover(attrs: Mapping[str, Any]) -> Callable[[str], str]:
    """A function that cuts the inputs' paths in a text down to their file names, and any other absolute path too."""
    paths = {source for source in _sources(attrs.get("inputs", {})) if _file_name(source) != source}
    if not paths:
        return lambda text: _FOLDERS.sub("", text)
    known = re.compile("|".join(map(re.escape, sorted(paths, key=len, reverse=True))))
    return lambda text: _FOLDERS.sub("", known.sub(lambda path: _file_name(path[0]), text))


def record(attrs: Mapping[str, Any]) -> dict[str, list[tuple[str, str]]]:
    """The inputs' hashes, the settings and the versions, as names and values."""
    groups = {name.capitalize(): attrs.get(name) for name in ("inputs", "settings", "versions")}
    return {title: list(_flatten(values)) for title, values in groups.items() if values}


def _sources(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping) and isinstance(value.get("source"), str):
        yield value["source"]
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _sources(each)


def _file_name(source: str) -> str:
    return re.split(r"[/\\]", source.rstrip("/\\"))[-1]


def _flatten(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _flatten(each, f"{name} {key}".strip())
    elif isinstance(value, list) and any(isinstance(each, Mapping) for each in value):
        for each in value:
            yield from _flatten(each, name)
    elif value is not None and value != []:
        yield name, listing(value, 50) if isinstance(value, list) else str(value)

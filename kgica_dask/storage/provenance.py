"""What a result was made from: hashes of the inputs, and versions. Never credentials."""

import json
import os
import platform
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec
from dask.tokenize import tokenize

import kgica_dask
from kgica_dask.settings import Input, Keyword, Settings
from kgica_dask.storage.code import CODE_HASH
from kgica_dask.storage.content import content_hash, hash_file, hash_text
from kgica_dask.storage.locations import join, list_files, list_names, redact
from kgica_dask.storage.sources import is_file, split_part

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "xarray", "zarr", "dask", "distributed", "sklearn")
_DEFAULTS_OF_RELEASE_1 = {"diagnose": {"repeats": 10}}
"""Those that have changed since."""
_COLLECTIONS = (list, tuple, Mapping)


def provenance(analysis: str, request: Settings) -> dict[str, Any]:
    """`request` is a hash of all that was asked: where an input lies is no part of it."""
    lists = [name for name, keyword in request.keywords(Input).items() if lists_names(keyword)]
    record = {
        "analysis": analysis,
        "settings": plain(request.settings()),
        "inputs": {name: fingerprint(value, of_genes=name in lists) for name, value in request.inputs().items()},
    }
    return record | {"request": hash_text(json.dumps(_without_sources(record), sort_keys=True))}


def lists_names(keyword: Keyword) -> bool:
    """Whether a list given for this input may hold the names of genes, as well as files."""
    return isinstance(keyword.mark, Input) and any(word in keyword.mark.metavar for word in ("GENES", "A,B"))


def asks_the_same(held: Mapping[str, Any], record: Mapping[str, Any], request: type[Settings]) -> bool:
    """Whether a stored result answers this request. A setting that came after it was written counts at its default."""
    if held.get("request") == record["request"]:
        return True
    if held.get("analysis") != record["analysis"]:
        return False
    asked = record["settings"]
    optional = [keyword for keyword in request.keywords(msgspec.Meta).values() if not keyword.required]
    defaults = plain({keyword.name: keyword.default for keyword in optional})
    earlier = defaults | held.get("settings", {})
    if "code" not in held.get("versions", {}):
        changed = _DEFAULTS_OF_RELEASE_1.get(record["analysis"], {})
        left_alone = [name for name, old in changed.items() if (earlier[name], asked[name]) == (old, defaults[name])]
        earlier |= {name: defaults[name] for name in left_alone}
    return (
        all(earlier.get(name) == value for name, value in asked.items())
        and held.get("inputs", {}).keys() == record["inputs"].keys()
        and all(_is_same_input(held["inputs"][name], each) for name, each in record["inputs"].items())
    )


def _is_same_input(held: Any, given: Any) -> bool:
    """Release 1.0 hashed another program's zarr store by its files' contents, without their names."""
    if _without_sources(held) == _without_sources(given):
        return True
    if not (isinstance(held, dict) and isinstance(given, dict) and "sha256" in given):
        return False
    url, part = split_part(given["source"])
    if held.get("part") != part or {"zarr.json", ".zgroup"}.isdisjoint(_names_if_readable(url)):
        return False
    return bool(held.get("sha256") == hash_text(*(hash_file(join(url, name)) for name in list_files(url))))


def _names_if_readable(url: str) -> list[str]:
    """A record's source has lost its credentials."""
    try:
        return list_names(url)
    except Exception:
        return []


def sources_of(inputs: Any) -> list[str]:
    """Where the files of a record's `inputs` lie."""
    if isinstance(inputs, list):
        return [source for each in inputs for source in sources_of(each)]
    if "sha256" in inputs:
        is_a_name = inputs["sha256"] == hash_text(inputs["source"])
        return [] if is_a_name else [split_part(inputs["source"])[0]]
    return [] if "token" in inputs else sources_of(list(inputs.values()))


def versions() -> dict[str, str]:
    # Another thread may be in the middle of an import, for which import_module waits.
    loaded = {name: import_module(name).__version__ for name in _LIBRARIES if name in sys.modules}
    return {"kgica_dask": kgica_dask.__version__, "code": CODE_HASH, "python": platform.python_version(), **loaded}


def plain(value: Any) -> Any:
    """As JSON holds it: NaN is None, and URLs have no credentials."""
    return _redacted(msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda array: array.tolist())))


def fingerprint(value: Any, *, of_genes: bool = False) -> Any:
    """The source and content hash of each file in an input. A Python object has Dask's token."""
    if isinstance(value, str | os.PathLike):
        url, part = split_part(value)
        return {"source": redact(value), "sha256": content_hash(url)} | ({"part": part} if part else {})
    items = list(value.values() if isinstance(value, Mapping) else value) if isinstance(value, _COLLECTIONS) else []
    are_files = [is_file(item) or (not of_genes and isinstance(item, str) and os.path.exists(item)) for item in items]
    if not any(are_files):
        return {"source": f"a Python {type(value).__name__}", "token": tokenize(value)}
    prints = [_of_item(item, is_a_file) for item, is_a_file in zip(items, are_files, strict=True)]
    if isinstance(value, Mapping):
        return [{"name": str(name)} | each for name, each in zip(value, prints, strict=True)]
    return prints if len(prints) > 1 else prints[0]


def _of_item(item: Any, is_a_file: bool) -> Any:
    if isinstance(item, str) and not is_a_file:
        return {"source": item, "sha256": hash_text(item)}
    return fingerprint(item)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _without_sources(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_sources(item) for key, item in value.items() if key != "source"}
    return [_without_sources(item) for item in value] if isinstance(value, list) else value

"""The one rule for every writer: we delete or replace only a file that our own record lists, unchanged since.

`--overwrite` widens that to listed files that were edited, and no further.
"""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.storage.content import hash_file, hash_text
from kgica_dask.storage.locations import for_each_file, join, list_names, local_path, read_json, redact

Listing = Mapping[str, str]
"""What a record says we wrote: the SHA-256 of each file, by its path within the folder."""

UNPROVEN = "unknown"
"""In a listing, a file of ours that cannot be shown to be unchanged. It counts as edited."""
NO_FILE = "no file"
"""In place of a hash: a link or a folder has the name, or a link or a file lies on the way to it."""
SEAL = "checksum"


@dataclass
class Changes:
    """What may be done, with the hashes that the files have now."""

    replaced: dict[str, str] = field(default_factory=dict)
    deleted: dict[str, str] = field(default_factory=dict)
    identical: set[str] = field(default_factory=set)
    """Already as they would be written, so nobody's work is touched."""


def decide(folder: str, listing: Listing, incoming: Listing, obsolete: Collection[str], overwrite: bool) -> Changes:
    """Raise if a name that is needed belongs to the user. A file of theirs that is not in the way stays."""
    changes = Changes()
    for name, digest in current_hashes(folder, {*incoming, *obsolete}).items():
        is_listed = name in listing and digest != NO_FILE
        is_ours = is_listed and (overwrite or digest == listing[name])
        if digest == incoming.get(name):
            changes.identical.add(name)
        elif is_ours:
            (changes.replaced if name in incoming else changes.deleted)[name] = digest
        elif name in incoming and is_listed:
            raise InputError(
                f"{redact(join(folder, name))} may have been edited: it is not as kgica recorded it. "
                "Move it, or pass --overwrite to replace it."
            )
        elif name in incoming:
            place = _obstacle(folder, name) or join(folder, name)
            raise InputError(f"{redact(place)} exists, and is not from kgica. Move it, or choose another place.")
    return changes


def current_hashes(folder: str, names: Iterable[str]) -> dict[str, str]:
    """Of those names that are taken."""
    # Some file systems ignore case.
    entries = {entry.casefold() for entry in list_names(folder)}
    possible = sorted(name for name in names if name.partition("/")[0].casefold() in entries)

    def current(name: str) -> str | None:
        try:
            return NO_FILE if _obstacle(folder, name) else hash_file(join(folder, name))
        except FileNotFoundError:
            return None

    digests = for_each_file(folder, current, possible)
    return {name: digest for name, digest in zip(possible, digests, strict=True) if digest}


def safe_listing(files: Any) -> dict[str, str]:
    """A record is a file like any other, so it is not trusted to name places outside its folder."""
    if not isinstance(files, dict):
        return {}
    return {name: str(digest) for name, digest in files.items() if not {"", ".", ".."} & set(_steps(name))}


def sealed(content: Mapping[str, Any]) -> dict[str, Any]:
    """A record cannot list itself, so it carries its own hash. The time is left out, as it differs between runs."""
    covered = {key: value for key, value in content.items() if key not in (SEAL, "finished")}
    return {**content, SEAL: hash_text(json.dumps(covered, sort_keys=True))}


def is_sealed(content: Mapping[str, Any]) -> bool:
    return bool(content.get(SEAL) == sealed(content)[SEAL])


def record_listing(folder: str, name: str) -> dict[str, str]:
    """A sealed record itself, and the `files` that it lists."""
    content = read_json(join(folder, name))
    if SEAL not in content or "files" not in content:
        return {}
    if not is_sealed(content):
        return dict.fromkeys([name, *safe_listing(content["files"])], UNPROVEN)
    return safe_listing(content["files"]) | current_hashes(folder, [name])


def _steps(name: str) -> list[str]:
    return name.replace("\\", "/").split("/")


def _obstacle(folder: str, name: str) -> str | None:
    """We make no links, and behind one may lie anything. An object store has neither links nor folders."""
    if not (root := local_path(folder)):
        return None
    for step in PurePosixPath(name).parents[:-1]:
        path = f"{root}/{step}"
        if os.path.islink(path) or (os.path.exists(path) and not os.path.isdir(path)):
            return path
    path = f"{root}/{name}"
    return path if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)) else None

"""Putting a set of files in place together.

They are written to a work folder first, so the old ones stay whole until the new ones are. Then files are only moved,
which needs no space, and the record moves last. A log of the moves lets this run, or after a kill the next one, undo
them.
"""

import hashlib
import re
import secrets
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from kgica_dask.storage.content import WORK
from kgica_dask.storage.locations import (
    join,
    json_bytes,
    list_files,
    list_names,
    move_files,
    read_json,
    remove,
    remove_empty_tree,
    remove_files,
    remove_if_empty,
    write_bytes,
    write_files,
)
from kgica_dask.storage.ownership import (
    UNPROVEN,
    Changes,
    Listing,
    current_hashes,
    decide,
    is_sealed,
    record_listing,
    sealed,
)

MOVES = f"{WORK}/moves.json"
_UNFINISHED_LOG = re.compile(r"(moves|journal)\.json\.[0-9a-f]{8}\.partial")
_ZARR_FILE = re.compile(r"new/([^/]+/)?(zarr\.json|c(\.\d+)*|(zarr|c)[.\d]*\.\w+\.partial)")


class Stage:
    """A work folder with a name of its own, inside the folder that it will fill."""

    def __init__(self, folder: str) -> None:
        decide(folder, record_listing(folder, MOVES), {MOVES: UNPROVEN}, (), overwrite=False)
        self.folder = folder
        self.log: dict[str, Any] = {"stage": f"{WORK}/stage-{secrets.token_hex(8)}", "files": {}, "incoming": {}}
        self.new = join(folder, self.log["stage"], "new")
        """Where zarr may write too."""
        self.incoming: dict[str, str] = {}
        self._note()

    def write(self, files: Mapping[str, bytes]) -> None:
        self.incoming |= hashes_of(files)
        self._note(incoming=self.incoming)
        write_files(self.new, files)

    def commit(self, changes: Changes, record: str) -> None:
        arriving = [name for name in self.incoming if name != record and name not in changes.identical]
        leaving = [name for name in changes.replaced if name != record]
        # A record that would be wrong for a moment goes first. Otherwise readers always find one.
        leaving_record = [record] if leaving and (record in changes.replaced or record in changes.identical) else []
        self._note(record=record, arriving=arriving, leaving=leaving + leaving_record, deleted=changes.deleted)
        old = join(self.folder, self.log["stage"], "old")
        move_files(self.folder, old, leaving_record)
        move_files(self.folder, old, leaving)
        move_files(self.new, self.folder, arriving)
        move_files(self.new, self.folder, [record])

    def _note(self, **entries: Any) -> None:
        self.log |= entries
        write_bytes(join(self.folder, MOVES), json_bytes(sealed(self.log)))


def hashes_of(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def settle(folder: str) -> None:
    """End what the log tells of: with the new files if their record is in place, and otherwise with the old."""
    cut_short = [name for name in list_names(join(folder, WORK)) if _UNFINISHED_LOG.fullmatch(name)]
    remove_files(join(folder, WORK), cut_short)
    log = read_json(join(folder, MOVES))
    if not is_sealed(log):
        return
    stage = join(folder, log["stage"])
    if record := log.get("record"):
        if _unchanged(folder, {record: log["incoming"][record]}):
            remove_files(folder, _unchanged(folder, log["deleted"]))
        else:
            _undo(folder, log)
    known = {f"new/{name}" for name in log["incoming"]} | {f"old/{name}" for name in log.get("leaving", ())}
    remove_files(stage, [name for name in list_files(stage) if name in known or _ZARR_FILE.fullmatch(name)])
    remove_empty_tree(stage)
    remove(join(folder, MOVES))


def _undo(folder: str, log: dict[str, Any]) -> None:
    remove_files(folder, _unchanged(folder, {name: log["incoming"][name] for name in log["arriving"]}))
    # Folders are made before their files arrive, and an empty one would pass for the user's.
    made = {str(parent) for name in log["arriving"] for parent in PurePosixPath(name).parents[:-1]}
    remove_if_empty(*(join(folder, name) for name in sorted(made, reverse=True)))
    old = join(folder, log["stage"], "old")
    moved = set(list_files(old)) - current_hashes(folder, log["leaving"]).keys()
    move_files(old, folder, [name for name in log["leaving"] if name in moved and name != log["record"]])
    move_files(old, folder, sorted(moved & {log["record"]}))


def _unchanged(folder: str, listing: Listing) -> list[str]:
    """After a kill, days may have passed since the log was written."""
    return [name for name, digest in current_hashes(folder, listing).items() if digest == listing[name]]

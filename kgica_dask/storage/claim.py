"""A folder or store that one run may write: locked, apart from its inputs, and changed only by the one rule."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.settings import Settings
from kgica_dask.storage.content import RESULTS, WORK
from kgica_dask.storage.locations import (
    Location,
    absolute,
    join,
    list_names,
    local_path,
    locate,
    read_bytes,
    redact,
    remove_files,
    remove_if_empty,
)
from kgica_dask.storage.lock import locked
from kgica_dask.storage.ownership import UNPROVEN, Listing, decide
from kgica_dask.storage.provenance import asks_the_same, sources_of
from kgica_dask.storage.record import METADATA, read_record
from kgica_dask.storage.sources import split_part
from kgica_dask.storage.staging import Stage, hashes_of, settle
from kgica_dask.wording import logger

log = logger(__name__)

CHECKPOINTS = f"{WORK}/checkpoints"


@dataclass(frozen=True)
class Writer:
    """Who is writing, which decides whether the result of another request may be replaced."""

    overwrite: bool = False
    owner: str | None = None
    """A batch or the demo. It replaces its own results when they are out of date."""
    inherits: bool = False
    """Its record from release 1.0, whose results name no owner, lists this one."""

    def admit(
        self, url: str, held: Mapping[str, Any], record: Mapping[str, Any], request: type[Settings]
    ) -> str | None:
        """Raise unless the result that is there may give way. Returns the owner of the new one."""
        if not held or self.overwrite or self.owns(held, record):
            return self.owner
        if asks_the_same(held, record, request):
            return held.get("owner")
        raise InputError(
            f"{redact(url)} holds the result of '{held.get('analysis')}' with other inputs or settings. "
            "Choose another place, or pass --overwrite to replace it."
        )

    def admit_index(self, url: str) -> None:
        """Bringing another's index up to date with our studies would drop theirs."""
        record = read_record(url)
        if record and record.get("owner") != self.owner and not self.overwrite:
            raise InputError(f"{redact(url)} is an index from another run. Move it, or pass --overwrite to replace it.")

    def owns(self, held: Mapping[str, Any], record: Mapping[str, Any]) -> bool:
        if self.inherits and "code" not in held.get("versions", {}):
            return sorted(sources_of(held.get("inputs", {}))) == sorted(sources_of(record["inputs"]))
        return self.owner is not None and held.get("owner") == self.owner


@dataclass(frozen=True)
class Place:
    url: str
    overwrite: bool
    inputs: list[str]
    check_lock: Callable[[], None]

    @property
    def checkpoints(self) -> str:
        return join(self.url, CHECKPOINTS)

    def check(self, listing: Listing, needed: Collection[str]) -> None:
        """Refuse now what `replace` would refuse at the end."""
        self._check_inputs(needed)
        decide(self.url, listing, dict.fromkeys(needed, UNPROVEN), (), self.overwrite)

    def replace(
        self,
        files: Mapping[str, bytes],
        record: str,
        listing: Listing,
        *,
        obsolete: Collection[str] = (),
        stage: Stage | None = None,
    ) -> None:
        """Put all the files in place, or none. `record` is the one that lists the rest, and `listing` is the old list.

        `obsolete` files are deleted if the rule allows it. A `stage` may hold further files already.
        """
        self.check_lock()
        with nullcontext(stage) if stage else self.staging() as work:
            work.write(files)
            changes = decide(self.url, listing, work.incoming, obsolete, self.overwrite)
            self._check_inputs([*changes.replaced, *changes.deleted])
            self.check_lock()
            work.commit(changes, record)

    def check_is_no_store(self) -> None:
        if {METADATA, ".zgroup"}.intersection(list_names(self.url)):
            raise InputError(f"{redact(self.url)} is a zarr store. Name a folder for the output.")

    def spare(self, name: str, listing: dict[str, str]) -> dict[str, bytes]:
        """A copy, under a free name, of a page that release 1.0 wrote. `listing` then lets the page be replaced.

        That release recorded no hash of its pages, so nobody can tell whether one was edited.
        """
        content = read_bytes(join(self.url, name))
        if content is None:
            return {}
        taken = list_names(self.url)
        copies = (name.replace(".", f".{number}.") for number in count(1))
        copy = next(each for each in copies if each not in taken)
        log.info("The earlier %s is kept as %s, in case it was edited.", name, redact(join(self.url, copy)))
        listing |= hashes_of({name: content})
        return {copy: content}

    def delete(self, listing: Listing, record: str) -> None:
        """The record goes last, so that after a kill the rest is still known to be ours."""
        names = decide(self.url, listing, {}, listing, self.overwrite).deleted
        remove_files(self.url, [name for name in names if name != record])
        remove_files(self.url, [name for name in names if name == record])

    @contextmanager
    def staging(self) -> Iterator[Stage]:
        stage = Stage(self.url)
        try:
            yield stage
        finally:
            self.check_lock()
            settle(self.url)

    def _check_inputs(self, names: Iterable[str]) -> None:
        root = _real(self.url)
        for source in self.inputs:
            inner = source.removeprefix(f"{root}/")
            if inner != source and any(_lies_in(name, inner) for name in names):
                raise InputError(f"The output would replace the input {redact(source)}. Choose another place for it.")


@contextmanager
def claimed(out: Location, *, overwrite: bool = False, inputs: Iterable[object] = ()) -> Iterator[Place]:
    """Lock a folder. Folders that were made for it and stay empty are removed again."""
    place = unclaimed(out, overwrite=overwrite, inputs=inputs)
    path = local_path(place.url)
    new_folders = [folder for folder in Path(path, WORK).parents if not folder.exists()] if path else []
    try:
        with locked(place.url) as check_lock:
            settle(place.url)
            yield replace(place, check_lock=check_lock)
    finally:
        remove_if_empty(place.checkpoints, join(place.url, WORK), *new_folders)


def unclaimed(out: Location, *, overwrite: bool = False, inputs: Iterable[object] = ()) -> Place:
    """A place to be checked only, as a dry run does. Raises if it cannot be an output."""
    if not os.fspath(out).strip():
        raise InputError("The name of the output is empty. Name a folder or a store.")
    url = absolute(out)
    sources = [_real(split_part(each)[0]) for each in inputs if isinstance(each, str | os.PathLike)]
    _check_apart(url, sources)
    _check_folders(url)
    return Place(url, overwrite, sources, _never_locked)


def _never_locked() -> None:
    raise RuntimeError("A place must be claimed before it is written.")


def _check_apart(url: str, sources: list[str]) -> None:
    """Writing into an input would change it. An output folder counts as its store, so it may hold further results."""
    root = _real(url)
    for source in sources:
        is_store = root != source and _lies_in(root, source) and read_record(join(source, RESULTS))
        if _lies_in(root, join(source, RESULTS) if is_store else source):
            how = "is" if root == source else "lies inside"
            raise InputError(f"The output {how} the input {redact(source)}. Choose another place for it.")


def _check_folders(url: str) -> None:
    fs, path = locate(url)
    if not local_path(url):
        if fs.isfile(path):
            raise InputError(f"{redact(url)} exists, and is a file. Name a folder for the output.")
        return
    work = Path(path, WORK)
    for folder in (Path(path, CHECKPOINTS), work, *work.parents):
        is_foreign_link = folder.is_symlink() and folder.is_relative_to(work)
        if is_foreign_link or (os.path.lexists(folder) and not folder.is_dir()):
            raise InputError(f"{folder} exists, and is not a folder. Move it, or choose another place for the output.")


def _real(url: Location) -> str:
    """One spelling for each place."""
    try:
        path = local_path(url)
    except InputError:  # The reader will name the fault.
        path = None
    return absolute(os.path.realpath(path) if path else url)


def _lies_in(inner: str, outer: str) -> bool:
    return inner == outer or inner.startswith(outer.rstrip("/") + "/")

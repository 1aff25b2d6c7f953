"""A batch's folder: which batch file it belongs to, and the state of each analysis."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.storage.claim import Place, Writer, claimed
from kgica_dask.storage.content import hash_text
from kgica_dask.storage.locations import join, json_bytes, local_path, read_bytes, read_json, redact, write_bytes
from kgica_dask.storage.ownership import UNPROVEN, current_hashes, record_listing, sealed
from kgica_dask.storage.staging import hashes_of

RECORD, PERFORMANCE = "batch.json", "performance.html"


class BatchRecord:
    """What batch.json says, as one batch file sees it."""

    def __init__(self, out: str, source: str, overwrite: bool) -> None:
        self.overwrite = overwrite
        held = read_json(join(out, RECORD))
        self.listing = record_listing(out, RECORD)
        self.identity = {"batch": redact(source).rpartition("/")[2], "source": redact(source)}
        # Whichever of the two ways to name the file still holds, after the results or the whole project have moved.
        self.identity["relative"] = _relative(source, out)
        if held.keys() == {"batch", "analyses"}:  # Release 1.0 knew a batch by its file's name alone.
            self.listing = current_hashes(out, [RECORD]) | _unrecorded_performance(out)
            is_ours = held["batch"] == self.identity["batch"]
            held = {"inherited": list(held["analyses"])}
        else:
            is_ours = any(held.get(key) == self.identity[key] for key in ("source", "relative"))
        if self.listing and not is_ours and not overwrite:
            raise InputError(f"{redact(out)} holds another batch. Choose another 'out', or pass --overwrite.")
        held = held if is_ours else {}
        self.owner = str(held.get("owner") or f"batch-{hash_text(redact(source))[:16]}")
        self.inherited = set(held.get("inherited", ()))

    def writer(self, analysis: str) -> Writer:
        return Writer(self.overwrite, self.owner, inherits=analysis in self.inherited)


class BatchPlace:
    """A batch's folder that this run may write."""

    def __init__(self, place: Place, record: BatchRecord) -> None:
        self.place, self.record = place, record
        self.analyses: Mapping[str, Any] = {}

    def note(self, analyses: Mapping[str, Any]) -> None:
        """Record each analysis's kind and status."""
        self.analyses = analyses
        self.place.check_lock()
        self.place.check(self.record.listing, [RECORD])
        content = self._content(self.record.listing)
        write_bytes(join(self.place.url, RECORD), content)
        self.record.listing |= hashes_of({RECORD: content})

    def add_performance(self, page: bytes) -> None:
        files = {PERFORMANCE: page, RECORD: self._content(hashes_of({PERFORMANCE: page}))}
        listing = self.record.listing
        if listing.get(PERFORMANCE) == UNPROVEN and not self.place.overwrite:
            files |= self.place.spare(PERFORMANCE, listing)
        self.place.replace(files, RECORD, listing)
        self.record.listing = hashes_of({name: files[name] for name in (PERFORMANCE, RECORD)})

    def _content(self, listing: Mapping[str, str]) -> bytes:
        unfinished = {name for name, entry in self.analyses.items() if entry["status"]["state"] != "finished"}
        content = {
            **self.record.identity,
            "owner": self.record.owner,
            "inherited": sorted(self.record.inherited & unfinished),
            "files": {name: digest for name, digest in listing.items() if name == PERFORMANCE},
            "analyses": self.analyses,
        }
        return json_bytes(sealed(content))


@contextmanager
def claimed_batch(out: str, source: str, *, overwrite: bool, performance: bool) -> Iterator[BatchPlace]:
    with claimed(out, overwrite=overwrite) as place:
        yield BatchPlace(place, admit_batch(place, source, performance))


def admit_batch(place: Place, source: str, performance: bool) -> BatchRecord:
    """Refuse before any work what could not be replaced later."""
    place.check_is_no_store()
    record = BatchRecord(place.url, source, place.overwrite)
    needs_page = performance and record.listing.get(PERFORMANCE) != UNPROVEN
    place.check(record.listing, [RECORD, PERFORMANCE] if needs_page else [RECORD])
    return record


def _relative(source: str, out: str) -> str:
    file, folder = local_path(source), local_path(out)
    if file and folder and os.path.splitdrive(file)[0] == os.path.splitdrive(folder)[0]:
        return os.path.relpath(os.path.realpath(file), os.path.realpath(folder))
    return redact(source)


def _unrecorded_performance(out: str) -> dict[str, str]:
    is_dasks = b"Dask Performance Report" in (read_bytes(join(out, PERFORMANCE)) or b"")
    return {PERFORMANCE: UNPROVEN} if is_dasks else {}

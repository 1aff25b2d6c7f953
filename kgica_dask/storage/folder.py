"""An output folder: which of its files are ours, and putting a result or its report into it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.settings import Settings
from kgica_dask.storage import checkpoints
from kgica_dask.storage.claim import Place, Writer, claimed
from kgica_dask.storage.content import RESULTS
from kgica_dask.storage.locations import (
    Location,
    join,
    json_bytes,
    list_names,
    read_bytes,
    read_json,
    redact,
    remove,
    write_bytes,
)
from kgica_dask.storage.ownership import SEAL, UNPROVEN, current_hashes, is_sealed, safe_listing, sealed
from kgica_dask.storage.provenance import plain, sources_of
from kgica_dask.storage.record import METADATA, read_record
from kgica_dask.storage.staging import hashes_of
from kgica_dask.storage.state import JOURNAL, REPORT, SUMMARY, read_attributes, read_journal, read_summary
from kgica_dask.storage.store import store_files, store_listing
from kgica_dask.storage.tables import table_bytes
from kgica_dask.wording import logger

log = logger(__name__)

Tables = Mapping[str, pd.DataFrame | dict[str, Any]]
FIGURES = "figures"
_DRAWN = "report_files"
_ABOUT = ("analysis", "notes", "settings", "inputs", "request", "versions")


@dataclass(frozen=True)
class ResultPlace:
    """An output folder that this run may fill."""

    place: Place
    owner: str | None

    def publish(self, result: xr.Dataset, tables: Tables, report: Callable[[], str] | None) -> None:
        """`report` is asked for the page last, so that it can be drawn meanwhile."""
        out = self.place.url
        listing = read_listing(out)
        store, digest = store_files(result.assign_attrs(tables=list(tables)), "results")
        written = {
            name: json_bytes(each) if isinstance(each, dict) else table_bytes(each) for name, each in tables.items()
        }
        page = {} if report is None else {REPORT: report().encode()}
        figures = {name: listed for name, listed in listing.items() if name.startswith(f"{FIGURES}/")}
        if figures and read_attributes(join(out, RESULTS)).get("request") != result.attrs["request"]:
            log.warning("%s shows the earlier result. `kgica report` can draw it anew.", redact(join(out, FIGURES)))
        summary = _headline(result.attrs) | {"files": {RESULTS: digest} | hashes_of(written)}
        # A report that has to stay, because it was edited, remains listed: a later --overwrite may replace it.
        summary[_DRAWN] = figures | (hashes_of(page) or _edited_report(self.place, listing))
        summary |= {"owner": self.owner} if self.owner else {}
        summary["finished"] = datetime.now(UTC).isoformat(timespec="seconds")
        files = {f"{RESULTS}/{key}": content for key, content in store.items()} | written | page
        files |= _keep_unproven_report(self.place, listing, page)
        files[SUMMARY] = json_bytes(sealed(summary))
        self.place.replace(files, SUMMARY, listing, obsolete=listing.keys() - figures.keys())


@contextmanager
def claimed_result(
    out: Location, record: Mapping[str, Any], request: type[Settings], writer: Writer, *, report: bool
) -> Iterator[ResultPlace]:
    """Lock an output folder for a run that is to fill it."""
    with claimed(out, overwrite=writer.overwrite, inputs=sources_of(record["inputs"])) as place:
        owner = admit_result(place, record, request, writer, report=report)
        with _journal(place, record):
            yield ResultPlace(place, owner)
            checkpoints.clear(place.checkpoints)


def admit_result(
    place: Place, record: Mapping[str, Any], request: type[Settings], writer: Writer, *, report: bool
) -> str | None:
    """Refuse before any work what could not be replaced at the end. Returns the new result's owner."""
    place.check_is_no_store()
    listing = read_listing(place.url)
    if not listing and RESULTS in list_names(place.url):
        taken = redact(join(place.url, RESULTS))
        raise InputError(f"{taken} exists, and is not from kgica. Move it, or choose another place.")
    # A file without a recorded hash may yet turn out to be what we would write.
    needed = {name for name, digest in listing.items() if digest != UNPROVEN and not _is_drawn(name)}
    needed |= {SUMMARY, REPORT} if report and listing.get(REPORT) != UNPROVEN else {SUMMARY}
    place.check(listing, needed)
    held = read_summary(place.url) or read_attributes(join(place.url, RESULTS))
    return writer.admit(place.url, held, record, request)


def publish_report(out: Location, drawn: Mapping[str, bytes], made_from: str, *, overwrite: bool) -> None:
    """Put a report and figures beside the store whose hash is `made_from`, and add them to the summary."""
    with claimed(out, overwrite=overwrite) as place:
        if (read_record(join(place.url, RESULTS)) or {}).get("sha256") != made_from:
            raise OSError(f"The result in {redact(out)} was replaced while its report was drawn. Try again.")
        listing, summary = read_listing(place.url), read_summary(place.url)
        earlier = {name: digest for name, digest in listing.items() if _is_drawn(name)}
        files = {**drawn, **_keep_unproven_report(place, listing, drawn)}
        # An edited summary is the user's to keep, so it then says nothing of the new files.
        is_recorded = bool(summary) and listing[SUMMARY] != UNPROVEN
        if is_recorded:
            files[SUMMARY] = json_bytes(sealed(summary | {_DRAWN: earlier | hashes_of(drawn)}))
        place.replace(files, SUMMARY if is_recorded else REPORT, listing)


def read_listing(out: str) -> dict[str, str]:
    """Our files in an output folder, by the word of its summary and of its store."""
    summary, record = read_summary(out), read_record(join(out, RESULTS))
    store = {f"{RESULTS}/{key}": digest for key, digest in store_listing(join(out, RESULTS), "results").items()}
    if not summary and not store:
        return {}
    attributes = record["attributes"] if record else {}
    tables = safe_listing(summary.get("files") or dict.fromkeys(attributes.get("tables", ()), UNPROVEN))
    if tables.pop(RESULTS, None) not in (None, record and record["sha256"]):
        store[f"{RESULTS}/{METADATA}"] = UNPROVEN
        if not store_listing(join(out, RESULTS), "results") and read_json(join(out, RESULTS, METADATA)):
            store = {}  # Another program's store has taken the name.
    drawn = safe_listing(summary[_DRAWN]) if _DRAWN in summary else _unrecorded(out)
    own = current_hashes(out, [SUMMARY]) if _is_our_summary(out, summary, attributes) else {SUMMARY: UNPROVEN}
    return store | tables | drawn | own


def _headline(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """The part of the summary that the store holds too."""
    headline: dict[str, Any] = plain(attributes["summary"] | {key: attributes[key] for key in _ABOUT})
    return headline


def _is_our_summary(out: str, summary: dict[str, Any], attributes: dict[str, Any]) -> bool:
    """Release 1.0 did not seal its summaries, and one that was cut short has no seal. The store vouches for those."""
    if SEAL in summary or "summary" not in attributes:
        return is_sealed(summary)
    headline = _headline(attributes)
    if summary:
        return {key: value for key, value in summary.items() if key not in ("files", "finished")} == headline
    content, start = read_bytes(join(out, SUMMARY)) or b"", json_bytes(headline).removesuffix(b"\n}\n")
    return start.startswith(content)


def _is_drawn(name: str) -> bool:
    return name == REPORT or name.startswith(f"{FIGURES}/")


def _unrecorded(out: str) -> dict[str, str]:
    """Release 1.0 listed no report or figures. They are known by their looks, but not whether they were edited."""
    marks = {REPORT: [" · kgica</title>".encode()]}
    marks |= {f"{FIGURES}/{name}": [b'<g id="figure_1">', b"Matplotlib"] for name in list_names(join(out, FIGURES))}
    contents = {name: read_bytes(join(out, name)) or b"" for name in marks}
    return {name: UNPROVEN for name, content in contents.items() if any(mark in content for mark in marks[name])}


def _edited_report(place: Place, listing: Mapping[str, str]) -> dict[str, str]:
    digest = current_hashes(place.url, [REPORT]).get(REPORT)
    stays = REPORT in listing and digest not in (None, listing[REPORT]) and not place.overwrite
    return {REPORT: listing[REPORT]} if stays else {}


def _keep_unproven_report(place: Place, listing: dict[str, str], new: Mapping[str, bytes]) -> dict[str, bytes]:
    if listing.get(REPORT) != UNPROVEN or REPORT not in new or place.overwrite:
        return {}
    is_in_the_way = read_bytes(join(place.url, REPORT)) != new[REPORT]
    return place.spare(REPORT, listing) if is_in_the_way and REPORT in _unrecorded(place.url) else {}


@contextmanager
def _journal(place: Place, record: Mapping[str, Any]) -> Iterator[None]:
    """Tells `kgica status` of a run that was killed or has failed."""
    url, before = join(place.url, JOURNAL), read_journal(place.url)
    is_ours = before and (SEAL not in before or is_sealed(before))
    place.check(current_hashes(place.url, [JOURNAL]) if is_ours else {}, [JOURNAL])
    journal = {"analysis": record["analysis"], "request": record["request"], "files": {}}
    write_bytes(url, json_bytes(sealed(journal)))
    try:
        yield
    except Exception as error:
        with suppress(OSError, InputError):  # The disk may be full, or the folder another run's by now.
            place.check_lock()
            if isinstance(error, InputError) and not before:
                remove(url)
            else:
                write_bytes(url, json_bytes(sealed(journal | {"error": redact(str(error))})))
        raise
    remove(url)

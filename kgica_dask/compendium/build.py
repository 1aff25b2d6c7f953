"""Building an index, or bringing one up to date. Each study is one task."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import xarray as xr
from dask.delayed import Delayed

from kgica_dask.compendium import catalogue as layout
from kgica_dask.compendium.catalogue import ENTRY_KIND, MERGED_KIND, Catalogue
from kgica_dask.compendium.entry import describe_study, entry_of, make_entry, saved_entry
from kgica_dask.compendium.index import Index
from kgica_dask.compendium.listing import Listed, list_studies
from kgica_dask.compendium.merged import Merged, write_merged
from kgica_dask.compendium.merging import merge
from kgica_dask.compendium.packing import Pack
from kgica_dask.compendium.settings import BuildRequest, IndexRequest, StudySettings
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.random import batches
from kgica_dask.reading.id_maps import IdMapSource
from kgica_dask.storage.content import hash_text
from kgica_dask.storage.locations import Location, absolute, redact
from kgica_dask.storage.record import required_record
from kgica_dask.storage.store import check_store, claimed_store, open_store, write_store
from kgica_dask.wording import logger

log = logger(__name__)

ENTRIES_AT_ONCE = 64
_UNUSABLE = "These studies cannot be used. Mend them, or leave them out"


@keywords_of(BuildRequest)
def build_index(request: BuildRequest) -> Index:
    """Index many studies, so that any gene list is answered at once. A rerun does only what has changed.

    A study that cannot be used is logged as an error, and the rest go on.

    Returns
    -------
    Index
        As `open_index` gives it. `failed` says which studies were left out and why, and `changes` what this run did.

    Examples
    --------
    >>> halves = {"early": expression.iloc[:, :6], "late": expression.iloc[:, 6:]}
    >>> index = build_index(halves, "index.zarr", restarts=2)
    >>> index.changes["added"], index.failed
    (['early', 'late'], {})
    """
    return build(request, request.out, overwrite=request.overwrite)


def build(request: IndexRequest, out: Location, *, owner: str | None = None, overwrite: bool = False) -> Index:
    """`owner` is the batch that keeps the index. With `overwrite`, an edited catalogue is replaced."""
    studies = list_studies(request.studies, request)
    url, graph = absolute(out), Graph(request.execution)
    matrices = [study.inputs["expression"] for study in studies]
    with claimed_store(out, layout.KIND, overwrite=overwrite, inputs=matrices) as store:
        if not layout.is_index(url):  # From here on the folder is known to be ours, even after a kill.
            layout.write_catalogue(store, Catalogue(), owner)
        before = layout.read_catalogue(url)
        records, unread = _describe(studies, graph)
        about, faults = _store_entries(studies, records, url, graph)
        records = {name: record for name, record in records.items() if name in about}
        unread = dict(sorted((unread | faults).items()))
        if not records:
            raise InputError(_faults("No study can be used, so the index is as it was", unread))
        key = _merged_key(records, request.seed)
        data = None
        if not _is_whole(layout.merged_url(url, key), MERGED_KIND):
            data = merge(_read_entries(records, about, url, graph), graph, request.seed)
            write_merged(data, layout.merged_url(url, key))
        catalogue = Catalogue(key, records, unread)
        index = Index(catalogue, Merged(key, layout.merged_url(url, key), data), request.id_map)
        layout.write_catalogue(store, catalogue, owner)
        layout.remove_unlisted(url, catalogue)
    index.changes = _changes(before, catalogue)
    for note in index.notes():
        log.log(logging.ERROR if index.failed else logging.WARNING, "%s", note)
    return index


def is_current(request: IndexRequest, out: Location) -> bool:
    """Whether the index holds every study as it is now, and no other. This needs no cluster."""
    if not layout.is_index(out):
        return False
    catalogue = layout.read_catalogue(absolute(out))
    records = {study.name: describe_study(study) for study in list_studies(request.studies, request)}
    key = _merged_key(records, request.seed)
    if catalogue.merged != key or catalogue.unread or not _is_whole(layout.merged_url(absolute(out), key), MERGED_KIND):
        return False
    return not required_record(layout.merged_url(absolute(out), key), MERGED_KIND)["attributes"]["strangers"]


def index_in_memory(studies: list[Listed], graph: Graph, seed: int, id_map: IdMapSource | None) -> Index:
    """For one analysis, whose answer would mislead if a study were missing from it. Entries are checkpoints."""
    records, unread = _describe(studies, graph)
    if unread:
        raise InputError(_faults(_UNUSABLE, unread))
    nodes = {
        study.name: graph.task(saved_entry, _shared(study, graph), records[study.name]["key"], save=True)
        for study in studies
    }
    with _quietly():
        entries = {name: entry_of(arrays) for name, arrays in graph.compute(nodes, "Decomposing studies").items()}
    pack = Pack({name: entry.attrs for name, entry in entries.items()})
    while entries:
        pack.add(*entries.popitem())
    key = _merged_key(records, seed)
    index = Index(Catalogue(key, records), Merged(key, data=merge(pack, graph, seed)), id_map)
    if index.failed:
        raise InputError(_faults(_UNUSABLE, index.failed))
    return index


class _Fault(NamedTuple):
    reason: str


def _attempt(function: Callable[..., Any], *args: Any) -> Any:
    """One study's fault is data, so that the others go on."""
    try:
        return function(*args)
    except InputError as error:
        return _Fault(error.args[0])
    except (OSError, MemoryError) as error:
        return _Fault(redact(str(error)) or "It does not fit in memory.")


def _each(nodes: dict[str, Delayed], graph: Graph, label: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The results of attempts, and the reasons of those that failed."""
    results, faults = {}, {}

    def receive(name: str, result: Any) -> None:
        if isinstance(result, _Fault | ChildProcessError):
            faults[name] = result.reason if isinstance(result, _Fault) else str(result)
        else:
            results[name] = result

    graph.stream(nodes, label, receive)
    return dict(sorted(results.items())), faults


def _shared(study: Listed, graph: Graph) -> Listed | Delayed:
    """A matrix in memory must not travel inside the graph."""
    if all(isinstance(source, str) for source in study.inputs.values()):
        return study
    sources = [each if isinstance(each, str) else graph.share(each) for each in study.inputs.values()]
    return graph.task(_study, study.name, list(study.inputs), sources, study.settings)


def _study(name: str, roles: list[str], sources: list[Any], settings: StudySettings) -> Listed:
    return Listed(name, dict(zip(roles, sources, strict=True)), settings)


def _describe(studies: list[Listed], graph: Graph) -> tuple[dict[str, Any], dict[str, str]]:
    nodes = {study.name: graph.task(_attempt, describe_study, _shared(study, graph)) for study in studies}
    return _each(nodes, graph, "Checking studies")


def _store_entries(
    studies: list[Listed], records: dict[str, Any], url: str, graph: Graph
) -> tuple[dict[str, Any], dict[str, str]]:
    """Each entry's attributes, once it is in the index. Studies with one key share one task."""
    by_key: dict[str, Delayed] = {}
    nodes = {}
    for study in (study for study in studies if study.name in records):
        key = records[study.name]["key"]
        if key not in by_key:
            by_key[key] = graph.task(_store_entry, _shared(study, graph), layout.entry_url(url, key))
        nodes[study.name] = by_key[key]
    with _quietly():
        return _each(nodes, graph, "Indexing studies")


def _store_entry(study: Listed, url: str) -> Any:
    """A failure to write is not the study's fault, and ends the run."""
    if not _is_whole(url, ENTRY_KIND):
        entry = _attempt(make_entry, study)
        if isinstance(entry, _Fault):
            return entry
        write_store(entry, url, ENTRY_KIND, overwrite=True)
    return required_record(url, ENTRY_KIND)["attributes"]


def _is_whole(url: str, kind: str) -> bool:
    try:
        check_store(url, kind)
    except InputError:
        return False
    return True


def _read_entries(records: dict[str, Any], about: dict[str, Any], url: str, graph: Graph) -> Pack:
    pack = Pack(about)
    nodes = {name: graph.task(_read_entry, layout.entry_url(url, record["key"])) for name, record in records.items()}

    def receive(name: str, entry: xr.Dataset | ChildProcessError) -> None:
        if isinstance(entry, ChildProcessError):
            raise entry
        pack.add(name, entry)

    # Threads keep a graph's results until it ends, and entries as read are twice their packed size.
    names = list(nodes)
    for part in batches(len(names), ENTRIES_AT_ONCE):
        graph.stream({names[at]: nodes[names[at]] for at in part}, "Reading entries", receive)
    return pack


def _read_entry(url: str) -> xr.Dataset:
    return open_store(url, ENTRY_KIND, lazy=False)


def _merged_key(records: dict[str, Any], seed: int) -> str:
    return hash_text(str(seed), *(f"{record['key']} {name}" for name, record in sorted(records.items())))[:32]


def _changes(before: Catalogue, after: Catalogue) -> dict[str, list[str]]:
    changes: dict[str, list[str]] = {change: [] for change in ("added", "refreshed", "dropped", "unchanged")}
    for name in sorted(before.studies | after.studies):
        if name not in before.studies:
            changes["added"].append(name)
        elif name not in after.studies:
            changes["dropped"].append(name)
        else:
            is_same = before.studies[name]["key"] == after.studies[name]["key"]
            changes["unchanged" if is_same else "refreshed"].append(name)
    return changes


def _faults(opening: str, faults: dict[str, str], most: int = 10) -> str:
    lines = [f"  {name}: {reason}" for name, reason in sorted(faults.items())[:most]]
    more = [f"  And {len(faults) - most:,} more."] if len(faults) > most else []
    return "\n".join([f"{opening}:", *lines, *more])


@contextmanager
def _quietly() -> Iterator[None]:
    """Studies would log their notes through each other, without their names. The entries keep them."""
    talkers = [logging.getLogger(f"kgica_dask.{folder}") for folder in ("reading", "genes", "expression", "study")]
    levels = [talker.level for talker in talkers]
    try:
        for talker in talkers:
            talker.setLevel(logging.ERROR)
        yield
    finally:
        for talker, level in zip(talkers, levels, strict=True):
            talker.setLevel(level)

"""From the tables and blocks of a batch file to its analyses. Their keys are those of the request classes."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from msgspec import Meta

from kgica_dask.errors import InputError, listing
from kgica_dask.settings import Input, Request
from kgica_dask.storage.locations import absolute, join
from kgica_dask.storage.provenance import lists_names
from kgica_dask.storage.sources import is_file, split_part, suffix
from kgica_dask.workflow.registry import MODULES, STORES, find_request

Table = dict[str, Any]
Links = Mapping[str, str]
"""Inputs that other analyses of the batch write: for each key, that analysis's name."""

BLOCKS = [kind for kind in MODULES if kind != "predict"]
_ON_DATASETS = [kind for kind in BLOCKS if kind != "enrich"]
ON_INDEXES = ("rank", "screen")
_SELECTORS = {"rank": ["pools"], "enrich": ["pools", "rank"]}


@dataclass(frozen=True)
class Job:
    """One analysis. Its name is its place in the batch's output folder."""

    name: str
    kind: str
    request: Request
    out: str
    report: bool
    links: Links
    shares: str = ""
    """The data set whose decompositions it uses, as other jobs may."""

    @property
    def needs(self) -> list[str]:
        return list(self.links.values())

    @cached_property
    def files(self) -> list[str]:
        """Its inputs' paths and URLs, but for those that other jobs write."""
        try:
            given = [value for key, value in self.request.inputs().items() if key not in self.links]
        except InputError, OSError:  # A table of studies cannot be read. Running the job will say so.
            return []
        items = [item for value in given for item in (value if isinstance(value, list) else [value])]
        return [split_part(item)[0] for item in items if is_file(item)]


class Expander:
    """Crosses each block with its data sets and pools."""

    def __init__(self, tables: Table, folder: str, out: str, seed: int | None, report: bool) -> None:
        self.tables, self.folder, self.out, self.seed, self.report = tables, folder, out, seed, report
        self.datasets = {name: _as_table(value, "expression") for name, value in tables["datasets"].items()}
        self.pools = {name: _as_table(value, "known") for name, value in tables["pools"].items()}
        dataset_keys = {key for kind in _ON_DATASETS for key in _keys(kind)}
        for name, dataset in self.datasets.items():
            check_names(dataset, dataset_keys, f"[datasets.{name}] key")
        for name, pool in self.pools.items():
            check_names(pool, ("known", "test"), f"[pools.{name}] key")
        if both := self.datasets.keys() & tables["index"].keys():
            raise InputError(f"'{min(both)}' names both a data set and an index.")

    def jobs(self) -> list[Job]:
        """Each comes after those that it needs."""
        jobs = [
            self._job(kind, [kind, f"{name}.zarr"], table)
            for kind in STORES
            for name, table in self.tables[kind].items()
        ]
        for kind in _ON_DATASETS:
            for name, block in self._blocks(kind):
                jobs += self._on_datasets(kind, name, block)
        rankings = [job for job in jobs if job.kind == "rank"]
        for name, block in self._blocks("enrich"):
            jobs += self._enrichments(name, block, rankings)
        return jobs

    def _blocks(self, kind: str) -> Iterator[tuple[str, Table]]:
        blocks = self.tables[kind]
        for block in blocks if isinstance(blocks, list) else [blocks]:
            check_names(block, [*_keys(kind), "name", "datasets", *_SELECTORS.get(kind, [])], f"[{kind}] key")
            yield str(block.pop("name", kind)), block

    def _on_datasets(self, kind: str, name: str, block: Table) -> Iterator[Job]:
        pools = _choose(block, "pools", self.pools) if kind == "rank" else [None]
        indexes = list(self.tables["index"]) if kind in ON_INDEXES else []
        usable = [key for key, dataset in self.datasets.items() if _suits(kind, dataset | block)]
        for dataset in _choose(block, "datasets", [*self.datasets, *indexes], [*usable, *indexes]):
            shared = {key: value for key, value in self.datasets.get(dataset, {}).items() if key in _keys(kind)}
            for pool in pools:
                table = shared | self.pools.get(pool or "", {}) | block
                links = self._motif_link(table.get("motifs"))
                if dataset in indexes:
                    links["expression"] = f"index/{dataset}.zarr"
                job = self._job(kind, [name, dataset, *([pool] if pool else [])], table, links)
                decomposes = kind in ON_INDEXES and dataset not in indexes
                yield replace(job, shares=dataset) if decomposes else job

    def _enrichments(self, name: str, block: Table, rankings: list[Job]) -> Iterator[Job]:
        """Of the batch's rankings, or of the block's own `genes`."""
        stores = list(self.tables["motifs"])
        takes_the_only_store = len(stores) == 1 and "gene_sets" not in block
        links = self._motif_link(block.get("motifs", stores[0] if takes_the_only_store else None))
        if not links and block.keys().isdisjoint({"motifs", "gene_sets"}):
            raise InputError(f"[{name}] needs the key 'motifs' or 'gene_sets'.")
        if "genes" in block:
            yield self._job("enrich", [name], block, links)
            return
        paths = [job.name.split("/") for job in rankings]
        blocks = _choose(block, "rank", [path[0] for path in paths])
        datasets = _choose(block, "datasets", [path[1] for path in paths])
        pools = _choose(block, "pools", [path[2] for path in paths])
        chosen = [path for path in paths if path[0] in blocks and path[1] in datasets and path[2] in pools]
        if not chosen:
            raise InputError(f"[{name}] matches no ranking of this batch.")
        for path in chosen:
            own_path = [name, *(path if len(blocks) > 1 else path[1:])]
            id_map = {key: value for key, value in self.datasets.get(path[1], {}).items() if key == "id_map"}
            yield self._job("enrich", own_path, id_map | block, links | {"genes": "/".join(path)})

    def _motif_link(self, given: object) -> dict[str, str]:
        """`motifs` names one of the batch's stores, or the path of one made before."""
        return {"motifs": f"motifs/{given}.zarr"} if given in list(self.tables["motifs"]) else {}

    def _job(self, kind: str, path: list[str], table: Table, links: Links | None = None) -> Job:
        name, inputs, links = "/".join(path), find_request(kind).keywords(Input), links or {}
        try:
            if not all(re.fullmatch(r"\w[\w.+-]*", part) for part in path):
                raise InputError("Names become folders: use letters, digits and _ . + - only.")
            check_names(table, _keys(kind), "key")
            arguments = dict(table)
            for key in table.keys() & inputs.keys():
                arguments[key] = self._input(key, table[key], lists_names(inputs[key]))
            arguments |= {key: join(self.out, job) for key, job in links.items()}
            if self.seed is not None:
                arguments.setdefault("seed", self.seed)
            if missing := [key for key, keyword in inputs.items() if keyword.required and key not in arguments]:
                raise InputError(f"The key '{missing[0]}' is missing.")
            request = find_request(kind).parse(arguments)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        return Job(name, kind, request, join(self.out, name), self.report and kind not in STORES, links)

    def _input(self, key: str, value: Any, may_list_names: bool) -> Any:
        """Gene names and the names of motif collections are not paths."""
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            are_names = [may_list_names and not self._is_path(item) for item in value]
            return [
                item if is_name else resolve(item, self.folder) for item, is_name in zip(value, are_names, strict=True)
            ]
        if not isinstance(value, str):
            raise InputError(f"'{key}' must be a path or a URL, in quotes.")
        is_collection = key == "matrices" and re.fullmatch(r"\w+:\w+", value)
        return value if is_collection else resolve(value, self.folder)

    def _is_path(self, item: str) -> bool:
        """A bare name is a gene, whatever files lie beside the batch."""
        resolved, has_extension = resolve(item, self.folder), suffix(item)[1:].isalpha()
        if "://" in resolved:
            return is_file(item) or has_extension
        return is_file(item) or ((has_extension or "/" in item) and os.path.exists(resolved))


def resolve(path: str, folder: str) -> str:
    """A relative path starts at the batch file's folder."""
    is_placed = "://" in path or path.startswith("~") or os.path.isabs(path)
    return absolute(path if is_placed else join(folder, path))


def check_names(given: Iterable[str], known: Iterable[str], what: str) -> None:
    known = sorted(set(known))
    for name in given:
        if name not in known:
            hints = get_close_matches(name, known, 1) or known
            raise InputError(f"There is no {what} '{name}'. Did you mean: {listing(hints, 40)}?")


def _suits(kind: str, table: Table) -> bool:
    """Only some data sets have a sheet or labels, and only some analyses take several studies."""
    required = {key for key, keyword in find_request(kind).keywords(Input).items() if keyword.required}
    is_several = isinstance(table.get("expression"), list)
    return required & {"samples", "labels"} <= table.keys() and (kind in ON_INDEXES or not is_several)


def _as_table(value: Any, key: str) -> Table:
    return value if isinstance(value, dict) else {key: value}


def _keys(kind: str) -> list[str]:
    request = find_request(kind)
    return [*request.keywords(Input), *request.keywords(Meta)]


def _choose(block: Table, key: str, known: Iterable[str], default: Iterable[str] | None = None) -> list[str]:
    """Take a list of names out of a block."""
    given = block.pop(key, list(dict.fromkeys(known if default is None else default)))
    names = [str(name) for name in (given if isinstance(given, list) else [given])]
    if not names:
        raise InputError(f"A block finds no {key} with the inputs that it needs. Define them in the file.")
    check_names(names, known, f"name among the {key}:")
    return names

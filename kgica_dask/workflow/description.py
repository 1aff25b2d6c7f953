"""Reading a batch's TOML file into a checked list of analyses."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import msgspec

from kgica_dask.errors import InputError, listing
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.reading.text import read_text
from kgica_dask.settings import Input, Request
from kgica_dask.storage.locations import Location, absolute, join, redact
from kgica_dask.storage.sources import is_file, split_part, suffix
from kgica_dask.workflow.registry import find_request

Table = dict[str, Any]
_ON_DATASETS = ("rank", "screen", "timecourse", "diagnose")


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    out: str
    seed: int | None = None
    report: bool = True
    performance_report: bool = False
    checkpoints: str | None = None
    cluster: ClusterSettings = ClusterSettings()
    datasets: dict[str, str | Table] = {}
    pools: dict[str, str | list[str] | Table] = {}
    motifs: dict[str, Table] = {}
    rank: Table | list[Table] = []
    screen: Table | list[Table] = []
    enrich: Table | list[Table] = []
    timecourse: Table | list[Table] = []
    diagnose: Table | list[Table] = []


@dataclass(frozen=True)
class Job:
    """One analysis. Its name is its place in the batch's output folder."""

    name: str
    kind: str
    request: Request
    out: str
    report: bool
    needs: tuple[str, ...] = ()
    shares: str = ""
    """The data set whose decompositions it uses, as other jobs may."""

    @property
    def files(self) -> list[str]:
        """Its inputs' paths and URLs, but for those that other jobs write."""
        values = [value if isinstance(value, list) else [value] for value in self.request.inputs().values()]
        paths = [split_part(item)[0] for items in values for item in items if is_file(item)]
        made = [self.out.removesuffix(self.name) + name for name in self.needs]
        return [path for path in paths if path not in made]


@dataclass(frozen=True)
class Batch:
    source: str
    out: str
    performance_report: bool
    checkpoints: str | None
    cluster: ClusterSettings
    jobs: list[Job]


class Changes(NamedTuple):
    """What a caller gives in place of the file's own keys."""

    out: Location | None = None
    seed: int | None = None
    report: bool | None = None
    checkpoints: Location | None = None
    cluster: ClusterSettings | Table | None = None
    workers: int | None = None


_NO_CHANGES = Changes()


def read_batch(source: Location, changes: Changes = _NO_CHANGES) -> Batch:
    """Every key and value is checked here. Relative paths start at the file's folder."""
    text, folder = read_text(source), absolute(source).rpartition("/")[0]
    try:
        raw = tomllib.loads(text)
        _check_names(raw, _File.__struct_fields__, "key")
        if isinstance(raw.get("cluster"), dict):
            _check_names(raw["cluster"], ClusterSettings.__struct_fields__, "[cluster] key")
        given = {key: value for key, value in changes._asdict().items() if value is not None}
        workers = given.pop("workers", None)
        paths = {key: absolute(given[key]) for key in ("out", "checkpoints") if given.get(key)}
        file = msgspec.convert(raw | given | paths, _File)
        if not file.out.strip():
            raise InputError("'out' is empty. Name a folder.")
        if workers and file.cluster.kind != "scheduler":
            file.cluster = msgspec.convert(msgspec.structs.asdict(file.cluster) | {"workers": workers}, ClusterSettings)
        if file.performance_report and file.cluster.kind == "threads":
            raise InputError('performance_report needs a cluster. On one machine, set kind = "processes".')
        out = _resolve(file.out, folder)
        jobs = list(_Expander(file, folder, out).jobs())
        names = [job.name.casefold() for job in jobs]
        if twice := [each for each, count in Counter(names).items() if count > 1]:
            raise InputError(f"Two analyses would write to {twice[0]}. Give each block its own name.")
        if not jobs:
            raise InputError("There is nothing to run. Add a block such as [[rank]].")
    except (InputError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{redact(source)}: {error}".replace("`$.", "`").replace("`", "'")) from None
    checkpoints = file.checkpoints and _resolve(file.checkpoints, folder)
    return Batch(absolute(source), out, file.performance_report, checkpoints, file.cluster, jobs)


class _Expander:
    """Crosses each block with its data sets and pools."""

    def __init__(self, file: _File, folder: str, out: str) -> None:
        self.file, self.folder, self.out = file, folder, out
        self.datasets = {name: _as_table(value, "expression") for name, value in file.datasets.items()}
        self.pools = {name: _as_table(value, "known") for name, value in file.pools.items()}
        for name, dataset in self.datasets.items():
            _check_names(dataset, {key for kind in _ON_DATASETS for key in _keys(kind)}, f"[datasets.{name}] key")
        for name, pool in self.pools.items():
            _check_names(pool, ("known", "test"), f"[pools.{name}] key")

    def jobs(self) -> Iterator[Job]:
        for name, table in self.file.motifs.items():
            yield self._job("motifs", ["motifs", f"{name}.zarr"], table)
        ranked = []
        for kind in _ON_DATASETS:
            for name, block in self._blocks(kind):
                pools = _choose(block, "pools", self.pools) if kind == "rank" else [""]
                # A sheet or labels are something that only some data sets have.
                wanted = set(_inputs(kind, required=True)) & {"samples", "labels"}
                usable = [key for key, dataset in self.datasets.items() if wanted <= dataset.keys() | block.keys()]
                for dataset in _choose(block, "datasets", self.datasets, usable):
                    shared = {key: value for key, value in self.datasets[dataset].items() if key in _keys(kind)}
                    for pool in pools:
                        path = [name, dataset, pool] if pool else [name, dataset]
                        job = self._job(kind, path, shared | self.pools.get(pool, {}) | block)
                        yield replace(job, shares=dataset) if "restarts" in _keys(kind) else job
                        ranked += [path] * (kind == "rank")
        for name, block in self._blocks("enrich"):
            yield from self._enrichments(name, block, ranked)

    def _enrichments(self, name: str, block: Table, ranked: list[list[str]]) -> Iterator[Job]:
        """Of the batch's rankings, or of the block's own `genes`; on a store of the batch, or one made before."""
        given = block.get("motifs", next(iter(self.file.motifs)) if len(self.file.motifs) == 1 else None)
        links = {"motifs": f"motifs/{given}.zarr"} if given in list(self.file.motifs) else {}
        if "genes" in block:
            yield self._job("enrich", [name], block, links)
            return
        chosen = [
            _choose(block, key, [path[at] for path in ranked]) for at, key in enumerate(("rank", "datasets", "pools"))
        ]
        paths = [path for path in ranked if all(part in names for part, names in zip(path, chosen, strict=True))]
        if not paths:
            raise InputError(f"[{name}] matches no ranking of this batch.")
        for path in paths:
            own = [name, *(path if len(chosen[0]) > 1 else path[1:])]
            id_map = {key: value for key, value in self.datasets[path[1]].items() if key == "id_map"}
            yield self._job("enrich", own, id_map | block, links | {"genes": "/".join(path)})

    def _blocks(self, kind: str) -> Iterator[tuple[str, Table]]:
        blocks = getattr(self.file, kind)
        for block in blocks if isinstance(blocks, list) else [blocks]:
            selectors = {"rank": ["pools"], "enrich": ["pools", "rank"]}.get(kind, [])
            _check_names(block, [*_keys(kind), "name", "datasets", *selectors], f"[{kind}] key")
            yield str(block.pop("name", kind)), block

    def _job(self, kind: str, path: list[str], table: Table, links: Mapping[str, str] = {}) -> Job:
        name, inputs = "/".join(path), _inputs(kind)
        try:
            if not all(re.fullmatch(r"\w[\w.+-]*", part) for part in path):
                raise InputError("Names become folders: use letters, digits and _ . + - only.")
            _check_names(table, _keys(kind), "key")
            arguments = {key: self._input(key, value) if key in inputs else value for key, value in table.items()}
            arguments |= {key: join(self.out, job) for key, job in links.items()}
            if self.file.seed is not None:
                arguments.setdefault("seed", self.file.seed)
            if missing := [key for key in _inputs(kind, required=True) if key not in arguments]:
                raise InputError(f"The key '{missing[0]}' is missing.")
            request = find_request(kind).parse(arguments)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        return Job(
            name, kind, request, join(self.out, name), self.file.report and kind != "motifs", tuple(links.values())
        )

    def _input(self, key: str, value: Any) -> Any:
        """Gene names and the names of motif collections are not paths."""
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return [path if _is_path(item, path := _resolve(item, self.folder)) else item for item in value]
        if not isinstance(value, str):
            raise InputError(f"'{key}' must be a path or a URL, in quotes.")
        return value if key == "matrices" and re.fullmatch(r"\w+:\w+", value) else _resolve(value, self.folder)


def _is_path(text: str, resolved: str) -> bool:
    """A bare name is a gene, whatever files lie beside the batch."""
    has_extension = suffix(text)[1:].isalpha()
    if "://" in resolved:
        return is_file(text) or has_extension
    return is_file(text) or ((has_extension or "/" in text) and os.path.exists(resolved))


def _resolve(path: str, folder: str) -> str:
    return absolute(path if "://" in path or path.startswith("~") or os.path.isabs(path) else join(folder, path))


def _as_table(value: Any, key: str) -> Table:
    return value if isinstance(value, dict) else {key: value}


def _inputs(kind: str, required: bool = False) -> list[str]:
    return [name for name, keyword in find_request(kind).keywords(Input).items() if keyword.required or not required]


def _keys(kind: str) -> list[str]:
    return [*_inputs(kind), *find_request(kind).keywords(msgspec.Meta)]


def _choose(block: Table, key: str, known: Iterable[str], default: Iterable[str] | None = None) -> list[str]:
    """Take a list of names out of a block."""
    given = block.pop(key, list(dict.fromkeys(known if default is None else default)))
    names = [str(name) for name in (given if isinstance(given, list) else [given])]
    if not names:
        raise InputError(f"A block finds no {key} with the inputs that it needs. Define them in the file.")
    _check_names(names, known, f"name among the {key}:")
    return names


def _check_names(given: Iterable[str], known: Iterable[str], what: str) -> None:
    known = sorted(set(known))
    for name in given:
        if name not in known:
            hints = get_close_matches(name, known, 1) or known
            raise InputError(f"There is no {what} '{name}'. Did you mean: {listing(hints, 40)}?")

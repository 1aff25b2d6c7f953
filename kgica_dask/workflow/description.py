"""Reading a batch's TOML file into a checked list of analyses."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from kgica_dask.errors import InputError
from kgica_dask.execution.settings import ClusterSettings
from kgica_dask.reading.text import read_text
from kgica_dask.storage.locations import Location, absolute, redact
from kgica_dask.workflow.blocks import BLOCKS, Expander, Job, Table, check_names, resolve
from kgica_dask.workflow.registry import STORES


class _Keys(msgspec.Struct, kw_only=True):
    out: str
    seed: int | None = None
    report: bool = True
    performance_report: bool = False
    checkpoints: str | None = None
    cluster: ClusterSettings = ClusterSettings()
    datasets: dict[str, str | list[str] | Table] = {}
    pools: dict[str, str | list[str] | Table] = {}


_File = msgspec.defstruct(
    "_File",
    [*((kind, dict[str, Table], {}) for kind in STORES), *((kind, Table | list[Table], []) for kind in BLOCKS)],
    bases=(_Keys,),
    kw_only=True,
)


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


def read_batch(source: Location, changes: Changes | None = None) -> Batch:
    """Every key and value is checked here. Relative paths start at the file's folder."""
    text, folder = read_text(source), absolute(source).rpartition("/")[0]
    try:
        file = _checked_keys(tomllib.loads(text), changes or Changes())
        out = resolve(file.out, folder)
        jobs = Expander(msgspec.structs.asdict(file), folder, out, file.seed, file.report).jobs()
        _check_places(jobs)
    except (InputError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{redact(source)}: {error}".replace("`$.", "`").replace("`", "'")) from None
    checkpoints = file.checkpoints and resolve(file.checkpoints, folder)
    return Batch(absolute(source), out, file.performance_report, checkpoints, file.cluster, jobs)


def _checked_keys(raw: Table, changes: Changes) -> Any:
    check_names(raw, _File.__struct_fields__, "key")
    if isinstance(raw.get("cluster"), dict):
        check_names(raw["cluster"], ClusterSettings.__struct_fields__, "[cluster] key")
    given = {key: value for key, value in changes._asdict().items() if value is not None and key != "workers"}
    given |= {key: absolute(given[key]) for key in ("out", "checkpoints") if given.get(key)}
    file: Any = msgspec.convert(raw | given, _File)
    if not file.out.strip():
        raise InputError("'out' is empty. Name a folder.")
    if changes.workers and file.cluster.kind != "scheduler":
        cluster = msgspec.structs.asdict(file.cluster) | {"workers": changes.workers}
        file.cluster = msgspec.convert(cluster, ClusterSettings)
    if file.performance_report and file.cluster.kind == "threads":
        raise InputError('performance_report needs a cluster. On one machine, set kind = "processes".')
    return file


def _check_places(jobs: list[Job]) -> None:
    if not jobs:
        raise InputError("There is nothing to run. Add a block such as [[rank]].")
    counts = Counter(job.name.casefold() for job in jobs)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"Two analyses would write to {twice[0]}. Give each block its own name.")

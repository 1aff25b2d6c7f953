"""A dry run: each analysis reads and checks its inputs and builds its graph, as in the real run, but runs no task."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from dask.utils import format_bytes

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Execution, Graph, counting
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.source import read_matrix
from kgica_dask.expression.sparse import sparse_of
from kgica_dask.motifs.scan import lazy_scan
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.storage.batch_folder import admit_batch
from kgica_dask.storage.claim import Writer, unclaimed
from kgica_dask.storage.folder import admit_result
from kgica_dask.storage.locations import Location, redact
from kgica_dask.storage.provenance import provenance, sources_of
from kgica_dask.storage.state import read_attributes
from kgica_dask.storage.store import admit_store, open_store
from kgica_dask.workflow.costs import LIBRARIES_BYTES, REPORT_BYTES, Size, estimate
from kgica_dask.workflow.description import Batch, Changes, Job, read_batch
from kgica_dask.workflow.jobs import checkpoints_of, is_done
from kgica_dask.workflow.registry import find_analysis


class _Row(NamedTuple):
    action: str
    tasks: int = 0
    memory: int = 0
    disk: int = 0


@dataclass(frozen=True)
class Plan:
    table: pd.DataFrame
    """Action, tasks, and bytes of memory and disk, by analysis."""
    problems: dict[str, str]

    def text(self) -> str:
        table = self.table.copy()
        table.loc["In all"] = ["", table["tasks"].sum(), table["memory"].max(), table["disk"].sum()]
        table = table.rename(columns={"memory": "memory per worker"})
        shown = table.to_string(formatters=dict.fromkeys(["memory per worker", "disk"], format_bytes))
        problems = [f"{name}: {problem}" for name, problem in self.problems.items()]
        return "\n".join([shown, "Memory and disk are estimates, for workers with one thread.", *problems])


def plan_batch(source: Location, *, overwrite: bool = False, **changes: Any) -> Plan:
    """What `run_batch` would do with the same keywords. Nothing is written, and no cluster is started."""
    batch = read_batch(source, Changes(**changes))
    record = admit_batch(unclaimed(batch.out, overwrite=overwrite), batch.source, batch.performance_report)
    planner, problems = _Planner(batch), {}
    with _without_notes():
        for job in batch.jobs:
            try:
                planner.rows[job.name] = planner.plan(job, record.writer(job.name))
            except InputError as error:
                planner.rows[job.name], problems[job.name] = _Row("fail"), redact(str(error))
    return Plan(pd.DataFrame(list(planner.rows.values()), list(planner.rows)), problems)


class _Planner:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.jobs = {job.name: job for job in batch.jobs}
        self.rows: dict[str, _Row] = {}
        self.scans: dict[str, xr.Dataset] = {}
        self.sizes: dict[str, Size] = {}
        self.saved: set[str] = set()
        """The tasks whose checkpoints earlier jobs would have left."""

    def plan(self, job: Job, writer: Writer) -> _Row:
        if failed := [name for name in job.needs if self.rows[name].action == "fail"]:
            raise InputError(f"It needs {failed[0]}, which would fail.")
        if all(self.rows[name].action == "skip" for name in job.needs) and is_done(job, writer):
            return _Row("skip")
        _check_output(job, writer)
        execution = Execution(checkpoints=checkpoints_of(self.batch, job))
        request: Any = replace(job.request, execution=execution, **self._stand_ins(job))
        tasks, size = self._scan(job, request) if job.kind == "motifs" else self._analysis(job, request)
        cost = estimate(job.kind, request, size, tasks)
        return _Row(
            "run", tasks.total(), int(LIBRARIES_BYTES + cost.memory), int(cost.disk + REPORT_BYTES * job.report)
        )

    def _scan(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        graph = Graph(request.execution)
        scan = lazy_scan(request, graph)
        with counting(self.saved) as tasks:
            graph.compute(scan["score"].data, "Scanning")
        zeros = np.broadcast_to(np.float32(0), scan["score"].shape)
        self.scans[job.name] = scan.assign(score=scan["score"].copy(data=zeros))
        return tasks, Size(*zeros.shape, scan["sequence"].size if "sequence" in scan else 0)

    def _analysis(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        with counting(self.saved) as tasks:
            find_analysis(job.kind).compute(request)
        if job.kind == "enrich":
            is_store = isinstance(request.motifs, str)
            return tasks, Size(*(open_store(request.motifs, "motifs") if is_store else request.motifs)["score"].shape)
        key = repr([request.expression, *(getattr(request, name) for name in ReadSettings.keywords())])
        if key not in self.sizes:
            self.sizes[key] = _size(read_matrix(request.expression, request, id_map=request.id_map))
        return tasks, self.sizes[key]

    def _stand_ins(self, job: Job) -> dict[str, Any]:
        """For each input that an earlier job has yet to write, something with the same genes."""
        places = {self.jobs[name].out: self.jobs[name] for name in job.needs if self.rows[name].action == "run"}
        given = {key: value for key, value in job.request.inputs().items() if isinstance(value, str)}
        needed = {key: places[value] for key, value in given.items() if value in places}
        return {
            key: self.scans[each.name] if each.kind == "motifs" else _ranking(each.request)
            for key, each in needed.items()
        }


def _size(matrix: xr.DataArray) -> Size:
    sparse = sparse_of(matrix)
    return Size(*matrix.shape, sum(block.nnz for block in sparse.blocks) if sparse else 0)


def _check_output(job: Job, writer: Writer) -> None:
    record = provenance(job.kind, job.request)
    place = unclaimed(job.out, overwrite=writer.overwrite, inputs=sources_of(record["inputs"]))
    if job.kind == "motifs":
        admit_store(place, job.kind)
        writer.admit(place.url, read_attributes(place.url), record, type(job.request))
    else:
        admit_result(place, record, type(job.request), writer, report=job.report)


def _ranking(request: Any) -> xr.Dataset:
    """The genes that a ranking would hold, in their own order."""
    prepared = prepare_expression(request.expression, request, id_map=request.id_map)
    order = np.arange(prepared.values.sizes["gene"])
    known = np.isin(order, prepared.match_genes(request.known).rows)
    variables = {"method_score": (("ranker", "gene"), -order[None]), "known": ("gene", known)}
    labels = {name: each for name, each in prepared.values.coords.items() if each.dims == ("gene",)}
    return xr.Dataset(variables, {"ranker": ["order"], **labels}, {"summary": {"method": "order"}})


@contextmanager
def _without_notes() -> Iterator[None]:
    """What the analyses log as they read would bury the plan."""
    log = logging.getLogger("kgica_dask")
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)

"""A dry run: each analysis reads and checks its inputs and builds its graph, as in the real run, but runs no task."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from dask.utils import format_bytes

from kgica_dask.compendium.catalogue import is_index
from kgica_dask.compendium.listing import are_several
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Execution, Graph, counting
from kgica_dask.expression.source import read_matrix
from kgica_dask.expression.sparse import sparse_of
from kgica_dask.motifs.scan import lazy_scan
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.settings import Request
from kgica_dask.storage.batch_folder import admit_batch
from kgica_dask.storage.claim import Writer, unclaimed
from kgica_dask.storage.folder import admit_result
from kgica_dask.storage.locations import Location, redact
from kgica_dask.storage.provenance import provenance, sources_of
from kgica_dask.storage.state import read_attributes
from kgica_dask.storage.store import admit_store, open_store
from kgica_dask.workflow.blocks import ON_INDEXES, Job
from kgica_dask.workflow.costs import LIBRARIES_BYTES, REPORT_BYTES, Size, estimate
from kgica_dask.workflow.description import Batch, Changes, read_batch
from kgica_dask.workflow.jobs import checkpoints_of, is_done
from kgica_dask.workflow.registry import find_analysis
from kgica_dask.workflow.stand_ins import Studies, check_studies, indexed_studies, on_joined_genes, ranking_of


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
    planner = _Planner(batch)
    with _without_notes():
        for job in batch.jobs:
            planner.add(job, record.writer(job.name))
    return Plan(pd.DataFrame(list(planner.rows.values()), list(planner.rows)), planner.problems)


class _Planner:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.rows: dict[str, _Row] = {}
        self.problems: dict[str, str] = {}
        self.saved: set[str] = set()
        """The tasks whose checkpoints earlier jobs would have left."""
        self.scans: dict[str, xr.Dataset] = {}
        self.rankings: dict[str, Request] = {}
        """Of rank jobs that would run, a request on one matrix that has their genes."""
        self.studies: dict[str, Studies] = {}
        self.sizes: dict[str, Size] = {}

    def add(self, job: Job, writer: Writer) -> None:
        try:
            self.rows[job.name] = self._row(job, writer)
        except InputError as error:
            self.rows[job.name] = _Row("fail")
            self.problems[job.name] = redact(str(error))

    def _row(self, job: Job, writer: Writer) -> _Row:
        if failed := [name for name in job.needs if self.rows[name].action == "fail"]:
            raise InputError(f"It needs {failed[0]}, which would fail.")
        if all(self.rows[name].action == "skip" for name in job.needs) and is_done(job, writer):
            return _Row("skip")
        _check_output(job, writer)
        execution = Execution(checkpoints=checkpoints_of(self.batch, job))
        request = replace(job.request, execution=execution, **self._stand_ins(job))
        count = {"motifs": self._scan, "index": self._index, "enrich": self._enrichment}.get(job.kind, self._analysis)
        tasks, size = count(job, request)
        cost = estimate(job.kind, request, size, tasks)
        return _Row(
            "run", tasks.total(), int(LIBRARIES_BYTES + cost.memory), int(cost.disk + REPORT_BYTES * job.report)
        )

    def _stand_ins(self, job: Job) -> dict[str, Any]:
        scans = {key: self.scans[name] for key, name in job.links.items() if name in self.scans}
        return scans | {
            key: ranking_of(self.rankings[name]) for key, name in job.links.items() if name in self.rankings
        }

    def _count(self, job: Job, request: Request) -> Counter[str]:
        with counting(self.saved) as tasks:
            find_analysis(job.kind).compute(request)
        return tasks

    def _scan(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        graph = Graph(request.execution)
        scan = lazy_scan(request, graph)
        with counting(self.saved) as tasks:
            graph.compute(scan["score"].data, "Scanning")
        zeros = np.broadcast_to(np.float32(0), scan["score"].shape)
        self.scans[job.name] = scan.assign(score=scan["score"].copy(data=zeros))
        bases = scan["sequence"].size if "sequence" in scan else 0
        return tasks, Size(scan.sizes["gene"], scan.sizes["motif"], bases)

    def _index(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        studies = self.studies[job.name] = check_studies(request.studies, request)
        if not studies.shapes:
            raise InputError("\n  ".join(studies.faults))
        if studies.faults:  # The others would be indexed.
            self.problems[job.name] = redact("\n  ".join(studies.faults))
        return studies.tasks, _size_of_studies(studies)

    def _enrichment(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        tasks = self._count(job, request)
        if request.motifs is None:
            return tasks, Size(0, 0)
        scores = open_store(request.motifs, "motifs") if isinstance(request.motifs, str) else request.motifs
        return tasks, Size(*scores["score"].shape)

    def _analysis(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        if job.links.get("expression") in self.studies or (job.kind in ON_INDEXES and are_several(request.expression)):
            return self._on_studies(job, request)
        tasks = self._count(job, request)
        if job.kind == "rank":
            self.rankings[job.name] = request
        key = repr([request.expression, *(getattr(request, name) for name in ReadSettings.keywords())])
        if key not in self.sizes:
            self.sizes[key] = _size(read_matrix(request.expression, request, id_map=request.id_map))
        return tasks, self.sizes[key]

    def _on_studies(self, job: Job, request: Any) -> tuple[Counter[str], Size]:
        if (index := job.links.get("expression")) in self.studies:
            studies = self.studies[index]
            tasks = self._count_on_joined(job, request, studies)
        elif is_index(request.expression):
            studies = indexed_studies(request.expression, request.id_map)
            tasks = self._count(job, request)
        else:
            studies = check_studies(request.expression, request)
            if studies.faults:
                raise InputError("\n  ".join(studies.faults))
            tasks = studies.tasks + self._count_on_joined(job, request, studies)
        if job.kind == "rank":
            self.rankings[job.name] = on_joined_genes(request, studies.genes)
        return tasks, _size_of_studies(studies)

    def _count_on_joined(self, job: Job, request: Request, studies: Studies) -> Counter[str]:
        """The graph cannot be built before the studies are decomposed. One matrix with their genes stands in."""
        tasks = self._count(job, on_joined_genes(request, studies.genes))
        del tasks["decompose"]
        return tasks


def _size_of_studies(studies: Studies) -> Size:
    largest = max(studies.shapes, key=math.prod)
    return Size(*largest, indexed_rows=sum(genes for genes, _ in studies.shapes))


def _size(matrix: xr.DataArray) -> Size:
    sparse = sparse_of(matrix)
    entries = sum(block.nnz for block in sparse.blocks) if sparse else 0
    return Size(matrix.sizes["gene"], matrix.sizes["sample"], entries)


def _check_output(job: Job, writer: Writer) -> None:
    if job.kind == "index":
        admit_store(unclaimed(job.out, overwrite=writer.overwrite), job.kind)
        writer.admit_index(job.out)
        return
    record = provenance(job.kind, job.request)
    place = unclaimed(job.out, overwrite=writer.overwrite, inputs=sources_of(record["inputs"]))
    if job.kind == "motifs":
        admit_store(place, job.kind)
        writer.admit(place.url, read_attributes(place.url), record, type(job.request))
    else:
        admit_result(place, record, type(job.request), writer, report=job.report)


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

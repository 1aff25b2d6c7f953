"""What a batch would take, from the sizes of its inputs and its settings.

The coefficients are fitted to measured runs. A test keeps the estimates within a factor of two.
"""

import math
import os
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
from dask.utils import format_bytes

from kgica_dask.errors import InputError
from kgica_dask.expression.source import read_expression
from kgica_dask.genes.lists import read_gene_list, read_gene_sets
from kgica_dask.motifs.annotation import read_annotation
from kgica_dask.motifs.matrices import read_matrices
from kgica_dask.motifs.promoters import read_promoters
from kgica_dask.motifs.scan import BLOCK_BASES
from kgica_dask.reading.matrix import tile_shape
from kgica_dask.reading.settings import ReadSettings
from kgica_dask.storage.claim import Writer
from kgica_dask.storage.locations import redact
from kgica_dask.storage.store import open_store
from kgica_dask.workflow.description import Changes, Job, read_batch
from kgica_dask.workflow.jobs import is_done

_LIBRARIES_BYTES = 300e6
_REPORT_BYTES = 1.5e6


class Cost(NamedTuple):
    tasks: float
    memory: float
    """Bytes for a worker with one thread, beside the libraries."""
    disk: float
    """Bytes of checkpoints and results."""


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
        return "\n".join([shown, "The figures are estimates, for workers with one thread.", *problems])


def plan_batch(source: str | os.PathLike[str], **changes: Any) -> Plan:
    """Read a batch's inputs for their sizes. Nothing is written, and no cluster is started."""
    batch, sizes = read_batch(source, Changes(**changes)), _Sizes()
    rows: dict[str, tuple[str, int, int, int]] = {}
    problems = {}
    for job in batch.jobs:
        try:
            cost = sizes.cost(job)
        except InputError as error:
            rows[job.name], problems[job.name] = ("fail", 0, 0, 0), redact(str(error))
            continue
        if all(rows[name][0] == "skip" for name in job.needs) and is_done(job, Writer()):
            rows[job.name] = ("skip", 0, 0, 0)
        else:
            disk = cost.disk + _REPORT_BYTES * job.report
            rows[job.name] = ("run", math.ceil(cost.tasks), int(_LIBRARIES_BYTES + cost.memory), int(disk))
    return Plan(pd.DataFrame.from_dict(rows, "index", columns=["action", "tasks", "memory", "disk"]), problems)


class _Sizes:
    """Remembers each job's matrix for the jobs that need it."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.read = cache(lambda source, options: read_expression(source, **dict(options)).shape)

    def cost(self, job: Job) -> Cost:
        settings: Any = job.request
        given = job.request.inputs()
        if absent := [name for name in job.needs if name not in self.shapes]:
            raise InputError(f"It needs {absent[0]}.")
        if job.kind == "motifs":
            genes, motifs, bases = self._scan(given, settings)
            self.shapes[job.name] = genes, motifs
            block = genes * motifs * min(1, BLOCK_BASES / max(bases, 1))
            return Cost(3 * math.ceil(bases / BLOCK_BASES) + 1, 10 * BLOCK_BASES + 12 * block, genes * motifs + bases)
        if job.kind == "enrich":
            made = [name for name in job.needs if name.startswith("motifs/")]
            shape = self.shapes[made[0]] if made else open_store(given["motifs"], "motifs")["score"].shape
            return _enrich(settings, *shape)
        options = tuple((key, getattr(settings, key)) for key in ReadSettings.keywords() if key != "seed")
        genes, samples = self.read(given["expression"], options)
        if job.kind == "timecourse":
            tasks = settings.bootstraps * genes / 3e6
            return Cost(1 + 1.2 * tasks, 50e6 + 60 * genes * samples, genes * (8 * tasks + 6 * samples + 100))
        if job.kind == "diagnose":
            batch = max(1, min(100, 1e8 // (genes * samples)), settings.permutations // 200)
            tasks = 4 + settings.repeats * (1 + settings.peers) + settings.permutations / batch
            return Cost(tasks, 60 * genes * samples, 1e5 + 100 * samples * tasks)
        read_gene_list(given.get("known", ()))
        sets = len(read_gene_sets(given.get("gene_sets", {})))
        self.shapes[job.name] = genes, samples
        return _ranking(settings, genes, samples, sets)

    def _scan(self, given: dict[str, Any], settings: Any) -> tuple[int, int, int]:
        if "table" in given:
            genes, motifs = self.read(given["table"], ())
            return genes, motifs, 0
        if "matrices" not in given or not given.keys() & {"annotation", "promoters"}:
            raise InputError("A scan needs 'matrices', and 'promoters' or 'genome' with 'annotation'.")
        if "annotation" in given:
            lengths = [settings.upstream] * len(read_annotation(given["annotation"], []))
        else:
            lengths = [*map(len, read_promoters(given["promoters"])[0].values())]
        return len(lengths), len(read_matrices(given["matrices"])), sum(lengths)


def _enrich(settings: Any, genes: int, motifs: int) -> Cost:
    tasks = min(256, math.ceil((settings.permutations or max(10_000, 40 * motifs)) / 2000))
    counts = 8 * 7 * len(settings.sizes or range(10)) * motifs
    return Cost(2 + 1.15 * tasks, 12 * genes * motifs + 10 * counts, 5e4 + (tasks + 12) * counts)


def _ranking(settings: Any, genes: int, samples: int, sets: int) -> Cost:
    method = getattr(settings, "method", "consensus")
    is_consensus, dimensions = method in (None, "consensus"), min(samples, settings.max_dimensions)
    counts = {"ica": [1], "correlation": [], "variance": [], "level": [], "edge": []}.get(
        method, settings.cluster_counts
    )
    fits, modes = settings.restarts * len(counts), settings.restarts * sum(counts) * 5
    tasks = fits * (1 if method == "consensus" else 2) + sets + 4
    tasks += (7 * settings.restarts + 16 + genes / 4096) if is_consensus else 2 * settings.restarts * bool(counts)
    memory = genes * (16 * dimensions + (12_000 if is_consensus else 1000))
    disk = 5000 * fits + genes * (fits + (650 if is_consensus else 60)) + 8 * modes * dimensions
    if samples > dimensions:  # Five passes over the matrix reduce its samples.
        height, width = tile_shape(samples)
        tasks += 5 * math.ceil(samples / width) * (math.ceil(genes / height) + 4)
        memory, disk = max(memory, 24 * genes * width), disk + 12 * genes * dimensions
    return Cost(tasks, memory, disk)

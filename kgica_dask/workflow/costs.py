"""The memory and disk that an analysis takes, from its matrix's size and the tasks of its graph.

The coefficients are fitted to measured runs, and meant to be right within a factor of two.
"""

from collections import Counter
from typing import Any, NamedTuple

from kgica_dask.reading.matrix import tile_shape

LIBRARIES_BYTES = 300e6
REPORT_BYTES = 1.5e6


class Size(NamedTuple):
    genes: int
    columns: int
    """Samples, or motifs."""
    entries: int = 0
    """What is held whole however the work is split: the bases of promoters, or the values of a sparse matrix."""
    indexed_rows: int = 0
    """With several studies, the genes of all added up. The rest is then the largest study's."""


class Cost(NamedTuple):
    memory: float
    """Bytes for a worker with one thread, beside the libraries."""
    disk: float
    """Bytes of checkpoints and results."""


def estimate(kind: str, settings: Any, size: Size, tasks: Counter[str]) -> Cost:
    cells, n_tasks = size.genes * size.columns, tasks.total()
    if kind == "motifs":
        blocks = max(tasks["score_block"], 1)
        return Cost(size.entries * (2 + 10 / blocks) + 12 * cells / blocks, 5 * cells + size.entries)
    if size.indexed_rows:
        memory = max(_decomposed(settings, size, tasks).memory, 200 * size.indexed_rows)
        return Cost(memory, 400 * size.indexed_rows * bool(tasks["decompose"]) + 3000 * n_tasks * (kind != "index"))
    if kind == "enrich" and settings.motifs is None:
        return Cost(50e6, 1e6)
    if kind == "enrich":
        counts = 8 * 7 * len(settings.sizes or range(10)) * size.columns
        return Cost(12 * cells + 10 * counts, 5e4 + (n_tasks + 12) * counts)
    if kind == "timecourse":
        return Cost(50e6 + 60 * cells, size.genes * (7 * n_tasks + 6 * size.columns + 100))
    if kind == "modes":
        held = 8 * size.entries or 16 * cells
        return Cost(3000 * size.genes + held, 1e5 + 20 * size.genes)
    if kind == "diagnose":
        return Cost(60 * cells, 1e5 + 100 * size.columns * n_tasks)
    return _decomposed(settings, size, tasks)


def _decomposed(settings: Any, size: Size, tasks: Counter[str]) -> Cost:
    """Of an analysis that decomposes the matrix. What an earlier one has left as checkpoints is not among the tasks."""
    genes, dimensions = size.genes, min(size.columns, settings.max_dimensions)
    has_affinity = getattr(settings, "method", None) in (None, "consensus")
    memory = genes * (16 * dimensions + (12_000 if has_affinity else 1000))
    fits = tasks["decompose"]
    disk = fits * (5000 + genes + 200 * dimensions) + 3000 * tasks.total() + 150 * genes
    if fits and has_affinity:
        disk += 1400 * genes
    if size.columns > dimensions:  # The samples are reduced block by block.
        memory = max(memory, 24 * genes * tile_shape(size.columns)[1])
        disk += 12 * genes * dimensions * bool(fits)
    if size.entries:
        memory += 8 * size.entries + 4000 * size.columns
    return Cost(memory, disk)

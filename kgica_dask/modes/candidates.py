"""The modes of every cluster count and restart, before any is chosen.

Each restart decomposes its own sample of the genes, on the leading principal axes. That is several times faster than
all of them, and a mode that recurs does not hang on a few genes.
"""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.modes.settings import ModeSettings
from kgica_dask.modes.space import Space
from kgica_dask.numeric.arrays import Arrays, Floats
from kgica_dask.numeric.random import stream
from kgica_dask.study.decomposition import decompose
from kgica_dask.study.profiles import unit_length

FEWEST_AXES = 30
AXES_PER_MODE = 1.5


def candidates(graph: Graph, space: Delayed, settings: ModeSettings, components: int) -> list[Delayed]:
    """For each restart, the node of `patterns` over (mode, dimension)."""
    axes = max(FEWEST_AXES, int(AXES_PER_MODE * settings.max_modes), components)
    scores = graph.task(Space.leading_scores, space, axes)
    shared = (settings.cluster_counts, components, settings.cluster_by == "correlation", settings.genes_per_restart)
    return [
        graph.task(_restart, space, scores, *shared, settings.seed, restart, save=True)
        for restart in range(settings.restarts)
    ]


def _restart(
    space: Space,
    scores: Floats,
    counts: list[int],
    components: int,
    by_shape: bool,
    genes: int,
    seed: int,
    restart: int,
) -> Arrays:
    x = _sample_genes(scores, genes, stream(seed, "genes of a restart", restart))
    points = unit_length(x) if by_shape else None
    fits = [decompose(x, min(count, len(x)), components, seed, restart, points) for count in counts]
    patterns = np.concatenate([fit["modes"].reshape(-1, x.shape[1]) for fit in fits])
    return {"patterns": patterns @ space.axes[: x.shape[1]]}


def _sample_genes(scores: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Without replacement, and in proportion to each gene's spread: the first to arrive, at that rate."""
    if len(scores) <= most:
        return scores
    arrivals = rng.exponential(size=len(scores)) / np.maximum(np.linalg.norm(scores, axis=1), 1e-30)
    return scores[np.sort(np.argpartition(arrivals, most)[:most])]

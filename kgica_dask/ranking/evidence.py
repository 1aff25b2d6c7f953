"""What a gene has in common with the pool: a mode, and the known genes that it is most like."""

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from kgica_dask.expression.design.model import Design
from kgica_dask.modes.description import describe_modes
from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.random import batches
from kgica_dask.ranking.pool import Pool
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.study.decomposition import Fit
from kgica_dask.study.profiles import Profiles, over_samples, unit_length
from kgica_dask.study.source import Source
from kgica_dask.study.stability import agreement
from kgica_dask.study.study import Study

MOST_MODES = 6
LEAST_GAIN = 0.1
"""A further mode is reported if it explains this much more of the pool, as a share of what the first explains."""
SIMILAR = 3


def main_modes(study: Study, pool: Pool) -> Delayed:
    """The node of a Dataset with the modes that describe the pool."""
    graph, settings = study.graph, study.settings
    fits = [[study.fit(restart, count) for restart in range(settings.restarts)] for count in settings.cluster_counts]
    return graph.task(_main_modes, study.unit, fits, graph.share(pool), study.axes)


def describe_main_modes(result: xr.Dataset, profiles: Profiles, design: Design) -> xr.Dataset:
    """Their members and what they follow, as `kgica modes` describes its own."""
    patterns = result["mode_profile"].values
    if profiles.axes is not None:
        patterns = patterns @ profiles.axes.T
    return describe_modes(profiles.x, patterns, profiles.axes, design)


def similar_known(source: Source, pool: Pool) -> Delayed:
    """The node of a Dataset with each row's most similar known genes."""
    graph = source.graph
    unit = graph.task(unit_length, source.x)
    return graph.task(_similar_known, unit, graph.share(source.groups), graph.share(pool))


def _main_modes(unit: Floats, fits: list[list[Fit]], pool: Pool, axes: Floats | None) -> xr.Dataset:
    """The few modes, out of all decompositions, that describe the known genes best, and each gene's closest."""
    by_count = [np.array([fit["modes"].reshape(-1, unit.shape[1]) for fit in restarts]) for restarts in fits]
    modes = np.concatenate([each.reshape(-1, unit.shape[1]) for each in by_count])
    stability = np.concatenate([agreement(each).ravel() for each in by_count])
    chosen = _cover(np.square(unit_length(modes) @ unit[pool["rows"]].T), pool["weights"].astype(np.float32))

    correlations = unit @ unit_length(modes[chosen]).T
    main = np.abs(correlations).argmax(axis=1)
    own, known = correlations[np.arange(len(unit)), main], main[pool["rows"]]
    weights = np.bincount(known, pool["weights"], len(chosen))
    # ICA leaves signs open: turn each mode the way that its known genes go.
    signs = np.where(np.bincount(known, own[pool["rows"]], len(chosen)) < 0, -1, 1).astype(np.float32)
    order = np.argsort(-weights, kind="stable")
    return VARIABLES.dataset(
        main_mode=np.where(own == 0, 0, np.argsort(order)[main] + 1).astype(np.int16),
        mode_sign=np.sign(own * signs[main]).astype(np.int8),
        mode=np.arange(len(chosen)) + 1,
        mode_profile=over_samples((modes[chosen] * signs[:, None])[order], axes),
        mode_weight=weights[order],
        mode_stability=stability[chosen][order],
    )


def _cover(explained: Floats, weights: Floats) -> list[int]:
    """Greedily, the modes that add most to the variance explained in (mode, known row), one mode to a row."""
    chosen: list[int] = []
    best, least = np.zeros_like(weights), LEAST_GAIN * (explained @ weights).max()
    while len(chosen) < MOST_MODES:
        gains = np.maximum(explained - best, 0) @ weights
        if chosen and gains.max() <= least:
            break
        chosen.append(int(gains.argmax()))
        best = np.maximum(best, explained[chosen[-1]])
    return chosen


def _similar_known(unit: Floats, groups: Integers, pool: Pool) -> xr.Dataset:
    """Each row's best positive correlations with known genes: one probe of each, and none of its own gene."""
    known, known_groups = unit[pool["rows"]].T, groups[pool["rows"]]
    rows, found = np.empty((len(unit), SIMILAR), np.int32), np.empty((len(unit), SIMILAR), np.float32)
    for part in batches(len(unit), 512):
        block = slice(part.start, part.stop)
        correlations, used = unit[block] @ known, groups[block]
        for place in range(SIMILAR):
            correlations[used[:, None] == known_groups] = 0
            best = correlations.argmax(axis=1)
            rows[block, place], found[block, place] = pool["rows"][best], correlations[np.arange(len(part)), best]
            used = known_groups[best]
    return VARIABLES.dataset(similar_gene=np.where(found > 0, rows, -1), similar_r=np.where(found > 0, found, np.nan))

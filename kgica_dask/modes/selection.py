"""From the modes of all cluster counts and restarts, the few that are stable, distinct and more than noise."""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.modes.candidates import candidates
from kgica_dask.modes.settings import ModeSettings
from kgica_dask.modes.space import Space
from kgica_dask.numeric.arrays import Arrays, Floats, Integers
from kgica_dask.numeric.random import batches
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.stability import STABLE

SAME_LOADINGS = 0.6
SAME_ACTIVITY = 0.9
"""Two modes are duplicates if either correlation is reached."""
NOISE_P = 1e-6
"""Strict, because a mode is the best of thousands."""

_SCORED_GENES = 8192
_BLOCK = 256
_TAILS = np.array([1e-2, 1e-3, 1e-4])
_NORMAL_DEVIATION = np.sqrt(2 / np.pi)


def stable_modes(
    graph: Graph, x: Delayed, settings: ModeSettings, components: int, *, at_least_one: bool = False
) -> Delayed:
    """The node of `loading`, `activity` (over the dimensions of x) and `stability`.

    With `at_least_one`, the most stable mode is kept if none passes, and `passed` is false.
    """
    space = graph.task(Space.of, x)
    found = candidates(graph, space, settings, components)
    return graph.task(_select, x, space, found, settings.max_modes, at_least_one, save=True)


def _select(x: Floats, space: Space, by_restart: list[Arrays], most: int, at_least_one: bool) -> Arrays:
    directions = space.directions(np.concatenate([each["patterns"] for each in by_restart]))
    stability = _recurrence(directions, len(by_restart))
    stable = np.flatnonzero(stability > STABLE)
    merit = _sparsity(space, directions[stable]) * (stability[stable] - STABLE)
    chosen = stable[_distinct(x, space, directions[stable], np.argsort(-merit, kind="stable"), most)]
    passed = len(chosen) > 0
    if at_least_one and not passed:
        chosen = stability.argmax(keepdims=True)

    loading, activity = space.loadings(directions[chosen]), space.activities(directions[chosen])
    # ICA leaves signs open. The longer tail is made the positive one.
    signs = np.where(np.sum(loading * loading * loading, axis=1, keepdims=True) < 0, np.float32(-1), np.float32(1))
    oriented = {"loading": loading * signs, "activity": activity * signs}
    return {**oriented, "stability": stability[chosen], "passed": np.array(passed)}


def _recurrence(directions: Floats, restarts: int) -> Floats:
    """Each mode's correlation with its best match in another restart, at any cluster count; the mean over restarts."""
    total = np.zeros(len(directions), np.float32)
    for part in batches(len(directions), _BLOCK):
        block = slice(part.start, part.stop)
        best = np.abs(directions[block] @ directions.T).reshape(len(part), restarts, -1).max(axis=2)
        best[np.arange(len(part)), np.array(part) // (len(directions) // restarts)] = 0
        total[block] = best.sum(axis=1)
    return np.minimum(total / (restarts - 1), 1)


def _sparsity(space: Space, directions: Floats) -> Floats:
    """How far each mode's loadings are from normal, as ICA seeks: most near zero, and a few far out."""
    genes = np.ascontiguousarray(space.genes[:: -(-len(space.genes) // _SCORED_GENES)])
    deviation = np.zeros(len(directions), np.float32)
    for part in batches(len(directions), _BLOCK):
        deviation[part.start : part.stop] = np.abs(directions[part.start : part.stop] @ genes.T).mean(axis=1)
    sparsity: Floats = np.abs(_NORMAL_DEVIATION - deviation)
    return sparsity


def _distinct(x: Floats, space: Space, directions: Floats, order: Integers, most: int) -> Integers:
    """In order, the modes that are neither noise nor duplicates of an earlier one."""
    activities, noise = unit_length(space.activities(directions)), _NoiseTest(x, space)
    chosen: list[int] = []
    is_open = np.ones(len(directions), bool)
    for mode in order:
        if not is_open[mode]:
            continue
        alike = np.abs(directions @ directions[mode])
        if noise.has_followers(directions[mode]) or noise.adds_variance(activities[mode], activities[chosen]):
            chosen.append(mode)
            is_open &= (alike < SAME_LOADINGS) & (np.abs(activities @ activities[mode]) < SAME_ACTIVITY)
        else:
            # Its copies from other restarts would fail too.
            is_open &= alike < 0.99
        if len(chosen) == most:
            break
    return np.array(chosen, np.intp)


class _NoiseTest:
    """Restarts share genes, and with them the accidents of their noise, so a stable mode need not be real.

    Under noise, the genes' profiles point in all directions alike, whatever their lengths.
    """

    def __init__(self, x: Floats, space: Space) -> None:
        from scipy.special import betaincinv

        varying = x.any(axis=1)
        self.whitened, shapes = unit_length(space.genes[varying]), unit_length(x[varying])
        self.covariance = shapes.T @ shapes / len(shapes)
        axes = len(space.variances)
        # The squared cosine of a random direction with a fixed one follows a beta distribution.
        self.cosines = np.sqrt(betaincinv(0.5, (axes - 1) / 2, 1 - _TAILS)) if axes > 1 else np.full(len(_TAILS), 2)
        # The upper edge of the Marchenko-Pastur law, with a margin.
        self.edge = 1.1 * (1 + np.sqrt(axes / len(shapes))) ** 2
        self.axes = axes

    def has_followers(self, direction: Floats) -> bool:
        """Whether more genes point along the mode than chance allows."""
        from scipy.special import bdtrc

        followers = np.sum(np.abs(self.whitened @ direction) > self.cosines[:, None], axis=1)
        return bool(bdtrc(followers - 1, len(self.whitened), _TAILS).min() < NOISE_P)

    def adds_variance(self, activity: Floats, earlier: Floats) -> bool:
        """Whether what the earlier modes leave of it stands above the remaining variation, as a broad response does."""
        basis = np.linalg.qr(earlier.T)[0]
        rest = activity - basis @ (basis.T @ activity)
        axes_left = self.axes - len(earlier)
        if axes_left < 1 or rest @ rest < 0.25:
            return False
        mean_left = (np.trace(self.covariance) - np.sum(basis * (self.covariance @ basis))) / axes_left
        return bool(rest @ self.covariance @ rest / (rest @ rest) > self.edge * mean_left)

"""From the modes of all cluster counts and restarts, the few that are stable, distinct and more than noise."""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.modes.candidates import candidates
from kgica_dask.modes.settings import ModeSettings
from kgica_dask.modes.space import Space
from kgica_dask.numeric.arrays import Arrays, Flags, Floats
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
_COPY = 0.95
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
    patterns = np.concatenate([each["patterns"] for each in by_restart])
    directions, stability = _consensus(space.directions(patterns), len(by_restart))
    stable = np.flatnonzero(stability > STABLE)
    merit = _sparsity(space, directions[stable]) * (stability[stable] - STABLE)
    order = stable[np.argsort(-merit, kind="stable")]
    found = _distinct(x, space, directions[order], most)
    chosen, kept = order[list(found)], np.array(list(found.values()), np.float32).reshape(len(found), len(space.axes))
    if at_least_one and not found:
        chosen = np.array([stability.argmax()])
        kept = directions[chosen]

    loading, activity = space.loadings(kept), space.activities(kept)
    # ICA leaves signs open. The longer tail is made the positive one.
    signs = np.where(np.sum(loading * loading * loading, axis=1, keepdims=True) < 0, np.float32(-1), np.float32(1))
    oriented = {"loading": loading * signs, "activity": activity * signs}
    return {**oriented, "stability": stability[chosen], "passed": np.array(bool(found))}


def _consensus(directions: Floats, restarts: int) -> tuple[Floats, Floats]:
    """Each mode averaged with its best match in every other restart, at any cluster count; and its stability."""
    by_restart = directions.reshape(restarts, -1, directions.shape[1])
    summed, total = np.zeros_like(directions), np.zeros(len(directions), np.float32)
    for own, modes in enumerate(by_restart):
        for part in batches(len(modes), _BLOCK):
            block = modes[part.start : part.stop]
            rows = slice(own * len(modes) + part.start, own * len(modes) + part.stop)
            for others in (by_restart[other] for other in range(restarts) if other != own):
                matches = others[np.abs(block @ others.T).argmax(axis=1)]
                cosines = np.sum(block * matches, axis=1)
                total[rows] += np.abs(cosines)
                # A poor match is some other mode, and should hardly count.
                summed[rows] += matches * (cosines * np.abs(cosines) ** 3)[:, None]
    return unit_length(directions + summed), np.minimum(total / (restarts - 1), 1)


def _sparsity(space: Space, directions: Floats) -> Floats:
    """How far each mode's loadings are from normal, as ICA seeks: most near zero, and a few far out."""
    genes = np.ascontiguousarray(space.genes[:: -(-len(space.genes) // _SCORED_GENES)])
    deviation = np.zeros(len(directions), np.float32)
    for part in batches(len(directions), _BLOCK):
        deviation[part.start : part.stop] = np.abs(directions[part.start : part.stop] @ genes.T).mean(axis=1)
    sparsity: Floats = np.abs(_NORMAL_DEVIATION - deviation)
    return sparsity


def _distinct(x: Floats, space: Space, directions: Floats, most: int) -> dict[int, Floats]:
    """From the first on, the modes that are neither noise nor duplicates of an earlier one: refined, by their place."""
    activities, noise = unit_length(space.activities(directions)), _NoiseTest(x, space)
    found: dict[int, Floats] = {}
    kept, kept_activities = directions[:0], activities[:0]
    is_open = np.ones(len(directions), bool)
    for at, direction in enumerate(directions):
        if len(found) == most:
            break
        if not is_open[at]:
            continue
        # Whatever becomes of it, its copies from other restarts would fare the same.
        is_open &= np.abs(directions @ direction) < _COPY
        if not noise.has_followers(direction) and not noise.adds_variance(activities[at], kept_activities):
            continue
        refined = _refined(space, direction)
        activity = unit_length(space.activities(refined[None]))[0]
        if _are_duplicates(kept, kept_activities, refined, activity).any():
            continue
        found[at] = refined
        kept, kept_activities = np.vstack([kept, refined]), np.vstack([kept_activities, activity])
        is_open &= ~_are_duplicates(directions, activities, refined, activity)
    return found


def _are_duplicates(directions: Floats, activities: Floats, direction: Floats, activity: Floats) -> Flags:
    same_loadings: Flags = np.abs(directions @ direction) >= SAME_LOADINGS
    same_activity: Flags = np.abs(activities @ activity) >= SAME_ACTIVITY
    return same_loadings | same_activity


def _refined(space: Space, direction: Floats) -> Floats:
    """One FastICA step on all genes sharpens what a cluster saw. More would let different modes run together."""
    squashed = np.tanh(space.genes @ direction)
    step = squashed @ space.genes / len(squashed) - np.mean(1 - squashed * squashed) * direction
    refined: Floats = unit_length(step[None])[0]
    # With nearly normal loadings the step is erratic, and leads to another mode.
    return refined if abs(refined @ direction) >= SAME_LOADINGS else direction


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

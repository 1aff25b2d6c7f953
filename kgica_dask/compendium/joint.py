"""What all the studies say together: their leading joint axes, and each gene's nearest neighbours there."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from kgica_dask.compendium.kernels.neighbours import TILE, best_pairs, passing_pairs, product_floors
from kgica_dask.compendium.kernels.scoring import Places, Steps
from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Arrays, Floats
from kgica_dask.numeric.random import batches, stream
from kgica_dask.study.kernels.embedding import gaussian_scores, ridge_features
from kgica_dask.study.profiles import unit_length

FEATURE_AXES, PROFILE_AXES, SMOOTH_AXES = 512, 256, 128
KEPT_PROFILE_AXES = 128
PROFILE_WEIGHT = 1.3
NEIGHBOURS = 128
NEIGHBOUR_AXES = 512
BLOCK_STUDIES, MERGED_BLOCKS = 32, 3
"""Principal scores are taken of so many studies at a time, and then of so many sets of scores, up a tree."""


class Joint(NamedTuple):
    features: Floats
    """Their products are an affinity."""
    profile: Floats
    neighbours: Places


def join_studies(
    graph: Graph, rows: Arrays, steps: Floats, places: Places, reliability: Floats, gene_scale: Floats, seed: int
) -> Joint:
    """The studies' features and their profiles are each set side by side, and reduced to principal scores."""
    scale = graph.share(gene_scale)
    by_features, by_profiles = [], []
    for part in batches(len(places), BLOCK_STUDIES):
        studies = slice(part.start, part.stop)
        measured = places[studies] >= 0
        span = slice(places[studies][measured].min(), places[studies].max() + 1)
        own_places = np.where(measured, places[studies] - span.start, -1)
        block = graph.share({"places": own_places, "steps": steps[studies], "reliability": reliability[studies]})
        by_features.append(graph.task(_feature_scores, graph.share(rows["features"][span]), block, scale))
        by_profiles.append(graph.task(_profile_scores, graph.share(rows["profile"][span]), block, scale))
    features = graph.reduce(_merge_scores, by_features, MERGED_BLOCKS)
    profile = graph.reduce(_merge_scores, by_profiles, MERGED_BLOCKS)
    points = graph.task(_points, features, profile)
    smooth = graph.task(_smooth_features, features, profile, seed)
    nodes = smooth, graph.task(_leading_axes, profile), _neighbours(graph, points, gene_scale)
    return Joint(*graph.compute(nodes, "Joining studies"))


def _neighbours(graph: Graph, points: Delayed, gene_scale: Floats) -> Delayed:
    n_genes, trust = len(gene_scale), graph.share(gene_scale.min() / gene_scale)
    count, parts = min(NEIGHBOURS, n_genes // 8), batches(n_genes, TILE)
    floors = graph.task(np.concatenate, [graph.task(product_floors, points, trust, part, count) for part in parts])
    pairs = [graph.task(passing_pairs, points, trust, floors, part) for part in parts]
    return graph.task(best_pairs, pairs, n_genes, count)


def _feature_scores(features: Steps, block: Arrays, gene_scale: Floats) -> Floats:
    studies = (features[own[own >= 0]] * step for own, step in zip(block["places"], block["steps"], strict=True))
    return _principal_scores(_side_by_side(studies, features.shape[1], block, gene_scale), FEATURE_AXES)


def _profile_scores(profiles: Steps, block: Arrays, gene_scale: Floats) -> Floats:
    studies = (_half_whitened(profiles[own[own >= 0]].astype(np.float32)) for own in block["places"])
    return _principal_scores(_side_by_side(studies, profiles.shape[1], block, gene_scale), PROFILE_AXES)


def _merge_scores(blocks: list[Floats]) -> Floats:
    return _principal_scores(np.hstack(blocks), max(block.shape[1] for block in blocks))


def _side_by_side(studies: Iterable[Floats], width: int, block: Arrays, gene_scale: Floats) -> Floats:
    """As (gene, study and column), with 0 where a study lacks a gene."""
    x = np.zeros((len(gene_scale), len(block["places"]), width), np.float32)
    for study, values in enumerate(studies):
        genes = np.flatnonzero(block["places"][study] >= 0)
        x[genes, study] = values * (np.sqrt(block["reliability"][study]) * gene_scale[genes, None])
    return x.reshape(len(x), -1)


def _half_whitened(profiles: Floats) -> Floats:
    """Weak contrasts count beside strong ones. As with features, the products have a mean square of one."""
    unit = unit_length(profiles / np.sqrt(np.sqrt(np.square(profiles).mean(axis=0)) + 1))
    scaled: Floats = unit / np.sqrt(np.linalg.norm(np.square(unit).mean(axis=0)))
    return scaled


def _principal_scores(x: Floats, most: int) -> Floats:
    """Exact, and about zero, without axes that hold only rounding error. Sketched axes cost recall."""
    variances, axes = np.linalg.eigh((x.T @ x).astype(np.float64))
    leading = np.flatnonzero(variances > 1e-6 * variances.max())[::-1][:most]
    return x @ axes[:, leading].astype(np.float32)


def _leading_axes(profile: Floats) -> Floats:
    return profile[:, :KEPT_PROFILE_AXES].copy()


def _smooth_features(features: Floats, profile: Floats, seed: int) -> Floats:
    """Two ridge smoothers: on a Gaussian kernel of the joint features, and on the joint profiles as they are."""
    kernel = gaussian_scores(features, 2, SMOOTH_AXES, stream(seed, "joint view"))
    return np.hstack([ridge_features(kernel, 60), PROFILE_WEIGHT**0.5 * ridge_features(profile, 100)])


def _points(features: Floats, profile: Floats) -> Floats:
    """Rows whose products say how near two genes are. Shrinking the leading axes lets the specific ones count."""
    both = np.hstack([unit_length(ridge_features(features, 80)), 0.8 * unit_length(ridge_features(profile, 50))])
    return unit_length(_principal_scores(both, NEIGHBOUR_AXES))

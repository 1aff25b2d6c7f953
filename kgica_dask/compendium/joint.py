"""What all the studies say together: their leading joint axes, and each gene's nearest neighbours there."""

from collections.abc import Sequence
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
PASSES = 2
NEIGHBOURS = 128
NEIGHBOUR_AXES = 512
BLOCK_STUDIES = 16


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
        block = graph.share({"places": np.where(measured, places[studies] - span.start, -1), "steps": steps[studies]})
        weights = reliability[studies]
        by_features.append((graph.share(rows["features"][span]), block, weights, scale, False))
        by_profiles.append((graph.share(rows["profile"][span]), block, weights, scale, True))
    features = _principal_scores(graph, by_features, FEATURE_AXES, len(gene_scale), seed)
    profile = _principal_scores(graph, by_profiles, PROFILE_AXES, len(gene_scale), seed)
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


def _principal_scores(graph: Graph, blocks: Sequence[tuple[object, ...]], most: int, n_genes: int, seed: int) -> Delayed:
    """Subspace iteration (Halko et al. 2011), which holds one block of studies at a time."""
    basis = graph.task(_random_basis, n_genes, min(most, n_genes), seed)
    for _ in range(PASSES):
        basis = graph.task(_orthonormal, graph.reduce(_add, [graph.task(_power_step, basis, *b) for b in blocks], 2))
    product = graph.reduce(_add, [graph.task(_power_step, basis, *block) for block in blocks], 2)
    return graph.task(_scores, basis, product)


def _random_basis(n_genes: int, width: int, seed: int) -> Floats:
    return stream(seed, "joint axes").standard_normal((n_genes, width), np.float32)


def _power_step(
    basis: Floats, values: Steps, block: Arrays, reliability: Floats, gene_scale: Floats, are_profiles: bool
) -> Floats:
    x = np.zeros((len(basis), len(reliability), values.shape[1]), np.float32)
    for study, places in enumerate(block["places"]):
        genes = np.flatnonzero(places >= 0)
        own = values[places[genes]].astype(np.float32)
        own = _half_whitened(own) if are_profiles else own * block["steps"][study]
        x[genes, study] = own * np.sqrt(reliability[study] * gene_scale[genes, None] ** 2)
    joined = x.reshape(len(x), -1)
    return joined @ (joined.T @ basis)


def _half_whitened(profiles: Floats) -> Floats:
    """Weak contrasts count beside strong ones. As with features, the products have a mean square of one."""
    unit = unit_length(profiles / np.sqrt(np.sqrt(np.square(profiles).mean(axis=0)) + 1))
    scaled: Floats = unit / np.sqrt(np.linalg.norm(np.square(unit).mean(axis=0)))
    return scaled


def _add(parts: list[Floats]) -> Floats:
    return sum(parts[1:], parts[0])


def _inverse_root(gram: Floats) -> Floats:
    """Without the directions that hold only rounding error."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = values > 1e-6 * values.max()
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]), np.float32)


def _orthonormal(vectors: Floats) -> Floats:
    return vectors @ _inverse_root(vectors.T @ vectors)


def _scores(basis: Floats, product: Floats) -> Floats:
    """Nystrom's approximation, which gets one more pass's worth out of the last product."""
    factor = product @ _inverse_root(basis.T @ product)
    return factor @ _axes(factor, factor.shape[1])


def _axes(x: Floats, most: int) -> Floats:
    """The leading principal axes of rows that are centred already."""
    return np.linalg.eigh((x.T @ x).astype(np.float64))[1][:, ::-1][:, :most].astype(np.float32)


def _leading_axes(profile: Floats) -> Floats:
    return profile[:, :KEPT_PROFILE_AXES].copy()


def _smooth_features(features: Floats, profile: Floats, seed: int) -> Floats:
    """Two ridge smoothers: on a Gaussian kernel of the joint features, and on the joint profiles as they are."""
    kernel = gaussian_scores(features, 2, SMOOTH_AXES, stream(seed, "joint view"))
    return np.hstack([ridge_features(kernel, 60), ridge_features(profile, 100)])


def _points(features: Floats, profile: Floats) -> Floats:
    """Rows whose products say how near two genes are. Shrinking the leading axes lets the specific ones count."""
    both = np.hstack([unit_length(ridge_features(features, 80)), 0.8 * unit_length(ridge_features(profile, 50))])
    return unit_length(both @ _axes(both, NEIGHBOUR_AXES))

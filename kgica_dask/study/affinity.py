"""The consensus affinity between genes: the sum of four views, none of which sees a pool or a gene's level.

Three views are ridge smoothers, which find broad trends; the fourth finds small, tight modules.
"""

import numpy as np
from dask.delayed import Delayed
from scipy import sparse

from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Arrays, Floats, Integers, Reals
from kgica_dask.numeric.random import batches, stream
from kgica_dask.study.decomposition import Fit, loadings
from kgica_dask.study.kernels.affinity import Affinity
from kgica_dask.study.kernels.embedding import (
    gaussian_scores,
    principal_scores,
    principal_scores_by_rows,
    rank_logits,
    ridge_features,
)
from kgica_dask.study.kernels.nearest import nearest
from kgica_dask.study.profiles import unit_length

MODE_AXES, PROFILE_AXES, CONTRAST_AXES = 48, 112, 80
WHITENED_AXES = 128
NEIGHBOURS = 128
NEIGHBOUR_WEIGHT = 1.5
"""The smooth views largely agree with each other, so the one local view counts for more."""
CONSTANT_SCORE = -10
"""Below any other score: a gene that never varies is evidence of nothing."""


def smooth_features(graph: Graph, x: Delayed, fits: list[list[Delayed]], seed: int) -> Delayed:
    """The node of the three smooth views side by side, as `features`. `fits` has each restart's decompositions."""
    restarts = [graph.task(_mode_scores, x, each, seed, restart) for restart, each in enumerate(fits)]
    views = [
        graph.task(ridge_features, graph.reduce(_merge_modes, restarts), 20),
        graph.task(_profile_view, x, seed),
        graph.task(_contrast_view, x, seed),
    ]
    return graph.task(_join_views, x, views, save=True)


def affinity(graph: Graph, x: Delayed, groups: Integers, smooth: Delayed) -> Delayed:
    """The node of an Affinity."""
    ranks = graph.task(_rank_profiles, x)
    neighbours = [graph.task(_neighbours, ranks, rows, save=True) for rows in batches(len(groups), 4096)]
    return graph.task(_assemble, x, graph.share(groups), smooth, neighbours)


def _varying(x: Floats) -> Integers:
    return np.flatnonzero(x.any(axis=1))


def _mode_scores(x: Floats, fits: list[Fit], seed: int, restart: int) -> Floats:
    varying, rng = _varying(x), stream(seed, "mode view", restart)
    return principal_scores_by_rows(lambda rows: _strengths(x, fits, varying[rows]), len(varying), MODE_AXES, rng)


def _strengths(x: Floats, fits: list[Fit], rows: Integers) -> sparse.csr_array:
    """How strongly some genes load on every mode of one restart.

    As in the paper, the sign is ignored, so a pool may hold both repressed and induced genes.
    Strength levels off at a few standard deviations, so that no outlier dominates.
    """
    x = x[rows]
    strengths, columns, n_columns = [], [], 0
    for fit in fits:
        n_clusters, n_modes, _ = fit["unmixing"].shape
        labels = fit["labels"][rows]
        strengths.append(np.tanh(loadings(x, fit | {"labels": labels}) / 3) ** 2)
        first_columns = n_columns + labels.astype(np.int32) * n_modes
        columns.append(first_columns + np.arange(n_modes, dtype=np.int32)[:, None])
        n_columns += n_clusters * n_modes
    values, places = np.vstack(strengths).T, np.vstack(columns).T
    starts = np.arange(len(rows) + 1, dtype=np.int32) * values.shape[1]
    return sparse.csr_array((values.ravel(), places.ravel(), starts), (len(rows), n_columns))


def _merge_modes(restarts: list[Floats]) -> Floats:
    def side_by_side(rows: Integers) -> Floats:
        return np.hstack([scores[rows] for scores in restarts])

    return principal_scores_by_rows(side_by_side, len(restarts[0]), MODE_AXES, stream(0, "merged mode view"))


def _profile_view(x: Floats, seed: int) -> Floats:
    """Genes are alike if they change in the same samples, in the same direction and about as much."""
    x = x[_varying(x)]
    # Square roots keep a few extreme samples from deciding.
    roots = np.copysign(np.sqrt(np.abs(x)), x)
    return ridge_features(gaussian_scores(roots, 2, PROFILE_AXES, stream(seed, "profile view")), 30)


def _contrast_view(x: Floats, seed: int) -> Floats:
    """The profile's shape, half whitened so that weak contrasts count beside strong ones, and its spreads."""
    x, rng = x[_varying(x)], stream(seed, "contrast view")
    scores = principal_scores(x, WHITENED_AXES, rng)
    scale = scores.std(axis=0)
    # Steps of 1%: in a matrix of z-scores, rounding error must not pass for spread.
    spreads = [np.round(100 * np.log(np.linalg.norm(each, axis=1) + 1e-30)) for each in (x, scores / scale)]
    columns: list[Reals] = [unit_length(scores / np.sqrt(scale)), *(rank_logits(each) / 6 for each in spreads)]
    both = np.column_stack(columns)
    return ridge_features(gaussian_scores(both.astype(np.float32), 1.5, CONTRAST_AXES, rng), 30)


def _rank_profiles(x: Floats) -> Floats:
    """Rows whose products are Spearman correlations. A trace of Pearson's breaks the many ties of few samples."""
    x = x[_varying(x)]
    rising, falling = (np.argsort(np.argsort(each, kind="stable")) for each in (x, -x))
    return unit_length(unit_length((rising - falling).astype(np.float32)) + unit_length(x) / np.float32(20))


def _neighbours(ranks: Floats, part: range) -> Arrays:
    count = min(NEIGHBOURS, len(ranks) // 4 + 1)
    rows = range(len(ranks))[part.start : part.stop]
    return {"rows": nearest(ranks, rows, count) if rows else np.empty((0, count), np.int32)}


def _neighbour_links(neighbours: list[Arrays], rows: Integers, groups: Integers) -> sparse.csr_array:
    """Column j holds gene j's weights on its neighbours and on those who count it as one, which fall with rank.

    Each column sums to the same. This is the largest array of a run, so it keeps to 32 bits.
    """
    size, count, groups = len(groups), neighbours[0]["rows"].shape[1], groups.astype(np.int32)
    columns = np.concatenate([rows.astype(np.int32)[part["rows"]] for part in neighbours])
    weights = (groups[columns] != groups[rows, None]) / (np.arange(count, dtype=np.float32) + np.float32(count / 8))
    starts = (np.searchsorted(rows, np.arange(size + 1)) * count).astype(np.int32)
    links: sparse.csr_array = sparse.csr_array((weights.ravel(), columns.ravel(), starts), (size, size))
    del columns, weights
    links = sparse.csr_array(links + links.T)
    links.data /= links.sum(axis=1)[links.indices]
    links.data *= NEIGHBOUR_WEIGHT * len(rows) / max(float(np.linalg.norm(links.data)), 1e-30)
    return links


def _same_gene(features: Floats, groups: Integers) -> sparse.csr_array:
    """The affinity that the features give to rows of one gene, which must be taken away again."""
    rows = np.arange(len(groups), dtype=np.int32)
    genes = sparse.csr_array((np.ones(len(rows), np.float32), (rows, groups.astype(np.int32))))
    same = (genes @ genes.T).tocoo()
    for part in batches(same.nnz, 8192):
        at = slice(part.start, part.stop)
        same.data[at] = np.einsum("ij,ij->i", features[same.row[at]], features[same.col[at]])
    return sparse.csr_array(same)


def _join_views(x: Floats, views: list[Floats]) -> Arrays:
    features = np.zeros((len(x), sum(view.shape[1] for view in views)), np.float32)
    rows, start = _varying(x), 0
    for view in views:
        features[rows, start : start + view.shape[1]] = view
        start += view.shape[1]
    return {"features": features}


def _assemble(x: Floats, groups: Integers, smooth: Arrays, neighbours: list[Arrays]) -> Affinity:
    rows, features = _varying(x), smooth["features"]
    groups = np.unique(groups, return_inverse=True)[1]
    near = _neighbour_links(neighbours, rows, groups)
    links = near - _same_gene(features, groups)
    offsets = np.full(len(x), CONSTANT_SCORE, np.float32)
    offsets[rows] = 0
    targets = links.indices.astype(np.int32, copy=False)
    return Affinity(features, links.indptr.astype(np.intp), targets, links.data, groups, offsets)

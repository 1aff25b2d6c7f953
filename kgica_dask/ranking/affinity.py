"""The consensus affinity between genes: the sum of four views, none of which sees a pool or a gene's level.

Three views are ridge smoothers, which find broad trends; the fourth finds small, tight modules.
"""

import numpy as np
from dask.delayed import Delayed
from numpy.typing import NDArray
from scipy import sparse

from kgica_dask.kernels.affinity import Affinity
from kgica_dask.kernels.auc import Integers
from kgica_dask.kernels.embedding import gaussian_scores, nearest, principal_scores, rank_logits, ridge_features
from kgica_dask.kernels.random import batches, stream
from kgica_dask.kernels.tiles import Floats
from kgica_dask.ranking.decomposition import Fit, loadings
from kgica_dask.ranking.profiles import unit_length
from kgica_dask.ranking.study import Arrays, Study

MODE_AXES, PROFILE_AXES, CONTRAST_AXES = 48, 112, 80
WHITENED_AXES = 128
NEIGHBOURS = 128
NEIGHBOUR_WEIGHT = 1.5
"""The smooth views largely agree with each other, so the one local view counts for more."""
CONSTANT_SCORE = -10
"""Below any other score: a gene that never varies is evidence of nothing."""


def affinity(study: Study) -> Delayed:
    """The node of the study's Affinity."""
    graph, x, settings, seed = study.graph, study.x, study.settings, study.settings.seed
    restarts = [
        graph.task(_mode_scores, x, [study.fit(restart, count) for count in settings.cluster_counts], seed, restart)
        for restart in range(settings.restarts)
    ]
    ranks = graph.task(_rank_profiles, x)
    views = [
        graph.task(ridge_features, graph.reduce(_merge_modes, restarts), 20),
        graph.task(_profile_view, x, seed),
        graph.task(_contrast_view, x, seed),
    ]
    neighbours = [graph.task(_neighbours, ranks, rows, save=True) for rows in batches(len(study.profiles.x), 4096)]
    return graph.task(_assemble, x, graph.share(study.expression.groups), views, neighbours)


def _varying(x: Floats) -> Integers:
    return np.flatnonzero(x.any(axis=1))


def _mode_scores(x: Floats, fits: list[Fit], seed: int, restart: int) -> Floats:
    """How strongly each gene loads on every mode of one restart.

    As in the paper, the sign is ignored, so a pool may hold both repressed and induced genes.
    Strength levels off at a few standard deviations, so that no outlier dominates.
    """
    rows, strengths, columns, n_columns = _varying(x), [], [], 0
    for fit in fits:
        n_clusters, n_modes, _ = fit["unmixing"].shape
        strengths.append(np.tanh(loadings(x, fit).T[rows] / 3) ** 2)
        columns.append(
            n_columns + fit["labels"][rows, None].astype(np.int32) * n_modes + np.arange(n_modes, dtype=np.int32)
        )
        n_columns += n_clusters * n_modes
    values = np.hstack(strengths)
    starts = np.arange(len(rows) + 1) * values.shape[1]
    table = sparse.csr_array((values.ravel(), np.hstack(columns).ravel(), starts), (len(rows), n_columns))
    return principal_scores(table, MODE_AXES, stream(seed, "mode view", restart))


def _merge_modes(restarts: list[Floats]) -> Floats:
    return principal_scores(np.hstack(restarts), MODE_AXES, stream(0, "merged mode view"))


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
    both = np.column_stack([unit_length(scores / np.sqrt(scale)), *(rank_logits(each) / 6 for each in spreads)])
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


def _neighbour_links(neighbours: NDArray[np.int32], groups: Integers) -> sparse.coo_array:
    """Each row's weights on its neighbours and on those who count it as one: they fall with rank, and sum to one."""
    n_rows, count = neighbours.shape
    weights = (groups[neighbours] != groups[:, None]) / (np.arange(count, dtype=np.float32) + np.float32(count / 8))
    links = sparse.csr_array((weights.ravel(), neighbours.ravel(), np.arange(n_rows + 1) * count), (n_rows, n_rows))
    links = links + links.T
    links.data /= np.repeat(links.sum(axis=1), np.diff(links.indptr))
    return sparse.coo_array(links)


def _assemble(x: Floats, groups: Integers, views: list[Floats], neighbours: list[Arrays]) -> Affinity:
    rows, groups = _varying(x), np.unique(groups, return_inverse=True)[1]
    features = np.zeros((len(x), sum(view.shape[1] for view in views)), np.float32)
    features[rows] = np.hstack(views)
    near = _neighbour_links(np.concatenate([part["rows"] for part in neighbours]), groups[rows])
    near.data *= NEIGHBOUR_WEIGHT * len(rows) / max(float(np.linalg.norm(near.data)), 1e-30)

    genes = sparse.csr_array((np.ones(len(x), np.int8), (np.arange(len(x)), groups)))
    same = (genes @ genes.T).tocoo()
    own = [
        np.einsum("ij,ij->i", features[same.row[part.start : part.stop]], features[same.col[part.start : part.stop]])
        for part in batches(same.nnz, 8192)
    ]
    places = rows.astype(np.int32)
    sources, targets = np.concatenate([places[near.col], same.col]), np.concatenate([places[near.row], same.row])
    links = sparse.csr_array((np.concatenate([near.data, -np.concatenate(own)]), (sources, targets)), (len(x), len(x)))

    offsets = np.full(len(x), CONSTANT_SCORE, np.float32)
    offsets[rows] = 0
    return Affinity(features, links.indptr.astype(np.intp), links.indices.astype(np.int32), links.data, groups, offsets)

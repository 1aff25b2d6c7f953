"""The score over many studies: each study's own affinity, weighted for the pool, and what they say together."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse

from kgica_dask.compendium.kernels.scoring import Places, project, side_by_side, two_steps, weigh_studies
from kgica_dask.compendium.packing import find_places
from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.random import batches
from kgica_dask.study.kernels.affinity import Affinity, Pools, PoolScores, Sample

STUDY_WEIGHT, NEIGHBOUR_WEIGHT, SECOND_STEP_WEIGHT = 0.6, 2.4, 1.3
"""Beside the joint features, which count once. Each term has a mean square of about one over pairs of genes."""
CLOSE_NEIGHBOURS = 32
FEW_POOLS = 6
"""For more pools than this, it pays to turn the studies' bytes into floats once, for a matrix product."""
BLOCK_STUDIES, BLOCK_GENES = 16, 2048

Links = tuple[Places, Places, Floats]


class Targets(NamedTuple):
    """Some genes, made ready to be scored."""

    joint: Sample
    last_links: Links


class IndexScorer:
    """A Scorer. Every row is a gene of its own."""

    def __init__(self, merged: xr.Dataset) -> None:
        self.groups = np.arange(merged.sizes["gene"])
        self.places = find_places(merged["row_gene"].values, merged["start"].values, merged["stop"].values, len(self))
        self._features = merged["features"].values
        self._steps = merged["feature_step"].values
        self._reliability = merged["reliability"].values
        self._gene_scale = STUDY_WEIGHT * merged["gene_scale"].values
        neighbours = merged["neighbours"].values.astype(np.int32)
        joint_features = merged["joint_features"].values * merged["joint_step"].values
        self._joint = affinity_of(joint_features, _neighbour_links(neighbours) * np.float32(NEIGHBOUR_WEIGHT))
        self._close = _neighbour_links(neighbours[:, :CLOSE_NEIGHBOURS])
        # Some rows of the square are enough to find its scale.
        some = self._close[:: len(self) // 512 + 1]
        mean_square = np.square((some @ self._close).data, dtype=np.float64).sum() / (some.shape[0] * len(self))
        self._close *= np.float32(np.sqrt(SECOND_STEP_WEIGHT / np.sqrt(mean_square)))
        self._all = Targets(Sample(self.groups, joint_features), _as_links(self._close))

    def __len__(self) -> int:
        return len(self.groups)

    def sample(self, rows: Integers) -> Targets:
        return Targets(self._joint.sample(rows), _as_links(self._close[:, rows]))

    def score(self, pools: Pools, sample: Targets | None = None) -> PoolScores:
        """A pool's own gene is left out of the studies' weights too, so it cannot raise its own score."""
        sample = sample or self._all
        genes, starts, members = np.array(sample.joint.rows), np.array(pools.starts), np.array(pools.rows)
        scores = self._joint.score(pools, sample.joint)
        _, queries, own = weigh_studies(self._features, self._steps, self.places, self._reliability, starts, members)
        reached, own_reached = two_steps(self._all.last_links, sample.last_links, len(genes), starts, members)

        sizes = np.diff(starts)
        pool_of_member = np.repeat(np.arange(len(sizes)), sizes)
        to_pool = self._project(queries, genes) * self._gene_scale[genes] + reached
        to_others = own * self._gene_scale[members] + own_reached
        scores.targets[:] += to_pool / np.maximum(sizes, 1).astype(np.float32)[:, None]
        scores.members[:] += to_others / np.maximum(sizes - 1, 1).astype(np.float32)[pool_of_member]

        target_of_gene = np.full(len(self), -1)
        target_of_gene[genes] = np.arange(len(genes))
        scored = target_of_gene[members] >= 0
        scores.targets[pool_of_member[scored], target_of_gene[members[scored]]] = scores.members[scored]
        return scores

    def study_weights(self, genes: Integers) -> Floats:
        """For one pool. They sum to one."""
        starts = np.array([0, len(genes)])
        weights = weigh_studies(self._features, self._steps, self.places, self._reliability, starts, np.array(genes))[0]
        shares: Floats = weights[0] / weights.sum()
        return shares

    def _project(self, queries: Floats, genes: Integers) -> Floats:
        if len(queries) <= FEW_POOLS:
            return np.array([project(self._features, self.places, query, genes) for query in queries])
        out = np.zeros((len(queries), len(genes)), np.float32)
        for block in batches(len(self.places), BLOCK_STUDIES):
            studies = slice(block.start, block.stop)
            own = queries[:, studies].reshape(len(queries), -1)
            for part in batches(len(genes), BLOCK_GENES):
                at = slice(part.start, part.stop)
                out[:, at] += own @ side_by_side(self._features, self.places[studies], genes[at]).T
        return out


def affinity_of(features: Floats, links: sparse.csr_array | None = None) -> Affinity:
    """Of rows that are each a gene, and have no affinity to themselves."""
    own = sparse.diags_array(np.einsum("ij,ij->i", features, features), format="csr")
    starts, rows, values = _as_links(-own if links is None else links - own)
    genes = np.arange(len(features))
    return Affinity(features, starts.astype(np.intp), rows, values, genes, np.zeros(len(genes), np.float32))


def _neighbour_links(neighbours: Places) -> sparse.csr_array:
    """The same both ways, with a mean square of one. Weights fall with rank, and are less for genes with many links."""
    n_genes, count = neighbours.shape
    by_rank = 1 / (np.arange(count, dtype=np.float32) + np.float32(count / 8))
    starts = np.arange(n_genes + 1, dtype=np.int32) * count
    weights = by_rank * (neighbours != np.arange(n_genes)[:, None])
    links = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), (n_genes, n_genes))
    links = sparse.csr_array(links + links.T)
    damping = np.maximum(links.sum(axis=1), 1e-9) ** -0.5
    links.data *= np.repeat(damping, np.diff(links.indptr)) * damping[links.indices]
    links.data *= np.float32(n_genes / np.sqrt(np.square(links.data, dtype=np.float64).sum()))
    return links


def _as_links(links: sparse.csr_array) -> Links:
    return links.indptr.astype(np.int32, copy=False), links.indices.astype(np.int32, copy=False), links.data

"""The score for pools of a few genes, where a plain comparison of profiles beats the affinity alone.

The affinity's smooth views need several genes to average over. One profile is best matched directly.
"""

from typing import Any, NamedTuple

import numpy as np

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.study.affinity import CONSTANT_SCORE
from kgica_dask.study.kernels.affinity import Pools, PoolScores
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.source import Scorer
from kgica_dask.study.whitening import whiten_partly

FULL_UP_TO, NONE_FROM = 3, 9
"""Pool sizes between which the plain comparison fades out."""
FULL_WEIGHT = 60.0
"""Beside the affinity's one. It is large because an affinity has far longer tails than a cosine."""
WHITENING = 0.35


class _Sums(NamedTuple):
    """Over some known genes, each counting once."""

    unit: Floats
    log_size: Floats
    n_genes: Floats


class WithPlainView(NamedTuple):
    """A Scorer that is `base` for large pools."""

    base: Scorer
    unit: Floats
    """Partly whitened profiles, scaled so that their products have a mean square of one."""
    log_size: Floats

    @classmethod
    def of(cls, base: Scorer, x: Floats) -> WithPlainView:
        whitened = whiten_partly(x, WHITENING)
        unit = unit_length(whitened)
        unit /= np.sqrt(np.linalg.norm(unit.T @ unit / len(unit)))
        return cls(base, unit, np.log(np.maximum(np.linalg.norm(whitened, axis=1), np.float32(1e-30))))

    @property
    def groups(self) -> Integers:
        return self.base.groups

    def sample(self, rows: Integers) -> tuple[Integers, Any]:
        return rows, self.base.sample(rows)

    def score(self, pools: Pools, sample: tuple[Integers, Any] | None = None) -> PoolScores:
        targets, base_sample = sample or (np.arange(len(self.unit)), None)
        scores = self.base.score(pools, base_sample)
        pool_of_entry = np.repeat(np.arange(len(pools.starts) - 1), np.diff(pools.starts))
        n_genes = np.rint(np.bincount(pool_of_entry, scores.weights, len(pools.starts) - 1))
        fading = np.clip((NONE_FROM - n_genes) / (NONE_FROM - FULL_UP_TO), 0, 1)
        if not fading.any():
            return scores
        weight = FULL_WEIGHT * np.square(fading)
        share = (weight / (1 + weight)).astype(np.float32)

        def summed(owner: Integers, n_owners: int) -> _Sums:
            columns = np.column_stack([self.unit[pools.rows], self.log_size[pools.rows], np.ones_like(scores.weights)])
            sums = np.zeros((n_owners, columns.shape[1]), np.float32)
            np.add.at(sums, owner, columns * scores.weights[:, None])
            return _Sums(sums[:, :-2], sums[:, -2], sums[:, -1])

        whole = summed(pool_of_entry, len(share))
        keys, gene_of_entry = np.unique(pool_of_entry * len(self.unit) + self.groups[pools.rows], return_inverse=True)
        by_gene = summed(gene_of_entry, len(keys))

        def from_others(pool: Integers, rows: Integers) -> Floats:
            own = np.searchsorted(keys, pool * len(self.unit) + self.groups[rows])
            others = _Sums(*(total[pool] - part[own] for total, part in zip(whole, by_gene, strict=True)))
            products = np.einsum("ij,ij->i", others.unit, self.unit[rows])
            return _plain(products, self.log_size[rows], others.log_size, others.n_genes)

        products = whole.unit @ self.unit[targets].T
        plain = _plain(products, self.log_size[targets], whole.log_size[:, None], whole.n_genes[:, None])
        pool, place = np.nonzero(scores.inside)
        plain[pool, place] = from_others(pool, targets[place])
        return scores._replace(
            targets=_blend(scores.targets, plain, share[:, None]),
            members=_blend(scores.members, from_others(pool_of_entry, pools.rows), share[pool_of_entry]),
        )


def _plain(products: Floats, log_size: Floats, summed_log_size: Floats, n_genes: Floats) -> Floats:
    """The mean cosine, lowered for a row that changes less than the known genes do. To change more earns nothing."""
    n_genes = np.maximum(n_genes, 1)
    plain: Floats = products / n_genes * np.exp(np.minimum(log_size - summed_log_size / n_genes, 0))
    return plain


def _blend(base: Floats, plain: Floats, share: Floats) -> Floats:
    """A constant gene stays below all others."""
    blended = np.maximum((1 - share) * base + share * plain, CONSTANT_SCORE + 1)
    return np.where((base == CONSTANT_SCORE) | (share == 0), base, blended)

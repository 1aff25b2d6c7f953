"""Sums over the studies of an index, whose features are bytes: a thousand studies fit in memory.

`places[study, gene]` is the gene's row of `features` in that study, or -1 where the study lacks it.
"""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.compiled import inlined, kernel, reordered_kernel

Steps = NDArray[np.int8]
Places = NDArray[np.int32]

FEATURES = 64
CHANCE_COHERENCE = 3.0
"""A pool's coherence in a study adds to the study's weight only beyond this many standard deviations."""


def to_steps(values: Floats) -> tuple[Steps, Floats]:
    """Each column in whole steps, and the steps' sizes."""
    step = np.maximum(np.abs(values).max(axis=0), 1e-30) / np.float32(127)
    return np.rint(values / step).astype(np.int8), step


@inlined
def _squared_weight(reliability: float, pair_sum: float, n_genes: int) -> float:
    """`pair_sum` is the affinity over ordered pairs. Each pair's has a variance of one among random genes."""
    coherence = pair_sum / np.sqrt(2.0 * n_genes * (n_genes - 1)) if n_genes > 1 else 0.0
    return reliability * reliability + max(coherence - CHANCE_COHERENCE, 0.0)


@reordered_kernel
def weigh_studies(
    features: Steps, steps: Floats, places: Places, reliability: Floats, starts: Integers, genes: Integers
) -> tuple[Floats, Floats, Floats]:
    """For pools of genes, with the studies' weights at unit length:

    - the weights, as (pool, study);
    - as (pool, study, feature), what a gene's steps are multiplied by to give its weighted affinity to the pool;
    - that affinity for each of the pools' own genes, with the gene left out of the pool and of the weights.
    """
    n_pools = len(starts) - 1
    weights = np.zeros((n_pools, len(places)), np.float32)
    queries = np.zeros((n_pools, len(places), FEATURES), np.float32)
    members, member_lengths = np.zeros(len(genes)), np.zeros(len(genes))
    to_others = np.empty(len(genes), np.float32)
    squares = np.empty(FEATURES, np.float32)
    for study in range(len(places)):
        for k in range(FEATURES):
            squares[k] = steps[study, k] * steps[study, k]
        for pool in range(n_pools):
            total, n_measured, pair_sum = queries[pool, study], 0, 0.0
            for i in range(starts[pool], starts[pool + 1]):
                row = places[study, genes[i]]
                if row >= 0:
                    n_measured += 1
                    for k in range(FEATURES):
                        total[k] += features[np.uintp(row), k]
            for i in range(starts[pool], starts[pool + 1]):
                affinity = np.float32(0)
                row = places[study, genes[i]]
                if row >= 0:
                    for k in range(FEATURES):
                        own = np.float32(features[np.uintp(row), k])
                        affinity += own * (total[k] - own) * squares[k]
                to_others[i] = affinity
                pair_sum += float(affinity)
            for i in range(starts[pool], starts[pool + 1]):
                n_others = n_measured - (places[study, genes[i]] >= 0)
                without = _squared_weight(reliability[study], pair_sum - 2 * to_others[i], n_others)
                members[i] += np.sqrt(without) * to_others[i]
                member_lengths[i] += without
            weights[pool, study] = np.sqrt(_squared_weight(reliability[study], pair_sum, n_measured))
    for pool in range(n_pools):
        squared_length = np.float32(0)
        for study in range(len(places)):
            squared_length += weights[pool, study] * weights[pool, study]
        for study in range(len(places)):
            weights[pool, study] /= np.sqrt(squared_length)
            for k in range(FEATURES):
                queries[pool, study, k] *= weights[pool, study] * steps[study, k] * steps[study, k]
    for i in range(len(genes)):
        to_others[i] = members[i] / np.sqrt(member_lengths[i])
    return weights, queries, to_others


@reordered_kernel
def project(features: Steps, places: Places, query: Floats, genes: Integers) -> Floats:
    """One pool's weighted affinity to some genes."""
    out = np.zeros(len(genes), np.float32)
    for study in range(len(places)):
        for at in range(len(genes)):
            row = places[study, np.uintp(genes[at])]
            if row >= 0:
                affinity = np.float32(0)
                for k in range(FEATURES):
                    affinity += np.float32(features[np.uintp(row), k]) * query[study, k]
                out[at] += affinity
    return out


@kernel
def side_by_side(features: Steps, places: Places, genes: Integers) -> Floats:
    """Some genes' steps in every study of `places`, as (gene, study and feature), with 0 where a study lacks one."""
    out = np.zeros((len(genes), len(places), FEATURES), np.float32)
    for at in range(len(genes)):
        for study in range(len(places)):
            row = places[study, genes[at]]
            if row >= 0:
                for k in range(FEATURES):
                    out[at, study, k] = features[np.uintp(row), k]
    return out.reshape(len(genes), len(places) * FEATURES)


@reordered_kernel
def two_steps(
    links: tuple[Places, Places, Floats],
    to_targets: tuple[Places, Places, Floats],
    n_targets: int,
    starts: Integers,
    genes: Integers,
) -> tuple[Floats, Floats]:
    """What reaches the targets, and each pool's own genes from the others, along two links in a row.

    Both sets of links are (starts, columns, values) of a sparse matrix; the second has only the targets' columns.
    """
    (link_starts, link_genes, link_values), (last_starts, last_targets, last_values) = links, to_targets
    targets, members = np.zeros((len(starts) - 1, n_targets), np.float32), np.zeros(len(genes), np.float32)
    halfway = np.empty(len(link_starts) - 1, np.float32)
    for pool in range(len(targets)):
        for gene in range(len(halfway)):
            halfway[gene] = 0
        for i in range(starts[pool], starts[pool + 1]):
            for link in range(link_starts[genes[i]], link_starts[genes[i] + 1]):
                halfway[link_genes[link]] += link_values[link]
        for gene in range(len(halfway)):
            if halfway[gene] == 0:
                continue
            for last in range(np.uintp(last_starts[gene]), np.uintp(last_starts[gene + 1])):
                targets[pool, np.uint32(last_targets[last])] += halfway[gene] * last_values[last]
        for i in range(starts[pool], starts[pool + 1]):
            # Links are the same both ways, so a gene's own part of `halfway` is the link itself.
            for link in range(link_starts[genes[i]], link_starts[genes[i] + 1]):
                members[i] += (halfway[link_genes[link]] - link_values[link]) * link_values[link]
    return targets, members

"""The held-out AUC of every set of a collection.

A large collection has far more folds than genes. In one study a fold's score is a sum over its training genes, so
each gene's affinity to the rows is then computed once, and serves every fold of every set.
"""

import numpy as np
from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Floats, Integers
from kgica_dask.numeric.compiled import kernel
from kgica_dask.numeric.random import batches
from kgica_dask.ranking.consensus import held_out_percentiles
from kgica_dask.ranking.pool import gene_folds, make_pool
from kgica_dask.study.few_genes import NONE_FROM, WithPlainView
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.source import Scorer, Source
from kgica_dask.study.study import Study

BLOCK_ROWS = 512
"""Rows whose affinity to all the sets' genes is held at a time."""
BLOCK_TASKS = 16
MOST_HELD_OUT = 10_000_000
"""Held-out scores, over all sets and repeats, that may be held at once."""


def held_out_aucs(
    source: Source, sets: Pools, sizes: Integers, parts: list[range], folds: int, repeats: int
) -> Delayed:
    """The node of the sets' AUCs, each as `rank` finds it. `sizes` count genes, and `parts` cover the sets."""
    graph, scorer, shared = source.graph, source.scorer, source.graph.share(sets._asdict())
    summed = _worth_summing(source, sets, sizes, folds, repeats)
    found = []
    for part in parts:
        if places := [place for place in part if not summed[place]]:
            found.append(
                graph.task(_fold_by_fold, scorer, shared, tuple(places), folds, repeats, source.seed, save=True)
            )
    if summed.any():
        held = graph.task(_hold_out, scorer, shared, graph.share(np.flatnonzero(summed)), folds, repeats, source.seed)
        blocks = batches(len(source.groups), BLOCK_ROWS)
        shares = range(min(BLOCK_TASKS, len(blocks)))
        counts = [graph.task(_count_in_blocks, scorer, held, share, len(shares), save=True) for share in shares]
        found.append(graph.task(_from_counts, held, counts, len(source.groups)))
    return graph.task(_in_order, found)


def _worth_summing(source: Source, sets: Pools, sizes: Integers, folds: int, repeats: int) -> Flags:
    """The sets whose scores are plain sums over whole genes, if they have more folds than there are genes in them."""
    groups = np.unique(source.groups, return_inverse=True)[1]
    share_of_gene = 1 / np.bincount(groups)[groups[sets.rows]]
    has_all_probes = np.isclose(np.add.reduceat(share_of_gene, sets.starts[:-1]), sizes, rtol=0, atol=1e-6)
    fewest_training = sizes - np.ceil(sizes / folds)
    summed: Flags = has_all_probes & (fewest_training >= NONE_FROM)
    rows = sets.rows[np.repeat(summed, np.diff(sets.starts))]
    is_quicker = repeats * np.minimum(sizes[summed], folds).sum() > len(np.unique(groups[rows]))
    return summed & (isinstance(source, Study) and is_quicker and repeats * len(rows) <= MOST_HELD_OUT)


def _fold_by_fold(scorer: Scorer, sets: Arrays, places: tuple[int, ...], folds: int, repeats: int, seed: int) -> Arrays:
    aucs = []
    for place in places:
        pool = make_pool(Pools(**sets).rows_of(place), scorer.groups, folds, repeats, seed)
        aucs.append(held_out_percentiles(scorer, pool).mean(axis=0) @ pool["weights"])
    return {"places": np.array(places), "auc": np.array(aucs)}


def _hold_out(scorer: WithPlainView, sets: Arrays, places: Integers, n_folds: int, repeats: int, seed: int) -> Arrays:
    """Some sets, with each row's `folds` and its `sums` of affinity to the fold's training genes, by repeat."""
    pools = Pools.of([Pools(**sets).rows_of(place) for place in places])
    owner = np.repeat(np.arange(len(places)), np.diff(pools.starts))
    keys = owner * len(scorer.groups) + scorer.groups[pools.rows]
    _, first_probes, genes, probes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    sizes = np.bincount(owner[first_probes])
    gene_fold = np.hstack([gene_folds(size, n_folds, repeats, seed) for size in sizes.tolist()])
    folds = np.ascontiguousarray(gene_fold[:, genes])

    whole = _sums_within(scorer.base, pools.rows, owner)
    sums = np.array([whole - _sums_within(scorer.base, pools.rows, owner * n_folds + each) for each in folds])
    is_first = np.zeros(len(genes), np.bool_)
    is_first[first_probes] = True
    weights = 1 / (probes[genes] * sizes[owner])
    return pools._asdict() | {"places": places, "folds": folds, "sums": sums, "is_first": is_first, "weights": weights}


def _sums_within(scorer: Scorer, rows: Integers, labels: Integers) -> Floats:
    """Each row's score from the other genes with its label, times their number."""
    order = np.argsort(labels, kind="stable")
    counts = np.unique(labels, return_counts=True)[1]
    starts = np.r_[0, np.cumsum(counts)]
    scores = scorer.score(Pools(starts, rows[order]), scorer.sample(rows[:0]))
    n_others = np.rint(np.add.reduceat(scores.weights, starts[:-1])) - 1
    sums = np.empty(len(rows), np.float32)
    sums[order] = scores.members * np.repeat(n_others, counts)
    return sums


def _count_in_blocks(scorer: WithPlainView, held: Arrays, share: int, shares: int) -> Arrays:
    """For each held-out row, twice the rows that it outscores in a share of the blocks, over all repeats."""
    rows = np.unique(held["rows"])
    rows = rows[np.argsort(scorer.groups[rows], kind="stable")]
    genes, starts = np.unique(scorer.groups[rows], return_index=True)
    each_gene = Pools(np.append(starts, len(rows)), rows)
    lines = np.where(held["is_first"], np.searchsorted(genes, scorer.groups[held["rows"]]), -1)
    # Copies are writable, whichever process they came from, which keeps to one compiled signature.
    starts, folds, sums = (np.array(held[name]) for name in ("starts", "folds", "sums"))

    halves = np.zeros(len(lines), np.intp)
    for block in batches(len(scorer.groups), BLOCK_ROWS)[share::shares]:
        table = scorer.base.score(each_gene, scorer.base.sample(np.array(block))).targets
        training = np.empty((folds.max() + 2, len(block)), np.float32)
        _count_wins(table, starts, lines, held["rows"] - block.start, folds, sums, training, halves)
    return {"halves": halves}


@kernel
def _count_wins(
    table: Floats,
    starts: Integers,
    lines: Integers,
    columns: Integers,
    folds: Integers,
    sums: Floats,
    training: Floats,
    halves: Integers,
) -> None:
    """`table` is the affinity as (gene, row of the block). `training` is room for each fold's sums, and the whole's.

    Each held-out row has a line of the table, or -1 if an earlier probe stands for its gene, and may have a column.
    """
    width, whole = table.shape[1], training[-1]
    for pool in range(len(starts) - 1):
        entries = range(starts[pool], starts[pool + 1])
        for t in range(width):
            whole[t] = 0
        for i in entries:
            if lines[i] >= 0:
                affinity = table[lines[i]]
                for t in range(width):
                    whole[t] += affinity[t]
            if 0 <= columns[i] < width:
                # The set's own rows are no part of the background, so nothing may outscore them.
                whole[columns[i]] = np.inf
        for repeat in range(len(folds)):
            for fold in range(len(training) - 1):
                rest = training[fold]
                for t in range(width):
                    rest[t] = whole[t]
            for i in entries:
                if lines[i] >= 0:
                    rest, affinity = training[folds[repeat, i]], table[lines[i]]
                    for t in range(width):
                        rest[t] -= affinity[t]
            for i in entries:
                rest, own, count = training[folds[repeat, i]], sums[repeat, i], np.int32(0)
                for t in range(width):
                    count = np.int32(count + np.int32(rest[t] < own) + np.int32(rest[t] <= own))
                halves[i] += count


def _from_counts(held: Arrays, counts: list[Arrays], n_rows: int) -> Arrays:
    halves = np.sum([each["halves"] for each in counts], axis=0)
    wins = np.add.reduceat(halves * held["weights"], held["starts"][:-1]) / (2 * len(held["folds"]))
    return {"places": held["places"], "auc": wins / (n_rows - np.diff(held["starts"]))}


def _in_order(found: list[Arrays]) -> Doubles:
    places, aucs = (np.concatenate([each[name] for each in found]) for name in ("places", "auc"))
    return aucs[np.argsort(places)]

"""Held-out AUC of the consensus beside its peers, the test's calibration, and agreement between seeds.

    python -m benchmarks.ranking_quality [yeast] [hypoxia] [others] [calibration]

Extra-trees take nearly all of the time: about ten minutes on two cores for every part.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import ranking_peers as peers
from benchmarks.timing import data_folder, header, row
from kgica_dask import rank_genes, screen_gene_sets
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.genes.lists import read_gene_sets

N_POOLS = 200


def compare_sets(name: str, matrix: str, gene_sets: str, id_map: str | None = None, every: int = 1) -> None:
    """The peers get the rows and values that the consensus sees: filtered, logged and one to a gene."""
    data = data_folder()
    mapping = data / id_map if id_map else None
    prepared = prepare_expression(data / matrix, InputSettings(), id_map=mapping)
    sets = read_gene_sets(data / gene_sets)
    screened = screen_gene_sets(data / matrix, sets, id_map=mapping, min_size=peers.SMALLEST_POOL, permutations=99)
    ours = screened["auc"].to_series().sort_index()[::every]
    x = peers.centre(pd.DataFrame(prepared.values.values, dtype=float))
    pools = [prepared.index.match(sets[each]).rows for each in ours.index]
    theirs = [peers.pool_aucs(ranker, x, pools) for ranker in peers.RANKERS.values()]
    wins = np.sum(ours.to_numpy() > max(theirs, key=lambda aucs: aucs.mean()))
    row(name, ours.mean(), *(aucs.mean() for aucs in theirs), f"{wins} of {len(pools)}")


def yeast() -> None:
    folder = data_folder() / "yeast"
    matrix, lists = folder / "spellman.tsv", [folder / "known104.txt", folder / "test705.txt"]
    table = pd.read_csv(matrix, sep="\t", index_col=0)
    x, (known, test) = peers.centre(table), (np.flatnonzero(table.index.isin(f.read_text().split())) for f in lists)
    summary = rank_genes(matrix, lists[0], test=lists[1], method="consensus").attrs["summary"]
    rankers = peers.RANKERS.values()
    row("Yeast, 104 cell-cycle genes", summary["auc"], *(peers.pool_auc(each, x, known) for each in rankers), "")
    row("The same, on 705 others", summary["test_auc"], *(peers.held_out_auc(f, x, known, test) for f in rankers), "")
    compare_sets("Yeast, GO slim", "yeast/spellman.tsv", "yeast/go_pools.gmt")


def hypoxia() -> None:
    compare_sets("GSE18494 hypoxia, Hallmark", "human/GSE18494_hypoxia.tsv", "human/hallmark.gmt")


def others() -> None:
    """Matrices that played no part in the design, with every third set."""
    probes = "human/GPL570_probe_to_symbol.tsv"
    compare_sets(
        "GSE20986 endothelium, Hallmark", "human/GSE20986_series_matrix.txt.gz", "human/hallmark.gmt", probes, 3
    )
    compare_sets("GSE197067 T cells, Hallmark", "human/GSE197067_tcell_counts.tsv.gz", "human/hallmark.gmt", every=3)


def false_positives(name: str, table: pd.DataFrame, bias: float) -> None:
    """A gene's chance of being drawn grows by exp(bias) for each standard deviation of level and of log spread."""
    rng = np.random.default_rng(0)
    traits = [table.mean(axis=1).fillna(0), np.log(table.std(axis=1).fillna(0).clip(lower=1e-3))]
    chance = np.exp(bias * sum(((each - each.mean()) / each.std()).clip(-4, 4) for each in traits))
    sizes = rng.integers(15, 200, N_POOLS)
    sets = {str(i): rng.choice(table.index, size, False, chance / chance.sum()) for i, size in enumerate(sizes)}
    result = screen_gene_sets(table, sets)
    row(name, float(result["auc"].mean()), f"{float((result['p_value'] < 0.05).mean()):.1%}")


def calibration() -> None:
    folder, rng = data_folder() / "yeast", np.random.default_rng(1)
    spellman = pd.read_csv(folder / "spellman.tsv", sep="\t", index_col=0)
    level = rng.normal(8, 1.5, (6000, 1))
    spread = np.exp(0.2 * (level - 8) + rng.normal(-1, 0.4, level.shape))
    noise = pd.DataFrame(level + spread * rng.standard_normal((6000, 24))).rename(
        index="G{}".format, columns="S{}".format
    )
    header(f"{N_POOLS} pools without signal", "Mean AUC", "Share with p < 0.05")
    false_positives("Yeast, drawn at random", spellman, 0)
    false_positives("Yeast, biased to bright, variable genes", spellman, 0.5)
    false_positives("Noise, drawn at random", noise, 0)
    false_positives("Noise, biased to bright, variable genes", noise, 0.5)
    false_positives("Noise, strongly biased", noise, 1.5)

    first, second = (rank_genes(spellman, folder / "known104.txt", seed=seed) for seed in (0, 1))
    header("Yeast, 104 cell-cycle genes", "Value")
    row(f"p-value from {first.sizes['null']} matched pools", first.attrs["summary"]["p_value"])
    row("Top 100 genes that two seeds share", int(((first["rank"] <= 100) & (second["rank"] <= 100)).sum()))


def main(*chosen: str) -> None:
    parts: dict[str, Callable[[], Any]] = {part.__name__: part for part in (yeast, hypoxia, others, calibration)}
    if chosen != ("calibration",):
        header("Held-out AUC", "consensus", *peers.RANKERS, "Sets won against the best peer")
    for name in chosen or parts:
        parts[name]()


if __name__ == "__main__":
    main(*sys.argv[1:])

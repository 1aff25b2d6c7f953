"""The stable modes beside stabilized-ica's: the gene sets that they match, and the time that they take.

python -m benchmarks.modes [hypoxia] [quality] [speed] [--cache FOLDER]

Each of the compendium's studies gets as many of the peer's components as we find modes. Both are then judged alike.
With a cache, the peer runs once for each study and number of components.
"""

import argparse
import re
import sys
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from threadpoolctl import threadpool_limits

from benchmarks.timing import data_folder, header, row, time_call
from kgica_dask import Execution, enrich_gene_sets, find_modes, rank_genes
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.modes.description import members, mode_table
from kgica_dask.motifs.collection import Collection
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.set_table import SetTable

PEER_RUNS = 30
"""As in stabilized-ica's own example."""
SETS = {"human": "human/go_bp.gmt", "yeast": "yeast/go_pools.gmt"}
# The method's design and constants were chosen on these.
TUNED_ON = re.compile(
    "GDS2520|GDS2545|GDS2735|GSE1297|GSE18494|GSE20986|GSE24739|GSE4183|GSE781|armstrong|pickrell|"
    "brauer|brem|gasch|kelliher|myers|orlando|spellman|tu2005"
)
TIMED_EVERY = 4
"""Every fourth study is timed."""


def peer_class():
    """Version 2.0.0 needs umap only for a plot, and calls scikit-learn's `metric` by its former name."""
    if "umap" not in sys.modules and find_spec("umap") is None:
        sys.modules["umap"] = ModuleType("umap")
    from sica import base

    base.AgglomerativeClustering = lambda affinity, **rest: AgglomerativeClustering(metric=affinity, **rest)
    return base.StabilizedICA


def peer_loadings(values, n_components, runs=PEER_RUNS):
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    np.random.seed(0)  # noqa: NPY002 (the peer draws from the global stream)
    with warnings.catch_warnings(action="ignore"):
        return peer_class()(n_components=n_components, n_runs=runs).fit(centred.T).S_.astype(np.float32)


def prepared_study(path):
    return prepare_expression(path, InputSettings()).values


def our_loadings(values):
    """The peer cannot have more components than the samples allow."""
    most = min(20, values.sizes["sample"] - 1)
    result = find_modes(values, scale="log", max_modes=most, execution=Execution(workers=1))
    return result["mode_loading"].values


def matched_sets(loading, measured, collection):
    """The distinct sets with q < 0.01 in any mode."""
    hits = collection.match_modes(measured.strongest_probes(loading * members(loading), measured.gene_of_row))
    return len(set(hits["hit_gene_set"].values[hits["hit_q_value"].values < 0.01]))


def judge(path, sets, cache):
    """The number of modes; then our sets and the peer's by the matched test, and by the hypergeometric."""
    values = prepared_study(path)
    ours = our_loadings(values)
    saved = cache and cache / f"{path.name}-{len(ours)}-{PEER_RUNS}.npy"
    theirs = np.load(saved) if saved and saved.exists() else peer_loadings(values.values, len(ours))
    if saved:
        np.save(saved, theirs)
    measured = MeasuredGenes(values["gene"])
    traits = {"variance": np.nanvar(values.values, axis=1), "expression level": np.nanmean(values.values, axis=1)}
    everyone = np.arange(len(measured.names))
    collections = [Collection(sets, measured, everyone, each, 5) for each in (measured.by_gene(traits), {})]
    return [len(ours), *(matched_sets(each, measured, test) for test in collections for each in (ours, theirs))]


def quality(cache):
    data, totals = data_folder(), {}
    columns = ["Modes", "Matched: ours", "stabilized-ica", "Hypergeometric: ours", "stabilized-ica"]
    header("Distinct gene sets at q < 0.01", *columns)
    for species, file in SETS.items():
        sets = SetTable.read(data / file)
        for path in sorted((data / "compendium" / species).iterdir()):
            name = path.name.partition(".")[0]
            figures = judge(path, sets, cache)
            row(name, *figures)
            totals.setdefault(f"{species}, {'tuned on' if TUNED_ON.match(name) else 'not tuned on'}", []).append(
                figures
            )
    header("Sums", "Studies", *columns, "Matched: ahead, level, behind", "Hypergeometric: the same")
    for name, figures in totals.items():
        table = np.array(figures)
        leads = [np.sign(table[:, at] - table[:, at + 1]) for at in (1, 3)]
        tallies = [", ".join(str(np.sum(lead == sign)) for sign in (1, 0, -1)) for lead in leads]
        row(name, len(table), *table.sum(axis=0).tolist(), *tallies)


def speed():
    header("One core, from a matrix in memory", "Modes", "find_modes (s)", "stabilized-ica (s)", "Ratio")
    peer_class()
    totals = np.zeros(2)
    for path in sorted(data_folder().glob("compendium/*/*.tsv.gz"))[::TIMED_EVERY]:
        values = prepared_study(path)
        ours = time_call(partial(our_loadings, values), repeats=2)
        theirs = time_call(partial(peer_loadings, values.values, len(ours.value)))
        shape = f"{path.name.partition('.')[0]}, {values.shape[0]:,} x {values.shape[1]}"
        row(shape, len(ours.value), ours.seconds, theirs.seconds, theirs.seconds / ours.seconds)
        totals += ours.seconds, theirs.seconds
    row("In all", "", *totals.tolist(), float(totals[1] / totals[0]))


def hypoxia():
    human = data_folder() / "human"
    matrix, hallmarks = human / "GSE18494_hypoxia.tsv", human / "hallmark.gmt"
    ranking = rank_genes(matrix, ["CA9", "VEGFA", "SLC2A1"])
    top = enrich_gene_sets(ranking, hallmarks).isel(size=0, gene_set=slice(3))
    header("Top 200 candidates from CA9, VEGFA and SLC2A1", "Shared", "Expected", "q")
    for cells in zip(
        *(top[name].values.tolist() for name in ("gene_set", "observed", "expected", "q_value")), strict=True
    ):
        row(*cells)
    table = mode_table(find_modes(matrix, samples=human / "GSE18494_hypoxia_samples.tsv", gene_sets=hallmarks))
    columns = ["mode", "gene_set", "gene_set_q", "follows", "follows_share", "follows_q"]
    header(*columns)
    for cells in table[columns].itertuples(index=False):
        row(*cells)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["hypoxia", "quality", "speed"])
    parser.add_argument("--cache", type=Path)
    asked = parser.parse_args()
    steps = {"hypoxia": hypoxia, "quality": partial(quality, asked.cache), "speed": speed}
    with threadpool_limits(1):
        for part in asked.parts:
            steps[part]()


if __name__ == "__main__":
    main()

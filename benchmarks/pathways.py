"""Gene-set enrichment: speed beside GSEApy and decoupler, and calibration on random lists.

python -m benchmarks.pathways [calibration] [speed]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.timing import data_folder, header, row, time_call
from kgica_dask import enrich_gene_sets, rank_genes
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.motifs.collection import Collection
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.set_table import SetTable
from kgica_dask.numeric.pvalues import benjamini_hochberg

TOP, LISTS = 200, 200


def hypoxia_ranking():
    return rank_genes(data_folder() / "human/GSE18494_hypoxia.tsv", ["CA9", "VEGFA", "SLC2A1"], method="consensus")


def speed():
    import decoupler
    import gseapy

    path, ranking = data_folder() / "human/go_bp.gmt", hypoxia_ranking()
    ranks = ranking["rank"].to_series()[~ranking["known"].values].sort_values()
    listed, background = list(ranks.index[:TOP]), list(ranks.index)
    scores = pd.DataFrame([-ranks.to_numpy(float)], ["list"], ranks.index)

    def by_gseapy(sets):
        return gseapy.enrich(listed, sets, background=background, outdir=None, no_plot=True).results

    def by_decoupler(net):
        return decoupler.mt.ora(scores, net, tmin=5, n_up=TOP, n_bg=len(background))

    sets, net = read_gene_sets(path), decoupler.pp.read_gmt(str(path)).drop_duplicates()
    plain = partial(enrich_gene_sets, listed, background=background)
    contenders = {
        "From the GMT file": [
            partial(enrich_gene_sets, ranking, path),
            partial(plain, path),
            partial(by_gseapy, str(path)),
            lambda: by_decoupler(decoupler.pp.read_gmt(str(path)).drop_duplicates()),
        ],
        "From sets in memory": [
            partial(enrich_gene_sets, ranking, sets),
            partial(plain, sets),
            partial(by_gseapy, sets),
            partial(by_decoupler, net),
        ],
    }
    names = ["Matched", "Unmatched", "GSEApy", "decoupler", "Matched, to the faster", "Unmatched, to the faster"]
    header(f"{len(sets):,} sets, {TOP} of {len(background):,} genes, one core (s)", *names)
    for name, calls in contenders.items():
        timings = [time_call(call, repeats=5) for call in calls]
        ours, theirs = (
            timings[1].value["p_value"].isel(size=0).to_series(),
            timings[2].value.set_index("Term")["P-value"],
        )
        both = ours.index.intersection(theirs.index)
        # We also find a gene that a set spells in another case, which changes a few sets.
        assert np.isclose(ours[both], theirs[both], rtol=1e-6, atol=0).mean() > 0.8
        seconds = [each.seconds for each in timings]
        row(name, *seconds, min(seconds[2:]) / seconds[0], min(seconds[2:]) / seconds[1])


def calibration():
    """Lists that know nothing of the sets, but may favour variable or bright genes as a ranking does."""
    ranking, rng = hypoxia_ranking(), np.random.default_rng(0)
    measured = MeasuredGenes(ranking["gene"])
    traits = measured.by_gene({name: ranking["trait_value"].sel(trait=name).values for name in ranking["trait"].values})
    traits = {name: traits[name] for name in ("variance", "expression level")}
    everyone = np.arange(len(measured.names))
    odds = {f"Favouring a high {name}": pd.Series(trait).rank().to_numpy() ** 6 for name, trait in traits.items()}
    header(f"{LISTS} lists of {TOP} genes", "Sets", "Null", "Tests with p < 0.05 (%)", "Lists with any q < 0.05 (%)")
    for file in ("hallmark.gmt", "go_bp.gmt"):
        sets = SetTable.read(data_folder() / "human" / file)
        nulls = {"matched": traits, "uniform": {}}
        collections = {null: Collection(sets, measured, everyone, each, 5) for null, each in nulls.items()}
        for name, weights in {"Random": np.ones(len(everyone)), **odds}.items():
            lists = [rng.choice(everyone, TOP, replace=False, p=weights / weights.sum()) for _ in range(LISTS)]
            for null, collection in collections.items():
                p = np.array([collection.test(listed).p_value for listed in lists])
                any_called = (benjamini_hochberg(p) < 0.05).any(axis=1)
                row(name, file, null, 100 * float(np.mean(p < 0.05)), 100 * float(any_called.mean()))


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ["calibration", "speed"]:
            {"calibration": calibration, "speed": speed}[part]()

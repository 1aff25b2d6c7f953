"""Both papers' results, from the folder of public data: KGICA_DATA=... python -m benchmarks.papers"""

from benchmarks import diagnosis_quality, motifs, timecourse
from benchmarks.timing import data_folder, header, row
from kgica_dask import rank_genes

TOP_TEN = "YPL256C YDL003W YBR088C YER070W YOL007C YKR013W YML027W YLR183C YIL140W YGR189C"
PAPER = {
    "Nested AUC": 0.9206,
    "Without the elutriation arrays": 0.9157,
    "AUC with one cluster": 0.892,
    "AUC with five clusters": 0.9274,
    "Count chosen most often": 5,
    "The paper's top ten among ours, five clusters": 10,
    "Nested AUC, seeds 1 to 5": "",
}


def yeast(**options):
    def rank(**more):
        folder = data_folder() / "yeast"
        return rank_genes(folder / "spellman.tsv", folder / "known104.txt", method="multiscale", **options, **more)

    result, five = rank(), rank(clusters=5)
    curve, seeds = result.summary["auc_by_n_clusters"], [rank(seed=seed).summary["auc"] for seed in range(1, 6)]
    return [
        result.summary["auc"],
        rank(drop_samples=["elu*"]).summary["auc"],
        curve[0],
        curve[4],
        int(result["times_chosen"].idxmax()),
        len(set(five["gene"].values[five["rank"] <= 10]) & set(TOP_TEN.split())),
        f"{min(seeds):.3f} to {max(seeds):.3f}",
    ]


if __name__ == "__main__":
    header("Chen et al. 2008, yeast", "Paper", "`multiscale`", "With `--cluster-by euclidean`")
    for name, *figures in zip(PAPER, PAPER.values(), yeast(), yeast(cluster_by="euclidean"), strict=True):
        row(name, *figures)
    timecourse.real()
    motifs.yeast()
    diagnosis_quality.paper()

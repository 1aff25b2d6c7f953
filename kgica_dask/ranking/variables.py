"""Every variable of a rank result, with its dimensions and meaning."""

import xarray as xr

from kgica_dask.ranking.study import Arrays

VARIABLES = {
    "gene": ("gene", "The matrix's own id."),
    "symbol": ("gene", "The gene that the row measures; its id where there is no id map."),
    "sample": ("sample", "Sample name."),
    "method": ("method", "Ranking method. The first is the one that ranking.tsv follows."),
    "score": ("gene", "The first method's score; larger is better."),
    "rank": ("gene", "Place in the ranking, from 1."),
    "known": ("gene", "Whether the gene is in the pool."),
    "source": ("gene", "The lists that name a known gene."),
    "in_test": ("gene", "Whether the gene is in the test list and not in the pool."),
    "rank_low": ("gene", "Best rank of a 95% interval over resamples of the known genes."),
    "rank_high": ("gene", "Worst rank of that interval."),
    "top_frequency": ("gene", "Share of those resamples with the gene in the top 100."),
    "main_mode": ("gene", "The reported mode that the gene correlates with most strongly; 0 for a constant gene."),
    "mode_sign": ("gene", "1 if the gene follows its main mode, -1 if it opposes it."),
    "similar_gene": ("gene similar", "Row numbers of the known genes that it correlates with best; -1 for none."),
    "similar_r": ("gene similar", "Those correlations."),
    "misfit": ("gene", "Whether it is a known gene that the others rank below half of the background."),
    "tested_auc": ("", "The significance test's statistic: the pool's leave-one-out AUC."),
    "null_auc": ("null", "The same for each random pool, matched for level and variance."),
    "method_score": ("method gene", "Each method's score."),
    "known_gene": ("known_gene", "Id of a row in the pool."),
    "percentile": ("method known_gene", "Share of the background that the gene outscores when held out."),
    "auc": ("method", "Held-out AUC, with every choice made inside the training folds."),
    "auc_low": ("method", "Lower end of the AUC's 95% bootstrap interval over genes."),
    "auc_high": ("method", "Upper end of that interval."),
    "average_precision": ("method", "Average precision of the held-out genes."),
    "recall_50": ("method", "Share of held-out genes that would be among the top 50 candidates."),
    "recall_100": ("method", "The same for the top 100."),
    "paired_p": ("method", "Two-sided sign-flip test over held-out genes against the first method."),
    "ks_p": ("method", "The paper's one-sided K-S figure on ROC curves against the first method; not a valid test."),
    "fpr": ("fpr", "False positive rate."),
    "roc": ("method fpr", "True positive rate of held-out genes, averaged over runs."),
    "test_auc": ("method", "AUC of the final ranking on the test list."),
    "test_roc": ("method fpr", "True positive rate on the test list."),
    "n_clusters": ("n_clusters", "Cluster count."),
    "auc_by_restart": ("restart n_clusters", "Held-out AUC of the paper's score at a fixed cluster count."),
    "times_chosen": ("n_clusters", "Outer folds whose inner folds chose this count."),
    "cluster": ("gene", "The gene's cluster in the most typical restart; also the number of its mode."),
    "mode": ("mode", "Number of a reported mode, heaviest first."),
    "mode_profile": ("mode sample", "The mode over samples, signed as its known genes are."),
    "mode_weight": ("mode", "Share of the known genes with this main mode, or in its cluster (Eq. 5)."),
    "mode_stability": ("mode", "Mean absolute correlation with the most similar mode of each other restart."),
    "component_stability": ("components", "Index of the least stable mode with 1, 2, ... components."),
    "fit_restart": ("fit", "Restart of the decomposition that this cluster's ICA fit belongs to."),
    "fit_n_clusters": ("fit", "Cluster count of that decomposition."),
    "fit_kmeans_converged": ("fit", "Whether that decomposition's k-means converged."),
    "fit_genes": ("fit", "Genes in the cluster."),
    "fit_rank": ("fit", "Components fitted: as many as asked for, or the cluster's rank."),
    "fit_iterations": ("fit", "FastICA iterations."),
    "fit_converged": ("fit", "Whether FastICA converged."),
    "top_profile": ("top sample", "Centred profiles of the genes ranked 1, 2, ..."),
    "sample_pc": ("sample pc", "The samples' principal components."),
    "pc_variance": ("pc", "Share of the variance in each principal component."),
    "sample_time": ("sample", "Time, from the sample sheet."),
    "sample_group": ("sample", "Group or series, from the sample sheet."),
    "match_name": ("match", "A name in the list of known genes."),
    "match_status": ("match", "matched, ambiguous, filtered, absent or date."),
    "match_gene": ("match", "The ids that it matched, or might mean."),
    "match_source": ("match", "The lists that hold it."),
}


def label(arrays: Arrays, declared: dict[str, tuple[str, str]] = VARIABLES) -> xr.Dataset:
    variables = {
        name: xr.Variable(declared[name][0].split(), values, {"description": declared[name][1]})
        for name, values in arrays.items()
    }
    return xr.Dataset(variables).set_coords({"symbol"} & set(variables))

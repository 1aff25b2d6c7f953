"""The report of `kgica rank`."""

import numpy as np
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.ranking.ranker import rankers
from kgica_dask.report.content import Page, Plot, Section, Table, count, percent
from kgica_dask.report.pages.rank_tables import genes_table, matches_table, methods_table
from kgica_dask.report.pages.shared import decomposition, preparation, software
from kgica_dask.report.plots import evaluation, profiles

# Each plot, after a variable that it needs.
_QUALITY = [
    (
        "roc",
        Plot(
            evaluation.roc_curves,
            "How early are hidden known genes found?",
            "Known genes were hidden in turn and ranked from the others. A curve that hugs the top left finds them "
            "early; the diagonal is chance.",
        ),
    ),
    (
        "null_auc",
        Plot(
            evaluation.random_pools,
            "Could it be chance?",
            "Random lists with the known genes' expression levels and variances. They can score well above 0.5, so "
            "the line must stand clear of them.",
        ),
    ),
    ("auc", Plot(evaluation.auc_by_method, "AUC by method", "Lines are 95% intervals over the known genes.")),
    (
        "test_roc",
        Plot(
            evaluation.roc_curves_on_test_list,
            "How early is the test list found?",
            "The test genes took no part in the ranking.",
        ),
    ),
]
_PATTERNS = [
    (
        "mode_profile",
        Plot(
            profiles.mode_profiles,
            "The modes that the known genes follow",
            "A mode is a pattern over samples that many genes share. Its weight is the share of known genes assigned "
            "to it. A stability near 1 means that other random starts find it too.",
        ),
    ),
    (
        "top_profile",
        Plot(
            profiles.top_gene_heat_map,
            "Heat map of the top genes",
            "A star marks a known gene. Genes with like profiles are placed together. "
            "A missing value is drawn as the gene's mean.",
        ),
    ),
    (
        "similar_gene",
        Plot(
            profiles.candidate_network,
            "Top candidates and their nearest known genes",
            "A thicker line is a higher correlation. A link shows co-expression, and not an interaction.",
        ),
    ),
    (
        "sample_pc",
        Plot(
            profiles.sample_pca,
            "The samples at a glance",
            "A lone sample or an unexpected group may be a failed array or a batch. Leave samples out with "
            "--drop-samples.",
        ),
    ),
]
_FITTING = [
    (
        "auc_by_restart",
        Plot(
            evaluation.auc_by_clusters,
            "Multi-scale ICA by cluster count",
            "The score of Chen et al. at each count. The peak is optimistic, because it is picked after the test.",
        ),
    ),
    (
        "times_chosen",
        Plot(
            evaluation.chosen_clusters,
            "Which count did cross-validation choose?",
            "Each fold chose from its training genes alone. A wide spread means that the count matters little.",
        ),
    ),
    (
        "component_stability",
        Plot(evaluation.component_stability, "How many components?", "Agreement between random starts."),
    ),
    (
        "fit_converged",
        Plot(
            evaluation.convergence,
            "Did ICA converge?",
            "One fit for each cluster of each start. Fits stall where a cluster has fewer real patterns than "
            "components; if most do, lower --components.",
        ),
    ),
]


def page(result: xr.Dataset) -> Page:
    summary = result.attrs["summary"]

    def drawable(plots: list[tuple[str, Plot]]) -> list[Plot | Table]:
        absent = {"auc_by_restart", "times_chosen"} if result.sizes.get("n_clusters") == 1 else set()
        absent |= {"auc"} if result.sizes["ranker"] == 1 else set()
        if "similar_gene" in result and not np.any(result["similar_gene"].values[~result["known"].values] >= 0):
            absent.add("similar_gene")
        return [plot for name, plot in plots if name in result and name not in absent]

    facts = {"held-out AUC": f"{summary['auc']:.3f}"}
    if summary["p_value"] is not None:
        facts["p against matched random lists"] = f"{summary['p_value']:.2g}"
    if summary["test_auc"] is not None:
        facts["AUC on the test list"] = f"{summary['test_auc']:.3f}"
    facts |= {"known genes": f"{summary['n_known']:,}", "genes ranked": f"{summary['n_genes']:,}"}
    sections = [
        Section("Candidates", [genes_table(result)]),
        Section("How good is the ranking?", [*drawable(_QUALITY), methods_table(result)]),
        Section("Patterns", drawable(_PATTERNS)),
        Section("Checks", [*drawable(_FITTING), matches_table(result)]),
    ]
    return Page("Gene ranking", _answer(result), facts, sections, _methods(result), _cautions(result))


def _answer(result: xr.Dataset) -> list[str]:
    summary = result.attrs["summary"]
    p, (low, high) = summary["p_value"], summary["auc_interval"]
    if p is None:
        signal = low > 0.5
        verdict = (
            f"Ranking by {summary['method']} finds hidden known genes {'' if signal else 'no '}better than chance."
        )
    elif (lists := result["null_auc"].size) < 20:
        signal = False
        verdict = f"With {count(lists, 'random list')}, p cannot fall below 0.05. Raise --permutations."
    else:
        signal = p < 0.05
        verdict = (
            f"The known genes share a signal in these data (p = {p:.2g})."
            if signal
            else f"The known genes show no clear signal in these data (p = {p:.2g}), so don't rely on this ranking."
        )
    quality = (
        f"A known gene that was hidden from the method outranks {percent(summary['auc'])} of the other genes "
        f"on average (AUC {summary['auc']:.3f}, 95% interval {low:.3f} to {high:.3f})"
    )
    if p is not None:
        quality += f". Random lists of equally expressed and variable genes reach {percent(summary['null_auc_mean'])}"
    recall = percent(float(result["recall_100"][0]))
    return [
        verdict,
        f"{quality}.",
        f"When hidden, {recall} of the known genes came back among the top 100 candidates.",
        f"Top new candidates{'' if signal else ', which may be noise'}: {listing(summary['top_candidates'], 10)}.",
    ]


def _cautions(result: xr.Dataset) -> list[str]:
    summary, cautions = result.attrs["summary"], []
    if summary["p_value"] is None:
        cautions.append(
            "One method was run alone, with no significance test. Variable genes can reach a high AUC on noise: run "
            "without --method to test for that."
        )
    if len(lost := result["match_name"].values[result["match_status"].values != "matched"]):
        cautions.append(f"{len(lost):,} of the {result.sizes['match']:,} known names were not used: {listing(lost)}.")
    if "misfit" in result and (summary["p_value"] or 0) < 0.05 and result["misfit"].any():
        misfits = dict.fromkeys(result["symbol"].values[result["misfit"].values])
        cautions.append(f"Known genes that don't behave like the rest here: {listing(misfits)}.")
    better = (result["auc"].values > summary["auc"]) & (result["paired_p"].values < 0.05)
    if better.any():
        cautions.append(
            f"On these genes, {listing(result['ranker'].values[better])} did better than {summary['method']}."
        )
    return cautions


def _methods(result: xr.Dataset) -> list[str]:
    summary, settings = result.attrs["summary"], result.attrs["settings"]
    ranker = rankers()[summary["method"]]
    others = [f"{each} [storey2005]" if each == "edge" else each for each in result["ranker"].values[1:]]
    sentences = [
        preparation(result),
        f"We ranked {summary['n_genes']:,} genes in {summary['n_samples']:,} samples by {ranker.ranks_by}, with "
        f"{count(summary['n_known'], 'known gene')}, {software(result)}.",
        decomposition(result) if "components" in summary else "",
        ranker.explanation,
        f"The AUC of held-out known genes against all genes outside the list was estimated by "
        f"{count(settings['repeats'], 'repeat')} of {settings['folds']}-fold cross-validation, with a bootstrap "
        "interval over genes.",
    ]
    if others:
        sentences.append(
            f"Baselines ({listing(others, 20)}) ran on the same folds, and were compared by a paired sign-flip test."
        )
    if "null_auc" in result:
        sentences.append(
            f"For significance, the leave-one-out AUC was compared with those of {result['null_auc'].size:,} random "
            "lists matched for size, expression level and variance."
        )
    if "in_test" in result:
        tested = len(np.unique(result["symbol"].values[result["in_test"].values]))
        sentences.append(f"The final ranking was also scored on a separate list of {count(tested, 'gene')}.")
    return sentences

"""The report of `kgica rank`."""

import numpy as np
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.ranking.output import interval_text, ranking_table
from kgica_dask.ranking.ranker import rankers
from kgica_dask.ranking.verdict import candidates_sentence, findings, misfit_sentence, verdict_of
from kgica_dask.report.content import Page, Plot, Section, Table, count, percent
from kgica_dask.report.pages import studies
from kgica_dask.report.pages.rank_tables import (
    genes_table,
    matches_table,
    methods_table,
    modes_tables,
    shortlist_tables,
)
from kgica_dask.report.pages.shared import decomposition, preparation, software
from kgica_dask.report.plots import evaluation, profiles
from kgica_dask.study.few_genes import NONE_FROM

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
            "Random lists with the known genes' traits, such as level and variance. They can score well above 0.5, so "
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

    has_auc = summary["auc"] is not None

    def drawable(plots: list[tuple[str, Plot]]) -> list[Plot | Table]:
        absent = {"auc_by_restart", "times_chosen"} if result.sizes.get("n_clusters") == 1 or not has_auc else set()
        absent |= {"auc"} if result.sizes["ranker"] == 1 else set()
        if "similar_gene" in result and not np.any(result["similar_gene"].values[~result["known"].values] >= 0):
            absent.add("similar_gene")
        return [plot for name, plot in plots if name in result and name not in absent]

    ranking = ranking_table(result)
    sections = [
        Section("Shortlist", [*shortlist_tables(result, ranking)]),
        Section("Candidates", [genes_table(result, ranking)]),
        Section("How good is the ranking?", [*drawable(_QUALITY), methods_table(result)] if has_auc else []),
        Section("Patterns", [*modes_tables(result), *drawable(_PATTERNS)]),
        Section("Checks", [*drawable(_FITTING), matches_table(result)]),
    ]
    sections = [section for section in sections if section.parts]
    whole = Page("Gene ranking", _answer(result), _facts(result), sections, _methods(result), _cautions(result))
    return studies.with_studies(whole, result) if "study" in result else whole


def _facts(result: xr.Dataset) -> dict[str, str]:
    summary = result.attrs["summary"]
    figures = {
        "genes on the shortlist": ("n_shortlist", ","),
        "held-out AUC": ("auc", ".3f"),
        "p against matched random lists": ("p_value", ".2g"),
        "AUC on the test list": ("test_auc", ".3f"),
        "known genes": ("n_known", ","),
        "genes ranked": ("n_genes", ","),
    }
    return {name: format(summary[key], form) for name, (key, form) in figures.items() if summary.get(key) is not None}


def _answer(result: xr.Dataset) -> list[str]:
    summary = result.attrs["summary"]
    sentences = findings(result)
    if summary["auc"] is not None:
        recall = percent(float(result["recall_100"][0]))
        sentences.append(
            f"A known gene that was hidden from the method outranks {percent(summary['auc'])} of the other genes on "
            f"average (AUC {summary['auc']:.3f}, {interval_text(summary)}), and {recall} of them came back among the "
            "top 100 candidates."
        )
    return [*sentences, candidates_sentence(result)]


def _cautions(result: xr.Dataset) -> list[str]:
    summary, cautions = result.attrs["summary"], []
    if verdict_of(summary) == "untested":
        cautions.append("One method was run alone. Run without --method for a test and a shortlist.")
    if len(lost := result["match_name"].values[result["match_status"].values != "matched"]):
        cautions.append(f"{len(lost):,} of the {result.sizes['match']:,} known names were not used: {listing(lost)}.")
    if misfits := misfit_sentence(result):
        cautions.append(misfits)
    better = (result["auc"].values > result["auc"].values[0]) & (result["paired_p"].values < 0.05)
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
        studies.EXPLANATION if "study" in result else ranker.explanation,
    ]
    if (
        summary["method"] == "consensus"
        and "verdict" in summary
        and "study" not in result
        and summary["n_known"] < NONE_FROM
    ):
        sentences.append("With so few known genes, it was blended with the mean cosine of partly whitened profiles.")
    if summary["auc"] is not None:
        interval = ", with a bootstrap interval over genes" if summary["auc_interval"] else ""
        folds = min(settings["folds"], summary["n_known"])
        sentences.append(
            "The AUC of held-out known genes against all genes outside the list was estimated by "
            f"{count(settings['repeats'], 'repeat')} of {folds}-fold cross-validation{interval}."
        )
        if others:
            compared = ", and were compared by a paired sign-flip test" if summary["auc_interval"] else ""
            sentences.append(f"Baselines ({listing(others, 20)}) ran on the same folds{compared}.")
    if "null_auc" in result:
        traits = listing(summary.get("matched_on", ["expression level", "variance"]), 20)
        sentences.append(
            f"For significance, the leave-one-out AUC was compared with those of {result['null_auc'].size:,} random "
            f"lists matched for size, {traits}."
        )
    if summary.get("n_parts", 1) > 1:
        sentences.append(
            f"The list was split into {summary['n_parts']} parts by repeated 2-means, where both halves differed in "
            "pattern and beat matched random lists, and each part ranked the genes closest to it."
        )
    if summary.get("n_shortlist"):
        both = ", took the larger of that p-value and the contrast's" if summary["contrast"] else ""
        sentences.append(
            "For the shortlist, we tested the top-ranked genes against the known genes' first singular vector by a "
            f"moderated t test{both}, and held the Benjamini-Hochberg rate over all new genes to {summary['fdr']:g}."
        )
    if "in_test" in result:
        tested = len(np.unique(result["symbol"].values[result["in_test"].values]))
        sentences.append(f"The final ranking was also scored on a separate list of {count(tested, 'gene')}.")
    return sentences

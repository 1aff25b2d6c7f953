"""The report of `kgica diagnose fit`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from kgica_dask.diagnosis.tables import beats_chance, fit_headline, frequencies, gene_sources
from kgica_dask.diagnosis.variables import second_cohort
from kgica_dask.errors import listing
from kgica_dask.report.content import Page, Plot, Section, Table, count, numbers, percent, words
from kgica_dask.report.pages.predict import CONFUSION, DEPARTURE, MARGINS, calls_table
from kgica_dask.report.pages.shared import gene_columns, software
from kgica_dask.report.plots import diagnosis as plots


def page(result: xr.Dataset) -> Page:
    summary = result.attrs["summary"]
    facts = {
        "genes in the panel": str(summary["n_genes"]),
        "held-out accuracy": percent(summary["accuracy"]),
        "balanced over classes": percent(summary["balanced_accuracy"]),
        "held-out AUC": f"{summary['auc']:.3f}",
    }
    panel: list[Plot | Table] = [
        Plot(plots.diagnostic_patterns, "The patterns", "A sample is given the class whose pattern is nearest."),
        Plot(
            plots.selection_frequency,
            "How stable is the choice of genes?",
            "How often each gene was chosen when samples were held out. Genes that carry the same information take "
            "turns, so an accurate panel need not be the only one.",
        ),
        _genes(result),
        Plot(
            plots.panel_heat_map,
            "The panel in every sample",
            "These samples chose the genes, so the picture flatters the panel: judge it by the held-out accuracy.",
        ),
    ]
    accuracy: list[Plot | Table] = [
        Plot(plots.confusion_matrix, "Which calls were wrong?", "Held-out samples, as a mean over repeats."),
        Plot(
            plots.accuracy_by_size,
            "How many genes are needed?",
            "Quote the dashed line. The best point of the curve is optimistic, because it is picked after the test.",
        ),
        Plot(
            plots.sample_margins,
            "How clear was each call?",
            "How much nearer a sample is to its own class's pattern than to any other. Below zero is a wrong call.",
        ),
    ]
    if summary["permutations"]:
        facts["p against shuffled labels"] = f"{summary['p_value']:.2g}"
        caption = (
            "The whole procedure, with its choice of genes, was cross-validated once for each shuffle. So the true "
            f"labels are shown for one repeat too ({summary['tested_accuracy']:.3f}), where the headline's balanced "
            f"accuracy ({summary['balanced_accuracy']:.3f}) is the mean of {count(_repeats(result), 'repeat')}."
        )
        accuracy.append(Plot(plots.permutation_null, "Could it be chance?", caption))
    if summary.get("validation", {}).get("accuracy") is not None:
        facts["accuracy in the second cohort"] = percent(summary["validation"]["accuracy"])
    return Page(
        "Diagnostic gene panel",
        [_verdict(result), *fit_headline(result).splitlines()],
        facts,
        [
            Section("Panel", panel),
            Section("Accuracy", [*accuracy, _methods_table(result)]),
            *([_second_cohort(result)] if "validation" in summary else []),
            Section("Samples", [_samples(result)]),
        ],
        _methods(result),
        ["For research use only: this is not a validated clinical test."],
    )


def _verdict(result: xr.Dataset) -> str:
    summary, names = result.attrs["summary"], listing(result["label"].values, 6)
    classes = names if len(names) <= 80 else f"{result.sizes['label']} in all"
    if not beats_chance(result):
        return f"There is no clear evidence that a small panel tells these classes apart ({classes})."
    plain, balanced = percent(summary["accuracy"]), percent(summary["balanced_accuracy"])
    weighted = f", or {balanced} with each class given equal weight" * (plain != balanced)
    verdict = f"The right class ({classes}) was called for {plain} of held-out samples{weighted}"
    there = summary.get("validation", {}).get("accuracy")
    return f"{verdict}." if there is None else f"{verdict}, and for {percent(there)} of a second cohort."


def _repeats(result: xr.Dataset) -> int:
    return int(result.attrs["summary"].get("repeats") or result.attrs["settings"]["repeats"])


def _second_cohort(result: xr.Dataset) -> Section:
    calls = second_cohort(result)
    parts: list[Plot | Table] = [Plot(plots.second_cohort_margins, *MARGINS)]
    if "sample_label" in calls:
        parts.append(Plot(plots.second_cohort_confusion, *CONFUSION))
    if calls.attrs["summary"]["cohort_shift"] is not None:
        parts.append(Plot(plots.second_cohort_departure, *DEPARTURE))
    return Section("Second cohort", [*parts, calls_table(calls)])


def _genes(result: xr.Dataset) -> Table:
    patterns = zip(result["label"].values, result["pattern"].values, strict=True)
    model = result["gene_model"].values
    for_main, for_own = frequencies(result)
    chosen = [numbers("Chosen", for_main, ".0%", "the share of training sets that chose the gene for the main panel.")]
    if model.max() > 1:
        meaning = "the share that chose it for this panel, with the earlier panels' genes barred."
        chosen.append(numbers("Chosen for its panel", for_own, ".0%", meaning))
    return Table(
        "Genes of the panel and of its alternatives" if model.max() > 1 else "Genes of the panel",
        [
            *gene_columns(result["gene_model"].to_dataframe().reset_index()),
            *([words("Source", gene_sources(result))] if "allowed" in result.coords else []),
            numbers("Panel", model, ".0f", "1 is the main one; each later one does without the genes before it."),
            *(numbers(f"Level in {name}", pattern, ".2f") for name, pattern in patterns),
            numbers("Noise", result["noise"], ".2f", "the standard deviation that distances allow for."),
            *chosen,
            numbers("Panel's accuracy", result["model_accuracy"].values[model - 1], ".0%"),
        ],
        searchable=True,
    )


def _methods_table(result: xr.Dataset) -> Table:
    return Table(
        "Held-out figures beside standard classifiers" if result.sizes["classifier"] > 1 else "Held-out figures",
        [
            words("Method", result["classifier"]),
            numbers("Accuracy", result["accuracy"], ".3f"),
            numbers("Balanced accuracy", result["balanced_accuracy"], ".3f", "the mean of the classes' accuracies."),
            numbers("AUC", result["auc"], ".3f"),
        ],
    )


def _samples(result: xr.Dataset) -> Table:
    samples, summary = result.sortby("sample_margin"), result.attrs["summary"]
    is_grouped = "sample_patient" in result and summary["n_patients"] < summary["n_samples"]
    meaning = "samples with one number were held out together."
    return Table(
        "Samples, the hardest first",
        [
            words("Sample", samples["sample"]),
            words("Class", samples["sample_label"]),
            *([numbers("Patient", samples["sample_patient"], ".0f", meaning)] if is_grouped else []),
            numbers("Called right", samples["sample_correct"], ".0%", "the share of repeats, when held out."),
            numbers("Margin", samples["sample_margin"], ".3g"),
        ],
        "Check the label and the quality of a sample that is always called wrong.",
        searchable=True,
    )


def _preprocessing(steps: Mapping[str, Any]) -> str:
    if steps["logged"]:
        return "Log values were used as given" + (", less each sample's mean." if steps["relative"] else ".")
    scaled = "Each sample was divided by its upper quartile. " if steps["relative"] else ""
    return f"{scaled}Values were transformed to log2(max(value, {steps['clip']:g}) + {steps['floor']:g})."


def _methods(result: xr.Dataset) -> list[str]:
    summary, settings = result.attrs["summary"], result.attrs["settings"]
    names, sizes = np.unique(result["sample_label"].values, return_counts=True)
    classes = listing((f"{size} {name}" for name, size in zip(names, sizes, strict=True)), 50)
    if summary["protocol"] == "paper":
        rule = "Genes were ranked by the ratio of the classes' patterns, and added in pairs from both ends."
    else:
        relative = " after fitting the sample's overall level" * summary["relative"]
        rule = (
            "Unlike in the original method, each gene added was the one that most lowered the overlap between classes, "
            f"and distances were Mahalanobis distances{relative}."
        )
    is_grouped = summary["n_patients"] < summary["n_samples"]
    together = f", with the samples of each of {summary['n_patients']} patients held out together" if is_grouped else ""
    folds = summary.get("folds", min(settings["folds"], summary["n_patients"]))
    n_candidates = int((~result["allowed_is_listed"]).sum()) if "allowed" in result.coords else 0
    sentences = [
        f"We built a panel of at most {settings['max_genes']} genes from {summary['n_samples']} samples ({classes}) by "
        f"the diagnostic-pattern method [zhang2005], {software(result)}.",
        _preprocessing(result.attrs["models"][0]["preprocessing"]),
        "Each class was summarised by one independent component of its log expression values, and a sample was given "
        "the class of the nearest pattern.",
        rule,
    ]
    if n_candidates:
        sentences.append(
            f"Genes were drawn from {result.sizes['allowed'] - n_candidates} known genes and their best {n_candidates} "
            "candidates, which were ranked anew on each training set, without its labels."
        )
    elif "allowed" in result.coords:
        sentences.append(f"Genes were drawn from a fixed list of {result.sizes['allowed']}.")
    sentences.append(
        f"Accuracy was estimated by {count(_repeats(result), 'repeat')} of {folds}-fold cross-validation{together}. "
        "Genes and the panel's size were chosen within each training set, and the interval is Wilson's."
    )
    if summary["permutations"]:
        shuffles, within = count(summary["permutations"], "shuffle"), " within folds" if n_candidates else ""
        sentences.append(f"The p-value came from rerunning the procedure on {shuffles} of the labels{within}.")
    if "validation" in summary:
        sentences.append(
            f"The final panel was applied to a second cohort of {count(summary['validation']['n_samples'], 'sample')}, "
            "each by itself. That cohort decided only which genes were eligible: those measured in both."
        )
    return sentences

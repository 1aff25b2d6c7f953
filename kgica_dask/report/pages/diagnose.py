"""The report of `kgica diagnose fit`."""

import numpy as np
import xarray as xr

from kgica_dask.diagnosis.tables import beats_chance, fit_headline
from kgica_dask.errors import listing
from kgica_dask.report.content import Page, Plot, Section, Table, count, numbers, percent, words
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
        caption = "The whole procedure, with its choice of genes, was cross-validated once for each shuffle."
        accuracy.append(Plot(plots.permutation_null, "Could it be chance?", caption))
    return Page(
        "Diagnostic gene panel",
        [_verdict(result), *fit_headline(result).splitlines()],
        facts,
        [
            Section("Panel", panel),
            Section("Accuracy", [*accuracy, _methods_table(result)]),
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
    return f"The right class ({classes}) was called for {plain} of held-out samples{weighted}."


def _genes(result: xr.Dataset) -> Table:
    patterns = zip(result["label"].values, result["pattern"].values, strict=True)
    model = result["gene_model"].values
    return Table(
        "Genes of the panel and of its alternatives" if model.max() > 1 else "Genes of the panel",
        [
            *gene_columns(result["gene_model"].to_dataframe().reset_index()),
            numbers("Panel", model, ".0f", "1 is the main one; each later one does without the genes before it."),
            *(numbers(f"Level in {name}", pattern, ".2f") for name, pattern in patterns),
            numbers("Noise", result["noise"], ".2f", "the standard deviation within classes."),
            numbers("Chosen", result["selection_frequency"], ".0%", "the share of training sets that chose the gene."),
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
    samples = result[["sample_label", "sample_correct", "sample_margin"]].sortby("sample_margin")
    return Table(
        "Samples, the hardest first",
        [
            words("Sample", samples["sample"]),
            words("Class", samples["sample_label"]),
            numbers("Called right", samples["sample_correct"], ".0%", "the share of repeats, when held out."),
            numbers("Margin", samples["sample_margin"], ".3g"),
        ],
        "Check the label and the quality of a sample that is always called wrong.",
        searchable=True,
    )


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
    together = f", with the samples of each of {summary['n_patients']} patients held out together"
    together *= summary["n_patients"] < summary["n_samples"]
    return [
        f"We built a panel of at most {settings['max_genes']} genes from {summary['n_samples']} samples ({classes}) by "
        f"the diagnostic-pattern method [zhang2005], {software(result)}.",
        "Each class was summarised by one independent component of its log expression values, and a sample was given "
        "the class of the nearest pattern.",
        rule,
        f"Accuracy was estimated by {count(settings['repeats'], 'repeat')} of "
        f"{min(settings['folds'], summary['n_patients'])}-fold cross-validation{together}. "
        "Genes and the panel's size were chosen within each training set, and the interval is Wilson's.",
        f"The p-value came from rerunning the procedure on {count(summary['permutations'], 'shuffle')} of the labels."
        * bool(summary["permutations"]),
    ]

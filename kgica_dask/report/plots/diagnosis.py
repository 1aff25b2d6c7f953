"""Plots of a diagnostic panel's fit, and of its predictions."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from kgica_dask.diagnosis.variables import second_cohort
from kgica_dask.report.plots.shared import Array, heat_map, name_columns, null_histogram
from kgica_dask.report.style import (
    BLUE,
    DASHED,
    GREY,
    HALF,
    INK,
    canvas,
    chart,
    label,
    name_rows,
    plot,
    row_chart,
    series,
    text_width,
)
from kgica_dask.storage.variables import gene_names

WRONG: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 9, "fillstyle": "none", "color": INK}


@plot
def diagnostic_patterns(result: xr.Dataset) -> Figure:
    """Each class's level of each gene of the main panel."""
    rows = _panel(result)
    styles = [series(number, linestyle="", markersize=6) for number in range(result.sizes["label"])]
    legend = list(zip(map(label, result["label"].values), styles, strict=True))
    names = [label(gene) for gene in gene_names(result)[rows]]
    figure, axes = row_chart("Level (log2)", names, row=max(0.16, min(0.3, 2.5 / len(rows))), legend=legend)
    patterns = result["pattern"].values[:, rows]
    axes.hlines(range(len(rows)), patterns.min(axis=0), patterns.max(axis=0), color=GREY, linewidth=1)
    for pattern, style in zip(patterns, styles, strict=True):
        axes.plot(pattern, range(len(rows)), **style)
    return figure


@plot
def panel_heat_map(result: xr.Dataset) -> Figure:
    """The main panel's genes over samples, by class: the given one for a fit, the called one for a prediction."""
    classes = result["sample_called" if "sample_called" in result else "sample_label"].values
    order, rows = np.argsort(classes, kind="stable"), _panel(result)
    values = result["expression"].values[rows][:, order]
    if result.attrs["summary"]["relative"]:
        # Samples differ in overall level, which would hide the pattern.
        values = (values - np.ma.masked_invalid(values).mean(axis=0)).filled(np.nan)
    genes, samples = gene_names(result)[rows].tolist(), result["sample"].values[order].tolist()
    return heat_map(values, genes, samples, classes[order], "Sample")


@plot
def accuracy_by_size(result: xr.Dataset) -> Figure:
    """Held-out accuracy against the number of genes in the panel."""
    legend = [("Size fixed beforehand", series(0)), ("Size chosen in training", DASHED)]
    figure, axes = chart("Genes in the panel", "Held-out accuracy", legend=legend)
    accuracy, nested = result["accuracy_by_size"].values, result.attrs["summary"]["accuracy"]
    axes.plot(result["size"].values, accuracy, **series(0), clip_on=False)
    axes.axhline(nested, **DASHED)
    axes.set_ylim(max(0, min(0.5, accuracy.min() - 0.05, nested - 0.05)), 1.01)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    return figure


@plot
def confusion_matrix(result: xr.Dataset) -> Figure:
    """Samples by their given class and the class that was called."""
    counts, names = result["confusion"].values, [label(name, 18) for name in result["label"].values]
    side, margin = min(2.5, max(1.8, 0.4 * len(names))), text_width(names) + 0.15
    upright = margin > side / len(names)
    left = max(margin + 0.3, (HALF - side) / 2)
    figure = canvas(HALF, side, left=left, right=HALF - left - side, bottom=(margin if upright else 0.25) + 0.3)
    axes = figure.add_subplot(xticks=[], yticks=[], frame_on=False)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.pcolormesh(range(len(names)), range(len(names)), shares, cmap="Blues", vmin=-0.08, vmax=1, edgecolor="white")
    axes.invert_yaxis()
    for (given, called), number in np.ndenumerate(counts):
        colour, size = "white" if shares[given, called] > 0.55 else INK, min(11, 55 / len(names))
        axes.text(called, given, f"{round(number, 1):g}", ha="center", va="center", color=colour, size=size)
    name_rows(axes, names)
    name_columns(axes, dict(enumerate(names)), rotation=90 * upright, size="medium")
    axes.set_xlabel("Called", labelpad=72 * (margin if upright else 0.25))
    axes.set_ylabel("Given", labelpad=72 * margin)
    return figure


@plot
def sample_margins(result: xr.Dataset) -> Figure:
    """How clearly each sample was called. In a fit, a margin below zero is a wrong call."""
    fitted = "sample_margin" in result
    margins = result["sample_margin" if fitted else "margin"].values
    classes = result["sample_label" if fitted else "sample_called"].values
    # A class that a training fold lacked is infinitely far away.
    margins = np.where(np.abs(margins) < 1e20, margins, np.nan)
    styles = [series(number, linestyle="") for number in range(result.sizes["label"])]
    legend = list(zip(map(label, result["label"].values), styles, strict=True))
    is_wrong = classes != (result["sample_label"].values if "sample_label" in result else classes)
    if is_wrong.any():
        legend.append(("Wrong call", WRONG))
    figure, axes = chart("Samples, in order of margin", "Held-out margin" if fitted else "Margin", legend=legend)
    places = np.argsort(np.argsort(margins)) + 1
    for name, style in zip(result["label"].values, styles, strict=True):
        axes.plot(places[classes == name], margins[classes == name], **style, markeredgewidth=0)
    axes.plot(places[is_wrong], margins[is_wrong], **WRONG)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    return figure


@plot
def permutation_null(result: xr.Dataset) -> Figure:
    """The balanced accuracy, against those that the whole procedure reaches on shuffled labels."""
    null, observed = result["null_accuracy"].values, result.attrs["summary"]["tested_accuracy"]
    return null_histogram(null, observed, "Held-out balanced accuracy", "Label shuffles", "True labels, once")


@plot
def selection_frequency(result: xr.Dataset, genes: int = 15) -> Figure:
    """The genes that training sets chose most often."""
    shares = result["candidate_frequency"].values[:genes]
    symbols = dict(zip(result["gene"].values, gene_names(result), strict=True))
    names = [label(symbols.get(gene, gene)) for gene in result["candidate"].values[:genes]]
    figure, axes = row_chart("Share of training sets", names, row=0.17)
    axes.barh(range(len(shares)), shares, 0.7, color=BLUE)
    axes.set_xlim(0, 1)
    return figure


@plot
def cohort_departure(result: xr.Dataset) -> Figure:
    """For a prediction: how far each gene lies from the called pattern, over the samples."""
    result = result.dropna("gene", how="all", subset=["departure"])
    quartiles = result["departure"].quantile([0.25, 0.5, 0.75], "sample").values
    figure, axes = row_chart("Above or below the called pattern (log2)", [*map(label, result["gene"].values)], row=0.2)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.hlines(range(result.sizes["gene"]), quartiles[0], quartiles[2], color=BLUE, linewidth=2)
    axes.plot(quartiles[1], range(result.sizes["gene"]), **series(0, linestyle=""))
    return figure


@plot
def second_cohort_margins(result: xr.Dataset) -> Figure:
    """`sample_margins` for a fit's second cohort."""
    return sample_margins(second_cohort(result))


@plot
def second_cohort_confusion(result: xr.Dataset) -> Figure:
    """`confusion_matrix` for a fit's second cohort."""
    return confusion_matrix(second_cohort(result))


@plot
def second_cohort_departure(result: xr.Dataset) -> Figure:
    """`cohort_departure` for a fit's second cohort."""
    return cohort_departure(second_cohort(result))


def _panel(result: xr.Dataset) -> Array:
    """The main panel's genes, by the class in which each is highest and then by contrast."""
    rows = (
        np.flatnonzero(result["gene_model"].values == 1) if "gene_model" in result else np.arange(len(result["gene"]))
    )
    patterns = result["pattern"].values[:, rows]
    return rows[np.lexsort((-np.ptp(patterns, axis=0), patterns.argmax(axis=0)))]

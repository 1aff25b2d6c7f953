"""Plots of how good a ranking is."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from kgica_dask.report.plots.shared import histogram, null_histogram
from kgica_dask.report.style import BLUE, DASHED, GREY, PALE, RED, chart, label, plot, row_chart, series


@plot
def roc_curves(result: xr.Dataset, test: bool = False) -> Figure:
    """Every method's ROC curve on held-out known genes or, with `test`, on the independent test list."""
    styles = [series(number, marker="", linewidth=1.2 if number else 2.2) for number in range(len(result.ranker))]
    legend = list(zip(map(label, result["ranker"].values), styles, strict=True))
    found = "Share of test genes found" if test else "Share of held-out genes found"
    figure, axes = chart("Share of other genes passed (false positive rate)", found, legend=legend)
    axes.plot([0, 1], [0, 1], color=PALE, linewidth=1)
    for number, curve in enumerate(result["test_roc" if test else "roc"].values):
        axes.plot([0, *result["fpr"].values], [0, *curve], **styles[number], zorder=3 - number / 100)
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    return figure


def roc_curves_on_test_list(result: xr.Dataset) -> Figure:
    """Every method's ROC curve on the independent test list."""
    return roc_curves(result, test=True)


@plot
def auc_by_method(result: xr.Dataset) -> Figure:
    """Each method's held-out AUC with its 95% interval."""
    rows = range(result.sizes["ranker"])
    figure, axes = row_chart("Held-out AUC", [label(name) for name in result["ranker"].values], row=0.3)
    colours = [BLUE, *[GREY] * (len(rows) - 1)]
    axes.axvline(0.5, color=PALE, linewidth=1)
    axes.hlines(rows, result["auc_low"].values, result["auc_high"].values, colours)
    axes.scatter(result["auc"].values, rows, 24, colours, zorder=3)
    axes.set_xlim(right=1)
    return figure


@plot
def random_pools(result: xr.Dataset) -> Figure:
    """The known genes' AUC, against those of random lists that match them in level and variance."""
    null, observed = result["null_auc"].values, float(result["tested_auc"])
    return null_histogram(null, observed, "Leave-one-out AUC", "Random lists", "Known genes")


@plot
def auc_by_clusters(result: xr.Dataset) -> Figure:
    """The paper's score at each cluster count: the mean and standard deviation over restarts."""
    counts, auc = result["n_clusters"].values, result["auc_by_restart"].values
    legend = [("Mean ± SD", series(0)), ("One restart", {"color": PALE, "marker": "o", "linestyle": ""})]
    figure, axes = chart("Clusters", "Held-out AUC", height=2.1, left=0.7, legend=legend)
    axes.plot(np.tile(counts + 0.15, len(auc)), auc.ravel(), **legend[1][1], markersize=3, markeredgewidth=0)
    axes.errorbar(counts, auc.mean(axis=0), auc.std(axis=0), **series(0))
    axes.locator_params("x", nbins=10, integer=True, min_n_ticks=1)
    return figure


@plot
def chosen_clusters(result: xr.Dataset) -> Figure:
    """How often the inner folds chose each cluster count."""
    figure, axes = chart("Clusters", "Folds that chose it", height=2.1)
    axes.bar(result["n_clusters"].values, result["times_chosen"].values, color=BLUE)
    axes.locator_params("x", nbins=10, integer=True, min_n_ticks=1)
    return figure


@plot
def component_stability(result: xr.Dataset) -> Figure:
    """The stability of the least stable mode, against the number of components."""
    figure, axes = chart("Components", "Stability of the weakest mode", height=2.1, legend=[("Chosen", DASHED)])
    stability = result["component_stability"].values
    axes.plot(range(1, len(stability) + 1), stability, **series(0))
    axes.axvline(result.attrs["summary"]["components"], **DASHED)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    return figure


@plot
def convergence(result: xr.Dataset) -> Figure:
    """The iterations that each cluster's ICA took."""
    iterations, converged = result["fit_iterations"].values, result["fit_converged"].values
    legend = [
        (f"Converged: {converged.sum():,}", {"color": BLUE, "linewidth": 7}),
        (f"Hit the limit: {np.sum(~converged):,}", {"color": RED, "linewidth": 7}),
    ]
    figure, axes = chart("FastICA iterations", "Fits", legend=legend)
    edges = np.histogram_bin_edges(iterations, min(25, int(np.ptp(iterations)) + 1))
    histogram(axes, iterations, edges, RED)
    histogram(axes, iterations[converged], edges, BLUE)
    return figure

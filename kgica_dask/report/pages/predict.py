"""The report of `kgica diagnose predict`, and the parts that a fit's second cohort shares with it."""

import numpy as np
import xarray as xr

from kgica_dask.diagnosis.tables import prediction_headline
from kgica_dask.errors import listing
from kgica_dask.report.content import Page, Plot, Section, Table, count, numbers, percent, words
from kgica_dask.report.pages.shared import software
from kgica_dask.report.plots import diagnosis as plots

MARGINS = (
    "How clear was each call?",
    "A margin near zero is a toss-up. A ring marks a call that differs from its label.",
)
CONFUSION = "Which calls differ from the labels?", "Numbers of samples."
DEPARTURE = (
    "Has the cohort shifted?",
    "The median and the middle half of the samples. In a cohort like the training one, every bar straddles zero.",
)


def page(result: xr.Dataset) -> Page:
    summary = result.attrs["summary"]
    n_called = np.sum(result["sample_called"].values != "")
    facts = {f"called {name}": f"{number:,}" for name, number in summary["counts"].items()}
    facts["far from every pattern"] = f"{summary['n_far']:,}"
    evidence = [
        Plot(plots.sample_margins, *MARGINS),
        Plot(plots.diagnostic_patterns, "The patterns", "A sample is given the class whose pattern is nearest."),
    ]
    if "sample_label" in result:
        facts["agree with the labels"] = percent(summary["accuracy"])
        evidence.append(Plot(plots.confusion_matrix, *CONFUSION))
    if summary.get("cohort_shift") is not None:
        evidence.append(Plot(plots.cohort_departure, *DEPARTURE))
    if n_called > 2:
        evidence.append(Plot(plots.panel_heat_map, "The panel in every sample", "Samples are grouped by their call."))
    methods = [
        f"We classified {count(summary['n_samples'], 'sample')} by the diagnostic-pattern method [zhang2005], "
        f"{software(result)}.",
        f"The panel of {count(result.sizes['gene'], 'gene')} ({listing(result['gene'].values, 30)}) and its patterns "
        "had been fitted beforehand.",
        "Each gene was moved so that the cohort's centre matched the patterns', and each sample was then given the "
        "class of the nearest pattern."
        if summary.get("recentred")
        else "Each sample was preprocessed alone and given the class of the nearest pattern.",
    ]
    if summary.get("auc_interval"):
        methods.append("Intervals are Wilson's for accuracy and Newcombe's for the AUC.")
    sections = [Section("Calls", [calls_table(result)]), Section("Evidence", evidence)]
    return Page("Diagnostic calls", prediction_headline(result).splitlines(), facts, sections, methods)


def calls_table(result: xr.Dataset) -> Table:
    """With labels, the wrong calls come first."""
    title, checks = "Each sample's call", []
    if "sample_label" in result:
        is_right = result["sample_called"].values == result["sample_label"].values
        order = np.argsort(is_right, kind="stable")
        result = result.isel(sample=order)
        checks = [words("Given", result["sample_label"]), words("Check", np.where(is_right[order], "right", "WRONG"))]
        title += "" if is_right.all() else ", the wrong ones first"
    distances = zip(result["label"].values, result["distance"].values.T, strict=True)
    warnings = [*map(_warning, result["far"].values, result["missing_genes"].values, strict=True)]
    limit = result.attrs["summary"]["distance_limit"]
    return Table(
        title,
        [
            words("Sample", result["sample"]),
            words("Called", result["sample_called"]),
            *checks,
            numbers("Margin", result["margin"], ".2f", "how much nearer the called pattern is than the next one."),
            *(numbers(f"Distance to {name}", distance, ".2f") for name, distance in distances),
            *([words("Warning", warnings)] if any(warnings) else []),
        ],
        f"A sample further than {limit:.2f} from every pattern may belong to no known class.",
        searchable=True,
    )


def _warning(is_far: bool, missing: int) -> str:
    parts = ["far from every pattern" if is_far else "", f"{count(missing, 'gene')} missing" if missing else ""]
    return ", ".join(filter(None, parts))

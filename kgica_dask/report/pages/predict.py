"""The report of `kgica diagnose predict`."""

import numpy as np
import xarray as xr

from kgica_dask.diagnosis.tables import prediction_headline
from kgica_dask.errors import listing
from kgica_dask.report.content import Page, Plot, Section, Table, count, numbers, percent, words
from kgica_dask.report.pages.shared import software
from kgica_dask.report.plots import diagnosis as plots


def page(result: xr.Dataset) -> Page:
    summary = result.attrs["summary"]
    labelled = "sample_label" in result
    distances = zip(result["label"].values, result["distance"].values.T, strict=True)
    warnings = [
        ", ".join(["far from every pattern"] * bool(far) + [f"{count(missing, 'gene')} missing"] * bool(missing))
        for far, missing in zip(result["far"].values, result["missing_genes"].values, strict=True)
    ]
    table = Table(
        "Each sample's call",
        [
            words("Sample", result["sample"]),
            words("Called", result["sample_called"]),
            *([words("Given", result["sample_label"])] if labelled else []),
            numbers("Margin", result["margin"], ".2f", "how much nearer the called pattern is than the next one."),
            *(numbers(f"Distance to {name}", distance, ".2f") for name, distance in distances),
            *([words("Warning", warnings)] if any(warnings) else []),
        ],
        f"A sample further than {summary['distance_limit']:.2f} from every pattern may belong to no known class.",
        searchable=True,
    )
    evidence = [
        Plot(plots.sample_margins, "How clear was each call?", "A margin near zero is a toss-up."),
        Plot(plots.diagnostic_patterns, "The patterns", "A sample is given the class whose pattern is nearest."),
    ]
    facts = {f"called {name}": f"{number:,}" for name, number in summary["counts"].items()}
    facts["far from every pattern"] = f"{summary['n_far']:,}"
    if labelled:
        facts["agree with the labels"] = percent(summary["accuracy"])
        evidence.append(Plot(plots.confusion_matrix, "Which calls differ from the labels?", "Numbers of samples."))
    if np.sum(result["sample_called"].values != "") > 2:
        evidence.append(Plot(plots.panel_heat_map, "The panel in every sample", "Samples are grouped by their call."))
    methods = [
        f"We classified {count(summary['n_samples'], 'sample')} by the diagnostic-pattern method [zhang2005], "
        f"{software(result)}.",
        f"The panel of {count(result.sizes['gene'], 'gene')} ({listing(result['gene'].values, 30)}) and its patterns "
        "had been fitted beforehand.",
        "Each sample was preprocessed alone and given the class of the nearest pattern.",
    ]
    sections = [Section("Calls", [table]), Section("Evidence", evidence)]
    return Page("Diagnostic calls", prediction_headline(result).splitlines(), facts, sections, methods)

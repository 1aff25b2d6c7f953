"""The report of `kgica timecourse`."""

import numpy as np
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.report.content import Page, Plot, Section, Table, count, numbers, p_values, percent, words
from kgica_dask.report.pages.details import course_directions, timecourse_details
from kgica_dask.report.pages.shared import gene_columns, preparation, software
from kgica_dask.report.plots import timecourse as plots
from kgica_dask.timecourse.analysis import ANALYSIS, timecourse_table
from kgica_dask.timecourse.settings import SIGNIFICANT_Q


def page(result: xr.Dataset) -> Page:
    summary = result.attrs["summary"]
    between = summary["test"] == "between"
    table = timecourse_table(result)
    order = np.argsort(result["rank"].values)
    direction = course_directions(result, order)
    change = "the widest gap between the groups' curves" if between else "the range of the fitted curve"
    genes = Table(
        "All genes, the clearest first",
        [
            numbers("Rank", range(1, len(table) + 1), ".0f"),
            *gene_columns(table),
            numbers("Change", table["change"], ".2f", f"{change}; on the log2 scale, 1 is twofold."),
            words("Direction", direction, "at the widest gap." if between else "from the first time, at its furthest."),
            numbers(
                "Statistic", table["statistic"].where(table["tested"]), ".2f", "explained over residual variation."
            ),
            p_values("p", table["p_value"]),
            p_values("q", table["q_value"], "the share of false discoveries expected down to this gene."),
            p_values("Strict q", table["q_bh"], "the Benjamini-Hochberg value, q_bh."),
        ],
        "Click a gene to see its curves. The figures are also in timecourse.tsv.",
        searchable=True,
        details=timecourse_details(result, order, direction),
    )
    profiles = [
        Plot(plots.gene_curves, "The top genes over time", "Points are samples, and lines are the fitted curves."),
        Plot(
            plots.timecourse_heat_map,
            "Heat map of the top genes",
            "Each column is a sample. Genes with like profiles are placed together; grey cells are missing.",
        ),
    ]
    evidence = [
        Plot(
            plots.gene_p_values,
            "Is there signal?",
            "Real effects pile up near zero, above a flat floor. A hump elsewhere means that the model misses "
            "something, such as a batch or repeated measures.",
        ),
        Plot(
            plots.change_against_evidence,
            "How large are the changes?",
            "Genes at the upper right have both a large and a clear change. Points that overlap are drawn once.",
        ),
    ]
    return Page(
        "Differences between groups over time" if between else "Change over time",
        ANALYSIS.headline(result).splitlines(),
        {
            f"genes at q < {SIGNIFICANT_Q}": f"{summary['n_significant']:,}",
            "genes tested": f"{summary['n_tested']:,}",
            "estimated to have no effect": percent(summary["pi0"]),
            "samples": f"{summary['n_samples']:,}",
        },
        [Section("Genes", [genes]), Section("Profiles", profiles), Section("Evidence", evidence)],
        _methods(result),
    )


def _precision(result: xr.Dataset) -> list[str]:
    summary, sentences = result.attrs["summary"], []
    if summary.get("equal_depth"):
        sentences.append(
            "For the test, each log count was replaced by its mean under thinning to the smallest library."
        )
    if "sample_precision" in result and (result["sample_precision"] != 1).any():
        use = "weighted the fits" if summary["weighted"] else "scaled the resampled residuals"
        sentences.append(f"The samples' precisions, estimated by REML in bands of expression level, {use}.")
    return sentences


def _methods(result: xr.Dataset) -> list[str]:
    summary, settings = result.attrs["summary"], result.attrs["settings"]
    dimensions = summary["dimension_by_group"]
    dimension = summary["dimension"]
    if len(set(dimensions.values())) > 1:
        dimension = listing((f"{each} for {group}" for group, each in dimensions.items()), 20)
    chosen = ", chosen by generalised cross-validation on the leading eigengenes" * (settings["dimension"] == "auto")
    groups = listing(dimensions, 20)
    if summary["test"] == "between":
        test = f"A curve for each group ({groups}) was tested against one shared curve"
    else:
        test = f"The curve{f' of each series ({groups})' * (len(dimensions) > 1)} was tested against a constant"
    individuals = len(set(result["sample_individual"].values))
    return [
        preparation(result),
        f"We tested {count(summary['n_tested'], 'gene')} in {summary['n_samples']} samples by the EDGE method "
        f"[storey2005], {software(result)}.",
        f"Each gene was fitted with a natural cubic spline in time (dimension {dimension}{chosen}).",
        f"{test}, with a fixed level for each of {individuals} individuals." if individuals > 1 else f"{test}.",
        *_precision(result),
        f"P-values came from {count(settings['bootstraps'], 'bootstrap resampling')} of the leverage-adjusted "
        "residuals, with the null statistics pooled over genes."
        if summary["null"] == "bootstrap"
        else "P-values came from the F distribution.",
        f"They were converted to q-values [storey2003], with the share of null genes taken as {summary['pi0']:.2f}.",
    ]

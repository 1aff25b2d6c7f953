"""Genes that change over time, or differ between groups over time."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Execution, Graph
from kgica_dask.io.expression import ExpressionSource
from kgica_dask.io.identifiers import IdMapSource
from kgica_dask.io.prepare import prepare_expression
from kgica_dask.io.results import Analysis, describe
from kgica_dask.io.samples import SheetSource
from kgica_dask.kernels.nested import compare_models, f_tail
from kgica_dask.kernels.pvalues import benjamini_hochberg
from kgica_dask.kernels.qvalues import storey_q
from kgica_dask.timecourse.bootstrap import FEWEST_RESIDUAL_DF, bootstrap_p
from kgica_dask.timecourse.curves import curve_arrays, largest_change
from kgica_dask.timecourse.design import choose_design
from kgica_dask.timecourse.settings import SIGNIFICANT_Q, TimecourseSettings
from kgica_dask.timecourse.sheet import read_times, usable_samples

log = logging.getLogger(__name__)

_VARIABLES = {
    "statistic": ("gene", "(RSS0 - RSS1) / RSS1 on the gene's observed cells; 0 if not tested"),
    "p_value": ("gene", "Against the null pooled over genes; 1 if not tested"),
    "q_value": ("gene", "Storey's false discovery rate among tested genes; 1 if not tested"),
    "q_bh": ("gene", "The stricter Benjamini-Hochberg q-value, which takes pi0 as 1"),
    "change": ("gene", "Widest range of a fitted curve (within), or widest gap between curves (between)"),
    "rank": ("gene", "1 is the most significant"),
    "tested": ("gene", "False for a constant gene, or one with too few values"),
    "model_df": ("gene", "Parameters that the full model has beyond the null model"),
    "residual_df": ("gene", "Residual degrees of freedom of the full model"),
    "expression": (("gene", "sample"), "The values that were fitted"),
    "sample_time": ("sample", "Time"),
    "sample_group": ("sample", "Group; empty without groups"),
    "sample_individual": ("sample", "Individual; empty for independent sampling"),
    "coefficient": (("gene", "term"), "Of the full model; its product with curve_basis is what fitted_curves gives"),
    "curve_time": (("group", "point"), "Times at which curves are drawn"),
    "curve_basis": (("group", "point", "term"), "The full model's columns at curve_time; NaN outside the data"),
}


def analyse_timecourse(
    expression: ExpressionSource,
    samples: SheetSource,
    *,
    id_map: IdMapSource | None = None,
    execution: Execution | None = None,
    **options: Any,
) -> xr.Dataset:
    """Test each gene's spline in time, as EDGE does (Storey et al. 2005).

    `expression` is a path, DataFrame or DataArray; `samples` is a sample sheet, as a path or DataFrame. The keywords
    are those of `TimecourseSettings`, of which `time` is required.
    """
    settings = TimecourseSettings.parse(options)
    prepared = prepare_expression(expression, settings, id_map=id_map, dtype=np.float64)
    names = prepared.values["sample"].values
    described = read_times(samples, names, settings.time, settings.group, settings.individual)
    sheet, notes = usable_samples(described, settings.groups)
    values = np.ascontiguousarray(prepared.values.sel(sample=sheet.index.to_numpy()), np.float64)

    compared = settings.group is not None and (settings.groups is None or len(settings.groups) > 1)
    test = settings.test or ("between" if compared else "within")
    dimension = None if settings.dimension == "auto" else settings.dimension
    design = choose_design(values, sheet, between=test == "between", dimension=dimension)
    fit = compare_models(values, *design.basis())
    tested = fit.tested
    if not tested.any():
        raise InputError("No gene can be tested: each is constant or has too few values. Check the matrix.")

    p, q, bh = np.ones((3, len(values)))
    resampled = fit.residual_df[tested].max() >= FEWEST_RESIDUAL_DF
    if resampled:
        p[tested] = bootstrap_p(Graph(execution), fit, design, settings.bootstraps, settings.seed)
    else:
        p[tested] = f_tail(fit.statistic[tested], fit.model_df[tested], fit.residual_df[tested])
        notes.append("Too few samples to resample: p-values come from the F distribution, which assumes normal noise.")
    q[tested], pi0 = storey_q(p[tested])
    bh[tested] = benjamini_hochberg(p[tested])
    if design.between and design.nested and settings.individual:
        notes.append("Each individual is in one group, so the test compares the curves' shapes and not their levels.")

    for note in notes:
        log.info("%s", note)

    arrays = {
        **{name: getattr(fit, name) for name in ("statistic", "tested", "model_df", "residual_df")},
        "p_value": p,
        "q_value": q,
        "q_bh": bh,
        "rank": np.argsort(np.lexsort((~tested, -fit.comparable))) + 1,
        "expression": values.astype(np.float32),
        "sample_time": sheet["time"].to_numpy(),
        "sample_group": sheet["group"].to_numpy(object),
        "sample_individual": sheet["individual"].to_numpy(object),
        **curve_arrays(design, fit.fitted),
    }
    labels = {"sample": np.array(sheet.index, object), "group": np.array(list(design.knots), object)}
    result = xr.Dataset(_described(arrays), {**prepared.values["gene"].coords, **labels})
    result = result.assign(_described({"change": largest_change(result, design)}))
    summary = {
        "test": test,
        "null": "bootstrap" if resampled else "F",
        "n_genes": len(values),
        "n_tested": tested.sum(),
        "n_significant": np.sum(q < SIGNIFICANT_Q),
        "n_significant_bh": np.sum(bh < SIGNIFICANT_Q),
        "n_samples": len(sheet),
        "pi0": pi0,
        "dimension": max(design.dimensions.values()),
        "dimension_by_group": design.dimensions,
    }
    inputs = {"expression": expression, "samples": samples, "id_map": id_map}
    return describe(
        result, "timecourse", summary=summary, settings=settings, inputs=inputs, notes=prepared.notes + notes
    )


def _described(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: (_VARIABLES[name][0], each, {"description": _VARIABLES[name][1]}) for name, each in arrays.items()}


def timecourse_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each gene, the most significant first."""
    columns = ["gene", "statistic", "p_value", "q_value", "q_bh", "change", "model_df", "residual_df", "tested"]
    columns += ["symbol"] * ("symbol" in result.coords)
    order = np.argsort(result["rank"].values)
    return pd.DataFrame({name: result[name].values[order] for name in columns})


def _headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    groups = listing(result["group"].values)
    finding = f"differ between groups ({groups}) over time" if summary["test"] == "between" else "change over time"
    lines = [
        f"{summary['n_significant']:,} of {summary['n_tested']:,} genes {finding}, "
        f"at a false discovery rate of {SIGNIFICANT_Q:.0%}."
    ]
    if summary["n_significant"]:
        first = result.get("symbol", result["gene"]).values[
            np.argsort(result["rank"].values)[: min(summary["n_significant"], 5)]
        ]
        lines.append(f"The clearest: {listing(first)}.")
    if summary["pi0"] < 0.25:
        lines.append(
            f"An estimated {1 - summary['pi0']:.0%} of genes respond, so even weak evidence gets a low q-value. "
            f"The stricter Benjamini-Hochberg rule (q_bh) passes {summary['n_significant_bh']:,}."
        )
    if untested := summary["n_genes"] - summary["n_tested"]:
        lines.append(f"Not tested, because they are constant or have too few values: {untested:,}.")
    return "\n".join(lines)


ANALYSIS = Analysis(
    "timecourse",
    analyse_timecourse,
    TimecourseSettings,
    lambda result: {"timecourse.tsv": timecourse_table(result)},
    _headline,
)

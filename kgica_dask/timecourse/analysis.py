"""Genes that change over time, or differ between groups over time."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.reading.individuals import individual_columns
from kgica_dask.storage.variables import gene_names, to_table
from kgica_dask.timecourse.bootstrap import FEWEST_RESIDUAL_DF, bootstrap_p
from kgica_dask.timecourse.curves import curve_arrays, largest_change
from kgica_dask.timecourse.design import choose_design
from kgica_dask.timecourse.kernels.nested import compare_models, f_tail
from kgica_dask.timecourse.kernels.qvalues import storey_q
from kgica_dask.timecourse.settings import SIGNIFICANT_Q, TimecourseRequest
from kgica_dask.timecourse.sheet import read_times, usable_samples
from kgica_dask.timecourse.variables import VARIABLES
from kgica_dask.wording import logger

log = logger(__name__)


@keywords_of(TimecourseRequest)
def analyse_timecourse(request: TimecourseRequest) -> xr.Dataset:
    """Test each gene's spline in time, as EDGE does (Storey et al. 2005).

    Returns
    -------
    xarray.Dataset
        `p_value`, `q_value` and the fitted curves, by gene.

    Examples
    --------
    >>> result = analyse_timecourse(expression, sheet, time="hours", bootstraps=20)
    >>> result["q_value"].dims
    ('gene',)
    """
    return ANALYSIS.run(request)


def analyse(request: TimecourseRequest) -> xr.Dataset:
    prepared = prepare_expression(request.expression, request, id_map=request.id_map, dtype=np.float64)
    names = prepared.values["sample"].values
    described = read_times(request.samples, names, request.time, request.group, request.individual)
    sheet, notes = usable_samples(described, request.groups)
    values = np.ascontiguousarray(prepared.values.sel(sample=sheet.index.to_numpy()), np.float64)

    compared = request.group is not None and (request.groups is None or len(request.groups) > 1)
    test = request.test or ("between" if compared else "within")
    dimension = None if request.dimension == "auto" else request.dimension
    design = choose_design(values, sheet, between=test == "between", dimension=dimension)
    fit = compare_models(values, *design.basis())
    tested = fit.tested
    if not tested.any():
        raise InputError("No gene can be tested: each is constant or has too few values. Check the matrix.")

    p, q, bh = np.ones((3, len(values)))
    resampled = fit.residual_df[tested].max() >= FEWEST_RESIDUAL_DF
    if resampled:
        p[tested] = bootstrap_p(Graph(request.execution), fit, design, request.bootstraps, request.seed)
    else:
        p[tested] = f_tail(fit.statistic[tested], fit.model_df[tested], fit.residual_df[tested])
        notes.append("Too few samples to resample: p-values come from the F distribution, which assumes normal noise.")
    q[tested], pi0 = storey_q(p[tested])
    bh[tested] = benjamini_hochberg(p[tested])
    if design.between and design.nested and request.individual:
        notes.append("Each individual is in one group, so the test compares the curves' shapes and not their levels.")
    if design.between and not request.individual and (columns := individual_columns(request.samples, names)):
        notes.append(
            f"Samples were taken as independent. If the column '{columns[0]}' marks repeated measures, give "
            f"--individual '{columns[0]}': without it, differences between individuals pass for differences of groups."
        )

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
    result = VARIABLES.dataset(**arrays, sample=list(sheet.index), group=list(design.knots))
    result = result.assign_coords(prepared.values["gene"].coords)
    result = result.assign(VARIABLES.dataset(change=largest_change(result, design)))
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
    return describe(result, summary=summary, notes=prepared.notes + notes)


def timecourse_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each gene, the most significant first."""
    columns = ["gene", "statistic", "p_value", "q_value", "q_bh", "change", "model_df", "residual_df", "tested"]
    columns += ["symbol"] * ("symbol" in result.coords)
    return to_table(result, *columns).take(np.argsort(result["rank"].values)).reset_index(drop=True)


def _headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    groups = listing(result["group"].values)
    finding = f"differ between groups ({groups}) over time" if summary["test"] == "between" else "change over time"
    lines = [
        f"{summary['n_significant']:,} of {summary['n_tested']:,} genes {finding}, "
        f"at a false discovery rate of {SIGNIFICANT_Q:.0%}."
    ]
    if summary["n_significant"]:
        first = gene_names(result)[np.argsort(result["rank"].values)[: min(summary["n_significant"], 5)]]
        lines.append(f"The clearest: {listing(first)}.")
    if summary["pi0"] < 0.25:
        lines.append(
            "Most genes are estimated to respond, so even weak evidence gets a low q-value. "
            f"The stricter Benjamini-Hochberg rule (q_bh) passes {summary['n_significant_bh']:,}."
        )
    if untested := summary["n_genes"] - summary["n_tested"]:
        lines.append(f"Not tested, because they are constant or have too few values: {untested:,}.")
    return "\n".join(lines)


ANALYSIS = Analysis(
    "timecourse",
    TimecourseRequest,
    analyse,
    lambda result: {"timecourse.tsv": timecourse_table(result)},
    _headline,
)

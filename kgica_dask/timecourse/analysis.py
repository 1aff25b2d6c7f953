"""Genes that change over time, or differ between groups over time."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.sparse import check_fits_dense
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Doubles
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.storage.variables import gene_names, to_table
from kgica_dask.timecourse.bootstrap import bootstrap_p
from kgica_dask.timecourse.curves import curve_arrays, largest_change
from kgica_dask.timecourse.design import CourseDesign, choose_design
from kgica_dask.timecourse.individuals import find_individuals
from kgica_dask.timecourse.kernels.depth import at_equal_depth
from kgica_dask.timecourse.kernels.nested import Comparison, f_tail
from kgica_dask.timecourse.kernels.qvalues import storey_q
from kgica_dask.timecourse.precision import FEWEST_RESIDUAL_DF, Band, fit_bands, fitted_values, joined_fit
from kgica_dask.timecourse.settings import SIGNIFICANT_Q, TimecourseRequest
from kgica_dask.timecourse.sheet import describe_samples, read_sheet, usable_samples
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
    if request.independent and request.individual:
        raise InputError("Give either --individual or --independent, not both.")
    prepared = prepare_expression(request.expression, request, id_map=request.id_map, dtype=np.float64)
    check_fits_dense(prepared.values, "A time course")
    sheet = read_sheet(request.samples, prepared.values["sample"].values)
    described = describe_samples(sheet, request.time, request.group, request.individual)
    samples, notes = usable_samples(described, request.groups)
    steps = [*prepared.steps, *notes]
    columns = sheet.index.get_indexer(samples.index)
    values = np.ascontiguousarray(prepared.values[:, columns], np.float64)
    # Quantile normalisation leaves no counts to go back to, and evens out depth in its own way.
    sizes = prepared.library_sizes if prepared.scale == "counts" and not request.quantile else None
    sizes = None if sizes is None else sizes[columns]
    tested_values = values if sizes is None else at_equal_depth(values, sizes)

    individual = request.individual
    if not individual and not request.independent and (found := find_individuals(tested_values, sheet, samples)):
        individual = found.column
        samples = samples.assign(individual=found.labels)
        notes.append(found.note)
    compared = request.group is not None and (request.groups is None or len(request.groups) > 1)
    test = request.test or ("between" if compared else "within")
    dimension = None if request.dimension == "auto" else request.dimension
    design = choose_design(tested_values, samples, between=test == "between", dimension=dimension)
    if design.between and design.nested and individual:
        notes.append("Each individual is in one group, so the test compares the curves' shapes and not their levels.")

    bands = fit_bands(tested_values, design, sizes)
    fit = joined_fit(bands)
    if not fit.tested.any():
        raise InputError("No gene can be tested: each is constant or has too few values. Check the matrix.")
    precision = np.exp(np.mean([np.log(band.precision) for band in bands], axis=0))
    weighted = any(np.ptp(band.weights) > 0 for band in bands)
    if np.ptp(precision) > 0:
        notes.append(_precision_note(pd.Series(precision, samples.index, float), weighted=weighted))
    resampled = int(fit.residual_df[fit.tested].max()) >= FEWEST_RESIDUAL_DF
    if not resampled:
        notes.append("Too few samples to resample: p-values come from the F distribution, which assumes normal noise.")
    for note in notes:
        log.info("%s", note)

    significance, pi0 = _significance(fit, _p_values(request, fit, bands, design, resampled=resampled))
    fitted = fit.fitted if sizes is None else fitted_values(values, bands, design.basis()[1])
    result = VARIABLES.dataset(
        statistic=fit.statistic,
        tested=fit.tested,
        model_df=fit.model_df,
        residual_df=fit.residual_df,
        **significance,
        rank=np.argsort(np.lexsort((~fit.tested, -fit.comparable))) + 1,
        expression=values.astype(np.float32),
        sample_time=samples["time"].to_numpy(),
        sample_group=samples["group"].to_numpy(object),
        sample_individual=samples["individual"].to_numpy(object),
        sample_precision=precision,
        **curve_arrays(design, fitted),
        sample=list(samples.index),
        group=list(design.knots),
    )
    result = result.assign_coords(prepared.values["gene"].coords)
    result = result.assign(VARIABLES.dataset(change=largest_change(result, design)))
    summary = {
        "test": test,
        "null": "bootstrap" if resampled else "F",
        "individual": individual,
        "weighted": weighted,
        "equal_depth": sizes is not None,
        "n_genes": len(values),
        "n_tested": fit.tested.sum(),
        "n_significant": np.sum(significance["q_value"] < SIGNIFICANT_Q),
        "n_significant_bh": np.sum(significance["q_bh"] < SIGNIFICANT_Q),
        "n_samples": len(samples),
        "pi0": pi0,
        "dimension": max(design.dimensions.values()),
        "dimension_by_group": design.dimensions,
    }
    return describe(result, summary=summary, notes=prepared.notes + notes, steps=steps)


def _p_values(
    request: TimecourseRequest, fit: Comparison, bands: list[Band], design: CourseDesign, *, resampled: bool
) -> Doubles:
    """Of the tested genes."""
    tested = fit.tested
    if not resampled:
        return f_tail(fit.statistic[tested], fit.model_df[tested], fit.residual_df[tested])
    graph = Graph(request.execution)
    return bootstrap_p(graph, fit.comparable[tested], bands, design, request.bootstraps, request.seed)


def _significance(fit: Comparison, tested_p: Doubles) -> tuple[dict[str, Doubles], float]:
    """The p- and q-values of all genes, and pi0."""
    p, q, bh = np.ones((3, len(fit.tested)))
    p[fit.tested] = tested_p
    bh[fit.tested] = benjamini_hochberg(tested_p)
    storey, pi0 = storey_q(tested_p)
    # Storey's q is at most pi0. Where nearly all genes respond, it would call those that show no sign of it too.
    q[fit.tested] = np.maximum(storey, tested_p)
    return {"p_value": p, "q_value": q, "q_bh": bh}, pi0


def _precision_note(precision: pd.Series[float], *, weighted: bool) -> str:
    remedy = "each was weighted by its precision" if weighted else "the bootstrap gave each its own"
    noisiest = listing(f"{sample} ({1 / each:.1f})" for sample, each in precision.nsmallest(3).items())
    return f"Samples differ in noise, so {remedy}. The noisiest, in times the median variance: {noisiest}."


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
    if summary["pi0"] < 0.25 and summary["n_significant"]:
        weakest = result["p_value"].values[result["q_value"].values < SIGNIFICANT_Q].max()
        lines.append(
            f"Most genes are estimated to respond, so the count takes in genes up to p = {weakest:.2g}. "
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

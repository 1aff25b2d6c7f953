"""EDGE's ranking without its bootstrap, as a baseline that uses no known genes."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.numeric.arrays import Doubles
from kgica_dask.reading.samples import SheetSource
from kgica_dask.timecourse.design import choose_design
from kgica_dask.timecourse.kernels.nested import compare_models
from kgica_dask.timecourse.sheet import describe_samples, read_sheet, usable_samples


def score_edge(
    values: xr.DataArray, sheet: SheetSource, time: str, group: str | None = None, individual: str | None = None
) -> tuple[Doubles, pd.DataFrame]:
    """Each gene's change over time within groups, and each sample's time and group.

    It is EDGE's statistic as published, without weights. The bootstrap would not change the order.
    """
    described = describe_samples(read_sheet(sheet, values["sample"].values), time, group, individual)
    samples, _ = usable_samples(described)
    matrix = np.asarray(values.sel(sample=samples.index.to_numpy()), np.float64)
    fit = compare_models(matrix, *choose_design(matrix, samples, between=False).basis())
    return fit.comparable, described[["time", "group"]]

"""What the samples' annotations add to a ranking: a time course's baseline, and what the known genes follow."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.expression.design.annotations import parse_annotation
from kgica_dask.expression.design.follows import Follows, Variation
from kgica_dask.expression.design.model import Design
from kgica_dask.expression.prepare import Expression
from kgica_dask.numeric.arrays import Reals
from kgica_dask.ranking.settings import RankRequest
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.wording import logger

log = logger(__name__)

MOST_COLOURS = 9


class TimeCourse(NamedTuple):
    change: Reals | None
    """Each row's EDGE statistic; None if the samples are no time course."""
    samples: xr.Dataset
    notes: list[str]


def read_time_course(prepared: Expression, design: Design, request: RankRequest) -> TimeCourse:
    """A column called time is tried unasked, and then its faults don't stop the run."""
    asked = request.method == "edge" or request.time or request.group or request.individual
    if asked and design.annotations.columns.empty:
        raise InputError("The edge baseline, --time, --group and --individual need a sample sheet: add --samples.")
    if not asked and "time" not in map(str.casefold, design.annotations.columns):
        return TimeCourse(None, xr.Dataset(), [])
    from kgica_dask.timecourse.baseline import score_edge

    sheet = design.annotations.reset_index(allow_duplicates=True)
    try:
        change, times = score_edge(prepared.values, sheet, request.time or "time", request.group, request.individual)
    except InputError as error:
        if asked:
            raise
        note = f"The edge baseline was left out. {error}"
        log.info("%s", note)
        return TimeCourse(None, xr.Dataset(), [note])
    samples = VARIABLES.dataset(sample_time=times["time"].to_numpy(), sample_group=times["group"].to_numpy(object))
    return TimeCourse(change, samples, [])


def design_steps(prepared: Expression, design: Design) -> list[str]:
    """What was done to the values, for a paper's methods."""
    steps = list(prepared.steps)
    if design.adjusted:
        beside = ", fitted beside the contrast" if design.contrast else ""
        steps.append(f"The effects of {listing(design.adjusted, 20)} were subtracted by least squares{beside}.")
    if design.contrast:
        weights = ", with precision weights for counts [law2014]" if prepared.scale == "counts" else ""
        steps.append(f"Each gene was tested ({design.contrast.label}) by a moderated t test [smyth2004]{weights}.")
    return steps


def describe_follows(adjusted: Expression, design: Design, result: xr.Dataset) -> tuple[Follows, xr.Dataset]:
    """What the known genes follow; and as variables, what each part follows and the groups for plots to show."""
    rows = np.flatnonzero(result["known"].values)
    # Without annotations, a lazy matrix need not be read again.
    values = np.zeros((len(rows), 0)) if design.annotations.columns.empty else adjusted.rows(rows)
    variation = Variation.of(values, design)
    whole = variation.follows(slice(None))
    described = xr.Dataset()
    if "part" in result and whole.shares:
        part_of_row = result["part"].values[rows]
        own = [variation.follows(np.flatnonzero(part_of_row == number)) for number in result["part_number"].values]
        described.update(VARIABLES.dataset(part_follows=[" and ".join(each.followed[:3]) for each in own]))
    shown = design.contrast.column if design.contrast else next(iter(whole.followed), None)
    if shown is not None and "sample_group" not in result:
        annotation = parse_annotation(shown, design.annotations[shown])
        if len(annotation.levels) <= MOST_COLOURS:
            described.update(
                VARIABLES.dataset(sample_group=np.array([*annotation.levels, ""], object)[annotation.codes])
            )
    return whole, described

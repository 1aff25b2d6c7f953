"""Every gene's profile, kept with a ranking so that its report can draw any of them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.expression.design.annotations import parse_annotation
from kgica_dask.expression.design.model import Design
from kgica_dask.expression.prepare import Expression
from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.storage.variables import Variables
from kgica_dask.study.profiles import Profiles

MOST_SAMPLES = 120
"""More are summarised, as means."""
MOST_GROUPS = 40
BINS = 20

VARIABLES = Variables(
    {
        "sample_title": ("sample", "The sample's title where it has one, and otherwise its name."),
        "profile": ("gene shown", "The values as ranked, less the gene's mean: by sample, or as means of many."),
        "shown_title": ("shown", "The sample, or the samples that were averaged."),
        "shown_group": ("shown", "Their group."),
    }
)


def describe_profiles(
    adjusted: Expression, profiles: Profiles, design: Design, known: Integers, grouping: list[str]
) -> xr.Dataset:
    """`grouping` names annotations, the most telling first. The first with few enough groups is shown."""
    titles = _titles(design.annotations)
    codes, groups = _groups(design.annotations, grouping)
    if len(titles) <= MOST_SAMPLES:
        order = np.argsort(codes, kind="stable")
        centred = np.asarray(adjusted.rows(np.arange(len(profiles.x))))[:, order] - profiles.level[:, None]
        shown_titles, shown_groups = titles[order], groups[order]
    else:
        bins, shown_titles = _bins(codes, groups, profiles, known)
        centred = _means(profiles, bins)
        shown_groups = np.full(len(shown_titles), "", object)
    largest = np.finfo(np.float16).max
    profile = centred.clip(-largest, largest).astype(np.float16)
    return VARIABLES.dataset(sample_title=titles, profile=profile, shown_title=shown_titles, shown_group=shown_groups)


def _titles(annotations: pd.DataFrame) -> Any:
    names = annotations.index.to_numpy(object)
    headed = [at for at, head in enumerate(annotations.columns) if head.casefold() in ("title", "sample_title")]
    titles = annotations.iloc[:, headed[0]].to_numpy(object) if headed else names
    return np.where(titles == "", names, titles)


def _groups(annotations: pd.DataFrame, grouping: list[str]) -> tuple[Integers, Any]:
    """Each sample's group, as its place among the groups and by name."""
    for name in grouping:
        annotation = parse_annotation(name, annotations[name])
        if len(annotation.levels) <= min(MOST_GROUPS, len(annotations) / 2):
            prefix = "" if annotation.numbers is None else f"{name} "
            return annotation.codes, np.array([*(prefix + level for level in annotation.levels), ""], object)[
                annotation.codes
            ]
    return np.zeros(len(annotations), np.intp), np.full(len(annotations), "", object)


def _bins(codes: Integers, groups: Any, profiles: Profiles, known: Integers) -> tuple[Integers, Any]:
    """Each sample's bin, and the bins' titles: its group or, without groups, its place by the known genes' mean."""
    if groups.any():
        _, first, bins, sizes = np.unique(codes, return_index=True, return_inverse=True, return_counts=True)
        titles = [f"{name or 'No group'} ({size:,})" for name, size in zip(groups[first], sizes, strict=True)]
        return bins, np.array(titles, object)
    activity = profiles.over_samples(profiles.x[known].mean(axis=0))
    places = np.argsort(np.argsort(activity, kind="stable"))
    titles = [f"{100 * at // BINS} to {100 * (at + 1) // BINS}%" for at in range(BINS)]
    return places * BINS // len(places), np.array(titles, object)


def _means(profiles: Profiles, bins: Integers) -> Floats:
    """From the profiles that were ranked, so that a large matrix is not read again."""
    sizes = np.bincount(bins)
    weights = ((bins[:, None] == np.arange(len(sizes))) / sizes).astype(np.float32)
    means: Floats = profiles.x @ (weights if profiles.axes is None else profiles.axes @ weights)
    return means

"""The linear model of an experiment: a level, the contrast's column, and the terms to adjust for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.expression.design.annotations import Annotation, parse_annotation, read_annotations
from kgica_dask.expression.design.settings import DesignSettings
from kgica_dask.numeric.arrays import Doubles, Flags
from kgica_dask.reading.cells import to_number
from kgica_dask.reading.samples import SheetSource
from kgica_dask.reading.text import find_column
from kgica_dask.wording import logger

log = logger(__name__)

_KINDS = ("groups", "numeric")


@dataclass(frozen=True)
class Contrast:
    column: str
    label: str
    """What a positive log fold change means, as in 'treated against control'."""
    terms: Doubles
    """Over (sample, term). The first term's coefficient is the log fold change; the others are further groups."""
    given: Flags
    """The samples that have a value in the column. Only they are tested."""


@dataclass(frozen=True)
class Design:
    annotations: pd.DataFrame
    """Text by sample."""
    adjusted: list[str]
    nuisance: Doubles
    """Over (sample, term): centred, orthonormal terms that span the adjusted columns."""
    contrast: Contrast | None
    notes: list[str]
    """They have been logged."""

    def protected(self) -> Doubles:
        """The terms that adjusting leaves in: the contrast's, a level, and one for samples outside the contrast."""
        level = np.ones((len(self.annotations), 1))
        if self.contrast is None:
            return level
        outside = [] if self.contrast.given.all() else [~self.contrast.given]
        return np.column_stack([self.contrast.terms, level, *outside])


def read_design(values: xr.DataArray, sheet: SheetSource | None, settings: DesignSettings) -> Design:
    """Refuses an adjustment that cannot be told apart from the contrast, or that leaves nothing to analyse."""
    annotations = read_annotations(values, sheet)
    if (settings.adjust or settings.contrast) and annotations.columns.empty:
        raise InputError("The samples have no annotations for --adjust or --contrast. Give a sheet with --samples.")
    contrast = _read_contrast(annotations, settings.contrast) if settings.contrast else None
    notes = [] if contrast is None else _describe_contrast(contrast, annotations.index)
    terms = {}
    for asked in settings.adjust or ():
        annotation, as_groups = _adjusted_column(annotations, asked)
        terms[annotation.name] = _terms(annotation, as_groups)
        how = f"as {len(annotation.levels):,} groups" if as_groups else "as a straight line"
        notes.append(f"Adjusted for {annotation.name}, {how}.")
    nuisance = centred_basis(np.column_stack([np.empty((len(annotations), 0)), *terms.values()]))
    design = Design(annotations, list(terms), nuisance, contrast, notes)
    _check_estimable(design, terms)
    for note in notes:
        log.info("%s", note)
    return design


def centred_basis(terms: Doubles) -> Doubles:
    """Orthonormal columns that span the centred terms, however many of those repeat each other."""
    if not terms.size:
        return terms
    left, lengths, _ = np.linalg.svd(terms - terms.mean(axis=0), full_matrices=False)
    basis: Doubles = left[:, lengths > 1e-7]
    return basis


def _find(annotations: pd.DataFrame, name: str) -> Annotation:
    at = find_column(annotations.columns, name, "The samples' annotation")
    return parse_annotation(annotations.columns[at], annotations.iloc[:, at])


def _read_contrast(annotations: pd.DataFrame, asked: str) -> Contrast:
    # Headings and groups may hold colons themselves, as GEO's 'tissue:ch1' does.
    heads = [head for head in annotations.columns if f"{asked.casefold()}:".startswith(f"{head.casefold()}:")]
    name = asked[: max(map(len, heads))] if heads else asked.partition(":")[0]
    annotation, groups = _find(annotations, name), asked[len(name) + 1 :]
    if len(annotation.levels) < 2:
        raise InputError(f"Every sample has the same '{annotation.name}', so there is nothing to contrast.")
    if groups:
        first, reference = _two_levels(annotation, groups)
        others = [level for level in range(len(annotation.levels)) if level not in (first, reference)]
        label = f"{annotation.levels[first]} against {annotation.levels[reference]}"
        label = label if annotation.numbers is None else f"{annotation.name} {label}"
        return Contrast(annotation.name, label, annotation.indicators()[:, [first, *others]], annotation.given)
    if annotation.numbers is None:
        example = f"{annotation.name}:{annotation.levels[1]},{annotation.levels[0]}"
        raise InputError(
            f"Say which groups of '{annotation.name}' to compare, the reference last, as in --contrast '{example}'. "
            f"It has: {listing(annotation.levels, 20)}."
        )
    slope = np.nan_to_num(annotation.numbers - np.nanmean(annotation.numbers))
    return Contrast(annotation.name, f"per unit of {annotation.name}", slope[:, None], annotation.given)


def _two_levels(annotation: Annotation, groups: str) -> tuple[int, int]:
    """A group's name may hold commas too, so each one is tried as the divider."""
    for at in (at for at, character in enumerate(groups) if character == ","):
        first, reference = _level(annotation, groups[:at]), _level(annotation, groups[at + 1 :])
        if first is not None and reference is not None and first != reference:
            return first, reference
    raise InputError(
        f"'{groups}' does not name two groups of '{annotation.name}'. It has: {listing(annotation.levels, 20)}."
    )


def _level(annotation: Annotation, name: str) -> int | None:
    name = name.strip()
    if name in annotation.levels:
        return annotation.levels.index(name)
    if annotation.numbers is not None:
        found = np.unique(annotation.codes[annotation.numbers == to_number(name, ".")]).tolist()
    else:
        found = [at for at, level in enumerate(annotation.levels) if level.casefold() == name.casefold()]
    return found[0] if len(found) == 1 else None


def _describe_contrast(contrast: Contrast, samples: pd.Index) -> list[str]:
    notes = [f"Fold changes are {contrast.label}, in log2 units."]
    if not contrast.given.all():
        notes.append(f"Left out of the contrast, with no '{contrast.column}': {listing(samples[~contrast.given])}.")
    return notes


def _adjusted_column(annotations: pd.DataFrame, asked: str) -> tuple[Annotation, bool]:
    """The column, and whether it is taken as groups."""
    name, _, kind = asked.rpartition(":")
    if kind not in _KINDS or not name:
        name, kind = asked, ""
    annotation = _find(annotations, name)
    if not annotation.given.all():
        blank = annotations.index[~annotation.given]
        raise InputError(f"There is no '{annotation.name}' for {listing(blank)}. Fill it in, or use --drop-samples.")
    if kind == "numeric" and annotation.numbers is None:
        raise InputError(f"'{annotation.name}' is not numeric. It has: {listing(annotation.levels)}.")
    return annotation, kind == "groups" or (not kind and _are_codes(annotation))


def _are_codes(annotation: Annotation) -> bool:
    """Batches and donors are often numbered. Unlike ages, their numbers count up from 0 or 1, or all repeat."""
    if annotation.numbers is None:
        return True
    numbers, counts = np.unique(annotation.numbers, return_counts=True)
    if np.any(numbers != np.rint(numbers)) or counts.max() == 1:
        return False
    counts_up = numbers[0] in (0, 1) and np.all(np.diff(numbers) == 1)
    all_repeat = np.mean(counts > 1) >= 0.8 and (len(numbers) <= 12 or counts.max() <= 2 * np.median(counts) <= 12)
    return bool(counts_up or all_repeat)


def _terms(annotation: Annotation, as_groups: bool) -> Doubles:
    if as_groups or annotation.numbers is None:
        return annotation.indicators()
    return (annotation.numbers / (annotation.numbers.std() or 1))[:, None]


def _check_estimable(design: Design, terms: dict[str, Doubles]) -> None:
    contrast, n_samples = design.contrast, len(design.annotations)
    if terms and n_samples - 1 - design.nuisance.shape[1] < 1:
        raise InputError(
            f"Adjusting for {listing(terms)} leaves no variation: nearly every sample is a group of its own. "
            "Leave a column out of --adjust."
        )
    if contrast is None:
        return
    if _is_confounded(contrast, design.nuisance):
        alone = [name for name, own in terms.items() if _is_confounded(contrast, own)]
        raise InputError(
            f"The contrast ({contrast.column}, {contrast.label}) cannot be told apart from {listing(alone or terms)}: "
            "adjusting would remove it too. Leave that out of --adjust or, if its numbers are amounts, add ':numeric'."
        )
    model = np.column_stack([contrast.terms, design.nuisance])[contrast.given]
    if len(model) - 1 - centred_basis(model).shape[1] < 1:
        raise InputError("The contrast cannot be tested: no replicates are left to measure noise with.")


def _is_confounded(contrast: Contrast, nuisance: Doubles) -> bool:
    others = centred_basis(np.column_stack([contrast.terms[:, 1:], nuisance])[contrast.given])
    term = contrast.terms[contrast.given, 0]
    term = term - term.mean()
    return bool(np.linalg.norm(term - others @ (others.T @ term)) < 1e-6 * np.linalg.norm(term))

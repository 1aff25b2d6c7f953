"""Fitting a diagnostic gene panel, and measuring it on samples that it never saw."""

from typing import Any

import numpy as np
import xarray as xr
from msgspec.structs import replace

from kgica_dask.analysis import Analysis, describe
from kgica_dask.diagnosis import validation
from kgica_dask.diagnosis.candidates import known_and_candidates
from kgica_dask.diagnosis.cohort import Cohort, read_cohort
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.patients import patients_by_class
from kgica_dask.diagnosis.peers import cross_validate_peers
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.diagnosis.results import Outcome, assemble, with_second_cohort
from kgica_dask.diagnosis.second_cohort import read_second_cohort, with_shared_genes
from kgica_dask.diagnosis.settings import FitRequest
from kgica_dask.diagnosis.tables import fit_files, fit_headline
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Arrays, Flags, Integers
from kgica_dask.numeric.random import batches
from kgica_dask.wording import logger

log = logger(__name__)

BATCH_CELLS = 100_000_000
"""Matrix cells times permutations in one task."""


@keywords_of(FitRequest)
def fit_diagnosis(request: FitRequest) -> xr.Dataset:
    """Choose a small gene panel and each class's pattern on it, with nested accuracy and a permutation test.

    The labels may also be a Series or a DataFrame.

    Returns
    -------
    xarray.Dataset
        The panel and its validation. `predict_diagnosis` takes it as a model. The attribute `summary` has the
        headline figures, with those of a second cohort under `validation` and those of a panel from all genes under
        `unrestricted`.

    Examples
    --------
    >>> model = fit_diagnosis(tumours, labels, repeats=1, permutations=0)
    >>> model.attrs["summary"]["accuracy"] > 0.8
    True

    Fit on half of the samples, and check the panel on the others:

    >>> first, second = tumours.iloc[:, ::2], tumours.iloc[:, 1::2]
    >>> model = fit_diagnosis(first, labels, validate=second, validate_labels=labels, repeats=1, permutations=0)
    >>> model.attrs["summary"]["validation"]["cohort_shifted"]
    False
    """
    return ANALYSIS.run(request)


def fit(request: FitRequest) -> xr.Dataset:
    cohort, second = read_cohort(request), None
    if request.validate is not None:
        second = read_second_cohort(request.validate, request, cohort.classes)
        cohort = with_shared_genes(cohort, second)
    listed = cohort.listed_genes()
    width = len(cohort.genes) if listed is None else min(len(listed) + request.n_candidates, len(cohort.genes))
    if width < 2:
        raise InputError("A panel needs at least two genes, and the list gives one.")
    recipe = _recipe(cohort, request, width)
    arrays = validation.cohort_arrays(cohort.stored, cohort.labels, cohort.patients, recipe)

    graph = Graph(request.execution)
    models = max(1, min(request.models, width // recipe.max_genes))
    tasks = _tasks(graph, arrays, recipe, request, models, listed)
    notes: list[str] = []
    if listed is None:
        tasks["paper"] = _paper_task(graph, cohort, arrays, recipe, notes)
    outcome = Outcome(**graph.compute(tasks, "Validating the panel"))
    notes.insert(0, _describe_scale(outcome.panels[0].preprocessing))
    if recipe.folds < min(request.folds, int(cohort.patients.max()) + 1):
        notes.append(f"Used {recipe.folds} folds, so that each has every class and its labels can be shuffled.")
    for note in notes:
        log.info("%s", note)

    result = assemble(cohort, recipe, outcome)
    if second is not None:
        result = with_second_cohort(result, cohort, second)
    return describe(result, summary=result.attrs["summary"], notes=cohort.notes + notes + result.attrs["notes"])


def _recipe(cohort: Cohort, request: FitRequest, width: int) -> Recipe:
    """`width` is how many genes a panel can choose from."""
    steps = Preprocessing.default(logged=cohort.logged, relative=request.relative, genes=len(cohort.genes))
    smallest_class = int(patients_by_class(cohort.labels, cohort.patients).min())
    recipe = Recipe(
        preprocessing=steps,
        classes=len(cohort.classes),
        max_genes=min(request.max_genes, width),
        target=request.target_accuracy,
        folds=min(request.folds, smallest_class) if request.n_candidates else request.folds,
        seed=request.seed,
        min_level=request.min_level,
        splits=request.splits,
    )
    if request.protocol == "paper":
        return _paper_recipe(recipe)
    if cohort.listed is not None and steps.relative:
        return replace(recipe, absolute=Preprocessing.default(logged=cohort.logged, relative=False, genes=width))
    return recipe


def _tasks(
    graph: Graph, arrays: Arrays, recipe: Recipe, request: FitRequest, models: int, listed: Integers | None
) -> dict[str, Any]:
    """The nodes of an Outcome."""
    shared, repeats = graph.share(arrays), range(request.n_repeats)

    def pools(training_sets: Flags) -> list[Any]:
        if listed is None or not request.n_candidates:
            return [] if listed is None else [{"genes": listed}]
        ranking = (listed, request.n_candidates, request.seed)
        return [graph.task(known_and_candidates, shared, ~each, *ranking, save=True) for each in training_sets]

    folds = [validation.repeat_folds(arrays, recipe, repeat) for repeat in repeats]
    by_fold = [pools(each != np.unique(each)[:, None]) for each in folds]
    final = pools(np.ones((1, len(arrays["labels"])), bool))
    batch = max(1, min(100, BATCH_CELLS // arrays["values"].size))
    tasks: dict[str, Any] = {
        "panels": graph.task(validation.fit_panels, shared, recipe, models, final),
        "pools": final,
        "repeats": [
            graph.task(validation.cross_validate, shared, recipe, at, models, by_fold[at], save=True) for at in repeats
        ],
        "peers": [graph.task(cross_validate_peers, shared, recipe, at, save=True) for at in repeats if request.peers],
        "left_out": [
            graph.task(validation.leave_out, shared, recipe, part.start, part.stop, by_fold[0], save=True)
            for part in batches(int(arrays["patients"].max()) + 1, 10 * batch)
        ],
        "permuted": [
            graph.task(validation.permute, shared, recipe, part.start, part.stop, by_fold[0], save=True)
            for part in batches(request.permutations, max(batch, request.permutations // 200))
        ],
    }
    if listed is not None:
        free = replace(recipe, absolute=None)
        tasks["unrestricted_panels"] = graph.task(validation.fit_panels, shared, free, 1)
        tasks["unrestricted"] = [
            graph.task(validation.cross_validate, shared, free, at, 1, save=True) for at in repeats
        ]
    return tasks


def _paper_recipe(recipe: Recipe) -> Recipe:
    return replace(recipe, paper=True, preprocessing=Preprocessing.paper(logged=recipe.preprocessing.logged))


def _paper_task(graph: Graph, cohort: Cohort, arrays: Arrays, recipe: Recipe, notes: list[str]) -> Any:
    """The node of the paper's own figures. Where its protocol cannot run, `notes` gains the reason instead."""
    paper = _paper_recipe(recipe)
    if not recipe.paper:
        arrays = validation.cohort_arrays(cohort.stored, cohort.labels, cohort.patients, paper)
    passing = len(arrays["core"])
    if passing >= min(5 * recipe.max_genes, len(cohort.genes)):
        return graph.task(validation.paper_protocol, graph.share(arrays), paper)
    obstacle = (
        f"The protocol of Zhang et al. (2005) cannot run: too few genes ({passing}) are measured in every sample, at "
        f"an unlogged level of {recipe.min_level:g} or more."
    )
    if recipe.paper:
        raise InputError(f"{obstacle} Use the default protocol, which also takes ratios and missing cells.")
    notes.append(obstacle)
    return None


def _describe_scale(preprocessing: Preprocessing) -> str:
    kind = "logged, and left so" if preprocessing.logged else "unlogged, and logged sample by sample"
    reach = "doesn't depend on" if preprocessing.relative else "depends on"
    return f"The values are taken as {kind} (see --scale). A diagnosis {reach} the sample's overall level."


ANALYSIS = Analysis("diagnose", FitRequest, fit, fit_files, fit_headline)

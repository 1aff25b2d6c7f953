"""Fitting a diagnostic gene panel, and measuring it on samples that it never saw."""

import logging
from typing import Any

import msgspec
import xarray as xr

from kgica_dask.diagnosis import validation
from kgica_dask.diagnosis.cohort import Cohort, read_cohort
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.peers import cross_validate_peers
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.diagnosis.results import Outcome, assemble
from kgica_dask.diagnosis.settings import FitSettings
from kgica_dask.diagnosis.tables import fit_files, fit_headline
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Execution, Graph
from kgica_dask.genes.identifiers import IdMapSource
from kgica_dask.numeric.arrays import Arrays
from kgica_dask.numeric.random import batches
from kgica_dask.reading.expression import ExpressionSource
from kgica_dask.storage.results import Analysis, describe

log = logging.getLogger(__name__)

BATCH_CELLS = 100_000_000
"""Matrix cells times permutations in one task."""


def fit_diagnosis(
    expression: ExpressionSource,
    labels: Any,
    *,
    id_map: IdMapSource | None = None,
    execution: Execution | None = None,
    **options: Any,
) -> xr.Dataset:
    """Choose a small gene panel and each class's pattern on it, with nested accuracy and a permutation test.

    `labels` is a file, Series or DataFrame, joined to the samples by name. For `options`, see FitSettings. The result
    can be given to `predict_diagnosis`.
    """
    settings = FitSettings.parse(options)
    cohort = read_cohort(expression, labels, id_map, settings)
    recipe, paper_recipe = _recipe(cohort, settings, settings.protocol == "paper"), _recipe(cohort, settings, True)
    notes = [_describe_scale(recipe.preprocessing)]
    arrays = validation.cohort_arrays(cohort.stored, cohort.labels, cohort.patients, recipe)
    paper = (
        arrays
        if recipe.paper
        else validation.cohort_arrays(cohort.stored, cohort.labels, cohort.patients, paper_recipe)
    )
    if obstacle := _paper_obstacle(paper, paper_recipe):
        if recipe.paper:
            raise InputError(f"{obstacle} Use the default protocol, which also takes ratios and missing cells.")
        notes.append(obstacle)
    for note in notes:
        log.info("%s", note)

    graph = Graph(execution)
    shared = graph.share(arrays)
    models = max(1, min(settings.models, len(cohort.genes) // recipe.max_genes))
    repeats = range(settings.repeats)
    batch = max(1, min(100, BATCH_CELLS // cohort.stored.size))
    tasks = {
        "panels": graph.task(validation.fit_panels, shared, recipe, models),
        "repeats": [graph.task(validation.cross_validate, shared, recipe, at, models, save=True) for at in repeats],
        "peers": [graph.task(cross_validate_peers, shared, recipe, at, save=True) for at in repeats if settings.peers],
        "left_out": [
            graph.task(validation.leave_out, shared, recipe, part.start, part.stop, save=True)
            for part in batches(int(cohort.patients.max()) + 1, 10 * batch)
        ],
        "permuted": [
            graph.task(validation.permute, shared, recipe, part.start, part.stop, save=True)
            for part in batches(settings.permutations, max(batch, settings.permutations // 200))
        ],
        "paper": None if obstacle else graph.task(validation.paper_protocol, graph.share(paper), paper_recipe),
    }
    outcome = Outcome(**graph.compute(tasks, "Validating the panel"))
    result, summary = assemble(cohort, arrays["values"], recipe, outcome)
    inputs = {"expression": expression, "labels": labels, "id_map": id_map}
    return describe(result, "diagnose", summary=summary, settings=settings, inputs=inputs, notes=cohort.notes + notes)


def _recipe(cohort: Cohort, settings: FitSettings, paper: bool) -> Recipe:
    genes = len(cohort.genes)
    recipe = Recipe(
        preprocessing=Preprocessing.default(logged=cohort.logged, relative=settings.relative, genes=genes),
        classes=len(cohort.classes),
        max_genes=min(settings.max_genes, genes),
        target=settings.target_accuracy or (0.9 if paper else 1.0),
        folds=settings.folds,
        seed=settings.seed,
        min_level=settings.min_level,
        splits=settings.splits,
    )
    if paper:
        return msgspec.structs.replace(recipe, paper=True, preprocessing=Preprocessing.paper(logged=cohort.logged))
    return recipe


def _paper_obstacle(cohort: Arrays, recipe: Recipe) -> str | None:
    passing = len(cohort["core"])
    if passing >= min(5 * recipe.max_genes, cohort["values"].shape[1]):
        return None
    return (
        f"The paper's protocol cannot run: too few genes ({passing}) are measured in every sample, at an unlogged "
        f"level of {recipe.min_level:g} or more."
    )


def _describe_scale(preprocessing: Preprocessing) -> str:
    kind = "logged, and left so" if preprocessing.logged else "unlogged, and logged sample by sample"
    reach = "doesn't depend on" if preprocessing.relative else "depends on"
    return f"The values are taken as {kind} (see --scale). A diagnosis {reach} the sample's overall level."


ANALYSIS = Analysis("diagnose", fit_diagnosis, FitSettings, fit_files, fit_headline)

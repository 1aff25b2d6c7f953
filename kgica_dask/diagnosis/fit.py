"""Fitting a diagnostic gene panel, and measuring it on samples that it never saw."""

import msgspec
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.diagnosis import validation
from kgica_dask.diagnosis.cohort import Cohort, read_cohort
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.peers import cross_validate_peers
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.diagnosis.results import Outcome, assemble
from kgica_dask.diagnosis.settings import FitRequest
from kgica_dask.diagnosis.tables import fit_files, fit_headline
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Arrays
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
        The panel and its validation. `predict_diagnosis` takes it as a model.

    Examples
    --------
    >>> model = fit_diagnosis(tumours, labels, repeats=1, permutations=0)
    >>> model.attrs["summary"]["accuracy"] > 0.8
    True
    """
    return ANALYSIS.run(request)


def fit(request: FitRequest) -> xr.Dataset:
    cohort = read_cohort(request)
    recipe, paper_recipe = _recipe(cohort, request, request.protocol == "paper"), _recipe(cohort, request, True)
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

    graph = Graph(request.execution)
    shared = graph.share(arrays)
    models = max(1, min(request.models, len(cohort.genes) // recipe.max_genes))
    repeats = range(request.repeats)
    batch = max(1, min(100, BATCH_CELLS // cohort.stored.size))
    tasks = {
        "panels": graph.task(validation.fit_panels, shared, recipe, models),
        "repeats": [graph.task(validation.cross_validate, shared, recipe, at, models, save=True) for at in repeats],
        "peers": [graph.task(cross_validate_peers, shared, recipe, at, save=True) for at in repeats if request.peers],
        "left_out": [
            graph.task(validation.leave_out, shared, recipe, part.start, part.stop, save=True)
            for part in batches(int(cohort.patients.max()) + 1, 10 * batch)
        ],
        "permuted": [
            graph.task(validation.permute, shared, recipe, part.start, part.stop, save=True)
            for part in batches(request.permutations, max(batch, request.permutations // 200))
        ],
        "paper": None if obstacle else graph.task(validation.paper_protocol, graph.share(paper), paper_recipe),
    }
    outcome = Outcome(**graph.compute(tasks, "Validating the panel"))
    result, summary = assemble(cohort, arrays["values"], recipe, outcome)
    return describe(result, summary=summary, notes=cohort.notes + notes)


def _recipe(cohort: Cohort, settings: FitRequest, paper: bool) -> Recipe:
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


ANALYSIS = Analysis("diagnose", FitRequest, fit, fit_files, fit_headline)

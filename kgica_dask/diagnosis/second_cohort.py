"""The cohort of `--validate`. A fit learns from it which genes it measures, and nothing else."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from kgica_dask.diagnosis.agreement import class_numbers
from kgica_dask.diagnosis.cohort import Cohort, read_whole
from kgica_dask.diagnosis.labels import Labels
from kgica_dask.diagnosis.model import Model
from kgica_dask.diagnosis.predict import NewCohort, diagnose_cohort
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.diagnosis.settings import FitRequest
from kgica_dask.errors import InputError, listing
from kgica_dask.expression.individuals import lookalikes, sample_distances
from kgica_dask.expression.source import ExpressionSource
from kgica_dask.genes.identifiers import index_genes
from kgica_dask.numeric.arrays import Integers
from kgica_dask.reading.settings import ReadSettings


@dataclass(frozen=True)
class SecondCohort:
    samples: NewCohort
    truth: Integers | None

    def diagnose(self, model: Model) -> xr.Dataset:
        return diagnose_cohort(model, self.samples, self.truth)


def read_second_cohort(source: ExpressionSource, request: FitRequest, classes: list[str]) -> SecondCohort:
    """It is read like the first, but for the options that name the first one's samples or parts."""
    settings = ReadSettings(**{name: getattr(request, name) for name in ReadSettings.keywords()})
    settings = replace(settings, keep_samples=None, drop_samples=None, sheet=None)
    matrix = read_whole(source, settings, request.id_map)
    samples = NewCohort(matrix, index_genes(matrix, request.id_map), request.validate_scale, "--validate-scale")
    if request.validate_labels is None:
        return SecondCohort(samples, None)
    described = Labels(request.validate_labels, matrix, source)
    given = described.read(described.named_column or request.label_column)
    return SecondCohort(samples, class_numbers(given, classes, request.class_map))


def with_shared_genes(cohort: Cohort, second: SecondCohort) -> Cohort:
    has_values = second.samples.matrix.notnull().any("sample").values
    is_shared = np.array([has_values[rows].any() for rows in second.samples.rows(list(cohort.genes))])
    if is_shared.sum() < 2:
        raise InputError(
            f"The cohorts share {is_shared.sum()} genes. The first has ids like {listing(cohort.genes[:3])}, and the "
            f"second like {listing(second.samples.index.ids[:3])}. For ids of two kinds, give --id-map."
        )
    note = f"Kept the {is_shared.sum():,} of {len(is_shared):,} genes that the second cohort measures too."
    notes = [*cohort.notes, *(f"Second cohort: {each}" for each in second.samples.matrix.attrs["notes"]), note]
    return replace(cohort, stored=cohort.stored[:, is_shared], genes=cohort.genes[is_shared], notes=notes)


def seen_in_training(cohort: Cohort, second: SecondCohort) -> list[str]:
    """The second cohort's samples whose values mark them as copies or relatives of a training sample."""
    genes, first = len(cohort.genes), len(cohort.samples)
    logged = cohort.logged if second.samples.scale == "auto" else second.samples.scale == "log"
    parts = [
        (cohort.stored, cohort.logged),
        (second.samples.stored(list(cohort.genes), cohort.zero_is_missing), logged),
    ]
    values = [Preprocessing.default(logged=each, relative=True, genes=genes).apply(stored) for stored, each in parts]
    distances = sample_distances(np.concatenate(values).T)
    groups = lookalikes(distances, genes, np.arange(len(distances)))
    return list(second.samples.matrix["sample"].values[np.isin(groups[first:], groups[:first])])

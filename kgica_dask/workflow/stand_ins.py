"""For a dry run: inputs that have the right genes, in place of results that are yet to be computed."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.compendium.entry import make_entry
from kgica_dask.compendium.index import open_index
from kgica_dask.compendium.listing import list_studies
from kgica_dask.compendium.settings import StudySettings
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import counting
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.storage.variables import gene_names

_SAMPLES = 24


class Studies(NamedTuple):
    """Several studies that have been read and checked."""

    genes: list[str]
    shapes: list[tuple[int, int]]
    tasks: Counter[str]
    """Those that decompose them."""
    faults: list[str]


def check_studies(source: Any, request: Any) -> Studies:
    genes: set[str] = set()
    shapes, faults = [], []
    tasks: Counter[str] = Counter()
    for study in list_studies(source, request):
        try:
            with counting() as counted:
                make_entry(study)
            matrix, id_map = study.inputs["expression"], study.inputs.get("id_map")
            values = prepare_expression(matrix, study.settings, id_map=id_map).values
        except InputError as error:
            faults.append(f"The study {study.name} cannot be used. {error.args[0]}")
            continue
        tasks += counted
        genes.update(gene_names(values))
        shapes.append((values.sizes["gene"], values.sizes["sample"]))
    return Studies(sorted(genes), shapes, tasks, faults)


def indexed_studies(url: str, id_map: Any) -> Studies:
    index = open_index(url, id_map=id_map)
    shapes = [(about["sizes"]["row"], about["n_samples"]) for about in index.merged.data.attrs["studies"]]
    return Studies(list(index.genes), shapes, Counter(), [])


def on_joined_genes(request: Any, genes: list[str]) -> Any:
    """The request, on one matrix of noise with the genes of all the studies."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(8, 1, (len(genes), _SAMPLES)), genes).add_prefix("S")
    defaults = {name: keyword.default for name, keyword in StudySettings.keywords().items()}
    return replace(request, expression=noise, samples=None, **defaults)


def ranking_of(request: Any) -> xr.Dataset:
    """The genes that a ranking would hold, in their own order and all on its shortlist."""
    prepared = prepare_expression(request.expression, request, id_map=request.id_map)
    order = np.arange(prepared.values.sizes["gene"])
    known = np.isin(order, prepared.match_genes(request.known).rows)
    variables = {
        "method_score": (("ranker", "gene"), -order[None]),
        "known": ("gene", known),
        "shortlisted": ("gene", order < len(order) // 2),
    }
    labels = {name: each for name, each in prepared.values.coords.items() if each.dims == ("gene",)}
    return xr.Dataset(variables, {"ranker": ["order"], **labels}, {"summary": {"method": "order"}})

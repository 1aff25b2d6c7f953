"""The genes that a panel may use: a fixed list, or known genes and the candidates that training samples suggest."""

from dataclasses import replace

import numpy as np
import xarray as xr

from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression
from kgica_dask.genes.identifiers import GeneIndex
from kgica_dask.numeric.arrays import Arrays, Flags, Integers
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.study import Study

RESTARTS = 3
"""Fewer than a ranking's own default, because every training set is ranked."""


def known_and_candidates(cohort: Arrays, held: Flags, known: Integers, count: int, seed: int) -> Arrays:
    """The known genes, then the best `count` others by the consensus ranking of the samples not `held`.

    No label plays a part, so shuffled labels can use the same genes.
    """
    values = xr.DataArray(cohort["values"][~held].T, dims=("gene", "sample"))
    genes, samples = values.shape
    settings = DecompositionSettings(seed=seed, restarts=RESTARTS)
    settings = replace(settings, components=min(int(settings.components), samples - 1))
    graph = Graph()
    study = Study(Expression(values, np.arange(genes), GeneIndex([]), "log", []), settings, graph)
    scores = graph.compute(study.scorer, "Ranking").score(Pools.of([known])).targets[0]
    ranked = np.argsort(-scores, kind="stable")
    return {"genes": np.concatenate([known, ranked[~np.isin(ranked, known)][:count]])}

"""What the ranking methods draw on: a matrix's profiles and decompositions, as nodes of one graph."""

from functools import cached_property

import numpy as np
from dask.delayed import Delayed

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression
from kgica_dask.numeric.arrays import Arrays
from kgica_dask.study.decomposition import Fit, decompose
from kgica_dask.study.profiles import make_profiles, unit_length
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.stability import choose_components, stability_by_components
from kgica_dask.wording import logger

log = logger(__name__)


class Study:
    """Nothing here depends on a gene list, so one study serves any number of pools."""

    def __init__(self, expression: Expression, settings: DecompositionSettings, graph: Graph) -> None:
        self.expression, self.settings, self.graph = expression, settings, graph
        self.profiles = make_profiles(expression.values, settings.max_dimensions, settings.seed, graph)
        if not self.profiles.x.any():
            raise InputError("No gene varies over the samples, so there is nothing to rank by.")
        if self.profiles.axes is not None:
            kept = np.square(self.profiles.x).sum(dtype=float) / self.profiles.variance.sum(dtype=float)
            n_dimensions, n_samples = self.profiles.axes.shape
            self._note(
                f"Reduced {n_samples:,} samples to {n_dimensions} principal components, "
                f"which hold {kept / n_samples:.0%} of the variance (see --max-dimensions)."
            )
        self.x = graph.share(self.profiles.x)
        self.unit = graph.task(unit_length, self.x)
        self.fits: dict[tuple[int, int], Delayed] = {}
        """The decompositions asked for so far, by restart and cluster count."""
        self.details: Arrays = {}

    def fit(self, restart: int, n_clusters: int) -> Delayed:
        """The node of one decomposition."""
        if (restart, n_clusters) not in self.fits:
            points = self.unit if self.settings.cluster_by == "correlation" else None
            self.fits[restart, n_clusters] = self.graph.task(
                decompose, self.x, n_clusters, self.components, self.settings.seed, restart, points, save=True
            )
        return self.fits[restart, n_clusters]

    @cached_property
    def components(self) -> int:
        asked, n_samples = self.settings.components, self.expression.values.sizes["sample"]
        # Centring each gene takes one dimension away.
        most = min(n_samples - 1, self.profiles.x.shape[1])
        if asked == "auto":
            curve = stability_by_components(self.graph, self.x, most, self.settings.restarts, self.settings.seed)
            self.details["component_stability"] = curve
            self._note(f"Chose {choose_components(curve)} components by their stability over restarts.")
            return choose_components(curve)
        if asked > most:
            limit = f"{n_samples} samples allow" if most == n_samples - 1 else "--max-dimensions allows"
            raise InputError(
                f"Too many components: {asked} asked for, but {limit} at most {most}. Use --components {most}."
            )
        return asked

    def convergence(self) -> Delayed:
        """A node with the rank, iterations and convergence of every decomposition that was asked for."""
        places = sorted(self.fits)
        return self.graph.task(_convergence, places, [self.fits[place] for place in places])

    def _note(self, note: str) -> None:
        log.info("%s", note)
        self.expression.notes.append(note)


def _convergence(places: list[tuple[int, int]], fits: list[Fit]) -> Arrays:
    """One record for each cluster of each decomposition."""
    if not fits:
        return {}
    sizes = [n_clusters for _, n_clusters in places]
    return {
        "fit_restart": np.repeat([restart for restart, _ in places], sizes),
        "fit_n_clusters": np.repeat(sizes, sizes),
        "fit_genes": np.concatenate([np.bincount(fit["labels"], minlength=len(fit["rank"])) for fit in fits]),
        "fit_kmeans_converged": np.repeat([fit["kmeans_converged"] for fit in fits], sizes),
        **{f"fit_{name}": np.concatenate([fit[name] for fit in fits]) for name in ("rank", "iterations", "converged")},
    }

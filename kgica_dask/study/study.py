"""What the ranking methods draw on: a matrix's profiles and decompositions, as nodes of one graph."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression
from kgica_dask.numeric.arrays import Floats, Reals
from kgica_dask.storage.variables import Variables
from kgica_dask.study.affinity import affinity, smooth_features
from kgica_dask.study.decomposition import Fit, decompose
from kgica_dask.study.few_genes import WithPlainView
from kgica_dask.study.profiles import make_profiles, unit_length
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.source import Scorer
from kgica_dask.study.stability import choose_components, stability_by_components
from kgica_dask.study.traits import own_traits
from kgica_dask.wording import logger

log = logger(__name__)

VARIABLES = Variables(
    {
        "component_stability": ("components", "Index of the least stable mode with 1, 2, ... components."),
        "fit_restart": ("fit", "Restart of the decomposition that this cluster's ICA fit belongs to."),
        "fit_n_clusters": ("fit", "Cluster count of that decomposition."),
        "fit_kmeans_converged": ("fit", "Whether that decomposition's k-means converged."),
        "fit_genes": ("fit", "Genes in the cluster."),
        "fit_rank": ("fit", "Components fitted: as many as asked for, or the cluster's rank."),
        "fit_iterations": ("fit", "FastICA iterations."),
        "fit_converged": ("fit", "Whether FastICA converged."),
    }
)


class Study:
    """A Source. Nothing here depends on a gene list, so one study serves any number of pools."""

    def __init__(
        self, expression: Expression, settings: DecompositionSettings, graph: Graph, adjusted: int = 0
    ) -> None:
        """`adjusted` counts the terms that were taken out of the values."""
        self.expression = expression
        self.settings = settings
        self.graph = graph
        self.seed = settings.seed
        self.groups = expression.groups
        self.profiles = make_profiles(expression.values, settings.max_dimensions, settings.seed, graph)
        _check_profiles(self.profiles.x)
        # Centring each gene takes one dimension away.
        self._most_components = min(expression.values.sizes["sample"] - 1, self.profiles.x.shape[1])
        self.freedom = min(expression.values.sizes["sample"] - 1 - adjusted, self.profiles.x.shape[1])
        self.x = graph.share(self.profiles.x)
        self.axes = None if self.profiles.axes is None else graph.share(self.profiles.axes)
        self.unit = graph.task(unit_length, self.x)
        self._fits: dict[tuple[int, int], Delayed] = {}
        self._stability: Floats | None = None
        if settings.components == "auto":
            self._stability = stability_by_components(graph, self.x, self.freedom, settings.restarts, self.seed)
        self.notes = self._notes()
        """What was decided here, in sentences. They have been logged."""
        for note in self.notes:
            log.info("%s", note)

    @property
    def components(self) -> int:
        """Too many is an error only for a method that decomposes."""
        if self._stability is not None:
            return choose_components(self._stability)
        asked, most = int(self.settings.components), self._most_components
        if asked > most:
            n_samples = self.expression.values.sizes["sample"]
            limit = f"{n_samples} samples allow" if most == n_samples - 1 else "--max-dimensions allows"
            raise InputError(
                f"Too many components: {asked} asked for, but {limit} at most {most}. Use --components {most}."
            )
        return asked

    @cached_property
    def traits(self) -> dict[str, Reals]:
        usual: dict[str, Reals] = {"expression level": self.profiles.level, "variance": self.profiles.variance}
        further = own_traits(self.expression, self.graph)
        return usual | {f"{name} (as given)" if name in usual else name: values for name, values in further.items()}

    @cached_property
    def smooth(self) -> Delayed:
        """The node of a dict whose `features` are the affinity without its neighbours, as (row, feature)."""
        counts = self.settings.cluster_counts
        fits = [[self.fit(restart, count) for count in counts] for restart in range(self.settings.restarts)]
        return smooth_features(self.graph, self.x, fits, self.seed)

    @cached_property
    def scorer(self) -> Delayed:
        """The node of the study's Scorer."""
        return self.graph.task(_with_plain_view, affinity(self.graph, self.x, self.groups, self.smooth), self.x)

    def fit(self, restart: int, n_clusters: int) -> Delayed:
        """The node of one decomposition."""
        if (restart, n_clusters) not in self._fits:
            points = self.unit if self.settings.cluster_by == "correlation" else None
            self._fits[restart, n_clusters] = self.graph.task(
                decompose, self.x, n_clusters, self.components, self.seed, restart, points, save=True
            )
        return self._fits[restart, n_clusters]

    def convergence(self, counts: Sequence[int]) -> Delayed:
        """The node of a Dataset that says how the decompositions with these cluster counts went."""
        restarts = range(self.settings.restarts)
        fits = [[self.fit(restart, count) for count in counts] for restart in restarts]
        return self.graph.task(_convergence, fits, self._stability)

    def _notes(self) -> list[str]:
        notes = []
        if self.profiles.axes is not None:
            n_dimensions, n_samples = self.profiles.axes.shape
            total = self.profiles.variance.sum(dtype=float) * n_samples
            kept = np.square(self.profiles.x).sum(dtype=float) / total
            notes.append(
                f"Reduced {n_samples:,} samples to {n_dimensions} principal components, "
                f"which hold {kept:.0%} of the variance (see --max-dimensions)."
            )
        if self._stability is not None:
            notes.append(f"Chose {self.components} components by their stability over restarts.")
        return notes


def _with_plain_view(base: Scorer, x: Floats) -> Scorer:
    return WithPlainView.of(base, x)


def _check_profiles(x: Floats) -> None:
    if not x.any():
        raise InputError("No gene varies over the samples, so there is nothing to rank by.")
    # The margin covers the rounding of genes that differ only in level.
    if np.ptp(x, axis=0).max() <= 1e-4 * np.abs(x[0]).max():
        raise InputError("All genes are alike: they have the same profile, so there is nothing to rank by.")


def _convergence(by_restart: list[list[Fit]], stability: Floats | None) -> xr.Dataset:
    """One record for each cluster of each decomposition."""
    fits = [fit for fits in by_restart for fit in fits]
    if not fits:
        return xr.Dataset()
    restarts = [restart for restart, fits in enumerate(by_restart) for _ in fits]
    sizes = [len(fit["rank"]) for fit in fits]
    records = VARIABLES.dataset(
        fit_restart=np.repeat(restarts, sizes),
        fit_n_clusters=np.repeat(sizes, sizes),
        fit_genes=np.concatenate([np.bincount(fit["labels"], minlength=len(fit["rank"])) for fit in fits]),
        fit_kmeans_converged=np.repeat([fit["kmeans_converged"] for fit in fits], sizes),
        fit_rank=np.concatenate([fit["rank"] for fit in fits]),
        fit_iterations=np.concatenate([fit["iterations"] for fit in fits]),
        fit_converged=np.concatenate([fit["converged"] for fit in fits]),
    )
    return records if stability is None else records.merge(VARIABLES.dataset(component_stability=stability))

"""The stable modes as a scikit-learn transformer."""

import warnings
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.modes.description import members
from kgica_dask.modes.selection import stable_modes
from kgica_dask.modes.settings import ModeSettings
from kgica_dask.numeric.arrays import Reals
from kgica_dask.study.profiles import make_profiles

_KINDS = [np.float64, np.float32]


class MultiscaleICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Projects samples on the stable modes of `find_modes`. X holds log values with samples in rows, and may hold NaN.

    Parameters
    ----------
    n_components : int, default 20
        The most modes to keep. There are fewer if fewer are stable and clearer than noise, but at least one.
    cluster_components : int, default 5
        Independent components per cluster of genes.
    max_clusters : int, default 10
        Every cluster count from 1 to this is tried.
    restarts : int, default 5
        Random starts of k-means and ICA, over which a mode must recur.
    genes_per_restart : int, default 4000
        Each restart decomposes a sample of this many genes.
    max_dimensions : int, default 200
        More samples than this are reduced to as many principal components.
    random_state : int, RandomState or None, default 0
        Root of every random stream. A number is the `seed` of `find_modes`.

    Attributes
    ----------
    components_ : ndarray
        The loadings over (mode, gene), each with mean 0 and variance 1.
    members_ : ndarray
        Over (mode, gene): whether the loading stands out.
    stability_ : ndarray
        Each mode's mean correlation with the closest mode of each other restart.
    mean_ : ndarray
        Each gene's mean over the training samples.
    n_components_ : int
        The number of modes.

    Examples
    --------
    >>> ica = MultiscaleICA(n_components=2, random_state=1).fit(expression.T[:10])
    >>> ica.transform(expression.T[10:]).shape
    (2, 2)
    """

    def __init__(
        self,
        n_components: int = 20,
        *,
        cluster_components: int = 5,
        max_clusters: int = 10,
        restarts: int = 5,
        genes_per_restart: int = 4000,
        max_dimensions: int = 200,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.cluster_components = cluster_components
        self.max_clusters = max_clusters
        self.restarts = restarts
        self.genes_per_restart = genes_per_restart
        self.max_dimensions = max_dimensions
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """`y` is ignored."""
        settings, graph = self._settings(), Graph()
        least = {"ensure_min_samples": 2, "ensure_min_features": 2}
        values = validate_data(self, X, dtype=_KINDS, ensure_all_finite="allow-nan", **least)
        by_gene = xr.DataArray(np.ascontiguousarray(values.T, np.float32))
        profiles = make_profiles(by_gene, settings.max_dimensions, settings.seed, graph)
        if not np.ptp(profiles.x, axis=0).any():
            raise InputError("All genes have the same profile, so there are no modes.")

        components = min(int(settings.components), len(values) - 1)
        # The next step of a pipeline could not do without a column.
        node = stable_modes(graph, graph.share(profiles.x), settings, components, at_least_one=True)
        found = graph.compute(node, "Finding modes")
        loading, stability = found["loading"], found["stability"]
        if not found["passed"]:
            warnings.warn("No mode is both stable and clearer than noise. The most stable is kept.", stacklevel=2)
        self.components_, self.stability_, self.members_ = loading, stability, members(loading)
        self.mean_, self.n_components_ = profiles.level, len(loading)
        return self

    def transform(self, X: ArrayLike) -> Reals:
        """Each sample's activities, from that sample alone. A missing value counts as its gene's mean."""
        check_is_fitted(self)
        values = validate_data(self, X, dtype=_KINDS, ensure_all_finite="allow-nan", reset=False)
        activities: Reals = np.nan_to_num(values - self.mean_, copy=False) @ self.components_.T / values.shape[1]
        return activities

    @property
    def _n_features_out(self) -> int:
        """The hook that ClassNamePrefixFeaturesOutMixin documents."""
        return self.n_components_

    def _settings(self) -> ModeSettings:
        given = self.get_params()
        state = given.pop("random_state")
        given["seed"] = state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31 - 1)
        given["max_modes"], given["components"] = given.pop("n_components"), given.pop("cluster_components")
        if given["components"] == "auto":
            raise InputError("cluster_components must be a number.")
        return ModeSettings.parse(given)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

"""The default rule as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from kgica_dask.diagnosis.metrics import class_margins
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.preprocessing import Preprocessing
from kgica_dask.diagnosis.settings import FitSettings
from kgica_dask.diagnosis.validation import cohort_arrays, fit_panels
from kgica_dask.errors import InputError
from kgica_dask.expression.scale import decide_scale
from kgica_dask.numeric.arrays import Doubles


class DiagnosticPatternClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Calls the class whose pattern on a small gene panel is nearest. X has samples in rows, and may hold NaN.

    Parameters
    ----------
    max_genes : int, default 10
        The largest panel.
    target_accuracy : float or None, default None
        The panel stops growing at this balanced accuracy in an inner cross-validation. By default it stops at 1, once
        it has as many genes as there are clear markers.
    scale : str, default 'auto'
        What the values are, as in `fit_diagnosis`. All but 'log' are logged.
    relative : bool, default True
        Judge a sample's panel genes against each other, so that its scale doesn't matter.
    folds : int, default 10
        Folds of the inner cross-validation.
    seed : int, default 0
        Root of the folds' random stream.
    random_state : int, RandomState or None, default None
        scikit-learn's name for the seed, which its tools set. If given, it takes the place of `seed`.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    genes_ : ndarray
        The panel's columns of X, in order of choice.
    patterns_ : ndarray
        Each class's level of those genes.

    Examples
    --------
    >>> classifier = DiagnosticPatternClassifier(max_genes=6, random_state=1).fit(tumours.T, labels)
    >>> len(classifier.genes_) <= 6
    True
    >>> classifier.score(tumours.T, labels) > 0.8
    True
    """

    def __init__(
        self,
        max_genes: int = 10,
        *,
        target_accuracy: float | None = None,
        scale: str = "auto",
        relative: bool = True,
        folds: int = 10,
        seed: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.max_genes = max_genes
        self.target_accuracy = target_accuracy
        self.scale = scale
        self.relative = relative
        self.folds = folds
        self.seed = seed
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Samples with one value of `groups` stay together while the panel's size is chosen."""
        settings = self._settings()
        stored, targets = validate_data(self, X, y, ensure_all_finite="allow-nan")
        check_classification_targets(targets)
        check_consistent_length(stored, groups)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The labels hold one class only. Diagnosis needs at least two.")
        patients = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        logged = (decide_scale(stored.T) if settings.scale == "auto" else settings.scale) == "log"
        recipe = Recipe(
            preprocessing=Preprocessing.default(logged=logged, relative=settings.relative, genes=stored.shape[1]),
            classes=len(self.classes_),
            max_genes=settings.max_genes,
            target=settings.target_accuracy,
            folds=settings.folds,
            seed=settings.seed,
        )
        (self.panel_,) = fit_panels(cohort_arrays(stored, labels, patients, recipe), recipe, 1)
        self.genes_, self.patterns_ = self.panel_.genes, self.panel_.patterns
        return self

    def distances(self, X: ArrayLike) -> Doubles:
        """From each sample to each class's pattern."""
        check_is_fitted(self)
        stored = validate_data(self, X, ensure_all_finite="allow-nan", reset=False)
        return self.panel_.measure(stored[:, self.genes_])

    def decision_function(self, X: ArrayLike) -> Doubles:
        """How much nearer each class is than any other; with two classes, the second's alone."""
        margins = class_margins(self.distances(X))
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        nearest = self.distances(X).argmin(1)
        called: NDArray[Any] = self.classes_[nearest]
        return called

    def _settings(self) -> FitSettings:
        given = self.get_params()
        state = given.pop("random_state")
        if state is not None:
            given["seed"] = state.randint(2**31 - 1) if isinstance(state, np.random.RandomState) else state
        return FitSettings.parse(given)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

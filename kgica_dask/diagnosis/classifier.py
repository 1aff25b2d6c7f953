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

    The parameters are those of `fit_diagnosis`. After `fit`, `genes_` holds the panel's columns in order of choice,
    and `patterns_` each class's level of them.
    """

    def __init__(
        self,
        max_genes: int = 10,
        *,
        target_accuracy: float = 1.0,
        scale: str = "auto",
        relative: bool = True,
        folds: int = 10,
        seed: int = 0,
    ) -> None:
        self.max_genes = max_genes
        self.target_accuracy = target_accuracy
        self.scale = scale
        self.relative = relative
        self.folds = folds
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Samples with one value of `groups` stay together while the panel's size is chosen."""
        settings = FitSettings.parse(self.get_params())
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
            target=settings.target_accuracy or 1.0,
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
        return self.panel_.measure(stored[:, self.genes_])[1]

    def decision_function(self, X: ArrayLike) -> Doubles:
        """How much nearer each class is than any other; with two classes, the second's alone."""
        margins = class_margins(self.distances(X))
        return margins[:, 1] if len(self.classes_) == 2 else margins

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        nearest = self.distances(X).argmin(1)
        called: NDArray[Any] = self.classes_[nearest]
        return called

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

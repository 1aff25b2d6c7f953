"""Measures of a classifier. Distances are over (..., sample, class), and the nearest class is called."""

import numpy as np

from kgica_dask.numeric.arrays import Doubles, Integers
from kgica_dask.numeric.percentiles import percentiles

Z = 1.959964
"""Intervals are at 95%."""


def class_margins(distances: Doubles) -> Doubles:
    """How much nearer each class is than the nearest of the others."""
    distances = np.minimum(distances, 1e30)
    ordered = np.sort(distances, axis=-1)
    nearest, second = ordered[..., :1], ordered[..., 1:2]
    return np.where(distances == nearest, second, nearest) - distances


def true_margins(distances: Doubles, labels: Integers) -> Doubles:
    """Positive where the sample is called right."""
    return class_margins(distances)[..., np.arange(len(labels)), labels]


def balanced_accuracy(called: Integers, labels: Integers) -> float:
    """The mean sensitivity of the classes that have samples."""
    counts = np.bincount(labels)
    return float(np.mean((called == labels) @ (1 / counts[labels])) / np.count_nonzero(counts))


def confusion(called: Integers, labels: Integers, classes: int) -> Doubles:
    """Counts over (true class, called class), averaged over any repeats."""
    counts = np.bincount((labels * classes + called).ravel(), minlength=classes**2)
    return counts.reshape(classes, classes) * len(labels) / called.size


def sensitivity_and_specificity(counts: Doubles) -> tuple[Doubles, Doubles]:
    """Of each class against the rest, from a confusion matrix."""
    right, members, calls = np.diag(counts), counts.sum(1), counts.sum(0)
    return right / members, 1 - (calls - right) / (counts.sum() - members)


def auc(distances: Doubles, labels: Integers) -> float:
    """Each class against the rest, averaged over classes and repeats."""
    areas = [
        percentiles(margins[labels == k, k], margins[labels != k, k]).mean()
        for margins in class_margins(distances).reshape(-1, *distances.shape[-2:])
        for k in np.unique(labels)
    ]
    return float(np.mean(areas))


def wilson_interval(share: float, trials: float) -> tuple[float, float]:
    """Repeats reuse the same patients, so the trials are patients, not predictions."""
    z2 = Z**2
    centre, spread = trials * share + z2 / 2, np.sqrt(z2 * (trials * share * (1 - share) + z2 / 4))
    return max(float((centre - spread) / (trials + z2)), 0.0), min(float((centre + spread) / (trials + z2)), 1.0)


def balanced_trials(class_sizes: Integers) -> float:
    """A mean over classes is as precise as this many trials in classes of equal size."""
    return float(len(class_sizes) ** 2 / np.sum(1 / class_sizes))


def auc_interval(area: float, class_sizes: Integers) -> tuple[float, float]:
    """Newcombe's score interval (2006, method 5), which keeps a width at an AUC of 1.

    With more than two classes, the variance is the mean of each class's against the rest.
    """
    areas, total = np.linspace(0, 1, 10_001), class_sizes.sum()
    overlap = (1 - areas) / (2 - areas) + areas / (1 + areas)
    per_pair = np.mean(1 / (class_sizes * (total - class_sizes)))
    variance = areas * (1 - areas) * (1 + (total / 2 - 1) * overlap) * per_pair
    inside = [area, *areas[(areas - area) ** 2 <= Z**2 * variance]]
    return float(min(inside)), float(max(inside))

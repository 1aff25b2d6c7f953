"""Two standard classifiers, given the same values, folds and number of genes."""

import numpy as np

from kgica_dask.diagnosis.kernels.markers import class_moments
from kgica_dask.diagnosis.panel import Recipe
from kgica_dask.diagnosis.validation import repeat_folds
from kgica_dask.numeric.arrays import Arrays, Doubles, Floats, Integers

PEERS = ("shrunken centroids", "F-test and linear SVM")


def cross_validate_peers(cohort: Arrays, recipe: Recipe, repeat: int) -> Arrays:
    """Held-out distances over (peer, sample, class). A missing cell counts as the gene's training mean."""
    values, labels, folds = cohort["values"], cohort["labels"], repeat_folds(cohort, recipe, repeat)
    distances = np.full((len(PEERS), len(labels), recipe.classes), np.inf)
    for fold in range(folds.max() + 1):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        classes = np.unique(labels[train])
        moments = class_moments(values, labels, train, recipe.classes)[classes].astype(np.float64)
        counts, sums, squares = moments.transpose(1, 0, 2)
        centre = sums.sum(0) / np.maximum(counts.sum(0), 1)
        gaps = (sums - counts * centre) / np.maximum(counts, 1)
        within = np.maximum((squares - sums**2 / np.maximum(counts, 1)).sum(0), 0)
        noise = np.sqrt(within / np.maximum(counts.sum(0) - len(classes), 1))
        sizes, place = np.bincount(labels[train])[classes], np.ix_(test, classes)
        if len(classes) > 1:
            distances[0][place] = _shrunken_centroids(values[test], centre, gaps, noise, sizes, recipe.max_genes)
            f_scores = (counts * gaps**2).sum(0) / (noise**2 + 1e-4 * np.mean(noise**2) + 1e-30)
            genes = np.argpartition(-f_scores, recipe.max_genes - 1)[: recipe.max_genes]
            distances[1][place] = _svm(np.nan_to_num(values[:, genes] - centre[genes]), labels, train, test)
    return {"distances": distances}


def _shrunken_centroids(
    test: Floats, centre: Doubles, gaps: Doubles, noise: Doubles, sizes: Integers, size: int
) -> Doubles:
    """Tibshirani et al. (2002) with equal priors, shrunk until `size` genes are left."""
    noise = noise + np.median(noise) + 1e-12
    errors = np.sqrt(1 / sizes - 1 / sizes.sum())[:, None]
    scores = gaps / (errors * noise)
    strength = np.append(np.abs(scores).max(0), 0)
    order = np.argpartition(-strength, size)
    genes = order[:size][order[:size] < len(noise)]
    centroids = errors * np.sign(scores[:, genes]) * np.maximum(np.abs(scores[:, genes]) - strength[order[size]], 0)
    standard = np.nan_to_num((test[:, genes] - centre[genes]) / noise[genes])
    distances: Doubles = ((standard[:, None] - centroids) ** 2).sum(2)
    return distances


def _svm(centred: Doubles, labels: Integers, train: Integers, test: Integers) -> Doubles:
    from sklearn.svm import SVC

    standard = centred / (centred[train].std(0) + 1e-12)
    scores: Doubles = SVC(kernel="linear").fit(standard[train], labels[train]).decision_function(standard[test])
    return np.stack([scores, -scores], axis=1) if scores.ndim == 1 else -scores

"""Both diagnosis procedures as one would script them with NumPy, scikit-learn's FastICA and joblib.

They are the speed baseline and the tests' oracle. Matrices are (sample, gene), unlogged and complete.
"""

from itertools import combinations

import numpy as np
from joblib import Parallel, delayed
from sklearn.decomposition import FastICA
from sklearn.model_selection import StratifiedKFold

SIZES = (2, 4, 6, 8, 10)
FLOOR = 1 / 8
OWN_VARIANCE, OWN_CORRELATION = 0.625, 0.75


def unmixing(values):
    """Weights over samples of their one independent component, with a positive sign."""
    ica = FastICA(1, whiten="unit-variance", whiten_solver="eigh", random_state=0).fit(values.T)
    return ica.components_[0] * np.sign(ica.components_[0].sum())


def default_values(raw):
    quartiles = np.array([np.quantile(sample[sample > 0], 0.75) for sample in raw])
    return np.log2(np.maximum(raw, 0) / quartiles[:, None] + FLOOR).astype(np.float32)


def default_panel(values, labels):
    """Ten genes in order of choice, with their patterns and covariance, and the number of clear markers."""
    groups = [values[labels == k] for k in np.unique(labels)]
    degrees = len(labels) - len(groups)
    means = np.array([group.mean(0) for group in groups])
    variance = sum(group.var(0) * len(group) for group in groups) / degrees
    typical = variance[variance > 1e-4].mean()

    def noise(variance, levels):
        background = (1 + (levels - np.log2(FLOOR)) * np.log(4) / 32) ** -32 / np.log(2) ** 2
        return OWN_VARIANCE * variance + (1 - OWN_VARIANCE) * typical + background.mean(0)

    sizes, centre = np.bincount(labels)[:, None], means.mean(0)
    errors = (1 - 2 / len(groups)) / sizes + np.sum(1 / sizes) / len(groups) ** 2
    clear = (means - centre) ** 2 > 16 * errors * (OWN_VARIANCE * variance + (1 - OWN_VARIANCE) * typical)
    markers = np.sum(clear[: 1 if len(groups) == 2 else None] & (centre > centre.mean()))

    spread = np.sqrt(noise(variance, means))
    scores, end = (means - means.mean(0)) / spread, 50 // len(groups)
    ends = [np.argpartition(sign * row, end)[:end] for row in scores for sign in (1, -1)]
    genes = np.unique(np.concatenate([*ends, np.argpartition(spread, 5)[:5]]))
    patterns = np.array([np.average(group[:, genes], 0, unmixing(group)) for group in groups], float)
    residuals = values[:, genes] - patterns[labels]
    covariance = residuals.T @ residuals / degrees
    diagonal = noise(np.diag(covariance), patterns)
    covariance *= OWN_VARIANCE * OWN_CORRELATION
    np.fill_diagonal(covariance, diagonal)

    slope = (1 - FLOOR / 2**patterns).mean(0)
    rest = covariance + 1e4 * typical * np.outer(slope, slope)
    gaps = np.array([a - b for a, b in combinations(patterns, 2)])
    separation, chosen = np.zeros((len(gaps), 1)), []
    while len(chosen) < SIZES[-1]:
        gain = gaps**2 / np.maximum(np.diag(rest if chosen else covariance), 1e-9)
        overlap = ((1 + (separation + gain) / 64) ** -8).sum(0)
        overlap[chosen] = np.inf
        chosen.append(best := overlap.argmin())
        separation += gaps[:, [best]] ** 2 / rest[best, best]
        gaps = gaps - gaps[:, [best]] * rest[best] / rest[best, best]
        rest = rest - np.outer(rest[best], rest[best]) / rest[best, best]
    return genes[chosen], patterns[:, chosen], covariance[np.ix_(chosen, chosen)], markers


def default_distances(panel, values, size):
    intensity = np.maximum(2.0 ** values[:, panel[0][:size]] - FLOOR, 0)
    precision, distances = np.linalg.inv(panel[2][:size, :size]), []
    for pattern in panel[1][:, :size]:
        slope = 1 - FLOOR / 2**pattern
        level = intensity @ (slope / 2**pattern) / (slope @ slope) + 1e-12
        residuals = np.log2(intensity / level[:, None] + FLOOR) - pattern
        squares = (residuals @ precision * residuals).sum(1)
        distances.append(squares - (residuals @ precision @ slope) ** 2 / (slope @ precision @ slope))
    return np.sqrt(np.maximum(distances, 0).T / (size - 1))


def default_calls(values, labels, folds):
    """Held-out calls. Like the product, it reuses inner fits and stops once no smaller panel can be perfect."""
    called, panels, count = np.empty_like(labels), {}, folds.max() + 1

    def without(*held):
        if (key := frozenset(held)) not in panels:
            panels[key] = default_panel(values[~np.isin(folds, held)], labels[~np.isin(folds, held)])
        return panels[key]

    for fold in range(count):
        sizes = [size for size in SIZES[:-1] if size >= without(fold)[3]]
        for inner in np.roll(np.arange(count), -(fold ^ 1)):
            if sizes and inner != fold:
                test, panel = folds == inner, without(fold, inner)
                sizes = [
                    n for n in sizes if (default_distances(panel, values[test], n).argmin(1) == labels[test]).all()
                ]
        called[folds == fold] = default_distances(without(fold), values[folds == fold], min([*sizes, 10])).argmin(1)
    return called


def paper_values(raw):
    return np.log2(np.maximum(raw, 1)).astype(np.float32)


def paper_components(values, labels):
    return np.array([unmixing(values[labels == k]) @ values[labels == k] for k in (0, 1)])


def nearest(values, patterns):
    return ((values[:, None] - patterns) ** 2).sum(2).argmin(1)


def paper_search(values, labels, halves):
    """Genes, patterns and whether they passed, for two classes. `halves` are masks of the training halves."""
    kept = np.flatnonzero(values.min(0) >= 1)
    values, tried = values[:, kept], []
    for half in halves:
        components = paper_components(values[half], labels[half])
        order = np.argsort(components[0] / components[1])
        pairs = np.column_stack([order[::-1][:5], order[:5]]).ravel()
        test = values[~half][:, pairs]
        accuracy = [np.mean(nearest(test[:, :n], components[:, pairs[:n]]) == labels[~half]) for n in SIZES]
        step = np.minimum(accuracy, 0.9).argmax()
        genes = pairs[: SIZES[step]]
        tried.append((accuracy[step], kept[genes], components[:, genes]))
        if accuracy[step] >= 0.9:
            right = [
                nearest(values[[out]][:, genes], paper_components(values[rest], labels[rest])[:, genes]) == labels[out]
                for out, rest in enumerate(~np.eye(len(labels), dtype=bool))
            ]
            if np.mean(right) >= 0.9:
                return *tried[-1][1:], True
    return *max(tried, key=lambda each: each[0])[1:], False


def stratified_folds(labels, count, seed):
    folds = np.empty_like(labels)
    for fold, (_, test) in enumerate(StratifiedKFold(count, shuffle=True, random_state=seed).split(labels, labels)):
        folds[test] = fold
    return folds


def shuffled_accuracy(values, labels, seed, paper):
    labels = np.random.default_rng(seed).permutation(labels)
    folds = stratified_folds(labels, 10, seed)
    if not paper:
        return np.mean(default_calls(values, labels, folds) == labels)
    halves = np.array([stratified_folds(labels, 2, 10 * seed + split) == 0 for split in range(10)])
    paper_search(values, labels, halves)  # For the paper's own control.
    right = 0
    for test in folds == np.arange(10)[:, None]:
        genes, patterns, _ = paper_search(values[~test], labels[~test], halves[:, ~test])
        right += np.sum(nearest(values[test][:, genes], patterns) == labels[test])
    return right / len(labels)


def permutation_test(raw, labels, permutations, paper):
    values = paper_values(raw) if paper else default_values(raw)
    return Parallel(-1)(delayed(shuffled_accuracy)(values, labels, seed, paper) for seed in range(permutations))

"""Dividing and shuffling samples, with each patient's samples kept together."""

import numpy as np

from kgica_dask.numeric.arrays import Integers


def assign_folds(labels: Integers, patients: Integers, folds: int, rng: np.random.Generator) -> Integers:
    """Deal patients to folds class by class. A patient with samples of several classes counts as the rarest."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels]
    strata = np.full(patients.max() + 1, len(labels))
    np.minimum.at(strata, patients, rarity)
    dealt = np.empty_like(strata)
    dealt[np.lexsort((rng.random(len(strata)), strata))] = np.arange(len(strata)) % folds
    return dealt[patients]


def shuffle_labels(
    labels: Integers, patients: Integers, rng: np.random.Generator, within: Integers | None = None
) -> Integers:
    """Patients with one class exchange it among themselves; a patient with several has them shuffled within.

    Given each sample's fold as `within`, patients exchange only with those of their own fold.
    """
    own, fold_of = np.empty(patients.max() + 1, np.int64), np.zeros(patients.max() + 1, np.int64)
    own[patients] = labels
    fold_of[patients] = 0 if within is None else within
    mixed = np.bincount(patients, labels != own[patients]) > 0
    for fold in range(fold_of.max() + 1):
        exchanging = ~mixed & (fold_of == fold)
        own[exchanging] = rng.permutation(own[exchanging])
    inside = np.empty_like(labels)
    inside[np.argsort(patients, kind="stable")] = labels[np.lexsort((rng.random(len(labels)), patients))]
    return np.where(mixed[patients], inside, own[patients])

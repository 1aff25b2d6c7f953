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


def shuffle_labels(labels: Integers, patients: Integers, rng: np.random.Generator) -> Integers:
    """Patients with one class exchange it among themselves; a patient with several has them shuffled within."""
    own = np.empty(patients.max() + 1, np.int64)
    own[patients] = labels
    mixed = np.bincount(patients, labels != own[patients]) > 0
    own[~mixed] = rng.permutation(own[~mixed])
    within = np.empty_like(labels)
    within[np.argsort(patients, kind="stable")] = labels[np.lexsort((rng.random(len(labels)), patients))]
    return np.where(mixed[patients], within, own[patients])

"""How the calls on a new cohort agree with its labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kgica_dask.diagnosis import metrics
from kgica_dask.errors import InputError, listing
from kgica_dask.numeric.arrays import Doubles, Integers

ClassMap = Sequence[str] | Mapping[str, str] | None

FIGURES = (
    "n_correct",
    "accuracy",
    "accuracy_interval",
    "balanced_accuracy",
    "balanced_accuracy_interval",
    "auc",
    "auc_interval",
    "wrong",
)


def class_numbers(given: pd.Series[str], classes: list[str], class_map: ClassMap) -> Integers:
    """Each label's place among the model's classes. `class_map` is a mapping, or texts such as 'cancer=tumour'."""
    if isinstance(class_map, Mapping):
        class_map = [f"{label}={name}" for label, name in class_map.items()]
    renamed = dict(_pair(text, classes) for text in class_map or ())
    names = [_spelt_as(classes, renamed.get(_spelt_as(list(renamed), label), label)) for label in given]
    if strange := sorted(set(names) - set(classes)):
        raise InputError(
            f"The labels {listing(strange)} are not the model's classes: {listing(classes, 20)}. Say which is which, "
            f"as in --class-map '{strange[0]}={classes[0]}'."
        )
    return np.array([classes.index(name) for name in names])


def agreement(distances: Doubles, called: Integers, truth: Integers, samples: Sequence[str]) -> dict[str, Any]:
    """The FIGURES. A sample without a call counts as wrong, and as a toss-up in the AUC."""
    sizes = np.unique(truth, return_counts=True)[1]
    accuracy, balanced = float(np.mean(called == truth)), metrics.balanced_accuracy(called, truth)
    auc = metrics.auc(np.nan_to_num(distances, nan=0, posinf=np.inf), truth) if len(sizes) > 1 else None
    return {
        "n_correct": np.sum(called == truth),
        "accuracy": accuracy,
        "accuracy_interval": metrics.wilson_interval(accuracy, len(truth)),
        "balanced_accuracy": balanced,
        "balanced_accuracy_interval": metrics.wilson_interval(balanced, metrics.balanced_trials(sizes)),
        "auc": auc,
        "auc_interval": None if auc is None else metrics.auc_interval(auc, sizes),
        "wrong": [samples[at] for at in np.flatnonzero(called != truth).tolist()],
    }


def _pair(text: str, classes: list[str]) -> tuple[str, str]:
    """A name may hold an equals sign, so each is tried."""
    for at, character in enumerate(text):
        if character == "=" and (name := _spelt_as(classes, text[at + 1 :].strip())) in classes:
            return text[:at].strip(), name
    raise InputError(
        f"--class-map '{text}' must be a label, then '=', then one of the model's classes: {listing(classes, 20)}."
    )


def _spelt_as(names: list[str], label: str) -> str:
    """Tumor is the class tumor, but the genotypes Aa and AA are two."""
    alike = [name for name in names if name.casefold() == label.casefold()]
    return alike[0] if len(alike) == 1 and len(label) > 2 else label

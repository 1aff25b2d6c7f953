"""Labelled tissue samples with planted marker genes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgica_dask.numeric.random import stream


@dataclass(frozen=True)
class Tumours:
    expression: pd.DataFrame
    """Raw intensities, with genes in rows."""
    labels: "pd.Series[str]"  # noqa: UP037
    markers: list[str]


def simulate_tumours(
    classes: Mapping[str, int] | None = None,
    *,
    genes: int = 2000,
    markers: int = 12,
    effect: float = 1.0,
    seed: int = 0,
    cohort: int = 0,
) -> Tumours:
    """Each class is `effect` log2 units up in its share of the markers.

    Genes differ in level and noise and share a few programmes that have nothing to do with class. Samples differ in
    brightness, and background noise makes some values negative. Cohorts of one seed are new samples of the same genes.
    """
    classes = classes or {"normal": 30, "tumour": 40}
    rng, sampling = stream(seed, "tumour genes"), stream(seed, "tumour samples", cohort)
    level, noise = rng.normal(7, 1.8, genes), rng.uniform(0.3, 0.7, genes)
    programmes = rng.normal(0, 0.15, (genes, 4))
    planted = rng.choice(genes, markers, replace=False)
    level[planted] = rng.normal(8.5, 0.7, markers)
    kinds = np.repeat(np.arange(len(classes)), list(classes.values()))
    logs = level[:, None] + noise[:, None] * sampling.normal(size=(genes, len(kinds)))
    logs += programmes @ sampling.normal(size=(4, len(kinds)))
    logs[planted] += effect * (np.arange(markers)[:, None] % len(classes) == kinds)
    intensities = (2**logs + sampling.normal(0, 8, logs.shape)) * 2 ** sampling.normal(0, 0.4, len(kinds))
    ids = pd.Index([f"G{gene + 1:05d}" for gene in range(genes)], name="gene")
    names = pd.Index([f"S{cohort}_{sample + 1:03d}" for sample in range(len(kinds))], name="sample")
    labels = pd.Series(np.array(list(classes))[kinds], names, name="label")
    return Tumours(pd.DataFrame(intensities.round(1), ids, names), labels, sorted(ids[planted]))


def simulate_repeats(
    samples_each: Sequence[int], *, likeness: float, genes: int = 300, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Log values of pure noise, of which a patient's samples share the part `likeness`, and their sheet.

    The sheet has each sample's `label`, which is its patient's and means nothing, and the patient as `source`.
    """
    rng = stream(seed, "repeated samples")
    patients = np.repeat(np.arange(len(samples_each)), samples_each)
    shared = rng.normal(size=(genes, len(samples_each)))[:, patients]
    own = rng.normal(size=shared.shape)
    logs = rng.normal(8, 1, (genes, 1)) + np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * own
    names = pd.Index([f"S{sample + 1:03d}" for sample in range(len(patients))], name="sample")
    ids = pd.Index([f"G{gene + 1:05d}" for gene in range(genes)], name="gene")
    sheet = {"label": np.where(patients % 2, "relapse", "remission"), "source": [f"P{each}" for each in patients]}
    return pd.DataFrame(logs, ids, names), pd.DataFrame(sheet, names)

"""Labelled tissue samples with planted marker genes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kgica_dask.numeric.random import stream


@dataclass(frozen=True)
class Tumours:
    expression: pd.DataFrame
    """Raw intensities, with genes in rows."""
    labels: "pd.Series[str]"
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

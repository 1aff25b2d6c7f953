"""A time course in which the first genes respond."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from kgica_dask.numeric.arrays import Doubles
from kgica_dask.numeric.random import stream


def simulate_timecourse(
    genes: int = 2000,
    *,
    times: Sequence[float] = (0, 2, 4, 8, 12, 24),
    groups: Sequence[str] = ("treated",),
    replicates: int = 3,
    responders: int = 0,
    individual_sd: float = 0.0,
    noise: Mapping[float, float] | None = None,
    missing: float = 0.0,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Log expression (gene, sample), and a sheet with the columns time, group and individual.

    Responders rise or fall and then recover, in the first group only. Each replicate of a group is one individual.
    `noise` multiplies the first group's noise at some times.
    """
    rng = stream(seed, "simulate timecourse")
    sheet = pd.DataFrame(
        [(f"{g}{r + 1}_{t:g}", t, g, f"{g}{r + 1}") for g, r, t in product(groups, range(replicates), times)],
        columns=["sample", "time", "group", "individual"],
    ).set_index("sample")
    individual, names = pd.factorize(sheet["individual"])
    values = rng.normal(8, 1.5, (genes, 1)) + rng.normal(0, individual_sd, (genes, len(names)))[:, individual]
    values += rng.lognormal(-1.2, 0.3, (genes, 1)) * rng.standard_normal(values.shape) * _by_time(sheet, noise)
    phase = (sheet["time"].to_numpy() - min(times)) / np.ptp(times) / rng.uniform(0.15, 0.8, (responders, 1))
    height = rng.choice([-1, 1], (responders, 1)) * rng.uniform(1, 2.5, (responders, 1))
    values[:responders] += height * phase * np.exp(1 - phase) * (sheet["group"] == groups[0]).to_numpy()
    values[rng.random(values.shape) < missing] = np.nan
    index = pd.Index([f"gene{row:05d}" for row in range(genes)], name="gene")
    return pd.DataFrame(values, index, sheet.index), sheet


def simulate_counts(
    genes: int = 2000, *, depths: Mapping[float, float] | None = None, seed: int = 0, **course: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Reads of the same course, about 50 for the median gene. `depths` scales the first group's at some times."""
    values, sheet = simulate_timecourse(genes, seed=seed, **course)
    rng = stream(seed, "simulate reads")
    means = np.exp2(values.to_numpy() + rng.normal(-2.4, 2, (genes, 1))) * _by_time(sheet, depths)
    return pd.DataFrame(rng.poisson(means), values.index, values.columns), sheet


def _by_time(sheet: pd.DataFrame, factors: Mapping[float, float] | None) -> Doubles:
    in_first_group = sheet["group"] == sheet["group"].iloc[0]
    return np.where(in_first_group, [(factors or {}).get(time, 1.0) for time in sheet["time"]], 1.0)

"""Expression data with planted modules."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from kgica_dask.numeric.random import batches, stream


@dataclass(frozen=True)
class Simulation:
    expression: xr.DataArray
    """Log values over (gene, sample)."""
    modules: list[list[str]]
    known: list[str]
    """A part of the first module."""
    hidden: list[str]
    """The rest of it: what a ranking should find."""


def simulate_expression(
    n_genes: int = 3000,
    n_samples: int = 24,
    *,
    n_modules: int = 5,
    module_size: int = 120,
    n_known: int = 40,
    signal: float = 1.0,
    seed: int = 0,
) -> Simulation:
    """Each gene has its own level and noise; those of a module also follow its pattern, at `signal` times the noise."""
    rng = stream(seed, "simulated expression")
    genes = np.array([f"G{number:05d}" for number in range(1, n_genes + 1)], object)
    modules = rng.permutation(n_genes)[: n_modules * module_size].reshape(n_modules, module_size)
    patterns = rng.standard_normal((n_modules, n_samples), np.float32)
    loadings = np.zeros((n_genes, n_modules), np.float32)
    loadings[modules, np.arange(n_modules)[:, None]] = signal * rng.uniform(0.5, 1.5, modules.shape)
    level, noise = rng.normal(8, 1.5, (n_genes, 1)), rng.lognormal(-1, 0.25, (n_genes, 1))
    values = np.empty((n_genes, n_samples), np.float32)
    for part in batches(n_genes, 1024):
        rows = slice(part.start, part.stop)
        change = rng.standard_normal((len(part), n_samples), np.float32) + loadings[rows] @ patterns
        values[rows] = level[rows] + noise[rows] * change
    samples = np.array([f"S{number:02d}" for number in range(1, n_samples + 1)], object)
    expression = xr.DataArray(values, {"gene": genes, "sample": samples}, ("gene", "sample"), "expression")
    first = list(genes[modules[0]])
    return Simulation(expression, [list(genes[module]) for module in modules], first[:n_known], first[n_known:])

"""Several studies of one organism, on different platforms, with planted modules."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from kgica_dask.numeric.arrays import Doubles, Integers
from kgica_dask.numeric.random import stream


@dataclass(frozen=True)
class SimulatedStudies:
    """The truth. Each study is made when it is asked for, so there may be any number."""

    genes: list[str]
    module_rows: Integers
    """As (module, member)."""
    loadings: Doubles
    active: dict[str, list[int]]
    """For each study, the modules that vary in it."""
    n_samples: int
    n_known: int
    coverage: float
    seed: int

    @property
    def modules(self) -> list[list[str]]:
        return [[self.genes[row] for row in rows] for rows in self.module_rows]

    @property
    def known(self) -> list[str]:
        """A part of the first module."""
        return self.modules[0][: self.n_known]

    @property
    def hidden(self) -> list[str]:
        """The rest of it: what a ranking should find."""
        return self.modules[0][self.n_known :]

    @property
    def studies(self) -> dict[str, xr.DataArray]:
        return dict(self)

    def __iter__(self) -> Iterator[tuple[str, xr.DataArray]]:
        return ((name, self._study(number, modules)) for number, (name, modules) in enumerate(self.active.items()))

    def _study(self, number: int, modules: list[int]) -> xr.DataArray:
        """Log values. The first module, where it varies, is higher in the samples whose `group` is treated."""
        rng, n_genes = stream(self.seed, "simulated study", number), len(self.genes)
        treated = np.arange(self.n_samples) % 2
        patterns = rng.standard_normal((len(self.module_rows), self.n_samples))
        patterns[0] = 0.6 * patterns[0] + 0.8 * (2 * treated - 1)
        change = rng.standard_normal((n_genes, self.n_samples))
        for module in modules:
            change[self.module_rows[module]] += np.outer(self.loadings[module], patterns[module])
        level, noise = rng.normal(8, 1.5, (n_genes, 1)), rng.lognormal(-1, 0.25, (n_genes, 1))
        measured = np.sort(rng.permutation(n_genes)[: round(self.coverage * n_genes)])
        coordinates = {
            "gene": np.array(self.genes, object)[measured],
            "sample": np.array([f"S{number + 1}.{sample + 1:02d}" for sample in range(self.n_samples)], object),
            "group": ("sample", np.array(["control", "treated"], object)[treated]),
        }
        values = (level + noise * change)[measured].astype(np.float32)
        return xr.DataArray(values, coordinates, ("gene", "sample"), "expression")


def simulate_studies(
    n_studies: int = 6,
    n_genes: int = 2000,
    n_samples: int = 16,
    *,
    n_modules: int = 5,
    module_size: int = 60,
    n_known: int = 25,
    n_relevant: int | None = None,
    signal: float = 0.6,
    coverage: float = 0.9,
    seed: int = 0,
) -> SimulatedStudies:
    """The first module varies in the first `n_relevant` studies, two thirds by default; each other one in about half.

    Its genes follow its pattern at `signal` times their noise. A study measures a random `coverage` of the genes.
    """
    rng = stream(seed, "simulated studies")
    genes = [f"G{number:05d}" for number in range(1, n_genes + 1)]
    module_rows = rng.permutation(n_genes)[: n_modules * module_size].reshape(n_modules, module_size)
    loadings = signal * rng.uniform(0.5, 1.5, module_rows.shape)
    is_active = rng.random((n_studies, n_modules)) < 0.5
    is_active[:, 0] = np.arange(n_studies) < (round(2 * n_studies / 3) if n_relevant is None else n_relevant)
    width = len(str(n_studies))
    active = {f"study{number + 1:0{width}d}": np.flatnonzero(row).tolist() for number, row in enumerate(is_active)}
    return SimulatedStudies(genes, module_rows, loadings, active, n_samples, n_known, coverage, seed)

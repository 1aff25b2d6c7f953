"""Counts of single cells, with a programme planted in some of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kgica_dask.numeric.random import batches, stream

_N_TYPES = 8
_N_DONORS = 6


@dataclass(frozen=True)
class SimulatedCells:
    counts: Any
    """A SciPy CSR matrix over (cell, gene)."""
    cells: pd.DataFrame
    """`donor`, `type`, and whether the programme is `active`."""
    genes: pd.DataFrame
    programme: list[str]


def simulate_cells(
    n_cells: int, n_genes: int, *, density: float = 0.07, n_programme: int = 50, fold: float = 3.0, seed: int = 0
) -> SimulatedCells:
    """Poisson counts at uneven depths, in eight types of cell that each raise a twentieth of the genes threefold.

    The programme's genes are drawn from the better-expressed half, and are raised `fold` times in a tenth of the
    cells, whatever their type.
    """
    from scipy.optimize import brentq
    from scipy.sparse import coo_matrix, vstack

    rng = stream(seed, "simulated cells")
    level, depth = rng.lognormal(0, 1.5, n_genes), rng.lognormal(0, 0.4, n_cells)
    raised = np.where(rng.random((_N_TYPES, n_genes)) < 0.05, 3.0, 1.0)
    programme = rng.choice(np.flatnonzero(level > np.median(level)), n_programme, replace=False)
    kind, active = rng.integers(_N_TYPES, size=n_cells), rng.random(n_cells) < 0.1
    usual = np.outer(np.quantile(depth, np.linspace(0.01, 0.99, 25)), level * raised[0])
    level *= brentq(lambda factor: np.mean(1 - np.exp(-factor * usual)) - density, 0, 100)
    rates = np.concatenate([level * raised, level * raised])
    rates[_N_TYPES:, programme] *= fold
    state = kind + _N_TYPES * active
    blocks = []
    for part in batches(n_cells, 4096):
        rows, columns = [], []
        # A gene's reads in a group of cells are drawn first, and then shared out by the cells' depths.
        for number, rate in enumerate(rates):
            if len(members := np.flatnonzero(state[part.start : part.stop] == number)):
                depths = depth[part.start + members]
                columns.append(np.repeat(np.arange(n_genes, dtype=np.int32), rng.poisson(rate * depths.sum())))
                shares = rng.multinomial(len(columns[-1]), depths / depths.sum())
                rows.append(rng.permutation(np.repeat(members.astype(np.int32), shares)))
        places = np.concatenate(rows), np.concatenate(columns)
        blocks.append(coo_matrix((np.ones(len(places[0]), np.float32), places), (len(part), n_genes)).tocsr())
    donors = [f"D{number + 1}" for number in rng.integers(_N_DONORS, size=n_cells)]
    annotations = {"donor": donors, "type": [f"T{number + 1}" for number in kind], "active": active}
    cells = pd.DataFrame(annotations, [f"cell{number}" for number in range(n_cells)])
    genes = pd.DataFrame(index=[f"G{number:05d}" for number in range(n_genes)])
    return SimulatedCells(vstack(blocks, format="csr"), cells, genes, list(genes.index[programme]))

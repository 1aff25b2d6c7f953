"""From the names of genes and probes to the rows of a motif store."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.genes.identifiers import GeneIndex
from kgica_dask.genes.spelling import find_dates
from kgica_dask.reading.id_maps import IdMapSource, read_id_maps


class PromoterFinder:
    """Tries a name among the store's ids, then among its symbols; either way through the id maps."""

    def __init__(self, store: xr.Dataset, id_map: IdMapSource | None) -> None:
        maps = read_id_maps(id_map)
        ids, symbols = store["gene"].values.tolist(), store["symbol"].values.tolist()
        self._indexes = [GeneIndex(names, maps) for names in ([ids] if ids == symbols else [ids, symbols])]

    def every(self, names: Iterable[str]) -> list[int]:
        """The rows of all genes that the names stand for."""
        return [row for genes in self._find(names) for row in genes.values()]

    def one_each(self, names: Iterable[str]) -> NDArray[np.int64]:
        """A row for each name, or -1 if it stands for no gene or for several."""
        return np.array([min(genes.values()) if len(genes) == 1 else -1 for genes in self._find(names)], np.int64)

    def _find(self, names: Iterable[str]) -> list[dict[str, int]]:
        names = list(names)
        dates = {name for name in find_dates(names) if not name.isdecimal()}
        return [{} if name in dates else self._genes(name) for name in names]

    def _genes(self, name: str) -> dict[str, int]:
        """A name's genes with their rows. A gene with several promoters always gets the same one."""
        for index in self._indexes:
            if rows := index.positions(name):
                # The last entry of a gene wins: the first row of its last id.
                return {index.labels[row]: row for row in sorted(rows, key=lambda row: (index.ids[row], -row))}
        return {}

"""From the names of genes and probes to the rows of a motif store."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.genes.identifiers import GeneIndex, IdMapSource, read_id_map


class PromoterFinder:
    """Tries a name among the store's ids, then among its symbols; either way through the id map."""

    def __init__(self, store: xr.Dataset, id_map: IdMapSource | None) -> None:
        table = None if id_map is None else read_id_map(id_map)
        ids, symbols = store["gene"].values.tolist(), store["symbol"].values.tolist()
        self._indexes = [GeneIndex(names, table) for names in ([ids] if ids == symbols else [ids, symbols])]

    def every(self, names: Iterable[str]) -> list[int]:
        """The rows of all genes that the names stand for."""
        return [row for genes in self._find(names) for row in genes.values()]

    def one_each(self, names: Iterable[str]) -> NDArray[np.int64]:
        """A row for each name, or -1 if it stands for no gene or for several."""
        return np.array([min(genes.values()) if len(genes) == 1 else -1 for genes in self._find(names)], np.int64)

    def _find(self, names: Iterable[str]) -> list[dict[str, int]]:
        """Each name's genes with their rows. A gene with several promoters always gets the same one."""
        names = list(names)
        found: dict[str, dict[str, int]] = {}
        for index in self._indexes:
            left = {name: "" for name in names if name not in found}
            first = {name: row for row, name in reversed(list(enumerate(index.ids)))}
            table = index.match(left).table
            for name, status, ids in zip(left, table["status"], table["gene"], strict=True):
                if status == "matched":
                    rows = [first[ids]] if ids in first else [first[each] for each in ids.split(", ")]
                    found[name] = {index.labels[row]: row for row in rows}
        return [found.get(name, {}) for name in names]

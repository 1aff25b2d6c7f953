"""From the names of genes and probes to the rows of a motif store."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.io.identifiers import GeneIndex, IdMapSource, read_id_map


class PromoterFinder:
    """Tries a name among the store's ids, then among its symbols; either way through the id map."""

    def __init__(self, store: xr.Dataset, id_map: IdMapSource | None) -> None:
        self._id_map = None if id_map is None else read_id_map(id_map)
        ids, symbols = store["gene"].values.tolist(), store["symbol"].values.tolist()
        self._labels = [ids] if ids == symbols else [ids, symbols]
        self._indexes: dict[int, GeneIndex] = {}

    def every(self, names: Iterable[str]) -> list[list[int]]:
        """For each name, the rows that it may mean, in order."""
        names = list(names)
        found: dict[str, list[int]] = {}
        for kind, labels in enumerate(self._labels):
            if not (left := [name for name in names if name not in found]):
                break
            if kind not in self._indexes:
                self._indexes[kind] = GeneIndex(labels, self._id_map)
            first = {label: row for row, label in reversed(list(enumerate(labels)))}
            table = self._indexes[kind].match(left).table
            for name, status, genes in zip(table["name"], table["status"], table["gene"], strict=True):
                if status == "matched":
                    found[name] = [first[genes]] if genes in first else [first[each] for each in genes.split(", ")]
        return [found.get(name, []) for name in names]

    def one_each(self, names: Iterable[str]) -> NDArray[np.int64]:
        """A row for each name, or -1. A gene's transcripts share their first; a probe of several genes has none."""
        names = list(names)
        return np.array(
            [
                rows[0] if len(rows) == 1 or (rows and "///" not in name) else -1
                for name, rows in zip(names, self.every(names), strict=True)
            ],
            np.int64,
        )

"""The measured genes, each once however many probes it has, and their names."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.genes.identifiers import IdMapSource, index_genes
from kgica_dask.numeric.arrays import Integers, Reals


class MeasuredGenes:
    def __init__(self, rows: xr.DataArray, id_map: IdMapSource | None = None) -> None:
        """`rows` is a coordinate `gene`, with `symbol` if there is one."""
        self._index = index_genes(rows, id_map)
        self.gene_of_row, self.names = pd.factorize(np.array(self._index.labels, object), sort=True)
        # Nearly all names are spelt as the matrix spells them, and a look-up is far quicker than a search.
        self._spelt = dict(zip(self._index.ids, self.gene_of_row.tolist(), strict=True))
        self._spelt |= zip(self.names.tolist(), range(len(self.names)), strict=True)

    @classmethod
    def named(cls, names: Iterable[str], id_map: IdMapSource | None = None) -> "MeasuredGenes":
        ids = np.array(sorted(set(names)), object)
        return cls(xr.DataArray(ids, {"gene": ids}, "gene"), id_map)

    def one_each(self, names: Iterable[str]) -> Integers:
        """A gene for each name, or -1 if it stands for none or for several."""
        spelt = self._spelt
        return np.array([spelt[name] if name in spelt else self._search(name) for name in names], np.intp)

    def every(self, names: Iterable[str]) -> list[int]:
        """All genes that the names stand for."""
        return [int(self.gene_of_row[row]) for name in names for row in self._index.positions(name)]

    def by_gene(self, traits: Mapping[str, Reals]) -> dict[str, Reals]:
        """Traits of rows, as the mean over each gene's rows."""
        probes = np.bincount(self.gene_of_row)
        return {name: np.bincount(self.gene_of_row, values) / probes for name, values in traits.items()}

    def strongest_probes(self, values: Reals, gene_of_row: Integers) -> Reals:
        """(any, row) as (any, gene): of a gene's rows, the value furthest from zero."""
        by_gene = np.zeros((len(values), len(self.names)), values.dtype)
        for strongest, row in zip(by_gene, values, strict=True):
            rows = np.flatnonzero((row != 0) & (gene_of_row >= 0))
            rows = rows[np.argsort(-np.abs(row[rows]), kind="stable")]
            genes, first = np.unique(gene_of_row[rows], return_index=True)
            strongest[genes] = row[rows[first]]
        return by_gene

    def _search(self, name: str) -> int:
        genes = set(self.every([name]))
        # A gene's own probe goes before one that it shares, as in `A /// B`.
        genes = {gene for gene in genes if "///" not in self.names[gene]} or genes
        self._spelt[name] = genes.pop() if len(genes) == 1 else -1
        return self._spelt[name]

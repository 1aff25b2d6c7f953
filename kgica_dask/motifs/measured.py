"""The measured genes, each once however many probes it has, and their names."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import repeat

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.genes.identifiers import GeneIndex, IdMapSource, index_genes
from kgica_dask.genes.spelling import loose_keys, split_genes
from kgica_dask.numeric.arrays import Integers, Reals
from kgica_dask.storage.variables import gene_names

_ABSENT, _UNCLEAR = -1, -2
_SEVERAL_NAMES = re.compile(r"[(/|]")


class MeasuredGenes:
    """A collection has many thousands of names. Look-ups settle nearly all, and the full search gets the rest."""

    def __init__(self, rows: xr.DataArray, id_map: IdMapSource | None = None) -> None:
        """`rows` is a coordinate `gene`, with `symbol` if there is one."""
        self._rows, self._id_map = rows, id_map
        labels = gene_names(rows) if id_map is None else np.array(self._index.labels, object)
        self.gene_of_row, self.names = pd.factorize(labels)
        self._spelt = dict(zip(self.names.tolist(), range(len(self.names)), strict=True))
        if (labels != rows.values).any():
            self._spelt = dict(zip(rows.values.tolist(), self.gene_of_row.tolist(), strict=True)) | self._spelt

    @classmethod
    def named(cls, names: Iterable[str], id_map: IdMapSource | None = None) -> MeasuredGenes:
        ids = np.array(sorted(names), object)
        return cls(xr.DataArray(ids, {"gene": ids}, "gene"), id_map)

    def one_each(self, names: Iterable[str]) -> Integers:
        """A gene for each name, or -1 if it stands for none or for several."""
        names = names.tolist() if isinstance(names, np.ndarray) else list(names)
        genes = np.fromiter(map(self._spelt.get, names, repeat(_UNCLEAR)), np.intp, len(names))
        left = np.flatnonzero(genes == _UNCLEAR)
        # If most names are unknown, they are of another kind, and may be in an id map or another column.
        if self._id_map is None and 0 < len(left) < len(names) / 2:
            genes[left] = self._respelt([names[at] for at in left])
        for at in np.flatnonzero(genes == _UNCLEAR):
            genes[at] = self._search(names[at])
        return genes

    def every(self, names: Iterable[str]) -> list[int]:
        """All genes that the names stand for."""
        parts = {part for name in names for part in (name, *split_genes(name)) if part}
        return [gene for gene in self.one_each(parts).tolist() if gene >= 0]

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

    @cached_property
    def _index(self) -> GeneIndex:
        return index_genes(self._rows, self._id_map)

    def _respelt(self, names: list[str]) -> list[int]:
        """By spelling alone: the one gene with a name's key, or that there is none, or that it takes a search."""
        shared = [name for name in self._spelt if "///" in name]
        own = [*self._spelt, *(gene for name in shared for gene in split_genes(name))]
        genes = [*self._spelt.values(), *(self._spelt[name] for name in shared for _ in split_genes(name))]
        keys = loose_keys(names)
        wanted = set(keys)
        found: dict[str, int] = {}
        for key, gene in zip(loose_keys(own), genes, strict=True):
            if key in wanted:
                found[key] = gene if found.get(key, gene) == gene else _UNCLEAR
        defaults = (_UNCLEAR if _SEVERAL_NAMES.search(name) else _ABSENT for name in names)
        return list(map(found.get, keys, defaults, strict=True))

    def _search(self, name: str) -> int:
        genes = set(self.gene_of_row[self._index.positions(name)].tolist())
        # A gene's own probe goes before one that it shares, as in `A /// B`.
        genes = {gene for gene in genes if "///" not in self.names[gene]} or genes
        return genes.pop() if len(genes) == 1 else _ABSENT

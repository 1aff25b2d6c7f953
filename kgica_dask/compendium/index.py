"""An index, opened."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.compendium.catalogue import Catalogue, merged_url, read_catalogue
from kgica_dask.compendium.merged import Merged
from kgica_dask.errors import InputError, listing
from kgica_dask.expression.prepare import Expression
from kgica_dask.genes.identifiers import GeneIndex
from kgica_dask.genes.lists import GeneSource, read_gene_list
from kgica_dask.reading.id_maps import IdMapSource, read_id_maps
from kgica_dask.storage.locations import Location, absolute, redact
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.wording import worded


class Index:
    """Many studies, ready to answer gene lists. `open_index` and `build_index` return one.

    It lies wholly in memory, so it keeps answering while the store is brought up to date, and threads may share it.
    """

    def __init__(self, catalogue: Catalogue, merged: Merged, id_map: IdMapSource | None = None) -> None:
        self.catalogue, self.merged = catalogue, merged
        self._data, self._id_map = merged.data, id_map
        self.genes = pd.Index(self._data["gene"].values, name="gene")
        """Every gene that varies in some study."""
        reasons = catalogue.unread | self._data.attrs["strangers"]
        self.failed: dict[str, str] = {name: worded(reason) for name, reason in reasons.items()}
        """Why each study that was listed could not be used."""
        self.repeats: dict[str, str] = self._data.attrs["repeats"]
        """For each study that was left out because it is there under another name, that name."""
        self.changes: dict[str, list[str]] = {}
        """After `build_index`: the studies that were `added`, `refreshed`, `dropped` and `unchanged`."""

    def score(self, genes: GeneSource) -> "pd.Series[float]":  # noqa: UP037
        """Every gene's score for a list of known genes, with no validation. Larger is better, and 0 is unrelated.

        A known gene is scored by the others. Names that the index lacks are passed over, unless all are.
        """
        names = read_gene_list(genes)
        rows = self.names.index.match(names).rows
        if not len(rows):
            raise InputError(
                f"None of the {len(names)} genes is in the index, whose genes look like {listing(self.genes[:3])}. "
                "For names of another kind, give --id-map."
            )
        return pd.Series(self.merged.score(Pools.of([rows])).targets[0], self.genes, name="score")

    @property
    def studies(self) -> pd.DataFrame:
        """A row for each study in use: its size, scale, design, and its weight before any list is seen."""
        about = pd.DataFrame(self._data.attrs["studies"], pd.Index(self._data["study"].values, name="study"))
        table = about[["n_samples", "scale", "contrast", "adjusted", "notes"]].copy()
        table.insert(0, "n_genes", self._data["stop"].values - self._data["start"].values)
        return table.assign(reliability=self._data["reliability"].values)

    @cached_property
    def names(self) -> Expression:
        """The genes as a matrix without samples, against which lists are matched as for any one study."""
        maps: list[Any] = list(read_id_maps(self._id_map))
        if self._data.sizes["alias"]:
            genes = self.genes[self._data["alias_gene"].values]
            maps.append(pd.DataFrame({"symbol": genes, "alias": self._data["alias"].values}))
        index = GeneIndex(self.genes, maps or None)
        coordinates = {"gene": self.genes.to_numpy(object), "sample": np.array([], object)}
        values = xr.DataArray(np.empty((len(self.genes), 0), np.float32), coordinates, ("gene", "sample"))
        if index.symbols:
            values.coords["symbol"] = ("gene", np.array(index.symbols, object))
        return Expression(values, np.arange(len(self.genes)), index, "log", [])

    def notes(self) -> list[str]:
        """On the studies that were left out."""
        repeats = [f"Left out {name}: it holds the same data as {first}." for name, first in self.repeats.items()]
        return [*repeats, *(f"Left out {name}: {reason}" for name, reason in sorted(self.failed.items()))]

    def headline(self) -> str:
        changes = [f"{len(names):,} {change}" for change, names in self.changes.items() if names]
        lines = [f"The index holds {self._data.sizes['study']:,} studies and {len(self.genes):,} genes."]
        if changes:
            lines.append(f"Studies: {', '.join(changes)}.")
        if self.failed:
            lines.append(f"Could not be used: {listing(sorted(self.failed))}.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Index of {self._data.sizes['study']:,} studies and {len(self.genes):,} genes>"


def open_index(path: Location, *, id_map: IdMapSource | None = None) -> Index:
    """Read an index into memory. A damaged or unfinished one is refused.

    Parameters
    ----------
    path : path or URL
        What `build_index` or `kgica index` wrote.
    id_map : path, DataFrame or mapping, optional
        Further names for the genes, so that lists may use them.

    Returns
    -------
    Index
        Its `score(genes)` gives a Series of scores by gene, and `studies` a table of what it holds.

    Examples
    --------
    >>> halves = {"early": expression.iloc[:, :6], "late": expression.iloc[:, 6:]}
    >>> _ = build_index(halves, "halves.zarr", restarts=2)
    >>> scores = open_index("halves.zarr").score(known)
    >>> bool(scores[known].mean() > scores.mean())
    True
    """
    url = absolute(path)
    catalogue = read_catalogue(url)
    while catalogue.merged:
        try:
            return Index(catalogue, Merged(catalogue.merged, merged_url(url, catalogue.merged)), id_map)
        except InputError:
            # A build may have replaced the store while it was being read.
            earlier, catalogue = catalogue, read_catalogue(url)
            if catalogue.merged == earlier.merged:
                raise
    raise InputError(f"The index {redact(path)} was never finished. Run `kgica index` again, which resumes.")

"""The genes to test, and those that they are compared with."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.analysis import open_result
from kgica_dask.errors import InputError, listing
from kgica_dask.genes.identifiers import IdMapSource
from kgica_dask.genes.lists import GeneSource, read_gene_list
from kgica_dask.motifs.matching import PromoterFinder
from kgica_dask.motifs.settings import EnrichRequest
from kgica_dask.numeric.arrays import Integers
from kgica_dask.numeric.random import stream
from kgica_dask.storage.locations import join, name_of
from kgica_dask.storage.store import read_record

LIST = "list"


@dataclass(frozen=True)
class GeneSets:
    background: Integers
    """Rows of the motif store, sorted."""
    methods: list[str]
    """The main one first."""
    rankings: Integers
    """(method, rank): indices into `background`, as far as the largest size."""
    sizes: Integers


class GeneSetChooser:
    """Matches a rank result or a gene list to a motif store, and notes what became of the names."""

    def __init__(self, store: xr.Dataset, id_map: IdMapSource | None, settings: EnrichRequest) -> None:
        self.store, self.settings, self.finder = store, settings, PromoterFinder(store, id_map)
        self.notes: list[str] = []

    def choose(
        self, genes: xr.Dataset | GeneSource, background: GeneSource | None, known: GeneSource | None
    ) -> GeneSets:
        source = name_of(genes, "the genes")
        if isinstance(genes, str | os.PathLike) and _is_folder(os.fspath(genes)):
            genes = open_result(genes)
        if isinstance(genes, xr.Dataset):
            methods, measured, score, pool = self._ranked(genes, source)
        else:
            listed = pd.unique(self._read(genes, "Listed genes"))
            everything = self.finder.one_each(self.store["gene"].values) if background is None else listed
            methods, measured, pool = [LIST], np.unique(everything[everything >= 0]), listed[:0]
            score = np.full((1, self.store.sizes["gene"]), -np.inf)
            score[0, listed] = -np.arange(len(listed))
            if background is None:
                self.notes.append("Every promoter is in the background. Give the measured genes with --background.")
        if background is not None:
            given = np.unique(self._read(background, "Background genes"))
            if outside := len(np.setdiff1d(measured, given)):
                self.notes.append(f"Left out {outside:,} genes that are not in the background.")
            measured = given if methods == [LIST] else np.intersect1d(measured, given)
        if known is not None:
            pool = np.union1d(pool, self._read(known, "Known genes"))
        rows = measured if self.settings.keep_known else np.setdiff1d(measured, pool)
        if len(rows) < len(measured):
            self.notes.append(f"Left out {len(measured) - len(rows):,} known genes.")

        sizes = self._sizes(int(np.isfinite(score[0, rows]).sum()) if methods == [LIST] else None, len(rows), source)
        # Ties fall at random: in the order of ids, a gene family with like promoters would enter a set together.
        ties = stream(self.settings.seed, "motif ties").permutation(len(rows))
        rankings = np.array([np.lexsort((ties, -each[rows]))[: sizes[-1]] for each in score])
        return GeneSets(rows, methods, rankings, sizes)

    def _ranked(self, result: xr.Dataset, source: str) -> tuple[list[str], Integers, NDArray[np.float64], Integers]:
        """The methods, the measured genes, each gene's best score by any of its probes, and the known genes."""
        if "method_score" not in result:
            raise InputError(f"Expected the result of `kgica rank`, but {source} has no ranking.")
        ids = result["gene"].values
        symbols = result["symbol"].values if "symbol" in result.variables else ids
        rows = self.finder.one_each(ids)
        untried = (rows < 0) & (symbols != ids)
        rows[untried] = self.finder.one_each(symbols[untried])
        self._report(ids, rows, "Ranked rows", source)
        main = result.attrs["summary"]["method"]
        methods = sorted(result["ranker"].values.tolist(), key=lambda method: method != main)
        score = np.full((len(methods), self.store.sizes["gene"]), -np.inf)
        for best, values in zip(
            score, result["method_score"].sel(ranker=methods).transpose("ranker", ...).values, strict=True
        ):
            np.fmax.at(best, rows[rows >= 0], values[rows >= 0])
        is_known = result["known"].values.astype(bool)
        pool = self.finder.every([*ids[is_known], *symbols[is_known]])
        return methods, np.unique(rows[rows >= 0]), score, np.array(pool, np.int64)

    def _read(self, source: GeneSource, what: str) -> Integers:
        found = read_gene_list(source)
        rows = self.finder.one_each(found)
        files = listing(dict.fromkeys(filter(None, found.values())))
        self._report(found, rows, what, name_of(source, files or "the list"))
        return rows[rows >= 0]

    def _report(self, names: Iterable[str], rows: Integers, what: str, source: str) -> None:
        lost = [name for name, row in zip(names, rows, strict=True) if row < 0]
        if not len(rows):
            raise InputError(f"{what}: there are none in {source}.")
        if len(lost) == len(rows):
            raise InputError(
                f"{what}: no id in {source} ({listing(lost, 3)}) matches a promoter "
                f"({listing(self.store['gene'].values, 3)}). Give a table that links them with --id-map."
            )
        rest = f" Absent or ambiguous: {listing(lost)}." if lost else ""
        self.notes.append(f"{what}: {len(rows) - len(lost):,} of {len(rows):,} have a promoter.{rest}")

    def _sizes(self, listed: int | None, background: int, source: str) -> Integers:
        if listed == 0 or background < 2:
            raise InputError(f"Nothing is left of {source} without known genes and those outside the background.")
        usual = [size for size in range(100, 1001, 100) if size <= background // 2] or [max(1, background // 4)]
        sizes = np.unique(self.settings.sizes or (usual if listed is None else [listed]))
        if listed is not None and sizes[-1] > listed:
            raise InputError(f"--sizes asks for {sizes[-1]:,} genes, but only {listed:,} of {source} can be tested.")
        if sizes[-1] >= background:
            raise InputError(
                f"A set of {sizes[-1]:,} leaves none of the {background:,} background genes to compare with. "
                "Choose smaller --sizes, or scan the promoters of all measured genes."
            )
        return sizes


def _is_folder(place: str) -> bool:
    return os.path.isdir(place) or ("://" in place and read_record(join(place, "results.zarr")) is not None)

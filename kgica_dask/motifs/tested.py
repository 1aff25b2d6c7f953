"""The genes to test, and those that they are compared with."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.analysis import open_result
from kgica_dask.errors import InputError, listing
from kgica_dask.genes.lists import GeneSource, read_gene_list
from kgica_dask.motifs.settings import ListSettings
from kgica_dask.numeric.arrays import Doubles, Integers, Reals
from kgica_dask.numeric.random import stream
from kgica_dask.storage.locations import join, name_of
from kgica_dask.storage.store import read_record

LIST, SHORTLIST = "list", "shortlist"
HEADLINE_SIZE = 200
"""Fixed beforehand: quoting the size that looks best would be an uncorrected multiple test."""


class Finder(Protocol):
    def one_each(self, names: Iterable[str]) -> Integers:
        """A gene for each name, or -1 if it stands for none or for several."""

    def every(self, names: Iterable[str]) -> list[int]:
        """All genes that the names stand for."""


@dataclass(frozen=True)
class Universe:
    """All genes that a test could use: those with a promoter, or those that were measured."""

    ids: NDArray[Any]
    finder: Finder
    noun: str
    """One of them, as in "a promoter"."""
    is_background: bool = False
    """Whether it was made from the list of background genes."""


@dataclass(frozen=True)
class Tested:
    background: Integers
    """Genes of the universe, sorted."""
    methods: list[str]
    """The main one first."""
    rankings: Integers
    """(method, rank): indices into `background`, as far as the largest size."""
    sizes: Integers

    @property
    def headline(self) -> int:
        """The place of the size that the summary speaks of."""
        return int(np.abs(self.sizes - HEADLINE_SIZE).argmin())


@dataclass(frozen=True)
class _Scored:
    methods: list[str]
    score: Doubles
    """(method, gene of the universe); -inf for a gene that is not listed."""
    measured: Integers
    known: Integers


def open_ranking(genes: xr.Dataset | GeneSource) -> xr.Dataset | None:
    """The rank result that was given, or None for a list."""
    source = name_of(genes, "the genes")
    if isinstance(genes, str | os.PathLike) and _is_folder(os.fspath(genes)):
        genes = open_result(genes)
    if not isinstance(genes, xr.Dataset):
        return None
    if "method_score" not in genes:
        raise InputError(f"Expected the result of `kgica rank`, but {source} has no ranking.")
    return genes


def describe_tested(summary: dict[str, Any]) -> str:
    size, method = summary["size"], summary["method"]
    genes = f"gene{'s' * (size > 1)}"
    phrases = {LIST: f"{size:,} listed {genes}", SHORTLIST: f"{size:,} shortlisted {genes}"}
    return phrases.get(method, f"the top {size:,} {genes} by {method}")


def find_rows(finder: Finder, genes: xr.DataArray) -> Integers:
    """For the coordinate `gene` of a matrix or a result: each row's gene, by its id or else by its symbol."""
    ids = genes.values
    symbols = genes["symbol"].values if "symbol" in genes.coords else ids
    rows = finder.one_each(ids)
    untried = (rows < 0) & (symbols != ids) & (symbols != "")
    rows[untried] = finder.one_each(symbols[untried])
    return rows


def best_of_probes(by_row: Reals, gene_of_row: Integers, n_genes: int) -> Doubles:
    """(any, row) as (any, gene): a gene has the highest score of its rows, and -inf without one."""
    found, by_gene = gene_of_row >= 0, np.full((len(by_row), n_genes), -np.inf)
    for best, scores in zip(by_gene, by_row, strict=True):
        np.fmax.at(best, gene_of_row[found], scores[found])
    return by_gene


class Chooser:
    """Matches a rank result or a gene list to a universe, and notes what became of the names."""

    def __init__(self, universe: Universe, settings: ListSettings) -> None:
        self.universe, self.settings = universe, settings
        self.notes: list[str] = []

    def choose(self, genes: GeneSource | xr.Dataset, ranking: xr.Dataset | None, usual_sizes: Sequence[int]) -> Tested:
        """`ranking` is what `open_ranking` made of `genes`."""
        settings, source = self.settings, name_of(genes, "the genes")
        if settings.shortlist and (ranking is None or "shortlisted" not in ranking):
            raise InputError(f"There is no shortlist in {source}. Give a ranking with one, or leave out --shortlist.")
        scored = self._listed(genes) if ranking is None else self._ranked(ranking, source)
        measured, known = scored.measured, scored.known
        if settings.background is not None and not self.universe.is_background:
            given = _distinct(self._read(settings.background, "Background genes"))
            if outside := np.sum(~np.isin(measured, given)):
                self.notes.append(f"Left out {outside:,} genes that are not in the background.")
            measured = given if ranking is None else np.intersect1d(measured, given)
        if settings.known is not None:
            known = np.union1d(known, self._read(settings.known, "Known genes"))
        rows = measured if settings.keep_known else measured[~np.isin(measured, known)]
        if len(rows) < len(measured):
            self.notes.append(f"Left out {len(measured) - len(rows):,} known genes.")

        is_list = scored.methods in ([LIST], [SHORTLIST])
        listed = int(np.isfinite(scored.score[0, rows]).sum()) if is_list else None
        sizes = self._sizes(listed, len(rows), usual_sizes, source)
        # Ties fall at random: in the order of ids, a gene family with like promoters would enter a set together.
        ties = stream(settings.seed, "motif ties").permutation(len(rows))
        rankings = np.array([_best(each[rows], ties, sizes[-1]) for each in scored.score])
        return Tested(rows, scored.methods, rankings, sizes)

    def _listed(self, genes: GeneSource) -> _Scored:
        listed = pd.unique(self._read(genes, "Listed genes"))
        score = np.full((1, len(self.universe.ids)), -np.inf)
        score[0, listed] = -np.arange(len(listed))
        measured = listed
        if self.universe.is_background:
            measured = np.arange(len(self.universe.ids))
        elif self.settings.background is None:
            measured = self.universe.finder.one_each(self.universe.ids)
        return _Scored([LIST], score, _distinct(measured), listed[:0])

    def _ranked(self, result: xr.Dataset, source: str) -> _Scored:
        finder, ids = self.universe.finder, result["gene"].values
        symbols = result["symbol"].values if "symbol" in result.coords else ids
        rows = find_rows(finder, result["gene"])
        if (rows < 0).any():
            self._report(ids, rows, "Ranked rows", source)

        main = result.attrs["summary"]["method"]
        methods = sorted(result["ranker"].values.tolist(), key=lambda method: method != main)
        by_row = result["method_score"].sel(ranker=methods).transpose("ranker", ...).values
        if self.settings.shortlist:
            if not result["shortlisted"].any():
                raise InputError(f"The shortlist of {source} is empty. Without --shortlist, its top genes are tested.")
            methods, by_row = [SHORTLIST], np.where(result["shortlisted"].values, by_row[:1], -np.inf)
        score = best_of_probes(by_row, rows, len(self.universe.ids))
        is_known = result["known"].values.astype(bool)
        known = finder.every([*ids[is_known], *symbols[is_known]])
        return _Scored(methods, score, _distinct(rows), np.array(known, np.intp))

    def _read(self, source: GeneSource, what: str) -> Integers:
        found = read_gene_list(source)
        rows = self.universe.finder.one_each(found)
        files = listing(dict.fromkeys(filter(None, found.values())))
        self._report(found, rows, what, name_of(source, files or "the list"))
        return rows[rows >= 0]

    def _report(self, names: Iterable[str], rows: Integers, what: str, source: str) -> None:
        lost = list(compress(names, (rows < 0).tolist()))
        if not len(rows):
            raise InputError(f"{what}: there are none in {source}.")
        if len(lost) == len(rows):
            raise InputError(
                f"{what}: no id in {source} ({listing(lost, 3)}) matches {self.universe.noun} "
                f"({listing(self.universe.ids, 3)}). Give a table that links them with --id-map."
            )
        rest = f" Absent or ambiguous: {listing(lost)}." if lost else ""
        self.notes.append(f"{what}: {len(rows) - len(lost):,} of {len(rows):,} match {self.universe.noun}.{rest}")

    def _sizes(self, listed: int | None, background: int, usual: Sequence[int], source: str) -> Integers:
        if listed == 0 or background < 2:
            raise InputError(f"Nothing is left of {source} without known genes and those outside the background.")
        fitting = [size for size in usual if size <= background // 2] or [max(1, background // 4)]
        sizes = np.unique(self.settings.sizes or (fitting if listed is None else [listed]))
        if listed is not None and sizes[-1] > listed:
            raise InputError(f"--sizes asks for {sizes[-1]:,} genes, but only {listed:,} of {source} can be tested.")
        if sizes[-1] >= background:
            raise InputError(
                f"A set of {sizes[-1]:,} leaves none of the {background:,} background genes to compare with. "
                "Choose smaller --sizes, or let the background hold all measured genes."
            )
        return sizes


def _best(score: Doubles, ties: Integers, count: int) -> Integers:
    contenders = np.flatnonzero(score >= np.partition(score, -count)[-count])
    return contenders[np.lexsort((ties[contenders], -score[contenders]))[:count]]


def _distinct(rows: Integers) -> Integers:
    """Those that were found, sorted."""
    return np.flatnonzero(np.bincount(rows[rows >= 0]))


def _is_folder(place: str) -> bool:
    return os.path.isdir(place) or ("://" in place and read_record(join(place, "results.zarr")) is not None)

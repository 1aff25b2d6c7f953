"""Matching gene names to the rows of a matrix."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kgica_dask.errors import listing
from kgica_dask.genes.idmap import IdMap, IdMapSource, as_label, name_key, name_keys, read_id_map, split_genes
from kgica_dask.reading.text import as_text

__all__ = ["GeneIndex", "IdMapSource", "Match", "find_dates", "group_probes", "read_id_map"]

_MONTH = r"(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]?\.?"
_DATE = re.compile(
    rf"\n(\d\d?[-/. ]+{_MONTH}(?:[-/ ]\d{{2,4}})?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?"
    r"|\d\d?(?:/\d\d?/|\.\d\d?\.20)\d{2,4}|\d[.,]\d+e\+\d\d|(?:3[6-9]|4[0-7])\d{3})(?=\n)",
    re.IGNORECASE,
)


def find_dates(names: Sequence[str]) -> set[str]:
    """Names that a spreadsheet made of SEPT2, MARCH1 or 2310009E13. A day's serial number counts among symbols."""
    found = set(_DATE.findall("\n".join(["", *names, ""])))
    serials = set(filter(str.isdecimal, found))
    return found - serials if serials and 2 * sum(map(str.isdecimal, names)) >= len(names) else found


@dataclass(frozen=True)
class Match:
    rows: NDArray[np.intp]
    """Every row that measures a matched gene, sorted."""
    table: pd.DataFrame
    """One line a name: name, status (matched, ambiguous, filtered, absent or date), gene and source."""

    def names(self, status: str) -> list[str]:
        return list(self.table["name"][self.table["status"] == status])

    def report(self, what: str) -> str:
        """What became of the names, in a few lines."""
        lines = [f"{what}: {len(self.names('matched'))} of {len(self.table)} matched."]
        reasons = {
            "ambiguous": "Ambiguous, left out",
            "filtered": "Filtered from the matrix",
            "absent": "Absent from the matrix",
            "date": "Turned into dates by a spreadsheet, left out (restore the names)",
        }
        for status, reason in reasons.items():
            part = self.table[self.table["status"] == status]
            names = part["name"] + " (" + part["gene"] + ")" if status == "ambiguous" else part["name"]
            if len(part):
                lines.append(f"  {reason}: {listing(names, 10)}.")
        return "\n".join(lines)


class GeneIndex:
    """Finds names among a matrix's ids. A name is tried as an id or symbol, then as another id, then as an alias."""

    def __init__(
        self, ids: Iterable[str], id_map: IdMapSource | None = None, symbols: Sequence[str] | None = None
    ) -> None:
        """`symbols` are those that came with the matrix; the map overrides them."""
        self.ids = [*map(str, ids)]
        self._keys = name_keys(self.ids)
        self._map = None if id_map is None else IdMap(read_id_map(id_map), self._keys)
        self.symbols = None if symbols is None else [*map(as_label, symbols)]
        """Each id's gene; empty where it has none."""
        if self._map and self._map.symbols:
            own = self.symbols or [""] * len(self.ids)
            find = self._map.symbols.get
            self.symbols = [
                find(key) or (gene and find(name_key(gene), gene)) for key, gene in zip(self._keys, own, strict=True)
            ]
        self.labels = [a or b for a, b in zip(self.symbols, self.ids, strict=True)] if self.symbols else self.ids
        """The gene, or `A /// B`, that each id measures."""
        self._row = np.arange(len(self.ids))

    def move_rows(self, row: NDArray[np.intp]) -> None:
        """Say which row stands for each id now that the matrix is filtered and sorted; -1 for none."""
        self._row = row

    def match(self, names: Iterable[str] | Mapping[str, str]) -> Match:
        """Match names; a mapping gives each one's source."""
        sources = names if isinstance(names, Mapping) else dict.fromkeys(map(as_text, names), "")
        dates = find_dates(list(sources))
        rows: set[int] = set()
        lines = []
        for name, source in sources.items():
            options = self._find(name) if name not in dates or name.isdecimal() else []
            status = ("date" if name in dates else "absent", "matched", "ambiguous")[min(len(options), 2)]
            found = [at for option in options for at in option]
            if status == "matched":
                kept = [at for at in found if self._row[at] >= 0]
                rows.update(int(self._row[at]) for at in kept)
                status, found = ("matched", kept) if kept else ("filtered", found)
            lines.append((name, status if found or name in dates else "absent", self._spell(found), source))
        table = pd.DataFrame(lines, columns=["name", "status", "gene", "source"], dtype=object)
        return Match(np.array(sorted(rows), dtype=np.intp), table)

    def _spell(self, positions: list[int]) -> str:
        return ", ".join(sorted({self.ids[at] for at in positions}))

    def _find(self, name: str) -> list[list[int]]:
        """The positions of each gene that a name may mean."""
        if options := self._options(name)[1]:
            return options
        if "///" in name:
            each = [self._options(part)[1] for part in split_genes(name)]
            return [[at for options in each if len(options) == 1 for at in options[0]]]
        # CSD2/CHS3 gives two names of one gene, and YRO2(MST1) a name with a remark.
        for text in re.split(r"[()]", name, maxsplit=2)[:2]:
            tried = [self._options(part.strip()) for part in re.split(r"[/|]", text)]
            best = min(tier for tier, _ in tried)
            if options := _distinct(option for tier, options in tried if tier == best for option in options):
                return options
        return []

    def _options(self, name: str) -> tuple[int, list[list[int]]]:
        """How directly a name is known, 0 being best, and the positions of each gene that it may mean."""
        if direct := self._direct(name):
            return 0, direct
        tier, records = self._map.genes(name) if self._map else (3, [])
        if records and (shared := set.intersection(*records)):
            records = [shared]
        # A second meaning makes a name ambiguous even if the matrix lacks that gene.
        distinct = sorted({tuple(sorted(genes)) for genes in records})
        return tier, [[at for gene in genes for option in self._direct(gene) for at in option] for genes in distinct]

    def _direct(self, name: str) -> list[list[int]]:
        key = name_key(name)
        spellings: dict[str, list[int]] = defaultdict(list)
        for at in self._positions(key):
            genes = split_genes(self.labels[at])
            if self._keys[at] == key:
                spellings[self.ids[at]] += [at, *(other for gene in genes for other in self._with_gene(gene))]
            else:
                spellings[next(gene for gene in genes if name_key(gene) == key)].append(at)
        # In the fly, Dl and dl are two genes.
        return _distinct([spellings[name]] if name in spellings else spellings.values())

    def _with_gene(self, gene: str) -> list[int]:
        return [at for at in self._positions(name_key(gene)) if gene in split_genes(self.labels[at])]

    def _positions(self, key: str) -> list[int]:
        """Where a key is an id or a gene."""
        codes, order, starts = self._lookup
        return order[starts[codes[key]] : starts[codes[key] + 1]] if key in codes else []

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], list[int], list[int]]:
        """Each key's number; positions sorted by that number; and where each number starts among them."""
        named = [at for at, label in enumerate(self.labels) if "///" in label or label is not self.ids[at]]
        genes = [(at, gene) for at in named for gene in split_genes(self.labels[at])]
        keys = self._keys + name_keys([gene for _, gene in genes])
        codes = dict(zip(keys, range(len(keys)), strict=True))
        numbers = np.arange(len(keys)) if len(codes) == len(keys) else np.fromiter(map(codes.get, keys), np.intp)
        positions = np.concatenate([np.arange(len(self.ids)), np.array([at for at, _ in genes], np.intp)])
        starts = np.cumulative_sum(np.bincount(numbers), include_initial=True)
        return codes, positions[np.argsort(numbers, kind="stable")].tolist(), starts.tolist()


def _distinct(options: Iterable[list[int]]) -> list[list[int]]:
    return [list(option) for option in dict.fromkeys(tuple(sorted(set(option))) for option in options)]


def group_probes(labels: Sequence[str]) -> NDArray[np.intp]:
    """Number rows so that those with a gene in common, as `A` and `A /// B` have, share a number."""
    parent: dict[str, str] = {}

    def root(gene: str) -> str:
        while gene in parent:
            gene = parent[gene]
        return gene

    for label in labels:
        if "///" in label:
            first, *others = sorted({root(gene) for gene in (label, *split_genes(label))})
            parent.update(dict.fromkeys(others, first))
    return pd.factorize(np.array([root(label) for label in labels] if parent else labels, dtype=object))[0]

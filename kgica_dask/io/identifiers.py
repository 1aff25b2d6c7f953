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
from kgica_dask.io.idmap import IdMap, IdMapSource, name_key, read_id_map, split_genes

__all__ = ["GeneIndex", "IdMapSource", "Match", "is_date", "read_id_map"]

_MONTH = r"(jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]?\.?"
_DATE = re.compile(
    rf"\d\d?[-/. ]+{_MONTH}([-/ ]\d\d(\d\d)?)?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d( 00:00:00)?"
    r"|\d\d?([/.])\d\d?\5\d\d(\d\d)?|\d[.,]\d+e\+\d\d",
    re.IGNORECASE,
)


def is_date(name: str) -> bool:
    """Whether a name is what a spreadsheet makes of SEPT2, MARCH1 or 2310009E13."""
    return _DATE.fullmatch(name) is not None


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
    """Finds names among a matrix's ids. A name is tried as an id, then as a symbol, then as an alias."""

    def __init__(self, ids: Iterable[str], id_map: IdMapSource | None = None) -> None:
        self.ids = [str(each) for each in ids]
        self._map = IdMap.fit(read_id_map(id_map), self.ids) if id_map is not None else IdMap({}, {}, {})
        self.symbols = [self._map.symbols.get(name_key(each), "") for each in self.ids] if self._map.symbols else None
        """Each id's gene according to the map; empty where it has none."""
        self.labels = [a or b for a, b in zip(self.symbols, self.ids, strict=True)] if self.symbols else self.ids
        """The gene, or `A /// B`, that each id measures."""
        self._row = np.arange(len(self.ids))

    def move_rows(self, row: NDArray[np.intp]) -> None:
        """Say which row stands for each id now that the matrix is filtered and sorted; -1 for none."""
        self._row = row

    def match(self, names: Iterable[str] | Mapping[str, str]) -> Match:
        """Match names; a mapping gives each one's source."""
        sources = names if isinstance(names, Mapping) else dict.fromkeys(names, "")
        rows: set[int] = set()
        lines = []
        for name, source in sources.items():
            status, found = self._find(str(name).strip())
            shown = found
            if status == "matched":
                genes = {gene for at in found for gene in split_genes(self.labels[at])}
                own = genes if name_key(name) not in map(name_key, genes) else set()
                found = sorted({*found, *(at for gene in own for at in self._with_gene(gene))})
                kept = [at for at in found if self._row[at] >= 0]
                rows.update(self._row[kept].tolist())
                status, shown = ("matched", kept) if kept else ("filtered", found)
            lines.append((name, status, ", ".join(sorted({self.ids[at] for at in shown})), source))
        table = pd.DataFrame(lines, columns=["name", "status", "gene", "source"], dtype=object)
        return Match(np.array(sorted(rows), dtype=np.intp), table)

    def _find(self, name: str) -> tuple[str, list[int]]:
        if is_date(name):
            return "date", []
        _, candidates = self._candidates(name)
        if not candidates and "///" in name:
            each = [self._candidates(part)[1] for part in split_genes(name)]
            found = sorted({at for options in each if len(options) == 1 for at in options[0]})
            candidates = [found] if found else []
        elif not candidates:
            # CSD2/CHS3 gives two names of one gene, and YRO2(MST1) a name with a remark.
            for text in re.split(r"[()]", name, maxsplit=2)[:2]:
                tried = [self._candidates(part.strip()) for part in re.split(r"[/|]", text)]
                best = min(tier for tier, _ in tried)
                candidates = candidates or _distinct(o for tier, options in tried if tier == best for o in options)
        found = sorted({at for option in candidates for at in option})
        return ("absent", "matched", "ambiguous")[min(len(candidates), 2)], found

    def _candidates(self, name: str) -> tuple[int, list[list[int]]]:
        """How directly a name is known (0 is best), and the positions of each gene that it may mean."""
        key = name_key(name)
        if direct := self._direct(name):
            return 0, direct
        for tier, table in enumerate((self._map.others, self._map.aliases), 1):
            if options := _distinct(option for other in table.get(key, ()) for option in self._direct(other)):
                return tier, options
        return 3, []

    def _direct(self, name: str) -> list[list[int]]:
        key = name_key(name)
        spellings: dict[str, list[int]] = defaultdict(list)
        for at in self._positions.get(key, ()):
            spelt = next(n for n in (self.ids[at], *split_genes(self.labels[at])) if name_key(n) == key)
            spellings[spelt].append(at)
        # In the fly, Dl and dl are two genes.
        return [spellings[name]] if name in spellings else list(spellings.values())

    def _with_gene(self, gene: str) -> list[int]:
        return [at for at in self._positions.get(name_key(gene), ()) if gene in split_genes(self.labels[at])]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for at, (name, label) in enumerate(zip(self.ids, self.labels, strict=True)):
            positions[name_key(name)].append(at)
            if label is not name or "///" in label:
                for gene in split_genes(label):
                    positions[name_key(gene)].append(at)
        return positions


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

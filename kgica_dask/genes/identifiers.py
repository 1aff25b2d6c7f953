"""Matching gene names to the rows of a matrix."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.errors import listing
from kgica_dask.genes.idmap import UNKNOWN
from kgica_dask.genes.naming import meanings, name_rows
from kgica_dask.genes.spelling import find_dates, loose_keys, name_key, name_keys, split_genes
from kgica_dask.reading.id_maps import IdMapSource, read_id_maps
from kgica_dask.reading.text import as_text

__all__ = ["GeneIndex", "IdMapSource", "Match", "find_dates", "group_probes", "index_genes"]

Options = list[list[int]]
"""For each gene that a name may mean, the positions of its ids."""

_TOUCHED_BY_R = re.compile(r"[\W_]|^X?\d")
_REASONS = {
    "ambiguous": "Ambiguous, left out",
    "filtered": "Filtered from the matrix",
    "absent": "Absent from the matrix",
    "date": "Turned into dates by a spreadsheet, left out (restore the names)",
}
_RENAMED = (
    "  The matrix may have an absent gene under an older or newer name, which could then come back as a discovery. "
    "To join such names, give HGNC's hgnc_complete_set.txt or NCBI's gene_info as --id-map."
)


@dataclass(frozen=True)
class Match:
    rows: NDArray[np.intp]
    """Every row that measures a matched gene, sorted."""
    lines: list[tuple[str, str, str, str]]
    knows_old_names: bool

    @cached_property
    def table(self) -> pd.DataFrame:
        """One line a name: name, status (matched, ambiguous, filtered, absent or date), gene and source."""
        return pd.DataFrame(self.lines, columns=["name", "status", "gene", "source"], dtype=object)

    def names(self, status: str) -> list[str]:
        return [line[0] for line in self.lines if line[1] == status]

    def report(self, what: str) -> str:
        """What became of the names, in a few lines."""
        lines = [f"{what}: {len(self.names('matched'))} of {len(self.lines)} matched."]
        for status, reason in _REASONS.items():
            names = self.names(status)
            if status == "ambiguous":
                names = [f"{name} ({genes})" for name, each, genes, _ in self.lines if each == status]
            if names:
                lines.append(f"  {reason}: {listing(names, 10)}.")
        if self.names("absent") and len(self.rows) and not self.knows_old_names:
            lines.append(_RENAMED)
        return "\n".join(lines)


class GeneIndex:
    """Finds names among a matrix's rows. A name is tried as a gene, as an id, as another name, and in the maps."""

    def __init__(
        self, ids: Iterable[str], id_map: IdMapSource | None = None, columns: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """`columns` are the other text that came with each row, by heading."""
        self.ids = [*map(str, ids)]
        self._naming = name_rows(self.ids, columns or {}, read_id_maps(id_map))
        self.symbols = self._naming.symbols if any(self._naming.symbols) else None
        """Each id's gene; empty where it has none."""
        self.labels = self._naming.labels()
        """The gene, or `A /// B`, that each id measures. Without a symbol it is the id."""
        self.unmapped = np.array(self._naming.unmapped, bool)
        """Whether each id is a control probe, or a probe to which the map gives no gene."""
        self.notes = self._naming.notes
        self.move_rows(np.arange(len(self.ids)))

    def move_rows(self, row: NDArray[np.intp]) -> None:
        """Say which row stands for each id now that the matrix is filtered and sorted; -1 for none."""
        self._row: list[int] = row.tolist()
        self._outcomes: dict[str, tuple[str, str, list[int]]] = {}

    def groups(self, order: NDArray[np.intp]) -> NDArray[np.intp]:
        """A number for each of these ids, which those of one gene share."""
        return group_probes([self.labels[at] for at in order.tolist()])

    def without_shared_probes(self, order: NDArray[np.intp]) -> NDArray[np.intp]:
        """Of ids with distinct labels, those that leave no gene two rows. A probe of fewer genes is preferred."""
        labels = [self.labels[at] for at in order.tolist()]
        taken = {label for label in labels if "///" not in label}
        shared = [at for at, label in enumerate(labels) if "///" in label]
        keep = np.ones(len(order), bool)
        for at in sorted(shared, key=lambda at: labels[at].count("///")):
            genes = split_genes(labels[at])
            keep[at] = taken.isdisjoint(genes)
            if keep[at]:
                taken.update(genes)
        return order[keep]

    def match(self, names: Iterable[str] | Mapping[str, str]) -> Match:
        """Match names; a mapping gives each one's source."""
        sources = names if isinstance(names, Mapping) else dict.fromkeys(map(as_text, names), "")
        dates = find_dates(list(sources))
        rows: set[int] = set()
        lines = []
        for name, source in sources.items():
            status, ids, found = self._outcomes.get(name) or self._outcomes.setdefault(name, self._outcome(name))
            if name in dates and (status == "absent" or not name.isdecimal()):
                status, ids, found = "date", "", []
            rows.update(found)
            lines.append((name, status, ids, source))
        knows_old_names = any(each.has_old_names for each in self._naming.maps)
        return Match(np.array(sorted(rows), dtype=np.intp), lines, knows_old_names)

    def positions(self, name: str) -> list[int]:
        """Where the ids of a name's gene stand in `ids`; nowhere if the name is ambiguous."""
        options = self._find(name)
        return options[0] if len(options) == 1 else []

    def _outcome(self, name: str) -> tuple[str, str, list[int]]:
        """A name's status, the ids that it stands for, and their rows."""
        options = self._find(name)
        found = [at for option in options for at in option]
        kept = [at for at in found if self._row[at] >= 0]
        if not found:
            return "absent", "", []
        if len(options) > 1:
            return "ambiguous", self._spell(found), []
        if not kept:
            return "filtered", self._spell(found), []
        return "matched", self._spell(kept), [self._row[at] for at in kept]

    def _spell(self, positions: list[int]) -> str:
        return ", ".join(sorted({self.ids[at] for at in positions}))

    def _find(self, name: str) -> Options:
        if options := self._options(name)[1]:
            return options
        if "///" in name:
            each = [self._options(part)[1] for part in split_genes(name)]
            return [[at for options in each if len(options) == 1 for at in options[0]]]
        # R leaves most symbols as they are, and for those the loose keys need not be built.
        if _TOUCHED_BY_R.search(name) and (options := self._among(self._loosely, loose_keys([name])[0], name)):
            return options
        # CSD2/CHS3 gives two names of one gene, and YRO2(MST1) a name with a remark.
        for text in re.split(r"[()]", name, maxsplit=2)[:2] if re.search(r"[(/|]", name) else ():
            tried = [self._options(part.strip()) for part in re.split(r"[/|]", text)]
            best = min(tier for tier, _ in tried)
            if options := _distinct(option for tier, options in tried if tier == best for option in options):
                return options
        return []

    def _options(self, name: str) -> tuple[int, Options]:
        """How directly a name is known, -1 being best, and what it may mean."""
        if direct := self._direct(name):
            return -1, direct
        tier, records = meanings(self._naming.maps, name)
        # A second meaning makes a name ambiguous even if the matrix lacks that gene.
        options = [[at for gene in genes for at in self._rows_of_mapped(gene)] for genes in records]
        if len(options) == 1 and not options[0]:
            old_names = [old for gene in records[0] for old in self._naming.doubtful.get(gene, ())]
            options += [self._genes.exactly(old) for old in old_names]
        return (tier if records else UNKNOWN), options

    def _rows_of_mapped(self, gene: str) -> list[int]:
        """One map may give an old symbol, and another the current one."""
        options = self._direct(gene)
        for id_map in self._naming.maps if not options else ():
            records = meanings([id_map], gene)[1]
            if len(records) == 1:
                options += [option for each in records[0] for option in self._direct(each)]
        return [at for option in options for at in option]

    def _direct(self, name: str) -> Options:
        key = name_key(name)
        if spellings := self._genes.spellings(key):
            # In the fly, Dl and dl are two genes.
            return [spellings[name]] if name in spellings else list(spellings.values())
        return self._among(self._ids, key, name) or self._among(self._others, key, name)

    def _among(self, lookup: _Lookup, key: str, name: str) -> Options:
        """The genes of the rows that have this name. Rows of unrelated genes make it ambiguous."""
        spellings = lookup.spellings(key)
        positions = spellings.get(name) or [at for each in spellings.values() for at in each]
        genes = [set(split_genes(self.labels[at])) for at in positions]
        if genes and (shared := set.intersection(*genes)):
            genes = [shared]
        return _distinct([at for gene in each for at in self._genes.exactly(gene)] for each in genes)

    @cached_property
    def _genes(self) -> _Lookup:
        return _Lookup([self.labels], name_keys)

    @cached_property
    def _ids(self) -> _Lookup:
        return _Lookup([self.ids] if self.symbols else [], name_keys)

    @cached_property
    def _others(self) -> _Lookup:
        return _Lookup(self._naming.others, name_keys)

    @cached_property
    def _loosely(self) -> _Lookup:
        return _Lookup([self.labels, self.ids, *self._naming.others] if self.symbols else [self.ids], loose_keys)


class _Lookup:
    """Positions by key, for columns of names. One sorted array is much quicker to build than a list for each key."""

    def __init__(self, columns: Sequence[Sequence[str]], keys_of: Callable[[Sequence[str]], list[str]]) -> None:
        self._names: list[str] = []
        self._positions: list[int] = []
        for column in columns:
            several = [(at, gene) for at, cell in enumerate(column) if "///" in cell for gene in split_genes(cell)]
            self._names += [*column, *(gene for _, gene in several)]
            self._positions += [*range(len(column)), *(at for at, _ in several)]
        keys = keys_of(self._names) if self._names else []
        self._codes = dict(zip(keys, range(len(keys)), strict=True))
        codes = np.fromiter(map(self._codes.get, keys), np.intp)
        self._order: list[int] = np.argsort(codes, kind="stable").tolist()
        self._starts: list[int] = np.cumulative_sum(np.bincount(codes), include_initial=True).tolist()

    def spellings(self, key: str) -> dict[str, list[int]]:
        """The positions of each name that has this key."""
        found = defaultdict(list)
        if key and (code := self._codes.get(key)) is not None:
            for entry in self._order[self._starts[code] : self._starts[code + 1]]:
                if "///" not in self._names[entry]:
                    found[self._names[entry]].append(self._positions[entry])
        return found

    def exactly(self, name: str) -> list[int]:
        return self.spellings(name_key(name)).get(name, [])


def index_genes(stored: xr.DataArray, id_map: IdMapSource | None = None) -> GeneIndex:
    """An index of a matrix's rows. Each of its coordinates of text over the genes may hold more names for them."""
    texts = {
        str(head): [*map(as_text, column.values.tolist())]
        for head, column in stored.coords.items()
        if column.dims == ("gene",) and head != "gene" and column.dtype.kind in "OUT"
    }
    return GeneIndex(stored["gene"].values.tolist(), id_map, texts)


def _distinct(options: Iterable[list[int]]) -> Options:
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
    roots = [root(label) for label in labels] if parent else labels
    return pd.factorize(np.array(roots, dtype=object))[0]

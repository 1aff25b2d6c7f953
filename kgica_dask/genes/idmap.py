"""Maps from probes, other ids and old names to genes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from kgica_dask.genes.spelling import loose_keys, name_key, name_keys, split_genes
from kgica_dask.reading.cells import MISSING
from kgica_dask.reading.id_maps import MapTable
from kgica_dask.reading.name_columns import AND, BETWEEN_NAMES, ENSEMBL_GENE, PROBE, NameColumn, tidy_names

UNKNOWN = 4
"""The tier of a name that a map lacks. Symbols are 0, ids 1, previous symbols 2 and aliases 3."""

_PROBE_HEADING = re.compile(r"probe|affy", re.IGNORECASE)
# NCBI writes Ensembl:ENSG00000141510 and HGNC:HGNC:11998. The number of MIM:191170 alone could be an Entrez id.
_DATABASE = re.compile(r"^\w+:(?=[A-Za-z])")


class IdMap:
    """A map as one matrix sees it: its column of ids is the one that holds most of the matrix's names."""

    def __init__(self, table: MapTable, names: Iterable[str]) -> None:
        self.table = table
        wanted = set(loose_keys(list(names))) - {""}
        columns = [table.symbols, *table.ids] if table.symbols else table.ids
        step = 1 + min(len(columns[0].cells), len(wanted)) // 2000
        shared = [len(wanted.intersection(loose_keys(_entries(each.cells[::step])[0]))) for each in columns]
        self.overlap = max(shared) * step
        """About how many of the names it holds."""
        self._ids = columns[shared.index(max(shared))] if self.overlap else table.ids[0]
        self._symbols = table.symbols or _symbols_of_pair(table.ids, self._ids)
        self._labels = tidy_names(self._symbols.cells)
        # A transcript or probe of a gene without a symbol still has that gene.
        for column in table.ids:
            if "" in self._labels and self._ids not in (column, self._symbols) and column.mostly(ENSEMBL_GENE):
                self._labels = [a or b for a, b in zip(self._labels, tidy_names(column.cells), strict=True)]

    @cached_property
    def _by_id(self) -> dict[str, str]:
        if self._ids is self._symbols:
            return {}
        names, records = _entries(self._ids.cells)
        found: dict[str, str] = {}
        for key, at in zip(loose_keys(names), records, strict=True):
            label = self._labels[at]
            found[key] = merge_labels([found[key], label]) if key in found else label
        return found

    def translate(self, names: Sequence[str]) -> list[str | None]:
        """The gene of each id, or `A /// B`. Empty if the map gives it no gene, and None if the map lacks it."""
        return [self._by_id.get(key) for key in loose_keys(names)]

    @cached_property
    def is_of_probes(self) -> bool:
        """A gene without a symbol is still a gene, but a probe without one is not. Genes have several probes."""
        genes = [label for label in self._by_id.values() if label]
        if not genes:
            return False
        is_platform = self._ids.head == "ID" and len(self.table.ids) > 3
        is_named_so = self._ids.mostly(PROBE) or _PROBE_HEADING.search(self._ids.head)
        return is_platform or bool(is_named_so) or len(genes) > 1.2 * len(set(genes))

    @property
    def has_old_names(self) -> bool:
        return bool(self.table.previous or self.table.aliases)

    def meanings(self, name: str) -> tuple[int, list[set[str]]]:
        """The best tier that has this name, and the genes of each record that has it there."""
        key = name_key(name)
        if key in self._by_symbol:
            return 0, [{gene} for gene in self._by_symbol[key]]
        for tier, records in enumerate(self._by_other_name, 1):
            if key in records:
                return tier, [set(split_genes(self._labels[at] or self._ids.cells[at])) for at in records[key]]
        return UNKNOWN, []

    @cached_property
    def genes(self) -> set[str]:
        return {gene for label in set(self._labels) if label for gene in split_genes(label)}

    @cached_property
    def _by_symbol(self) -> dict[str, list[str]]:
        genes = sorted(self.genes)
        found = defaultdict(list)
        for key, gene in zip(name_keys(genes), genes, strict=True):
            found[key].append(gene)
        return dict(found)

    @cached_property
    def _by_other_name(self) -> list[dict[str, list[int]]]:
        """Records by key, in a tier each for ids, previous symbols and aliases."""
        ids = [each for each in self.table.ids if each is not self._symbols]
        ids = [each for each in ids if each is self._ids or len(self.table.ids) <= 2 or not each.is_numbers]
        tiers = []
        for columns in (ids, self.table.previous, self.table.aliases):
            found = defaultdict(list)
            for column in columns:
                names, records = _entries(column.cells)
                for key, at in zip(name_keys(names), records, strict=True):
                    found[key].append(at)
            tiers.append(dict(found))
        return tiers


def merge_labels(labels: Iterable[str]) -> str:
    return AND.join(sorted({gene for label in labels if label for gene in split_genes(label)}))


def _symbols_of_pair(columns: list[NameColumn], ids: NameColumn) -> NameColumn:
    """Without a heading to go by, a map reads from left to right, unless many ids share what is on their left."""
    left, right = columns[0], columns[-1]
    return left if ids is right and len(left.counts) <= 0.8 * len(right.counts) else right


def _entries(cells: Sequence[str]) -> tuple[list[str], list[int]]:
    """Every name in a column, and the record that it stands in."""
    records = [at for at, cell in enumerate(cells) if cell not in MISSING]
    text = "\n".join(cells)
    if not any(mark in text for mark in ("//", "|", ";", ",", ":")):
        return [cells[at] for at in records], records
    entries = [(name.strip(), at) for at in records for name in BETWEEN_NAMES.split(cells[at])]
    return [_DATABASE.sub("", name) for name, _ in entries], [at for _, at in entries]

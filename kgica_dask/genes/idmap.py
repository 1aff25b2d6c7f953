"""Maps from probes and aliases to genes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from unicodedata import normalize

import pandas as pd

from kgica_dask.errors import InputError
from kgica_dask.reading.cells import MISSING
from kgica_dask.reading.text import read_table
from kgica_dask.storage.locations import Location, name_of

IdMapSource = Location | pd.DataFrame | Mapping[str, str]

# pandas writes the Entrez id 7157 as 7157.0 if its column has a gap.
_VERSION = re.compile(r"((?:ens[a-z]*\d{6}|[nx][mr]_)\d+|^\d+(?=\.0$))\.\d+$", re.MULTILINE)
_SYMBOLS = (r"(gene|hgnc|mgi|approved)?.?symbols?", r"(external.)?gene.?names?", r"(?!uni).*symbol", "gene.assignment")
_ALIAS = re.compile(r"alias|synonym|prev|old", re.IGNORECASE)
_OTHER_ID = re.compile(r"entrez|ensembl|gene.?(stable.)?id|orf$|locus|systematic", re.IGNORECASE)
# The comma of yeast's ADE5,7 is part of the name.
_BETWEEN_NAMES = re.compile(r"///?|[|;]|,(?!\d\b)")


def name_keys(names: Sequence[str]) -> list[str]:
    """Names without letter case, stray spaces, or an Ensembl or RefSeq version."""
    text = normalize("NFKC", "\n".join(names)).casefold()
    keys = (_VERSION.sub(r"\1", text) if "." in text else text).split("\n")
    if len(keys) != len(names):
        return [name_key(name.replace("\n", " ")) for name in names]
    return [*map(str.strip, keys)]


def name_key(name: str) -> str:
    return _VERSION.sub(r"\1", normalize("NFKC", name).strip().casefold())


def split_genes(label: str) -> list[str]:
    return [gene for part in label.split("///") if (gene := part.strip())] if "///" in label else [label]


def read_id_map(source: IdMapSource) -> pd.DataFrame:
    """A table or GEO platform file with a row for each probe or gene, as text."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["id", "symbol"])
    # Platform files describe genes in old encodings, and the descriptions are not used.
    table = read_table(source, errors="replace")
    if table.shape[1] < 2:
        name = name_of(source, "The id map")
        raise InputError(f"{name} has one column. An id map needs a column of ids and one of gene symbols.")
    return table


class IdMap:
    """A table's columns in their roles. The column of ids is the one that the matrix uses."""

    def __init__(self, table: pd.DataFrame, matrix_keys: Sequence[str]) -> None:
        heads, wanted = list(table.columns), set(matrix_keys)
        # The first line is a record too, in case the table has no header.
        self._columns = [[head, *table.iloc[:, at].tolist()] for at, head in enumerate(heads)]
        self._alias_at = [at for at, head in enumerate(heads) if _ALIAS.search(head)]
        plain = [at for at in range(len(heads)) if at not in self._alias_at] or [0]
        step = 1 + min(len(table), len(wanted)) // 2000
        id_at = max(plain, key=lambda at: len(wanted.intersection(name_keys(self._columns[at][::step]))))
        named = [at for word in _SYMBOLS for at in plain if re.fullmatch(word, heads[at], re.IGNORECASE)]
        if not named and len(plain) > 2:
            named = [at for at in plain if at != id_at and re.fullmatch("genes?|orf|name", heads[at], re.IGNORECASE)]
            if not named:
                raise InputError(f"The id map has no column of gene symbols. Head one of these 'symbol': {heads}.")
        # Without a heading to go by, a map reads from left to right, unless many ids share what is on their left.
        if not named and id_at > plain[0] and len(set(self._columns[plain[0]])) > 0.8 * len(set(self._columns[id_at])):
            named = [id_at]
        symbol_at = next(iter(named or [at for at in plain if at != id_at]), id_at)
        self._other_at = {plain[0], symbol_at, *(at for at in plain if _OTHER_ID.search(heads[at]))} - {id_at}
        self._ids, self._labels = self._columns[id_at], [*map(as_label, self._columns[symbol_at])]
        self.symbols: dict[str, str] = {}
        """The gene, or `A /// B`, by an id's key."""
        for key, label in zip(name_keys(self._ids), self._labels, strict=True):
            if label and symbol_at != id_at and self.symbols.setdefault(key, label) != label:
                self.symbols[key] = as_label(f"{self.symbols[key]} /// {label}")

    def genes(self, name: str) -> tuple[int, list[set[str]]]:
        """The genes of each record that has this name: 1 and those where it is an id, or else 2 and its aliases."""
        for tier, records in enumerate(self._records, 1):
            if found := records.get(name_key(name)):
                return tier, [set(split_genes(self._labels[at] or self._ids[at])) for at in found]
        return 3, []

    @cached_property
    def _records(self) -> list[dict[str, list[int]]]:
        tiers: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
        for records, columns in zip(tiers, (self._other_at, self._alias_at), strict=True):
            for column in columns:
                for at, key in enumerate(name_keys(self._columns[column])):
                    for name in _BETWEEN_NAMES.split(key) if key not in MISSING else ():
                        records[name.strip()].append(at)
        return tiers


def as_label(cell: str) -> str:
    """One spelling of a cell's genes. Affymetrix's `NM_1 // A // text /// NM_2 // B // text` names A and B."""
    if cell.isalnum() or not _BETWEEN_NAMES.search(cell + ("///" if " // " in cell else "")):
        return "" if cell in MISSING else cell
    parts = [part.split(" // ")[1] for part in cell.split("///") if " // " in part] or _BETWEEN_NAMES.split(cell)
    return " /// ".join(sorted({part.strip() for part in parts} - MISSING))

"""Maps from probes and aliases to genes."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from kgica_dask.errors import InputError
from kgica_dask.io.text import Path, read_table

IdMapSource = Path | pd.DataFrame | Mapping[str, str]

_VERSION = re.compile(r"^(ens[a-z]*\d{6,}|[nx][mr]_\d+)\.\d+$")
_SYMBOL = [r"(gene|hgnc|mgi|approved|official)?.?symbols?", r"(external.)?gene.?names?", r"(?!uni).*symbol", "genes?"]
_ALIAS = re.compile(r"alias|synonym|prev", re.IGNORECASE)
_NO_GENE = {"", "---", "--", "-", "NA", "N/A", "#N/A", "NaN", "null", "NULL", "None"}


def name_key(name: str) -> str:
    """A name without letter case, stray spaces, or an Ensembl or RefSeq version."""
    key = name.strip().casefold()
    return _VERSION.sub(r"\1", key) if "." in key else key


def split_genes(label: str) -> list[str]:
    return [gene for part in label.split("///") if (gene := part.strip())] if "///" in label else [label]


def read_id_map(source: IdMapSource) -> pd.DataFrame:
    """A table or GEO platform file with a row for each probe or gene, as text."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["id", "symbol"])
    table = read_table(source)
    if table.shape[1] < 2:
        name = source if isinstance(source, str | os.PathLike) else "The id map"
        raise InputError(f"{name} has one column. An id map needs a column of ids and one of gene symbols.")
    return table


@dataclass(frozen=True)
class IdMap:
    symbols: dict[str, str]
    """The gene of each of the matrix's ids."""
    others: dict[str, list[str]]
    """From ids of other kinds to names that the matrix may have."""
    aliases: dict[str, list[str]]

    @classmethod
    def fit(cls, table: pd.DataFrame, ids: Sequence[str]) -> Self:
        """Give the table's columns their roles: the column of ids is the one that the matrix uses."""
        heads = list(table.columns)
        columns = [table.iloc[:, at].tolist() for at in range(len(heads))]
        alias_at = [at for at, head in enumerate(heads) if _ALIAS.search(head)]
        plain = [at for at in range(len(heads)) if at not in alias_at] or [0]
        named = [at for word in _SYMBOL for at in plain if re.fullmatch(word, heads[at], re.IGNORECASE)]
        keys = set(map(name_key, ids))
        id_at = max(plain, key=lambda at: len(keys.intersection(map(name_key, columns[at]))))
        symbol_at = next(iter(named or [at for at in plain if at != id_at]), id_at)
        symbols: dict[str, set[str]] = defaultdict(set)
        others, aliases = defaultdict(list), defaultdict(list)
        for name, label in zip(columns[id_at], columns[symbol_at], strict=True):
            if label not in _NO_GENE and symbol_at != id_at:
                symbols[name_key(name)].update(split_genes(label))
        for at in {plain[0], *alias_at} - {id_at, symbol_at}:
            for name, cell in zip(columns[id_at], columns[at], strict=True):
                for alias in re.split(r"///|[|,;]", cell) if cell not in _NO_GENE else ():
                    (aliases if at in alias_at else others)[name_key(alias)].append(name)
        return cls({key: " /// ".join(sorted(genes)) for key, genes in symbols.items()}, others, aliases)

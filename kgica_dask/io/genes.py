"""Gene lists and gene sets."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

from kgica_dask.errors import InputError, listing
from kgica_dask.io.text import Path, as_table, as_text, find_column, read_rows, split_part, suffix

GeneSource = Path | Iterable[Any]
"""A file, `file#set`, `file#column`, gene names, or a list of these."""
GeneSetSource = Path | Mapping[str, Iterable[str]]


def read_gene_list(source: GeneSource) -> dict[str, str]:
    """Each name once, in order, with the lists that it came from. Iterate over it for the names alone."""
    sources: dict[str, dict[str, None]] = {}
    for item in [source] if isinstance(source, str | os.PathLike) else source:
        if item is source or is_file(item):
            names, origin = _read_list(item), os.path.basename(item)
        else:
            names, origin = item if isinstance(item, Iterable) and not isinstance(item, str) else [item], ""
        for name in filter(None, map(as_text, names)):
            sources.setdefault(name, {})[origin] = None
    return {name: "; ".join(filter(None, origins)) for name, origins in sources.items()}


def is_file(item: object) -> bool:
    """Whether an item of a list is a file rather than a gene's name."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    path = split_part(item)[0]
    return "://" in path or os.path.isfile(path) or bool(re.fullmatch(r"\.(txt|[ct]sv|grp|gm[tx]|xlsx?)", suffix(path)))


def read_gene_sets(source: GeneSetSource) -> dict[str, list[str]]:
    """The sets of a GMT or GMX file."""
    if isinstance(source, Mapping):
        return {str(name): list(read_gene_list([list(genes)])) for name, genes in source.items()}
    path, part = split_part(source)
    rows = read_rows(path)
    if suffix(path) == ".gmx":
        rows = [list(column) for column in zip_longest(*rows, fillvalue="")]
    sets = {row[0]: list(dict.fromkeys(filter(None, row[2:]))) for row in rows}
    if part is not None:
        name = list(sets)[find_column(sets, part, path)]
        return {name: sets[name]}
    return sets


def _read_list(source: Path) -> list[str]:
    path, part = split_part(source)
    if suffix(path) in (".gmt", ".gmx"):
        sets = read_gene_sets(source)
        if len(sets) > 1:
            raise InputError(f"{path} holds {len(sets)} sets. Name one, as in {path}#{listing(sets)}.")
        return next(iter(sets.values()))
    rows = [row for row in read_rows(path) if not row[0].startswith("#")]
    if part is not None:
        table = as_table(rows, path)
        return list(table.iloc[:, find_column(table.columns, part, path)])
    return [row[0] for row in rows]

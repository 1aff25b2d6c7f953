"""Gene lists and gene sets, from files or from Python."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from kgica_dask.errors import InputError
from kgica_dask.reading.list_files import read_list_file
from kgica_dask.reading.set_files import NO_NAME, read_set_file
from kgica_dask.reading.text import as_text
from kgica_dask.storage.locations import Location, redact
from kgica_dask.storage.sources import is_file, split_part

GeneSource = Location | Iterable[Any]
"""A file, `file#set`, `file#column`, gene names, or a list of these."""
GeneSetSource = Location | Mapping[str, Iterable[str]]


def read_gene_list(source: GeneSource) -> dict[str, str]:
    """Each name once, in order, with the lists that it came from. Iterate over it for the names alone."""
    if isinstance(source, pd.DataFrame):
        raise InputError("A gene list is a file or a sequence of names. Give one column of the DataFrame.")
    lists = [_from_file(source)] if isinstance(source, str | os.PathLike) else map(_from_item, source)
    origins: dict[str, dict[str, None]] = {}
    for names, origin in lists:
        for name in map(as_text, names):
            if name not in NO_NAME:
                origins.setdefault(name, {})[origin] = None
    return {name: "; ".join(filter(None, each)) for name, each in origins.items()}


def read_gene_sets(source: GeneSetSource) -> dict[str, list[str]]:
    """The sets of a mapping, of a GMT or GMX file, or of a table."""
    if isinstance(source, Mapping):
        return {str(name): list(read_gene_list([list(genes)])) for name, genes in source.items()}
    return read_set_file(*split_part(source))


def _from_item(item: Any) -> tuple[Iterable[Any], str]:
    if is_file(item):
        return _from_file(item)
    is_list = isinstance(item, Iterable) and not isinstance(item, str)
    return (item if is_list else [item]), ""


def _from_file(source: Location) -> tuple[Iterable[Any], str]:
    path, part = split_part(source)
    origin = os.path.basename(redact(path)) + (f"#{part}" if part else "")
    return read_list_file(path, part), origin

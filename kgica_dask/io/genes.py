"""Gene lists and gene sets."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.io.cells import Kind, kind_of
from kgica_dask.io.columns import ID_HEADING, find_id_column, holds_numbers
from kgica_dask.io.locations import redact
from kgica_dask.io.text import (
    WORKBOOKS,
    Path,
    Rows,
    as_table,
    as_text,
    find_column,
    is_workbook,
    read_rows,
    split_part,
    suffix,
)

log = logging.getLogger(__name__)

GeneSource = Path | Iterable[Any]
"""A file, `file#set`, `file#column`, gene names, or a list of these."""
GeneSetSource = Path | Mapping[str, Iterable[str]]

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".grp", ".gmt", ".gmx", ".list", *WORKBOOKS)
_HEADING = re.compile(r"x|v1|(known|marker|target|my)?[ _]?genes?([ _]list)?|(hgnc|gene)[ _.]symbols?", re.IGNORECASE)
_NO_NAME = ("", "NA", "N/A", "#N/A", "NaN", "-", "--", "---")


def read_gene_list(source: GeneSource) -> dict[str, str]:
    """Each name once, in order, with the lists that it came from. Iterate over it for the names alone."""
    if isinstance(source, pd.DataFrame):
        raise InputError("A gene list is a file or a sequence of names. Give one column of the DataFrame.")
    sources: dict[str, dict[str, None]] = {}
    items: Iterable[Any] = [source] if isinstance(source, str | os.PathLike) else source
    for item in items:
        if item is source or is_file(item):
            path, part = split_part(item)
            names, origin = _read_list(path, part), os.path.basename(redact(path)) + (f"#{part}" if part else "")
        else:
            names, origin = [*item] if isinstance(item, Iterable) and not isinstance(item, str) else [item], ""
        for name in map(as_text, names):
            if name not in _NO_NAME:
                sources.setdefault(name, {})[origin] = None
    return {name: "; ".join(filter(None, origins)) for name, origins in sources.items()}


def is_file(item: object) -> bool:
    """Whether an item of a list is a file rather than a gene's name."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    path = split_part(item)[0]
    is_path = path.startswith(("/", "./", "../", "~/")) or "://" in path
    return is_path or os.path.isfile(path) or ("." in path and suffix(path) in _LIST_SUFFIXES)


def read_gene_sets(source: GeneSetSource) -> dict[str, list[str]]:
    """The sets of a GMT or GMX file, or of a table with a column of sets and one of genes."""
    if isinstance(source, Mapping):
        return {str(name): list(read_gene_list([list(genes)])) for name, genes in source.items()}
    path, part = split_part(source)
    sets = _read_sets(path)
    if part is None:
        return sets
    name = list(sets)[find_column(sets, part, redact(path))]
    return {name: sets[name]}


def _read_sets(path: str) -> dict[str, list[str]]:
    rows = read_rows(path, errors="replace")
    rows = rows[next((at for at, row in enumerate(rows) if any(row)), 0) :]
    if suffix(path) == ".gmx":
        # The row of descriptions may be empty, so it counts.
        rows = [list(column) for column in zip_longest(*rows, fillvalue="")]
    rows = [row for row in rows if any(row[1:]) and not row[0].startswith("#")]
    if suffix(path) not in (".gmt", ".gmx") and len(rows) > 1 and all(len(row) == 2 for row in rows):
        pairs = pd.DataFrame(rows[1:] if any(map(_is_heading, rows[0])) else rows)
        by = int(pairs[1].nunique() < pairs[0].nunique())
        rows = [[str(name), "", *genes[1 - by]] for name, genes in pairs.groupby(by, sort=False)]
    sets: dict[str, list[str]] = {}
    for name, _, *cells in rows:
        # Enrichr puts a weight after each gene.
        genes = list(dict.fromkeys(re.sub(r",\d\.\d+$", "", cell) for cell in cells if cell not in _NO_NAME))
        if not name or set(sets.setdefault(name, genes)) != set(genes):
            raise InputError(f"In {redact(path)}, each set needs a name of its own. Rename '{name}'.")
    if not any(sets.values()):
        raise InputError(f"{redact(path)} has no gene sets. A GMT line is a name, a description and genes, with tabs.")
    return sets


def _read_list(path: str, part: str | None) -> list[str]:
    name = redact(path)
    if suffix(path) in (".gmt", ".gmx"):
        sets = _read_sets(path)
        if part is None and len(sets) > 1:
            raise InputError(f"{name} holds {len(sets)} sets. Name one after a #, as in {name}#{listing(sets)}.")
        return [*sets.values()][find_column(sets, part, name) if part else 0]
    sheet = None
    if is_workbook(path):
        sheet, part = _sheet_and_column(path, part)
    rows = [row for row in read_rows(path, sheet) if any(row)]
    if part is not None:
        table = as_table(rows, name)
        return list(table.iloc[:, find_column(table.columns, part, name)])
    if len(rows) > 1 and rows[1][0].startswith("> "):  # MSigDB's text export starts with a name and a description.
        rows = rows[2:]
    rows = [row for row in rows if not row[0].startswith("#")]
    cells = [[cell for cell in row if cell] for row in rows]
    lengths = {len(row) for row in cells}
    has_heading = any(_is_heading(cell) for row in cells[:5] for cell in row)
    if len(cells) == 1 or lengths <= {1} or (not has_heading and _is_running_text(rows)):
        return _loose_names([cell for row in cells for cell in row])
    return _gene_column(rows, name)


def _sheet_and_column(path: str, part: str | None) -> tuple[str | None, str | None]:
    """A workbook's part is `sheet#column`, a sheet, or a column of the only sheet."""
    if part is None or "#" in part:
        sheet, _, column = (part or "").partition("#")
        return sheet or None, column or None
    try:
        read_rows(path, part)
    except InputError:
        return None, part
    return part, None


def _is_heading(cell: str) -> bool:
    return bool(_HEADING.fullmatch(cell) or ID_HEADING.fullmatch(cell))


def _is_running_text(rows: Rows) -> bool:
    """Names with commas, wrapped into lines of any length, are not a table."""
    cells = [cell for row in rows for cell in row if cell]
    is_ragged = len({len(row) for row in rows}) > 1 or not any(row[-1] for row in rows[:-1])
    return is_ragged and len(set(cells)) > 0.9 * len(cells) and all(map(_looks_like_name, cells))


def _looks_like_name(word: str) -> bool:
    return " " not in word and kind_of(word) != Kind.NUMBER and not (word.isalpha() and word.islower())


def _loose_names(cells: list[str]) -> list[str]:
    """Names one to a cell, or several with spaces between them. A title or heading is left out."""
    start = next((at + 1 for at, cell in enumerate(cells[:5]) if _is_heading(cell) and cell != "X"), 0)
    names = []
    for cell in cells[start:]:
        words = re.sub(r"^([-*•]|\d+[.)])\s+|\s+#.*|[,;]$", "", cell).split()
        is_several = len(cells) == 1 or all(map(_looks_like_name, words))
        names += words if is_several and not re.search(r"[/(]", cell) else [" ".join(words)]
    return names


def _gene_column(rows: Rows, name: str) -> list[str]:
    table = as_table(rows, name)
    heads, columns = list(table.columns), [table.iloc[:, at].tolist() for at in range(table.shape[1])]
    headed = [at for at, head in enumerate(heads) if _is_heading(head) and columns[at][:3] != ["1", "2", "3"]]
    numeric = [*map(holds_numbers, columns)]
    at = headed[0] if headed else 0 if all(numeric) else find_id_column(heads, columns, numeric, name)
    has_header = (
        bool(headed) or not heads[0] or any(n and kind_of(h) == Kind.TEXT for n, h in zip(numeric, heads, strict=True))
    )
    if len(heads) > 1:
        log.info("The genes of %s are its column '%s'. To choose another, write %s#COLUMN.", name, heads[at], name)
    return columns[at] if has_header else [heads[at], *columns[at]]

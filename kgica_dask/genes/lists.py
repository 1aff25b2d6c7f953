"""Gene lists and gene sets."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import Kind, kind_of
from kgica_dask.reading.columns import ID_HEADING, find_id_column, holds_numbers
from kgica_dask.reading.text import Rows, as_table, as_text, find_column, is_workbook, read_rows
from kgica_dask.storage.locations import Location, redact
from kgica_dask.storage.sources import is_file, split_part, suffix
from kgica_dask.wording import logger

log = logger(__name__)

GeneSource = Location | Iterable[Any]
"""A file, `file#set`, `file#column`, gene names, or a list of these."""
GeneSetSource = Location | Mapping[str, Iterable[str]]

_HEADING = re.compile(r"x|v1|(known|marker|target|my)?[ _]?genes?([ _]list)?|(hgnc|gene)[ _.]symbols?", re.IGNORECASE)
_SET_HEADING = re.compile(r"(gs|(gene.?)?set|term|pathway|go|module|signature|cluster)(.?(name|id))?", re.IGNORECASE)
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
    rows = [row for row in rows if any(row) and not row[0].startswith("#")]
    if suffix(path) not in (".gmt", ".gmx") and len(rows) > 1:
        rows = _table_as_gmt(rows, redact(path))
    sets: dict[str, list[str]] = {}
    for name, _, *cells in (row for row in rows if any(row[1:])):
        # Enrichr puts a weight after each gene.
        genes = list(dict.fromkeys(re.sub(r",\d\.\d+$", "", cell) for cell in cells if cell not in _NO_NAME))
        if not name or set(sets.setdefault(name, genes)) != set(genes):
            raise InputError(f"In {redact(path)}, each set needs a name of its own. Rename '{name}'.")
    if not any(sets.values()):
        raise InputError(f"{redact(path)} has no gene sets. A GMT line is a name, a description and genes, with tabs.")
    return sets


def _table_as_gmt(rows: Rows, name: str) -> Rows:
    """A table has a column of sets and one of genes, or else a column for each set. Other rows are GMT already."""
    rows = rows[next((at for at, row in enumerate(rows) if any(row[1:])), 0) :]
    by = next((at for at, head in enumerate(rows[0]) if _SET_HEADING.fullmatch(head) and head != "SET"), None)
    headed = [at for at, head in enumerate(rows[0]) if _is_heading(head) and at != by]
    if by is not None and headed:
        gene = min(headed, key=lambda at: not re.search("gene|symbol", rows[0][at], re.IGNORECASE))
        table = as_table(rows, name)
        pairs = table.iloc[:, [find_column(table.columns, rows[0][at], name) for at in (by, gene)]]
    else:
        columns = [[*filter(None, column)] for column in zip_longest(*rows)]
        is_tall = len(rows) > len(columns) == len(rows[0]) > 1 and all(rows[0]) and all(rows[1]) and not headed
        if is_tall and all(len(set(each)) > 0.9 * len(each) and all(map(_is_word, each[1:])) for each in columns):
            return [[head, "", *genes] for head, *genes in columns]
        seconds = [row[1] for row in rows if len(row) == len(columns) > 2]
        if len(seconds) == len(rows) and len(set(seconds)) > 2 and all(map(_is_word, seconds)):
            raise InputError(
                f"The sets of {name} may be its rows or its columns. Call the file .gmt if each row is a name, a "
                "description and genes. Or make a table with the columns 'set' and 'gene'."
            )
        if len(columns) != 2:
            return rows
        pairs = pd.DataFrame([row for row in rows[bool(headed) or by is not None :] if len(row) == 2], columns=[0, 1])
        # There may be more GO terms than genes.
        sizes = [
            (not pairs[at].str.match(r"GO:\d").any(), at in headed, at != by, pairs[at].nunique()) for at in (0, 1)
        ]
        pairs = pairs[[0, 1] if sizes[0] <= sizes[1] else [1, 0]]
    groups = pairs.set_axis([0, 1], axis=1).groupby(0, sort=False)
    return [[str(key), "", *group[1]] for key, group in groups if key not in _NO_NAME]


def _is_word(cell: str) -> bool:
    return " " not in cell and "://" not in cell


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
    rows = _with_scores(rows)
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
    """GI is a gene of plants."""
    return cell != "GI" and bool(_HEADING.fullmatch(cell) or ID_HEADING.fullmatch(cell))


def _with_scores(rows: Rows) -> Rows:
    """Lines such as `TP53 1.5` or `1 TP53` are a table with spaces."""
    if len(rows) < 2 or any(len(row) > 1 for row in rows) or " " not in rows[-1][0]:
        return rows
    words = [row[0].split() for row in rows]
    if len({len(each) for each in words[1:]}) > 1 or re.match(r"\d+[.)] ", rows[-1][0]):
        return rows
    is_scored = any({*map(kind_of, column)} == {Kind.NUMBER} for column in zip(*words[1:], strict=True))
    return words if is_scored and not all(word.isdecimal() for each in words for word in each) else rows


def _is_running_text(rows: Rows) -> bool:
    """Names with commas, wrapped into lines of any length, are not a table."""
    cells = [cell for row in rows for cell in row if cell]
    is_ragged = len({len(row) for row in rows}) > 1 or not any(row[-1] for row in rows[:-1])
    # Entrez ids and the fly's lower-case names could be scores or remarks, unless lines hold several.
    is_alike = len(rows[0]) > 2 and (all(map(str.isdecimal, cells)) or all(cell[0].isalpha() for cell in cells))
    is_name = _is_word if is_alike else _looks_like_name
    return is_ragged and len(set(cells)) > 0.9 * len(cells) and all(map(is_name, cells))


def _looks_like_name(word: str) -> bool:
    return " " not in word and kind_of(word) != Kind.NUMBER and not (word.isalpha() and word.islower())


def _loose_names(cells: list[str]) -> list[str]:
    """Names one to a cell, or several with spaces between them. A title or heading is left out."""
    start = next((at + 1 for at, cell in enumerate(cells[:5]) if _is_heading(cell) and cell != "X"), 0)
    names = []
    for cell in cells[start:]:
        cell = re.sub(r"^\[?'(.*)'\]?$", r"\1", cell)  # As Python prints a list.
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

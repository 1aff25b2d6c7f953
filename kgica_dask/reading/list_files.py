"""Files that hold one list of genes: names as people type them, a column of a table, or one set of many."""

import re

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import Kind, kind_of
from kgica_dask.reading.columns import find_id_column, holds_numbers
from kgica_dask.reading.set_files import SET_SUFFIXES, is_gene_heading, is_word, read_set_file
from kgica_dask.reading.text import Rows, as_table, find_column, is_workbook, read_rows
from kgica_dask.storage.locations import redact
from kgica_dask.storage.sources import suffix
from kgica_dask.wording import logger

log = logger(__name__)

_AS_PYTHON_PRINTS = re.compile(r"^\[?'(.*)'\]?$")
# A bullet or a number before a name, and a comment or a separator after it.
_AROUND_NAME = re.compile(r"^([-*•]|\d+[.)])\s+|\s+#.*|[,;]$")


def read_list_file(path: str, part: str | None) -> list[str]:
    """`part` names a set, a column, a sheet, or `sheet#column`."""
    name = redact(path)
    if suffix(path) in SET_SUFFIXES:
        sets = read_set_file(path, part)
        if len(sets) > 1:
            raise InputError(f"{name} holds {len(sets)} sets. Name one after a #, as in {name}#{listing(sets)}.")
        return next(iter(sets.values()))
    sheet, column = _sheet_and_column(path, part) if is_workbook(path) else (None, part)
    rows = [row for row in read_rows(path, sheet) if any(row)]
    if column is not None:
        table = as_table(rows, name)
        return list(table.iloc[:, find_column(table.columns, column, name)])

    # MSigDB's text export starts with a name and a description.
    if len(rows) > 1 and rows[1][0].startswith("> "):
        rows = rows[2:]
    rows = _with_scores([row for row in rows if not row[0].startswith("#")])
    cells = [[cell for cell in row if cell] for row in rows]
    is_one_line_or_column = len(cells) == 1 or all(len(row) == 1 for row in cells)
    has_heading = any(is_gene_heading(cell) for row in cells[:5] for cell in row)
    if is_one_line_or_column or (not has_heading and _is_running_text(rows)):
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


def _with_scores(rows: Rows) -> Rows:
    """Lines such as `TP53 1.5` or `1 TP53` are a table with spaces. Other rows come back as they are."""
    if len(rows) < 2 or any(len(row) > 1 for row in rows) or re.match(r"\d+[.)] ", rows[-1][0]):
        return rows
    words = [row[0].split() for row in rows]
    if {len(line) for line in words[1:]} != {max(len(words[-1]), 2)}:
        return rows
    has_scores = any({*map(kind_of, column)} == {Kind.NUMBER} for column in zip(*words[1:], strict=True))
    are_entrez_ids = all(word.isdecimal() for line in words for word in line)
    return words if has_scores and not are_entrez_ids else rows


def _is_running_text(rows: Rows) -> bool:
    """Names with commas, wrapped into lines of any length, are not a table."""
    cells = [cell for row in rows for cell in row if cell]
    is_ragged = len({len(row) for row in rows}) > 1 or not any(row[-1] for row in rows[:-1])
    if not is_ragged or len(set(cells)) <= 0.9 * len(cells):
        return False
    # Entrez ids and the fly's lower-case names could be scores or remarks, unless lines hold several.
    are_alike = all(map(str.isdecimal, cells)) or all(cell[0].isalpha() for cell in cells)
    return all(map(is_word if are_alike and len(rows[0]) > 2 else _looks_like_name, cells))


def _looks_like_name(word: str) -> bool:
    return " " not in word and kind_of(word) != Kind.NUMBER and not (word.isalpha() and word.islower())


def _loose_names(cells: list[str]) -> list[str]:
    """Names one to a cell, or several with spaces between them. A title or heading is left out."""
    start = next((at + 1 for at, cell in enumerate(cells[:5]) if is_gene_heading(cell) and cell != "X"), 0)
    names = []
    for cell in cells[start:]:
        words = _AROUND_NAME.sub("", _AS_PYTHON_PRINTS.sub(r"\1", cell)).split()
        is_one_name = "/" in cell or "(" in cell or (len(cells) > 1 and not all(map(_looks_like_name, words)))
        names += [" ".join(words)] if is_one_name else words
    return names


def _gene_column(rows: Rows, name: str) -> list[str]:
    """The first column that is headed like genes, or else the one that a matrix's ids would be."""
    table = as_table(rows, name)
    heads = list(table.columns)
    columns = [table.iloc[:, at].tolist() for at in range(len(heads))]
    numeric = [holds_numbers(column) for column in columns]
    headed = [at for at, head in enumerate(heads) if is_gene_heading(head) and columns[at][:3] != ["1", "2", "3"]]
    at = min(headed, default=0)
    if not headed and not all(numeric):
        at = find_id_column(heads, columns, numeric, name)
    if len(heads) > 1:
        log.info("The genes of %s are its column '%s'. To choose another, write %s#COLUMN.", name, heads[at], name)
    text_over_numbers = any(each and kind_of(head) == Kind.TEXT for each, head in zip(numeric, heads, strict=True))
    has_header = headed or not heads[0] or text_over_numbers
    return columns[at] if has_header else [heads[at], *columns[at]]

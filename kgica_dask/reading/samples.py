"""Sample sheets and class labels, joined to a matrix by name."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.blocks import read_head
from kgica_dask.reading.cls import read_cls
from kgica_dask.reading.files import read_annotations
from kgica_dask.reading.formats import geo_annotations
from kgica_dask.reading.sample_names import Join, join_columns
from kgica_dask.reading.text import Rows, as_text, find_column, is_workbook, open_text, read_table, usual_spellings
from kgica_dask.storage.locations import Location, name_of, redact
from kgica_dask.storage.sources import split_part, suffix
from kgica_dask.wording import logger

log = logger(__name__)

SheetSource = Location | pd.DataFrame

_CLASS = ("labels?|class(es)?", "diagnosis|phenotype|condition|group|disease.state|status|outcome")
_NOT_CLASS = re.compile("patient|subject|donor|individual|batch|replicate", re.IGNORECASE)
_NAMES = re.compile(r"sample.?(id|name)?|id|name", re.IGNORECASE)
# None, ND and a lone dash are left alone: they name treatments, diets and receptor status.
_NO_VALUE = re.compile(
    r"NA|na|<NA>|[?.]|'?--+|#[A-Z/0]+[!?]|\[[A-Za-z]{3,}( [A-Za-z]+)*\]"
    r"|(?i:#?n/a|n\.a\.|nan|null|missing|unknown|not[ _](available|applicable|reported|evaluated|collected|known))"
)


def read_sample_sheet(source: SheetSource, samples: Iterable[str], *, partial: bool = False) -> pd.DataFrame:
    """A table of text indexed by `samples`, in their order. With `partial`, it may list only some of them.

    The source is a table, a CLS file, or a matrix that carries annotations: GEO, GCT, h5ad or a store.
    A cell that says that it has no value, such as NA or [Not Available], is empty.
    """
    names = [str(each) for each in samples]
    name = name_of(source, "The sample sheet")
    if not isinstance(source, pd.DataFrame) and suffix(split_part(source)[0]) == ".cls":
        return _by_position(read_cls(split_part(source)[0], name), names, name)
    columns, joins = _with_samples_in_rows(_read_sheet(source, name), names, name)
    at = _name_column(joins, [column[0] for column in columns], name)
    found = joins[at]
    cells = pd.DataFrame(dict(enumerate(columns)), dtype=object)
    _check_join(found, names, cells, at, name, partial=partial)

    row_of = {each: found[each][0] for each in names if each in found}
    rows = list(row_of.values())
    if respelt := [f"{each} = {columns[at][row]}" for each, row in row_of.items() if each != columns[at][row]]:
        log.info("%s spells samples differently; joined as %s.", name, listing(respelt, 3))
    heads = [f"column {number + 1}" if 0 in rows else column[0] for number, column in enumerate(columns)]
    sheet = cells.iloc[rows].set_axis(pd.Index(list(row_of), dtype=object, name="sample"))
    # Where samples share a row, its name shows that they are of one individual.
    if len(set(rows)) == len(rows):
        sheet = sheet.drop(columns=at)
    return _blanked(sheet.rename(columns=dict(enumerate(heads))))


def read_labels(source: Any, samples: Iterable[str], column: str | None = None) -> pd.Series[str]:
    """Each sample's class, from a sheet, a Series or mapping by name, or a sequence in the samples' order."""
    names = [str(each) for each in samples]
    name = "The sample sheet"
    if isinstance(source, str | os.PathLike):
        path, part = split_part(source)
        name = redact(path)
        if not is_workbook(path):
            source, column = path, column or part
    elif isinstance(source, Mapping) or (isinstance(source, pd.Series) and not isinstance(source.index, pd.RangeIndex)):
        source = pd.DataFrame(list(source.items()), columns=["sample", "label"])
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        sheet = read_sample_sheet(source, names)
    else:
        sheet = _by_position(pd.DataFrame({"label": [*map(as_text, source)]}, dtype=object), names, "The list")
    labels = sheet.iloc[:, find_column(sheet.columns, column, name) if column else _class_column(sheet, name)]
    if len(blank := labels.index[labels == ""]):
        raise InputError(
            f"{name} has no '{labels.name}' for {listing(blank)}. Give a class to each such sample "
            f"({len(blank)} samples in all), or leave them out with --drop-samples."
        )
    return labels.map(usual_spellings(labels))


def _read_sheet(source: SheetSource, name: str) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        path = split_part(source)[0]
        if suffix(path) in (".gct", ".h5ad", ".zarr"):
            return read_annotations(path)
        if not is_workbook(path):
            with open_text(path) as file:
                if annotations := geo_annotations(read_head(file, name)[0]):
                    return read_table(pd.DataFrame(annotations).rename_axis("accession"))
    table = read_table(source, even=True)
    if not table.shape[1]:
        raise InputError(f"{name} is empty.")
    return table


def _with_samples_in_rows(table: pd.DataFrame, names: list[str], name: str) -> tuple[Rows, list[Join]]:
    """The columns and what each finds. They include the header, in case there is none."""
    columns = [[head, *table.iloc[:, at].tolist()] for at, head in enumerate(table.columns)]
    joins = join_columns(names, columns)
    most = max(map(len, joins))
    if most < min(len(names), len(columns)):
        rows = [list(row) for row in zip(*columns, strict=True)]
        across = join_columns(names, rows)
        if max(map(len, across)) > most:
            log.info("%s has its samples in columns.", name)
            return rows, across
    return columns, joins


def _name_column(joins: Sequence[Join], heads: Sequence[str], name: str) -> int:
    """The column that finds most samples. If their names are numbers, row numbers and replicates may find them too."""
    most = max(map(len, joins))
    best = [at for at, join in enumerate(joins) if len(join) == most]
    # A column of patients may find the same rows as the column of samples, and must stay in the sheet.
    best.sort(key=lambda at: not _NAMES.fullmatch(heads[at]))
    if most < 2 or all(joins[at] == joins[best[0]] for at in best):
        return best[0]
    best = [at for at in best if all(len(rows) == 1 for rows in joins[at].values())] or best
    headed = [at for at in best if _NAMES.fullmatch(heads[at])] or best
    if any(joins[at] != joins[headed[0]] for at in headed):
        choices = listing(f"'{heads[at]}'" for at in headed)
        raise InputError(f"In {name}, the columns {choices} could each name the samples. Head just one 'sample'.")
    return headed[0]


def _check_join(found: Join, names: list[str], cells: pd.DataFrame, at: int, name: str, *, partial: bool) -> None:
    used = {0, *(row for rows in found.values() for row in rows)}
    # A row left over beside a sample left over is a misspelt name, not a choice of samples.
    is_subset = partial and found and len(used) == len(cells)
    missing = [each for each in names if each not in found]
    if missing and not is_subset:
        raise InputError(
            f"{name} has no row for {len(missing)} of the matrix's samples: {listing(missing)}. Its names look like "
            f"{listing(cells.iloc[1:4, at])}. Add or rename the rows, or leave the samples out with --drop-samples."
        )
    others = cells.drop(columns=at)
    clashes = [each for each, rows in found.items() if len(rows) > 1 and len(others.iloc[rows].drop_duplicates()) > 1]
    if clashes:
        raise InputError(f"{name} has several different rows for {listing(clashes)}. Keep one row for each sample.")


def _by_position(table: pd.DataFrame, names: Sequence[str], name: str) -> pd.DataFrame:
    if len(table) != len(names):
        raise InputError(
            f"{name} has {len(table)} labels for {len(names)} samples. It has no sample names, so it must follow the "
            "matrix's columns one for one. To label some of them, use a table with names."
        )
    return _blanked(table.set_axis(pd.Index(names, dtype=object, name="sample")))


def _blanked(sheet: pd.DataFrame) -> pd.DataFrame:
    gaps = [cell for cell in set(sheet.to_numpy().flat) if _NO_VALUE.fullmatch(as_text(cell))]
    return sheet.mask(sheet.isin(gaps), "")


def _class_column(sheet: pd.DataFrame, name: str) -> int:
    """The one column that is headed like a class; or else the one whose values repeat; or else the only one."""
    heads = list(sheet.columns)
    headed = [[at for at, head in enumerate(heads) if re.fullmatch(word, head, re.IGNORECASE)] for word in _CLASS]
    others = [at for at, head in enumerate(heads) if not _NOT_CLASS.search(head) and not _NAMES.fullmatch(head)]
    repeating = [at for at in others if 1 < sheet.iloc[:, at].nunique() <= len(sheet) / 2]
    found = next(filter(None, [*headed, repeating, others]), [])
    if len(found) != 1:
        remedy = f"Choose from {listing(heads, 20)} with --label-column" if heads else "Add one beside the names"
        raise InputError(f"{name} has no single column of classes. {remedy}.")
    if len(heads) > 1:
        log.info("The classes are those of the column '%s'.", heads[found[0]])
    return found[0]

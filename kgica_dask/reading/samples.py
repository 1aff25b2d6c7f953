"""Sample sheets and class labels, joined to a matrix by name."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.blocks import read_head
from kgica_dask.reading.files import read_annotations
from kgica_dask.reading.formats import geo_annotations
from kgica_dask.reading.text import as_text, find_column, is_workbook, open_text, read_table, read_text
from kgica_dask.storage.locations import Location, name_of, redact
from kgica_dask.storage.sources import split_part, suffix
from kgica_dask.wording import logger

log = logger(__name__)

SheetSource = Location | pd.DataFrame

_CLASS = ("labels?|class(es)?", "diagnosis|phenotype|condition|group|disease.state|status|outcome")
_NOT_CLASS = re.compile("patient|subject|donor|individual|batch|replicate", re.IGNORECASE)
_NAMES = re.compile(r"sample.?(id|name)?|id|name", re.IGNORECASE)
_EXTENSION = re.compile(r"(\.(cel|bam|sam|sorted|fastq|fq|txt|counts?|gz))+$")


def read_sample_sheet(source: SheetSource, samples: Iterable[str], *, partial: bool = False) -> pd.DataFrame:
    """A table of text indexed by `samples`, in their order. With `partial`, it may list only some of them.

    The source is a table, a CLS file, or a matrix that carries annotations: GEO, GCT, h5ad or a store.
    """
    names = [str(each) for each in samples]
    name = name_of(source, "The sample sheet")
    if not isinstance(source, pd.DataFrame) and suffix(split_part(source)[0]) == ".cls":
        return _by_position(_read_cls(split_part(source)[0], name), names, name)
    table = _read_sheet(source, name)
    # The header is tried as a row too, in case there is none.
    columns = [[table.columns[at], *table.iloc[:, at]] for at in range(table.shape[1])]
    joins = [_join(names, column) for column in columns]
    at = _name_column(joins, list(table.columns), name)
    found, cells = joins[at], pd.DataFrame(zip(*columns, strict=True), dtype=object)
    # A row left over beside a sample left over is a misspelt name, not a choice of samples.
    is_subset = partial and len({row for rows in found.values() for row in rows} | {0}) == len(cells) and found
    if (missing := [each for each in names if each not in found]) and not is_subset:
        raise InputError(
            f"{name} has no row for {len(missing)} of the matrix's samples: {listing(missing)}. Its names look like "
            f"{listing(columns[at][1:4])}. Add or rename the rows, or leave the samples out with --drop-samples."
        )
    if clashes := [
        each for each, rows in found.items() if len(rows) > 1 and len(cells.iloc[rows].drop_duplicates()) > 1
    ]:
        raise InputError(f"{name} has several different rows for {listing(clashes)}. Keep one row for each sample.")
    rows = [found[each][0] for each in names if each in found]
    index = pd.Index([each for each in names if each in found], dtype=object, name="sample")
    if respelt := [
        f"{each} = {columns[at][row]}" for each, row in zip(index, rows, strict=True) if each != columns[at][row]
    ]:
        log.info("%s spells samples differently; joined as %s.", name, listing(respelt, 3))
    heads = [f"column {number + 1}" for number in range(len(columns))] if 0 in rows else table.columns
    return cells.iloc[rows].set_axis(index).drop(columns=at).rename(columns=dict(enumerate(heads)))


def read_labels(source: Any, samples: Iterable[str], column: str | None = None) -> "pd.Series[str]":
    """Each sample's class, from a sheet, a Series or mapping by name, or a sequence in the samples' order."""
    names, name = [str(each) for each in samples], "The sample sheet"
    if isinstance(source, str | os.PathLike):
        path, part = split_part(source)
        name = redact(path)
        source, column = (source, column) if is_workbook(path) else (path, column or part)
    elif isinstance(source, Mapping) or (isinstance(source, pd.Series) and not isinstance(source.index, pd.RangeIndex)):
        source = pd.DataFrame(list(source.items()), columns=["sample", "label"])
    if isinstance(source, str | os.PathLike | pd.DataFrame):
        sheet = read_sample_sheet(source, names)
    else:
        sheet = _by_position(pd.DataFrame({"label": [*map(as_text, source)]}, dtype=object), names, "The list")
    labels = sheet.iloc[:, find_column(sheet.columns, column, name) if column else _class_column(sheet, name)]
    if len(blank := labels.index[labels.isin(["", "NA", "N/A", "#N/A", "NaN", "nan", "?"])]):
        raise InputError(f"{name} has no '{labels.name}' for {listing(blank)}. Fill it in, or use --drop-samples.")
    usual = {_class_key(text): text for text, _ in sorted(Counter(labels).items(), key=lambda item: item[::-1])}
    return labels.map(lambda text: usual[_class_key(text)])


def _name_column(joins: Sequence[dict[str, list[int]]], heads: Sequence[str], name: str) -> int:
    """The column that finds most samples. If their names are numbers, row numbers and replicates may find them too."""
    most = max(map(len, joins))
    best = [at for at, join in enumerate(joins) if len(join) == most]
    if most < 2 or all(joins[at] == joins[best[0]] for at in best):
        return best[0]
    best = [at for at in best if all(len(rows) == 1 for rows in joins[at].values())] or best
    headed = [at for at in best if _NAMES.fullmatch(heads[at])] or best
    if any(joins[at] != joins[headed[0]] for at in headed):
        choices = listing(f"'{heads[at]}'" for at in headed)
        raise InputError(f"In {name}, the columns {choices} could each name the samples. Head just one 'sample'.")
    return headed[0]


def _class_key(label: str) -> str:
    """Tumor and tumor are one class, but the genotypes Aa and AA are two."""
    text = re.sub(r"^(\d+)\.0$", r"\1", normalize("NFKC", label).rstrip("."))
    return text.casefold() if len(text) > 2 else text


def _class_column(sheet: pd.DataFrame, name: str) -> int:
    heads = list(sheet.columns)
    choices = [[at for at, head in enumerate(heads) if re.fullmatch(word, head, re.IGNORECASE)] for word in _CLASS]
    others = [at for at, head in enumerate(heads) if not _NOT_CLASS.search(head)]
    repeating = [at for at in others if 1 < sheet.iloc[:, at].nunique() <= len(sheet) / 2]
    found = next(filter(None, [*choices, repeating, others]), [])
    if len(found) != 1:
        remedy = f"Choose from {listing(heads, 20)} with --label-column" if heads else "Add one beside the names"
        raise InputError(f"{name} has no single column of classes. {remedy}.")
    if len(heads) > 1:
        log.info("The classes are those of the column '%s'.", heads[found[0]])
    return found[0]


def _read_sheet(source: SheetSource, name: str) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        path = split_part(source)[0]
        if suffix(path) in (".gct", ".h5ad", ".zarr"):
            return read_annotations(path)
        if not is_workbook(path):
            with open_text(path, errors="replace") as file:
                if annotations := geo_annotations(read_head(file, name)[0]):
                    return read_table(pd.DataFrame(annotations).rename_axis("accession"))
    table = read_table(source, even=True)
    if not table.shape[1]:
        raise InputError(f"{name} is empty.")
    return table


def _join(samples: Sequence[str], cells: Sequence[str]) -> dict[str, list[int]]:
    """Each sample's rows, by the strictest spelling under which most samples are found and stay distinct."""
    spellings: list[Callable[[str], str]] = [str, str.casefold, _number, _bare, _accession]
    spellings += [_without_ending(names) for names in (cells[1:], samples)]
    best: dict[str, list[int]] = {}
    for spell in spellings:
        rows: dict[str, list[int]] = {}
        for at, cell in enumerate(cells):
            rows.setdefault(spell(cell), []).append(at)
        keys = Counter(map(spell, samples))
        found = {name: rows[key] for name in samples if (key := spell(name)) and key in rows and keys[key] == 1}
        best = max(best, found, key=len)
    return best


def _number(name: str) -> str:
    """Spreadsheets and pandas turn 007 into 7 or 7.0, and R into X007."""
    return re.sub(r"^X?0*(\d+)(\.0)?$", r"\1", name)


def _accession(name: str) -> str:
    return re.sub(r"^(gsm\d+)\D.*", r"\1", _bare(name))


def _without_ending(names: Sequence[str]) -> Callable[[str], str]:
    """Names may all end in something that the other side lacks, as with treated1fb and treated1."""
    endings = Counter(re.sub(r".*\d", "", _bare(name)) for name in names)
    ending = next((text for text, count in endings.items() if count > max(1, 0.6 * len(names))), "")
    return lambda name: _bare(name).removesuffix(ending)


def _bare(name: str) -> str:
    """A name without its folder, its file extension, and what R's make.names changes."""
    text = normalize("NFKC", name).casefold()
    if _EXTENSION.search(text):
        text = _EXTENSION.sub("", re.split(r"[/\\]", text)[-1])
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", text))


def _by_position(table: pd.DataFrame, names: Sequence[str], name: str) -> pd.DataFrame:
    if len(table) != len(names):
        raise InputError(
            f"{name} has {len(table)} labels for {len(names)} samples. It has no sample names, so it must follow the "
            "matrix's columns one for one. To label some of them, use a table with names."
        )
    return table.set_axis(pd.Index(names, dtype=object, name="sample"))


def _read_cls(path: str, name: str) -> pd.DataFrame:
    lines = [line.replace('"', "").strip() for line in read_text(path).split("\n") if line.strip()]
    if lines and lines[0].lower().startswith("#numeric"):
        profiles = [part.split("\n", 1) for part in "\n".join(lines[1:]).split("#")[1:] if "\n" in part]
        return pd.DataFrame({key.strip(): pd.Series(values.split(), dtype=object) for key, values in profiles})
    if len(lines) < 2 or not re.fullmatch(r"\d+\s+\d+(\s+\d+)?", lines[0]):
        raise InputError(f"{name} is not a CLS file: it must start with the numbers of samples and classes.")
    classes = lines.pop(1).lstrip("#").split() if lines[1].startswith("#") else []
    labels, declared = " ".join(lines[1:]).split(), int(lines[0].split()[0])
    if len(labels) != declared:
        raise InputError(f"{name} declares {declared} samples but has {len(labels)} labels.")
    used = list(dict.fromkeys(labels))
    if classes and not {each.casefold() for each in used} <= {each.casefold() for each in classes}:
        # Numbers index the names. Other labels take them in order of first use, as in GSEA.
        codes = sorted(used, key=int) if all(map(str.isdecimal, used)) else used
        if set(codes) <= set(indexes := [*map(str, range(len(classes)))]):
            codes = indexes
        if len(codes) != len(classes):
            raise InputError(f"{name} names {len(classes)} classes but uses {len(codes)}: {listing(codes)}.")
        meaning = dict(zip(codes, classes, strict=True))
        log.info("In %s, %s.", name, listing(f"{code} is {each}" for code, each in meaning.items()))
        labels = [meaning[each] for each in labels]
    return pd.DataFrame({"label": labels}, dtype=object)

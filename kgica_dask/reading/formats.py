"""What GEO, GCT, RES, PCL and CDT files say about their own tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from kgica_dask.errors import InputError
from kgica_dask.reading.cells import MISSING, Kind, kind_of
from kgica_dask.reading.columns import counts_rows
from kgica_dask.reading.text import Rows, split_lines

Annotations = dict[str, list[str]]


@dataclass
class Declared:
    """Facts that need no guessing."""

    header: int | None = None
    first_row: int | None = None
    first_column: int = 0
    id_column: int | None = None
    n_genes: int | None = None
    skipped_rows: Sequence[int] = ()
    aligned: bool = False
    """Whether each name is known to stand over its column."""
    by_sample: dict[str, dict[str, str]] = field(default_factory=dict)
    """Annotations from above the table: each one's value by sample name."""


def read_declared(rows: Rows, preamble: Sequence[str], name: str) -> Declared:
    """`rows` are the first rows of the table, and `preamble` the comment lines above them."""
    marks = [line.strip(' \t\n",').lower() for line in preamble]
    if "!platform_table_begin" in marks or "!sample_table_begin" in marks:
        raise InputError(
            f"{name} is a GEO platform, sample or family file. Use the series matrix or the GDS file; "
            "a platform file can serve as --id-map."
        )
    if marks and marks[0].startswith("%%matrixmarket"):
        raise InputError(f"{name} is a Matrix Market file, which has no gene names. Give the 10x folder that holds it.")
    if {"!series_matrix_table_begin", "!dataset_table_begin"} & set(marks):
        if not any(rows[1:]):
            raise InputError(
                f"{name} has sample annotations but an empty table: no genes. GEO keeps the values of sequencing "
                "series in supplementary files. Use one of those, and this file as its sample sheet."
            )
        return Declared(header=0, first_row=1, id_column=0, by_sample=geo_annotations(preamble))
    if marks[:1] in (["#1.2"], ["#1.3"]) and len(rows) > 1 and "".join(rows[0]).replace(" ", "").isdecimal():
        return _gct(rows)
    top = [cell.lower() for cell in rows[0]] if rows else []
    if top[:2] == ["description", "accession"] and len(rows) > 2 and not any(rows[2][1:]):
        return Declared(header=0, first_row=3, first_column=2, id_column=1, skipped_rows=(1, 2))
    if "gweight" in top:
        extra = [at for at, row in enumerate(rows[:6]) if row and row[0] in ("AID", "EWEIGHT", "EORDER")]
        return Declared(0, None, top.index("gweight") + 1, int(top[0] == "gid"), skipped_rows=extra)
    return Declared()


def _gct(rows: Rows) -> Declared:
    n_genes, _, gene_fields, sample_fields = [*map(int, " ".join(rows[0]).split()), 1, 0, 0][:4]
    # Files declare more annotation rows than they have. A true one has no gene annotations, or text for values.
    true = [
        at
        for at, row in enumerate(rows[2 : 2 + sample_fields], 1)
        if all(cell in MISSING or cell == "-666" for cell in row[1 : 1 + gene_fields])
        or Kind.TEXT in map(kind_of, row[1 + gene_fields :])
    ]
    first_column = 1 + gene_fields if sample_fields or len(" ".join(rows[0]).split()) > 2 else 1
    first_row = 2 + max(true, default=0)
    # GTEx numbers its rows under `id`, and has the genes' ids beside that.
    is_numbered = counts_rows([row[0] for row in rows[first_row:] if row]) and first_column > 1
    return Declared(1, first_row, first_column, None if is_numbered else 0, n_genes)


def geo_annotations(lines: Sequence[str]) -> dict[str, dict[str, str]]:
    """Titles, sources and characteristics of a series matrix, or the subsets of a GDS, by sample."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    rows = split_lines([line for line in lines if line.startswith("!Sample_")], "\t")
    samples = next((row[1:] for row in rows if row[:1] == ["!Sample_geo_accession"]), [])
    for key, *cells in filter(None, rows):
        if wanted := re.fullmatch(r"!Sample_(title|source_name|description|characteristics)(_ch1|(_ch2))?", key):
            for sample, cell in zip(samples, cells, strict=False):
                # A row of characteristics may hold a different one for each sample.
                label, colon, value = cell.partition(": ")
                if wanted[1] != "characteristics" or not colon:
                    label, value = wanted[1], cell
                if value:
                    label += wanted[3] or ""
                    # A sample may have a characteristic twice. Its second value goes under `label.1`.
                    labels = (f"{label}.{number}" if number else label for number in count())
                    found[next(each for each in labels if sample not in found[each])][sample] = value.strip()
    subset: dict[str, str] = {}
    for line in lines:
        key, _, value = (part.strip() for part in line.partition("="))
        if key.startswith("!subset_"):
            subset[key.removeprefix("!subset_")] = value
        if subset.keys() >= {"type", "sample_id", "description"}:
            found[subset["type"]].update(dict.fromkeys(subset["sample_id"].split(","), subset["description"]))
            subset = {}
        if title := re.match(r"Value for (GSM\d+): (.*?)(; src:|$)", value):
            found["title"][title[1]] = title[2]
    return dict(found)

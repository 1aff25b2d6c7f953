"""Folders that are one matrix: a 10x folder, or a file for each sample from a quantifier."""

import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.annotated import AnnotatedMatrix
from kgica_dask.reading.blocks import read_head, read_rows_as
from kgica_dask.reading.cells import Kind, kind_of
from kgica_dask.reading.columns import ID_HEADING, UNIT, holds_numbers, may_name_genes, trait_of
from kgica_dask.reading.layout import Layout
from kgica_dask.reading.matrix import TRANSCRIPTS, assemble
from kgica_dask.reading.measurements import is_annotation_heading
from kgica_dask.reading.text import find_delimiter, open_bytes, open_text, read_text, split_lines
from kgica_dask.storage.locations import Location, join, list_names, locate, redact
from kgica_dask.storage.sources import suffix

_MATRIX_MARKET = re.compile(r"(.*)matrix\.mtx(\.\w+)?")
_NO_TABLE = (".bam", ".bai", ".sam", ".cram", ".fastq", ".fq", ".h5", ".json", ".html", ".pdf", ".png", ".log", ".md")
_COUNTS = re.compile("count|reads", re.IGNORECASE)


def is_folder(path: Location) -> bool:
    fs, inside = locate(path)
    # A web server would call any page a folder.
    return not os.fspath(path).startswith(("http://", "https://")) and bool(fs.isdir(inside))


def is_zarr(path: Location) -> bool:
    return suffix(path) == ".zarr" or not {"zarr.json", ".zgroup", ".zattrs"}.isdisjoint(list_names(path))


def is_one_matrix(path: Location) -> bool:
    """Whether a folder is one matrix and not a folder of studies: a store, a 10x folder, or files of single samples."""
    return is_folder(path) and (is_zarr(path) or is_10x(path) or bool(find_sample_files(os.fspath(path))[0]))


def is_10x(path: Location) -> bool:
    return any(map(_MATRIX_MARKET.fullmatch, list_names(path)))


def read_10x(folder: str, name: str) -> AnnotatedMatrix:
    """Cell Ranger's three files. GEO puts those of several libraries in one folder, with a prefix each."""
    from scipy.sparse import vstack

    files = list_names(folder)

    def rows_of(prefix: str, kinds: str) -> list[list[str]]:
        found = [file for start in (prefix, "") for file in files if re.match(rf"{re.escape(start)}({kinds})\.", file)]
        if not found:
            raise InputError(f"{name} is a 10x folder without {prefix}{kinds.split('|')[0]}.tsv.")
        return [line.split("\t") for line in read_text(join(folder, found[0])).splitlines() if line]

    matrices = {found[1]: found[0] for found in map(_MATRIX_MARKET.fullmatch, files) if found}
    features = rows_of(next(iter(matrices)), "features|genes")
    parts = []
    cells: list[str] = []
    libraries: list[str] = []
    for prefix, file in matrices.items():
        if rows_of(prefix, "features|genes") != features:
            raise InputError(f"The 10x matrices in {name} have different genes. Give each a folder of its own.")
        barcodes = [row[0] for row in rows_of(prefix, "barcodes")]
        parts.append(_read_matrix_market(join(folder, file), (len(features), len(barcodes))))
        cells += [prefix + each for each in barcodes] if len(matrices) > 1 else barcodes
        # Cell Ranger numbers the libraries that it aggregates after a hyphen.
        libraries += [prefix.strip("_-.") if len(matrices) > 1 else each.partition("-")[2] for each in barcodes]
    obs = pd.DataFrame({"library": libraries} if len(set(libraries)) > 1 else {}, cells)
    var = pd.DataFrame(features).rename(columns={1: "symbol", 2: "feature_type"}).set_index(0).iloc[:, :2]
    return AnnotatedMatrix(parts[0] if len(parts) == 1 else vstack(parts), obs, var, is_sparse=True)


def _read_matrix_market(path: str, shape: tuple[int, int]) -> Any:
    """Over (cell, gene)."""
    from scipy.io import mmread
    from scipy.sparse import coo_array

    with open_bytes(path) as file:
        try:
            entries = coo_array(mmread(file, spmatrix=False))
        except (ValueError, OverflowError) as error:
            raise InputError(f"{redact(path)} is damaged or cut short: {error}") from None
    if entries.shape not in (shape, shape[::-1]):
        raise InputError(f"{redact(path)} has the shape {entries.shape}, but its genes and barcodes number {shape}.")
    entries.data = entries.data.astype(np.float32)
    return (entries.T if entries.shape == shape else entries).tocsr()


@dataclass(frozen=True)
class SampleFile:
    path: str
    layout: Layout
    """Its samples are the one column to use, or the three of STAR."""
    delimiter: str
    n_above: int
    """Lines above the data."""


def find_sample_files(folder: str) -> tuple[list[SampleFile], list[str]]:
    """The files that each hold one sample, and the names of the others. None, if the folder is mostly matrices."""
    paths = []
    for entry in _visible(folder):
        paths += [path for path in _visible(entry) if not is_folder(path)] if is_folder(entry) else [entry]
    kinds: dict[Any, list[SampleFile]] = defaultdict(list)
    others, n_matrices = [], 0
    for path in paths:
        found = None if suffix(path) in _NO_TABLE else _as_sample_file(path)
        if isinstance(found, SampleFile):
            heads = found.layout.heads
            # The heading of a lone column of values may be the sample's name.
            shared = [head for at, head in enumerate(heads) if at not in found.layout.samples or UNIT.fullmatch(head)]
            is_by_gene = "gene" in os.path.basename(path).lower().partition(".")[2]
            kinds[is_by_gene, len(heads), *shared].append(found)
        else:
            others.append(path)
            n_matrices += found == "matrix"
    # RSEM and salmon write a file of genes beside each of transcripts. A summary has fewer columns than the counts.
    best = max(kinds, key=lambda kind: (len(kinds[kind]), kind[:2]), default=None)
    files = kinds.pop(best, [])
    if len(files) <= max(1, n_matrices):
        return [], paths
    return files, others + [file.path for rest in kinds.values() for file in rest]


def read_sample_files(folder: str, name: str, dtype: Any) -> xr.DataArray:
    files, others = find_sample_files(folder)
    if not files:
        raise InputError(
            f"{name} is a folder, but no expression store, no 10x folder, and no set of files with one sample each. "
            "If it is a store, it is damaged or was never finished."
        )
    samples, ending = _sample_names([file.path[len(join(folder)) + 1 :] for file in files])
    # A sample whose file is broken must not just vanish. A plain extension is shared by other files too.
    is_plain = ending.removesuffix(".gz") in ("", ".txt", ".tsv", ".csv")
    for path in others:
        if path.endswith(ending) and (not is_plain or not read_text(path).strip()):
            raise InputError(f"{redact(path)} is empty or unlike the other samples' files. Repair or remove it.")
    with ThreadPoolExecutor(2) as readers:
        columns = list(readers.map(lambda file: _read_sample(file, dtype), files))
    first = columns[0]
    values = np.stack([_in_order_of(first, each, file) for each, file in zip(columns, files, strict=True)], axis=1)
    chosen = _strand(values, first["gene"].values)
    unit = str(first["sample"].values[chosen])
    notes = [f"Read {len(files)} files as one sample each, from the column '{unit}'."]
    if unused := [os.path.basename(path) for path in others if suffix(path) not in _NO_TABLE]:
        notes.append(f"Other files in the folder were not used: {listing(dict.fromkeys(unused))}.")
    coords = {key: each for key, each in first.coords.items() if each.dims == ("gene",)}
    # Only programs that share reads out among transcripts estimate an effective length.
    are_transcripts = any(re.match("(?i)eff.*length", head) for head in files[0].layout.heads)
    matrix = xr.DataArray(values[:, :, chosen], coords, first.dims, first.name, {"notes": notes})
    return matrix.assign_coords(sample=np.array(samples, object)).assign_attrs({TRANSCRIPTS: are_transcripts})


def _visible(folder: str) -> list[str]:
    return [join(folder, name) for name in list_names(folder) if not name.startswith(".")]


def _as_sample_file(path: str) -> SampleFile | str | None:
    """How to read a file of one sample; "matrix" for a file of several; None for anything else."""
    if suffix(path) in (".h5ad", ".parquet", ".pq", ".xlsx", ".xls", ".ods", ".gct", ".soft"):
        return "matrix"
    try:
        with open_text(path) as file:
            preamble, head = read_head(file, path, 30)
    except InputError:
        return None
    delimiter = find_delimiter(head)
    rows = [row for row in split_lines(head, delimiter) if any(row)]
    if len(rows) < 2 or len(rows[1]) < 2 or len({len(row) for row in rows[1:-1]}) > 1:
        return None
    columns = [[row[at] for row in rows[1:] if at < len(row)] for at in range(len(rows[1]))]
    numeric = [at for at, cells in enumerate(columns) if at and holds_numbers(cells) and any(cells)]
    if len(rows[0]) != len(columns):
        return "matrix" if len(numeric) > 1 else None
    has_header = any(kind_of(rows[0][at]) == Kind.TEXT for at in numeric) or bool(ID_HEADING.fullmatch(rows[0][0]))
    heads = rows[0] if has_header else ["", *map(str, range(2, len(columns) + 1))]
    if not has_header and len(set(columns[0])) < len(columns[0]) / 2:
        return None  # Positions on chromosomes, such as STAR's junctions.
    measured = [at for at in numeric if not is_annotation_heading(heads[at])]
    if any(row[0] == "N_unmapped" for row in rows[:2]) and not any(rows[1][at] for at in measured[3:]):
        samples = measured[:3]
    elif len(measured) > 1 and all(_is_bare_unit(heads[at]) for at in measured):
        samples = [min(measured, key=lambda at: (not _COUNTS.search(heads[at]), heads[at].lower() != "tpm"))]
    elif len(measured) == 1:
        samples = measured
    else:
        return "matrix" if measured else None
    if len(samples) == 1 and holds_numbers(columns[0]) and not all(map(str.isdecimal, columns[0])):
        return None
    rest = [at for at in range(1, len(heads)) if at not in measured]
    beside = [at for at in rest if trait_of(heads[at]) or may_name_genes(heads[at], columns[at])]
    layout = Layout(redact(path), heads, 0, samples, beside, [], width=len(heads))
    return SampleFile(path, layout, delimiter, len(preamble) + has_header)


def _is_bare_unit(head: str) -> bool:
    """`TPM` and `expected_count` are units alone, and `liver_TPM` is a sample's."""
    return bool(re.fullmatch(rf"(?i)((est|expected|raw|scaled|normali[sz]ed)[\W_])?({UNIT.pattern}|estimate)", head))


def _read_sample(file: SampleFile, dtype: Any) -> xr.DataArray:
    with open_text(file.path) as text:
        for _ in range(file.n_above):
            text.readline()
        blocks = read_rows_as(text, "", file.n_above + 1, file.layout, file.delimiter, dtype)
        return assemble(file.layout, blocks, dtype, transpose=False)


def _in_order_of(first: xr.DataArray, sample: xr.DataArray, file: SampleFile) -> Any:
    wanted, ids = first["gene"].values, sample["gene"].values
    if np.array_equal(wanted, ids):
        return sample.values
    if sorted(wanted) != sorted(ids):
        raise InputError(
            f"{file.layout.name} has other rows than the first sample's file: {len(ids):,} and not {len(wanted):,}, "
            f"differing in {listing(sorted(set(wanted) ^ set(ids)), 3)}. It is cut short, or from another annotation."
        )
    return sample.values[np.argsort(ids, kind="stable")][np.argsort(np.argsort(wanted, kind="stable"))]


def _strand(values: Any, ids: Any) -> int:
    """Of STAR's unstranded, forward and reverse counts, the strand that has four fifths of every sample's reads."""
    if values.shape[2] < 3:
        return 0
    totals = np.nansum(values[[not each.startswith("N_") for each in ids]], axis=0)
    for strand, other in ((1, 2), (2, 1)):
        if (totals[:, strand] > 4 * totals[:, other]).all():
            return strand
    return 0


def _sample_names(paths: list[str]) -> tuple[list[str], str]:
    """The paths without the ending that they share, such as `/quant.sf` or `.genes.results`, and that ending."""
    if all("/" in path for path in paths) and len(set(map(os.path.dirname, paths))) == len(paths):
        return [*map(os.path.dirname, paths)], _shared_ending([f"/{os.path.basename(path)}" for path in paths])
    files = [*map(os.path.basename, paths)]
    names = files if len(set(files)) == len(files) else paths
    shared = _shared_ending(names)
    # The ending starts at a mark or at STAR's own name, so that A_rep1 and B_rep1 keep their digit.
    start = re.search(r"[._-]?ReadsPerGene|\.(?!\d)|[_-](?!.*\d)", shared)
    ending = shared[start.start() :] if start else ""
    return [name.removesuffix(ending) for name in names], ending


def _shared_ending(names: list[str]) -> str:
    endings = (names[0][at:] for at in range(len(names[0]) + 1))
    return next(ending for ending in endings if all(name.endswith(ending) for name in names))

"""Putting blocks of rows together into a labelled matrix."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.errors import InputError, listing
from kgica_dask.numeric.arrays import Flags, Integers
from kgica_dask.reading.blocks import Block
from kgica_dask.reading.cells import MISSING, to_number
from kgica_dask.reading.columns import ID_HEADING, trait_of
from kgica_dask.reading.layout import Layout
from kgica_dask.reading.limits import check_size
from kgica_dask.reading.text import NOT_TEXT

KIND = "expression"
TRANSCRIPTS = "kgica_transcripts"
"""The attribute that says whether rows are transcripts, whose counts add up to their gene's."""
_FOOTNOTE = re.compile(r"^$|^[#*]|: |\w \w+ \w")
_SUMMARY = re.compile(r"(grand |column )?(totals?|sum|mean|average|median)( counts?| reads)?:?", re.IGNORECASE)


def label(
    values: Any,
    genes: Sequence[str],
    samples: Sequence[str],
    *,
    by_gene: Mapping[str, Sequence[Any]],
    by_sample: Mapping[str, Sequence[str]],
    notes: Sequence[str] = (),
) -> xr.DataArray:
    """The one shape of a matrix. What is known of its genes and samples becomes coordinates: text, or traits."""
    notes = list(notes)
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        notes.append(f"Samples share a name, so later ones got .1, .2 and so on: {listing(repeated)}.")
        samples = _numbered(samples)
    coords = {"gene": ("gene", np.array(genes, object)), "sample": ("sample", np.array(samples, object))}
    for dim, columns in (("sample", by_sample), ("gene", by_gene)):
        for key, cells in columns.items():
            # A store has a folder for each coordinate.
            name = re.sub(r"[/\\]", "_", key).lstrip("_.")
            while name in coords or name in ("", KIND) or (name == "symbol" and dim == "sample"):
                name += "_" if name else "unnamed"
            coords[name] = (dim, cells if isinstance(cells, np.ndarray) else np.array(cells, object))
    return xr.DataArray(values, coords, ("gene", "sample"), KIND, {"notes": notes})


def gene_columns(columns: Iterable[tuple[str, Sequence[str]]], mark: str | None = ".") -> dict[str, Any]:
    """Columns of names by their headings, as text, and those of a length or a GC content as numbers."""
    found: dict[str, Any] = {}
    for head, cells in columns:
        if trait_of(head) is None:
            found[f"{head}_" if head in found else head] = cells
        else:
            found[head] = np.array([to_number(cell, mark) for cell in cells], dtype=float)
    return found


def sample_annotations(matrix: xr.DataArray) -> dict[str, Any]:
    """The samples' names and annotations."""
    return {str(key): each.values for key, each in matrix.coords.items() if each.dims == ("sample",)}


def group_samples(cells: pd.DataFrame, heads: Sequence[str]) -> tuple[pd.DataFrame, Integers]:
    """A row for each combination of some columns of text, with what its cells have in common; and each cell's row.

    A cell that lacks one of the values has -1.
    """
    is_known = (cells[list(heads)] != "").all(axis=1).to_numpy()
    if not is_known.any():
        raise InputError(f"No cell has a value for {' and '.join(heads)}.")
    groups = cells[is_known].groupby(list(heads))
    is_shared = groups.nunique().max() <= 1
    samples = groups.first().loc[:, is_shared].reset_index()
    names = _numbered(["_".join(row) for row in samples[list(heads)].to_numpy()])
    group = np.full(len(cells), -1)
    group[is_known] = groups.ngroup()
    return samples.set_axis(pd.Index(names, name="sample")), group


def _numbered(names: Sequence[str]) -> list[str]:
    taken = set(names)
    result: dict[str, None] = {}
    for name in names:
        new, number = name, 0
        while new in result or (number and new in taken):
            number += 1
            new = f"{name}.{number}"
        result[new] = None
    return list(result)


def tile_shape(n_samples: int) -> tuple[int, int]:
    """Chunks of about 4 MB that serve reading by gene and by sample alike."""
    columns = min(n_samples, 256)
    return 2**20 // columns, columns


def assemble(
    layout: Layout, blocks: Iterable[Block], dtype: Any, *, transpose: bool, spill: IO[bytes] | None = None
) -> xr.DataArray:
    """Join blocks in memory, or lazily through the file `spill`. Empty columns, footnotes and totals are left out."""
    texts: dict[int, list[str]] = {at: [] for at in layout.texts}
    parts, totals = [], []
    n_rows = n_nameless = 0
    is_used = np.zeros(len(layout.samples), bool)
    for block in blocks:
        missing = np.isnan(block.values)
        keep, block_totals, nameless = _rows_of_data(block, layout, missing.all(axis=1))
        totals += block_totals
        n_nameless += nameless
        n_rows += int(keep.sum())
        check_size(n_rows, len(is_used), layout.name, in_memory=spill is None)
        rows = slice(None) if keep.all() else keep
        is_used |= ~missing[rows].all(axis=0)
        for at, cells in block.texts.items():
            texts[at] += cells[rows].tolist()
        if spill:
            spill.write(np.ascontiguousarray(block.values[rows]).data)
        else:
            parts.append(block.values[rows])
    if not is_used.any():
        raise InputError(f"{layout.name} is empty: it has no row with both an id and a value.")
    names = [*map(str, range(n_rows))] if layout.ids is None else texts.pop(layout.ids)
    heads = [layout.heads[at] for at in layout.samples]
    if "\N{REPLACEMENT CHARACTER}" in "".join(names + heads):
        raise InputError(f"{layout.name} {NOT_TEXT}")
    notes = list(layout.notes)
    if totals:
        notes.append(f"Left out summary rows: {listing(totals)}.")
    if n_nameless:
        notes.append(f"Left out {n_nameless:,} rows that have no id.")
    if layout.n_genes not in (None, n_rows):
        notes.append(f"The file declares {layout.n_genes:,} genes but has {n_rows:,}. It may be cut short.")
    values = _read_back(spill, (n_rows, len(heads)), dtype, transpose) if spill else np.concatenate(parts)
    beside = [(layout.heads[at], cells) for at, cells in texts.items()]
    if transpose:
        return label(values.T, heads, names, by_gene={}, by_sample=dict(beside), notes=notes)
    if not is_used.all():
        notes.append(f"Left out columns that have no values: {listing(np.array(heads)[~is_used])}.")
    by_gene = gene_columns(beside, layout.mark)
    matrix = label(values, names, heads, by_gene=by_gene, by_sample=layout.annotations, notes=notes)
    return matrix if is_used.all() else matrix.isel(sample=is_used)


def _rows_of_data(block: Block, layout: Layout, is_empty: Flags) -> tuple[Flags, list[str], int]:
    """Which rows to keep, the names of the rows of totals, and the number of rows with values but no id.

    A row whose id is blank is given another of its ids, in the block.
    """
    if layout.ids is None:
        return ~is_empty, [], 0
    ids = block.texts[layout.ids]
    # cBioPortal has rows with an Entrez id and no symbol.
    for other in layout.beside:
        if ID_HEADING.fullmatch(layout.heads[other]):
            ids[ids == ""] = ["" if cell in MISSING else cell for cell in block.texts[other][ids == ""]]
    keep = np.ones(len(ids), bool)
    for at in np.flatnonzero(is_empty):
        keep[at] = not _FOOTNOTE.search(ids[at])
    totals = [at for at in np.flatnonzero(keep)[-5:] if _SUMMARY.fullmatch(ids[at])]
    is_nameless = (ids == "") & keep
    keep[totals] = keep[is_nameless] = False
    return keep, list(ids[totals]), int(is_nameless.sum())


def _read_back(spill: IO[bytes], shape: tuple[int, int], dtype: Any, transpose: bool) -> Any:
    import dask.array as da

    spill.flush()
    chunks = tile_shape(shape[0])[::-1] if transpose else tile_shape(shape[1])
    return da.from_array(_Spilled(spill, shape, np.dtype(dtype)), chunks, name=False, meta=np.empty((0, 0), dtype))


@dataclass(frozen=True)
class _Spilled:
    """An array in a file, mapped for each read alone so that its pages don't pile up in this process."""

    file: IO[bytes]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    ndim = 2

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return np.array(np.memmap(self.file.name, self.dtype, "r", shape=self.shape)[key])

"""Single cells: read in blocks, filtered and normalised as in Scanpy and Seurat, or summed to samples."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.expression.scale import decide_scale
from kgica_dask.expression.settings import Scale
from kgica_dask.expression.sparse import BLOCK_CELLS, SparseMatrix, blocks_of
from kgica_dask.numeric.arrays import Doubles, Flags, Integers
from kgica_dask.reading.limits import LARGEST_VALUE, check_size
from kgica_dask.reading.matrix import group_samples, sample_annotations
from kgica_dask.reading.text import find_column

TOTAL = 10_000
"""Each cell's counts are scaled to this sum."""
FEWEST_CELLS = 3
"""That a gene must be seen in."""
_FEWEST_GENES = 200
_FEWEST_IN_SAMPLE = 10


def read_cells(values: Any, chosen: Integers, name: str) -> Iterator[Any]:
    """Sparse blocks over (gene, cell), from the chosen rows of a matrix over (cell, gene)."""
    from scipy.sparse import csr_array

    for start in range(0, len(chosen), BLOCK_CELLS):
        block = csr_array(values[chosen[start : start + BLOCK_CELLS]], dtype=np.float32).T.tocsr()
        block.sum_duplicates()
        block.eliminate_zeros()
        # Files with many values have wide indices, which no block needs.
        block.indices, block.indptr = (each.astype(np.int32, copy=False) for each in (block.indices, block.indptr))
        if (np.abs(block.data) > LARGEST_VALUE).any():
            raise InputError(f"{name} has a value that is infinite or too large. Is it the log of 0?")
        yield block


def fewest_genes(n_genes: int) -> int:
    """That a cell must show: 200, or a hundredth of a smaller panel."""
    return max(1, min(_FEWEST_GENES, n_genes // 100))


def normalise_cells(matrix: xr.DataArray, scale: Scale) -> tuple[SparseMatrix, Flags, Doubles]:
    """Log values of the cells that show enough genes; which cells those are; and their totals. Uses `matrix` up."""
    blocks, kept, totals = [], [], []
    for block in blocks_of(matrix):
        if np.isnan(block.data).any():
            raise InputError("Single cells may have no missing values. Write 0 where a gene was not seen.")
        keep = np.bincount(block.indices, minlength=block.shape[1]) >= fewest_genes(block.shape[0])
        kept.append(keep)
        if not keep.any():
            continue
        block = block.copy() if keep.all() else block[:, keep]
        totals.append(np.bincount(block.indices, block.data, block.shape[1]))
        if scale == "cells":
            block.data *= (TOTAL / totals[-1]).astype(np.float32)[block.indices]
        if scale != "log":
            block.data = np.log2(np.maximum(block.data, 0) + 1)
        blocks.append(block)
    if not blocks:
        raise InputError(f"No cell shows {fewest_genes(len(matrix))} genes. If these are not cells, set --scale.")
    return SparseMatrix.of(blocks), np.concatenate(kept), np.concatenate(totals)


def pseudobulk(matrix: xr.DataArray, blocks: Iterable[Any], columns: Sequence[str], name: str) -> xr.DataArray:
    """One sample for each combination of these annotations. `blocks` are the matrix's values."""
    from scipy.sparse import csr_array

    cells = pd.DataFrame(sample_annotations(matrix)).set_index("sample")
    if cells.columns.empty:
        raise InputError(f"{name} has no annotations of its cells to sum them by. Save it as h5ad, with them in obs.")
    # An annotation called `sample` has had to make way for the cells' names.
    names = ["sample" if head == "sample_" else head for head in cells.columns]
    heads = [cells.columns[find_column(names, column, name)] for column in dict.fromkeys(columns)]
    samples, group = group_samples(cells, heads)
    check_size(len(matrix), len(samples), name, in_memory=True)
    sums = np.zeros((len(matrix), len(samples)))
    start, are_logs = 0, False
    for block in blocks:
        if not start:
            are_logs = decide_scale(block[:, :256].toarray()) == "log"
        codes = group[start : start + block.shape[1]]
        inside = np.flatnonzero(codes >= 0)
        members = csr_array((np.ones(len(inside)), (inside, codes[inside])), (len(codes), len(samples)))
        sums += (block @ members).toarray()
        start += len(codes)

    sizes = np.bincount(group[group >= 0], minlength=len(samples))
    fewest = min(_FEWEST_IN_SAMPLE, np.median(sizes) / 4)
    how = "Averaged the logged values of" if are_logs else "Summed"
    notes = [f"{how} {sizes.sum():,} cells to {len(samples):,} samples by {listing(heads)}."]
    if are_logs:
        notes.append("Sums of counts are the better pseudobulk: choose the counts with --layer, if the file has them.")
    if (group < 0).any():
        notes.append(f"Left out {np.sum(group < 0):,} cells that have no {' or '.join(heads)}.")
    if (sizes < fewest).any():
        notes.append(
            f"Left out samples of under {np.ceil(fewest):.0f} cells: {listing(samples.index[sizes < fewest])}."
        )
    coords = {key: each for key, each in matrix.coords.items() if each.dims == ("gene",)}
    summed = xr.DataArray(sums / sizes if are_logs else sums, coords, matrix.dims, matrix.name)
    summed.coords.update({key: ("sample", each.to_numpy(object)) for key, each in samples.reset_index().items()})
    return summed.isel(sample=sizes >= fewest).assign_attrs(notes=[*matrix.attrs["notes"], *notes])

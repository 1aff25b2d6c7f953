"""A matrix of single cells, which is never dense as a whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import uuid4

import numpy as np
import xarray as xr

from kgica_dask.errors import InputError
from kgica_dask.expression.scale import read_here
from kgica_dask.numeric.arrays import Floats, Reals
from kgica_dask.reading.limits import MOST_CELLS_IN_MEMORY

BLOCK_CELLS = 1024
"""With so many cells, the cells' side of a product with a block stays in the processor's cache."""
_TILE = (512, 4 * BLOCK_CELLS)


@dataclass(eq=False)
class SparseMatrix:
    """Over (gene, cell): the blocks side by side, less `left @ right.T`."""

    blocks: list[Any]
    """SciPy's CSR arrays of float32."""
    left: Floats
    right: Floats
    name: str = field(default_factory=lambda: f"cells-{uuid4().hex}")
    dtype = np.dtype(np.float32)
    ndim = 2

    @classmethod
    def of(cls, blocks: Iterable[Any]) -> Self:
        held = list(blocks)
        n_genes, n_cells = held[0].shape[0], sum(block.shape[1] for block in held)
        return cls(held, np.empty((n_genes, 0), np.float32), np.empty((n_cells, 0), np.float32))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    def spans(self) -> list[slice]:
        """The cells of each block."""
        stops = np.cumsum([block.shape[1] for block in self.blocks]).tolist()
        return [*map(slice, [0, *stops], stops, strict=False)]

    def less(self, left: Reals, right: Reals) -> SparseMatrix:
        """The matrix less `left @ right.T`, such as each gene's mean or the effects of batches."""
        lefts = np.hstack([self.left, left], dtype=np.float32)
        rights = np.hstack([self.right, right], dtype=np.float32)
        return SparseMatrix(list(self.blocks), lefts, rights)

    def drain(self) -> Iterator[Any]:
        """Give the blocks away one by one, so that a changed copy needs no more memory than this matrix did."""
        while self.blocks:
            yield self.blocks.pop(0)

    def label(self, like: xr.DataArray) -> xr.DataArray:
        """A lazy DataArray with the coordinates of `like`, from which `sparse_of` gets this matrix back."""
        import dask.array as da

        lazy = da.from_array(self, _TILE, name=self.name, fancy=False, meta=np.empty((0, 0), self.dtype))
        labelled = like.copy(deep=False, data=lazy)
        labelled.encoding = {"sparse": self}
        return labelled

    def __getitem__(self, key: tuple[Any, Any]) -> Floats:
        """Dense values, for a slice or an array of genes, and a slice of cells."""
        if not isinstance(key[1], slice) or isinstance(key[0], int | np.integer):
            genes, cells = (np.arange(size)[each] for size, each in zip(self.shape, key, strict=True))
            return self[np.atleast_1d(genes), :][:, cells].reshape(*genes.shape, *cells.shape)
        genes, cells = key[0], np.arange(self.shape[1])[key[1]]
        dense: Floats = -self.left[genes] @ self.right[cells].T
        for block, span in zip(self.blocks, self.spans(), strict=True):
            inside = np.flatnonzero((span.start <= cells) & (cells < span.stop))
            if len(inside):
                dense[:, inside[0] : inside[-1] + 1] += block[genes].toarray()[:, cells[inside] - span.start]
        return dense

    def __deepcopy__(self, _: object) -> Self:
        """Xarray copies a DataArray's encoding with it."""
        return self


def sparse_of(matrix: xr.DataArray) -> SparseMatrix | None:
    """The sparse matrix behind a DataArray. None if there is none, or if the values were changed since."""
    sparse: SparseMatrix | None = matrix.encoding.get("sparse")
    return sparse if sparse and matrix.chunks and matrix.data.name == sparse.name else None


def blocks_of(matrix: xr.DataArray) -> Iterator[Any]:
    """Any matrix as sparse blocks of cells. One that is held sparse is used up."""
    from scipy.sparse import csr_array

    if (sparse := sparse_of(matrix)) and not sparse.left.size:
        yield from sparse.drain()
        return
    for start in range(0, matrix.shape[1], BLOCK_CELLS):
        yield csr_array(read_here(matrix.data[:, start : start + BLOCK_CELLS]), dtype=np.float32)


def check_fits_dense(matrix: xr.DataArray, analysis: str) -> None:
    """For an analysis that needs every value in memory."""
    if sparse_of(matrix) and matrix.size > MOST_CELLS_IN_MEMORY // 10:
        raise InputError(
            f"{analysis} compares samples, and this matrix has {matrix.shape[1]:,} single cells. Sum each sample's "
            "cells, as in --pseudobulk 'donor', or choose fewer with --keep-samples."
        )

"""Taking donors, batches and covariates out of a matrix, as limma's removeBatchEffect does."""

from dataclasses import replace

import numpy as np

from kgica_dask.expression.design.fitting import by_genes, fit_genes
from kgica_dask.expression.design.model import Design, centred_basis
from kgica_dask.expression.prepare import Expression
from kgica_dask.expression.sparse import SparseMatrix
from kgica_dask.numeric.arrays import Doubles, Reals


def adjust_expression(prepared: Expression, design: Design) -> Expression:
    """The adjusted terms are fitted beside the contrast, so an unbalanced batch takes none of it away."""
    if not design.nuisance.size:
        return prepared
    values = prepared.values
    protected = np.column_stack([np.ones(values.shape[1]), centred_basis(design.protected())])
    if sparse := prepared.sparse:
        return replace(prepared, values=_adjusted_cells(sparse, design.nuisance, protected).label(values))
    data = by_genes(_adjusted, values.data, design.nuisance, protected, width=values.shape[1], dtype=values.dtype)
    return replace(prepared, values=values.copy(deep=False, data=data))


def _adjusted(values: Reals, nuisance: Doubles, protected: Doubles) -> Reals:
    # Centred first, so that where gaps make a batch coincide with the level, the level stays.
    level = np.nanmean(values, axis=1, keepdims=True, dtype=np.float64)
    centred = values - level
    effects = fit_genes(centred, np.column_stack([nuisance, protected])).coefficients[:, : nuisance.shape[1]]
    left = centred - effects @ nuisance.T
    # A gene that the terms explain in full must be constant, not rounding error.
    left[np.abs(left) < 1e-9] = 0
    adjusted: Reals = (left + level).astype(values.dtype)
    return adjusted


def _adjusted_cells(cells: SparseMatrix, nuisance: Doubles, protected: Doubles) -> SparseMatrix:
    """Cells have no gaps, so one solution serves every gene, and the matrix stays sparse."""
    solution = np.linalg.pinv(np.column_stack([nuisance, protected]))[: nuisance.shape[1]].T
    effects = -cells.left @ (cells.right.T @ solution)
    for block, span in zip(cells.blocks, cells.spans(), strict=True):
        effects += block @ solution[span]
    return cells.less(effects, nuisance)

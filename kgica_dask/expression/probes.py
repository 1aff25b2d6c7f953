"""Choosing among the rows of one gene, and putting rows in an order that doesn't depend on the file's."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import xarray as xr
from dask.delayed import delayed
from numpy.typing import NDArray

from kgica_dask.expression.scale import computed, read_here
from kgica_dask.expression.sparse import SparseMatrix
from kgica_dask.genes.identifiers import GeneIndex, IdMapSource, index_genes
from kgica_dask.numeric.arrays import Doubles, Flags, Integers
from kgica_dask.reading.columns import trait_of
from kgica_dask.reading.matrix import TRANSCRIPTS, tile_shape


def sum_transcripts(matrix: xr.DataArray, id_map: IdMapSource | None) -> xr.DataArray:
    """A quantifier shares each gene's reads out among its transcripts, so they are summed, where probes are not."""
    if not matrix.attrs.get(TRANSCRIPTS):
        return matrix
    index = index_genes(matrix, id_map)
    ids = np.array(index.ids, object)
    # Summed in the order of the ids, so that the file's order changes no digit.
    rows = np.flatnonzero(~index.unmapped)
    rows = rows[np.argsort(ids[rows], kind="stable")]
    gene, genes = pd.factorize(np.array(index.labels, object)[rows])
    if len(genes) == len(rows):
        return matrix
    values = read_here(matrix.data)[rows]
    first = rows[np.unique(gene, return_index=True)[1]]
    summed = matrix.isel(gene=first).copy(data=pd.DataFrame(values).groupby(gene).sum().to_numpy(matrix.dtype))
    weights = np.nansum(values, axis=1) + 1e-6
    for key in [key for key, each in matrix.coords.items() if each.dtype.kind == "f" and trait_of(str(key))]:
        mean = np.bincount(gene, weights * matrix[key].values[rows]) / np.bincount(gene, weights)
        summed.coords[key] = ("gene", mean)
    notes = [*matrix.attrs["notes"], f"Summed {len(rows):,} transcripts to {len(genes):,} genes."]
    if index.unmapped.any():
        notes.append(f"Left out {index.unmapped.sum():,} transcripts to which the id map gives no gene.")
    # A transcript's id may hold its gene's other names.
    summed = summed.assign_coords(gene=genes, transcript=("gene", ids[first]))
    return summed.assign_attrs({"notes": notes, TRANSCRIPTS: False})


def choose_rows(values: Any, index: GeneIndex, keep: Flags, collapsible: Flags) -> Integers:
    """The rows to use, by id and then by content. Of a gene's `collapsible` rows, only the strongest is among them."""
    keys = {"id": pa.array(index.ids, pa.string())}
    gene, genes = pd.factorize(np.array(index.labels, object))
    if len(genes) == len(gene) and len(keys["id"].unique()) == len(gene):
        return _sorted(keys, keep)
    total, squares, keys["mark"] = _signals(values)
    order = _sorted(keys, keep)
    # Log ratios have no level to speak of, so there the widest swing is the strongest signal.
    are_ratios = abs(np.median(total[keep])) < 0.25 * values.shape[1] and np.mean(total[keep] < 0) > 0.2
    strength = squares if are_ratios else total
    ranked = order[np.argsort(-strength[order], kind="stable")]
    strongest = ranked[np.unique(gene[ranked], return_index=True)[1]]
    return order[np.isin(order, strongest) | ~collapsible[order]]


def _sorted(keys: dict[str, Any], keep: Flags) -> Integers:
    order: Integers = pa.compute.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    return order[keep[order]].astype(np.intp)


def _signals(values: Any) -> Doubles:
    """Each row's sum, its sum of squares, and a sum that tells different rows apart."""
    if isinstance(values, SparseMatrix):
        parts: Any = [
            [block @ np.ones(width := block.shape[1]), block.power(2) @ np.ones(width), block @ np.cos(range(width))]
            for block in values.blocks
        ]
    else:
        width = tile_shape(values.shape[1])[1]
        signals: Any = _block_signals if isinstance(values, np.ndarray) else delayed(_block_signals)
        parts = computed(*(signals(values[:, at : at + width]) for at in range(0, values.shape[1], width)))
    summed: Doubles = np.sum(parts, axis=0)
    return summed


def _block_signals(values: NDArray[Any]) -> Doubles:
    filled = np.where(np.isnan(values), 0, values)
    factors = (np.ones(values.shape[1]), filled, np.cos(np.arange(values.shape[1])))
    return np.array([np.einsum("...j,...j", filled, each, dtype=np.float64) for each in factors])

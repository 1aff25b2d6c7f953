"""From a matrix as stored to the matrix that an analysis sees."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import xarray as xr
from dask.delayed import delayed
from numpy.typing import NDArray

from kgica_dask.errors import InputError, listing
from kgica_dask.expression import scale as scales
from kgica_dask.expression.settings import InputSettings, Scale
from kgica_dask.expression.source import ExpressionSource, read_matrix
from kgica_dask.genes.identifiers import GeneIndex, IdMapSource, Match, find_dates, index_genes
from kgica_dask.genes.lists import GeneSource, read_gene_list
from kgica_dask.numeric.arrays import Doubles
from kgica_dask.reading.columns import trait_of
from kgica_dask.reading.matrix import KIND, sample_annotations, tile_shape
from kgica_dask.wording import logger

log = logger(__name__)

EAGER_CELLS = 50_000_000
"""A store with more cells than this stays lazy."""


@dataclass(frozen=True)
class Expression:
    values: xr.DataArray
    """Float32 over (gene, sample), sorted by id. With an id map, the coordinate `symbol` names each row's gene."""
    groups: NDArray[np.intp]
    """Rows that measure one gene share a number. They belong in one fold."""
    index: GeneIndex
    scale: Scale
    notes: list[str]
    """What was decided and left out, in sentences. They have been logged."""
    library_sizes: Doubles | None = None
    """For counts, each sample's size as it was used to normalise."""
    traits: dict[str, Doubles] = field(default_factory=dict)
    """By row: `length` and `gc` where the input has them, and for counts `zero_share`. NaN where unknown."""
    steps: list[str] = field(default_factory=list)
    """What was done to the values, in order, as sentences for a paper's methods."""

    def match_genes(self, source: GeneSource, what: str = "Known genes") -> Match:
        """Read a gene list and find its rows. Logs and notes what became of the names; no match is an error."""
        names = read_gene_list(source)
        match = self.index.match(names)
        if not names:
            raise InputError(f"{what}: the list is empty.")
        if not len(match.rows):
            samples = self.values["sample"].values
            advice = (
                "They match its columns, so the matrix is transposed: add --transpose."
                if len(GeneIndex(samples).match(names).rows)
                else f"Its ids look like {listing(self.index.ids[:3])}. For ids of another kind, give --id-map."
            )
            raise InputError(f"{match.report(what)}\nNone was found in the matrix's rows. {advice}")
        log.info("%s", match.report(what))
        self.notes.append(match.report(what))
        return match


def prepare_expression(
    source: ExpressionSource, settings: InputSettings, *, id_map: IdMapSource | None = None, dtype: Any = np.float32
) -> Expression:
    """Read, filter, log, collapse and sort a matrix. No step sees a gene list or a class label."""
    stored = read_matrix(source, settings, dtype)
    values = stored.data.astype(dtype, copy=False)
    if values.size <= EAGER_CELLS or isinstance(values, np.ndarray):
        values = np.ascontiguousarray(values)
    else:
        # With whole samples in a chunk, rows are sorted without a shuffle between workers.
        values = values.rechunk((-1, tile_shape(values.shape[1])[1]))
    ids, index = stored["gene"].values, index_genes(stored, id_map)
    notes = list(index.notes)
    scale = scales.decide_scale(values) if settings.scale == "auto" else settings.scale
    how = "taken as" if settings.scale == "auto" else "given as"
    notes.append(f"The values are {how} {scales.DESCRIPTIONS[scale]}.")
    steps = [f"Values were taken as {scales.DESCRIPTIONS[scale]}."]
    if settings.scale != "log":
        values = scales.mask_undetected(values, scale)
    sizes = scales.library_sizes(values) if scale == "counts" else None
    _check_samples(values, sizes, stored["sample"].values)
    keep = _measured(values) if sizes is None else scales.expressed_genes(values, settings.min_count, sizes)
    if not keep.all():
        reason = "no values" if sizes is None else "too few reads (see --min-count)"
        notes.append(f"Left out {np.sum(~keep):,} genes with {reason}.")
    if unmapped := np.sum(keep & index.unmapped):
        keep = keep & ~index.unmapped
        notes.append(f"Left out {unmapped:,} control probes and probes to which the id map gives no gene.")
    if sizes is not None and (effective := scales.effective_sizes(values, sizes)) is not None:
        sizes = effective
        notes.append("Library sizes were corrected for composition by the median of ratios.")
        steps.append(notes[-1])
    traits = {
        trait: each.values
        for key, each in stored.coords.items()
        if each.dtype.kind == "f" and (trait := trait_of(str(key)))
    }
    if sizes is not None:
        traits["zero_share"] = scales.computed((values == 0).mean(axis=1))[0]
    values = scales.to_log(values, scale, sizes)

    labels = np.array(index.labels, dtype=object)
    if dates := find_dates(index.labels):
        notes.append(f"A spreadsheet turned these names into dates, so no list matches them: {listing(sorted(dates))}.")
    # Two rows called 1-Mar may be two genes.
    undated = ~pd.Index(labels).isin(dates) if dates else np.ones(len(ids), bool)
    order = _sorted_rows(values, ids, labels, keep, collapsible=undated & (settings.probes == "collapse"))
    if settings.probes == "collapse" and index.symbols:
        order = index.without_shared_probes(order)
    if collapsed := keep.sum() - len(order):
        notes.append(f"Left out {collapsed:,} rows in favour of a stronger probe of the same gene (see --probes).")
    row = np.full(len(ids), -1)
    row[order] = np.arange(len(order))
    index.move_rows(row)

    values = _adjust(values[order], settings, notes)
    prepared = xr.DataArray(values, {"gene": ids[order]}, ("gene", "sample"), KIND)
    prepared.coords.update({key: ("sample", each) for key, each in sample_annotations(stored).items()})
    if index.symbols and any(index.symbols):
        prepared.coords["symbol"] = ("gene", np.array(index.symbols, dtype=object)[order])
    for note in notes:
        log.info("%s", note)
    return Expression(
        prepared,
        index.groups(order),
        index,
        scale,
        [*stored.attrs["notes"], *notes],
        sizes,
        {key: each[order] for key, each in traits.items()},
        steps,
    )


def _measured(values: Any) -> NDArray[np.bool_]:
    """Rows with a value. The first samples settle it for nearly all."""
    found: NDArray[np.bool_] = ~np.isnan(np.asarray(values[:, : scales.JUDGED_SAMPLES])).all(axis=1)
    if not found.all():
        found[~found] = np.asarray(~np.isnan(values[np.flatnonzero(~found)]).all(axis=1))
    return found


def _check_samples(values: Any, sizes: NDArray[np.float64] | None, samples: NDArray[Any]) -> None:
    # A store's empty samples were left out when it was made.
    is_empty = sizes <= 0 if sizes is not None else isinstance(values, np.ndarray) and np.isnan(values).all(axis=0)
    if np.any(is_empty):
        remedy = (
            "If these are genes, the matrix is transposed: add --transpose. Or use"
            if len(samples) > len(values)
            else "Use"
        )
        raise InputError(f"Nothing was measured in {listing(samples[is_empty])}. {remedy} --drop-samples.")


def _sorted_rows(
    values: Any, ids: NDArray[Any], labels: NDArray[Any], keep: NDArray[np.bool_], collapsible: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """The rows to use, in an order that doesn't depend on the file's: by id, and then by content."""
    keys = {"id": pa.array(ids, pa.string())}
    gene, distinct = pd.factorize(labels)
    if len(distinct) < len(ids) or len(keys["id"].unique()) < len(ids):
        width = tile_shape(values.shape[1])[1]
        signals: Any = _signals if isinstance(values, np.ndarray) else delayed(_signals)
        parts = (signals(values[:, at : at + width]) for at in range(0, values.shape[1], width))
        total, squares, keys["mark"] = np.sum(scales.computed(*parts), axis=0)
        # Log ratios have no level to speak of, so there the widest swing is the strongest signal.
        are_ratios = abs(np.median(total[keep])) < 0.25 * values.shape[1] and np.mean(total[keep] < 0) > 0.2
        weakness = -(squares if are_ratios else total)
    order: NDArray[np.intp] = pa.compute.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    order = order[keep[order]].astype(np.intp)
    if len(distinct) == len(ids):
        return order
    ranked = order[np.argsort(weakness[order], kind="stable")]
    strongest = ranked[np.unique(gene[ranked], return_index=True)[1]]
    return order[np.isin(order, strongest) | ~collapsible[order]]


def _signals(values: NDArray[Any]) -> NDArray[np.float64]:
    """Each row's sum, its sum of squares, and a sum that tells different rows apart."""
    filled = np.where(np.isnan(values), 0, values)
    factors = (np.ones(values.shape[1]), filled, np.cos(np.arange(values.shape[1])))
    return np.array([np.einsum("...j,...j", filled, each, dtype=np.float64) for each in factors])


def _adjust(values: Any, settings: InputSettings, notes: list[str]) -> Any:
    if settings.quantile:
        values = scales.quantile_normalise(values)
        notes.append("Samples were quantile-normalised.")
    if settings.impute and values.size > EAGER_CELLS:
        raise InputError(f"--impute takes at most {EAGER_CELLS:,} values. Without it, a gap takes its gene's mean.")
    if settings.impute:
        notes.append(f"Filled {np.isnan(values).sum():,} missing cells from the ten nearest genes.")
        values = scales.impute_neighbours(values)
    return values

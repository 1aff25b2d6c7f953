"""From a matrix as stored to the matrix that an analysis sees."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.errors import InputError, listing
from kgica_dask.expression import cells
from kgica_dask.expression import scale as scales
from kgica_dask.expression.probes import choose_rows
from kgica_dask.expression.settings import InputSettings, Scale
from kgica_dask.expression.source import ExpressionSource, read_matrix
from kgica_dask.expression.sparse import SparseMatrix, sparse_of
from kgica_dask.genes.identifiers import GeneIndex, IdMapSource, Match, find_dates, index_genes
from kgica_dask.genes.lists import GeneSource, read_gene_list
from kgica_dask.numeric.arrays import Doubles, Flags, Integers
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
    """By row: `length` and `gc` where the input has them, `zero_share` for counts, and `missing cells` if those
    were filled. NaN where unknown."""
    steps: list[str] = field(default_factory=list)
    """What was done to the values, in order, as sentences for a paper's methods."""

    @property
    def sparse(self) -> SparseMatrix | None:
        """The values of single cells. `values` is then lazy, and must not be loaded whole."""
        return sparse_of(self.values)

    def rows(self, rows: Integers) -> Any:
        """Some rows' values. They are lazy only for a large store."""
        return self.sparse[rows, :] if self.sparse else self.values.data[rows]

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


@dataclass
class _Logged:
    """A matrix on a log scale, with its rows still in the file's order."""

    values: Any
    """A NumPy or Dask array, or a SparseMatrix."""
    keep: Flags
    """The rows that were measured well enough."""
    samples: Flags | slice
    library_sizes: Doubles | None = None
    zero_share: Doubles | None = None


@dataclass
class _Account:
    """Notes tell the user what was decided and left out. Steps tell a paper's reader what was done."""

    notes: list[str]
    steps: list[str]

    def add(self, note: str, step: str | None = None, *, cited: str | None = None) -> None:
        self.notes.append(note)
        self.steps.append(f"{note[:-1]} [{cited}]." if cited else step or note)


def prepare_expression(
    source: ExpressionSource, settings: InputSettings, *, id_map: IdMapSource | None = None, dtype: Any = np.float32
) -> Expression:
    """Read, name, filter, log, collapse and sort a matrix. No step sees a gene list or a class label."""
    stored = read_matrix(source, settings, dtype, id_map=id_map)
    index = index_genes(stored, id_map)
    read_notes = stored.attrs["notes"]
    account = _Account(list(index.notes), [note for note in read_notes if note.startswith(("Summed", "Averaged"))])

    stored = _loaded(stored, dtype)
    scale = scales.decide_scale(sparse_of(stored) or stored.data) if settings.scale == "auto" else settings.scale
    how = "taken as" if settings.scale == "auto" else "given as"
    account.add(f"The values are {how} {scales.DESCRIPTIONS[scale]}.", scales.STEPS[scale])
    if scale == "cells" or (sparse_of(stored) and scale in ("log", "abundance")):
        logged = _log_cells(stored, scale, settings, account)
    else:
        logged = _log_samples(stored, scale, settings, account)
    order = _rows_to_use(logged, index, settings, account)
    row = np.full(len(stored), -1)
    row[order] = np.arange(len(order))
    index.move_rows(row)

    coords = {key: ("sample", each[logged.samples]) for key, each in sample_annotations(stored).items()}
    coords["gene"] = ("gene", stored["gene"].values[order])
    if index.symbols:
        coords["symbol"] = ("gene", np.array(index.symbols, dtype=object)[order])
    if isinstance(logged.values, SparseMatrix):
        sparse = SparseMatrix.of(block[order] for block in logged.values.drain())
        prepared = sparse.label(xr.DataArray(np.broadcast_to(0, sparse.shape), coords, stored.dims, KIND))
    else:
        prepared = xr.DataArray(_adjusted(logged.values[order], settings, account), coords, stored.dims, KIND)
    traits = {trait_of(str(key)): each.values for key, each in stored.coords.items() if each.dtype.kind == "f"}
    traits["zero_share"] = logged.zero_share
    if settings.impute:  # Filled cells still make genes alike, and can no longer be seen.
        traits["missing cells"] = np.isnan(logged.values).mean(axis=1)
    for note in account.notes:
        log.info("%s", note)
    return Expression(
        values=prepared,
        groups=index.groups(order),
        index=index,
        scale=scale,
        notes=[*read_notes, *account.notes],
        library_sizes=logged.library_sizes,
        traits={trait: each[order] for trait, each in traits.items() if trait and each is not None},
        steps=account.steps,
    )


def _loaded(stored: xr.DataArray, dtype: Any) -> xr.DataArray:
    """In memory, unless it is a large store or single cells."""
    sparse = sparse_of(stored)
    if sparse and sum(block.nnz for block in sparse.blocks) < stored.size / 2:
        return stored
    values = stored.data.astype(dtype, copy=False)
    if values.size <= EAGER_CELLS or isinstance(values, np.ndarray):
        return stored.copy(deep=False, data=np.ascontiguousarray(scales.read_here(values)))
    # With whole samples in a chunk, rows are sorted without a shuffle between workers.
    return stored.copy(deep=False, data=values.rechunk((-1, tile_shape(values.shape[1])[1])))


def _log_samples(stored: xr.DataArray, scale: Scale, settings: InputSettings, account: _Account) -> _Logged:
    values = stored.data
    if sparse_of(stored):
        values = _loaded(stored.drop_encoding(), stored.dtype).data
    if settings.scale != "log" and (masked := scales.mask_undetected(values, scale)) is not values:
        values = masked
        account.add("Zeros stand far below every other value, so they were taken as not detected, and are missing.")
    if scale != "counts":
        # A store's empty samples were left out when it was made.
        if isinstance(values, np.ndarray):
            _check_samples(np.isnan(values).all(axis=0), stored)
        keep = _measured(values)
        if not keep.all():
            account.add(f"Left out {np.sum(~keep):,} genes with no values.")
        return _Logged(scales.to_log(values, scale), keep, slice(None))

    sizes = scales.library_sizes(values)
    _check_samples(sizes <= 0, stored)
    keep = scales.expressed_genes(values, settings.min_count, sizes)
    if not keep.all():
        least = scales.fewest_samples(len(sizes))
        step = f"Genes were kept if they had {settings.min_count:g} reads, at the median depth, in {least} samples."
        account.add(f"Left out {np.sum(~keep):,} genes with too few reads (see --min-count).", step)
    if (effective := scales.effective_sizes(values, sizes)) is not None:
        sizes = effective
        account.add("Library sizes were corrected for composition by the median of ratios.", cited="anders2010")
    zero_share = scales.computed((values == 0).mean(axis=1))[0]
    return _Logged(scales.to_log(values, scale, sizes), keep, slice(None), sizes, zero_share)


def _log_cells(stored: xr.DataArray, scale: Scale, settings: InputSettings, account: _Account) -> _Logged:
    if settings.quantile or settings.impute:
        raise InputError("--quantile and --impute are not for single cells. Leave them out, or give --pseudobulk.")
    sparse, kept_cells, totals = cells.normalise_cells(stored, scale)
    if not kept_cells.all():
        fewest = cells.fewest_genes(len(stored))
        account.add(f"Left out {np.sum(~kept_cells):,} cells that show under {fewest} genes.")
    n_cells = np.sum([np.diff(block.indptr) for block in sparse.blocks], axis=0)
    keep = n_cells >= cells.FEWEST_CELLS
    if not keep.all():
        account.add(f"Left out {np.sum(~keep):,} genes that are seen in under {cells.FEWEST_CELLS} cells.")
    return _Logged(sparse, keep, kept_cells, totals if scale == "cells" else None, 1 - n_cells / len(totals))


def _rows_to_use(logged: _Logged, index: GeneIndex, settings: InputSettings, account: _Account) -> Integers:
    keep = logged.keep & ~index.unmapped
    if unmapped := np.sum(logged.keep & index.unmapped):
        account.add(f"Left out {unmapped:,} control probes and probes to which the id map gives no gene.")
    if not keep.any():
        raise InputError("No gene is left after the filters. Check --scale and --id-map.")
    collapsible = np.full(len(keep), settings.probes == "collapse")
    if dates := find_dates(index.labels):
        names = listing(sorted(dates))
        account.notes.append(f"A spreadsheet turned these names into dates, so no list matches them: {names}.")
        # Two rows called 1-Mar may be two genes.
        collapsible &= ~pd.Index(index.labels).isin(dates)
    order = choose_rows(logged.values, index, keep, collapsible)
    if settings.probes == "collapse" and index.symbols:
        order = index.without_shared_probes(order)
    if collapsed := keep.sum() - len(order):
        note = f"Left out {collapsed:,} rows in favour of a stronger probe of the same gene (see --probes)."
        account.add(note, "Each gene was represented by its strongest probe.")
    return order


def _measured(values: Any) -> Flags:
    """Rows with a value. The first samples settle it for nearly all."""
    found: Flags = ~np.isnan(np.asarray(values[:, : scales.JUDGED_SAMPLES])).all(axis=1)
    if not found.all():
        found[~found] = np.asarray(~np.isnan(values[np.flatnonzero(~found)]).all(axis=1))
    return found


def _check_samples(is_empty: Any, stored: xr.DataArray) -> None:
    if is_empty.any():
        is_wide = stored.shape[1] > stored.shape[0]
        remedy = "If these are genes, the matrix is transposed: add --transpose. Or use" if is_wide else "Use"
        raise InputError(
            f"Nothing was measured in {listing(stored['sample'].values[is_empty])}. {remedy} --drop-samples."
        )


def _adjusted(values: Any, settings: InputSettings, account: _Account) -> Any:
    # The last row settles it for nearly every matrix.
    is_loaded = isinstance(values, np.ndarray) and len(values) > 2
    if is_loaded and np.array_equal(values[0], values[-1]) and np.ptp(values[0]) and (values == values[0]).all():
        raise InputError("All genes are alike: every row has the same values, so nothing tells one from another.")
    if settings.quantile:
        values = scales.quantile_normalise(values)
        account.add("Samples were quantile-normalised.", cited="bolstad2003")
    if settings.impute and values.size > EAGER_CELLS:
        raise InputError(f"--impute takes at most {EAGER_CELLS:,} values. Without it, a gap takes its gene's mean.")
    if settings.impute:
        note = f"Filled {np.isnan(values).sum():,} missing cells from the ten nearest genes."
        account.add(note, cited="troyanskaya2001")
        values = scales.impute_neighbours(values)
    if isinstance(values, np.ndarray) and (n_missing := np.count_nonzero(np.isnan(values))):
        account.steps.append(f"Of the values, {n_missing:,} ({n_missing / values.size:.1%}) were missing.")
    return values

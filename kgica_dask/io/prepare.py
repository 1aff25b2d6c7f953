"""From a matrix as stored to the matrix that an analysis sees."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.errors import InputError, listing
from kgica_dask.io import scale as scales
from kgica_dask.io.expression import ExpressionSource, read_matrix
from kgica_dask.io.genes import GeneSource, read_gene_list
from kgica_dask.io.identifiers import GeneIndex, IdMapSource, Match, group_probes, is_date
from kgica_dask.io.settings import InputSettings, Scale

log = logging.getLogger(__name__)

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
    source: ExpressionSource, settings: InputSettings, *, id_map: IdMapSource | None = None
) -> Expression:
    """Read, filter, log, collapse and sort a matrix. No step sees a gene list or a class label."""
    stored = read_matrix(source, settings)
    values = stored.data.astype(np.float32)
    if values.size <= EAGER_CELLS:
        values = np.asarray(values)
    ids = stored["gene"].values
    index = GeneIndex(ids, id_map)
    scale = scales.decide_scale(values) if settings.scale == "auto" else settings.scale
    notes = [f"The values are {'taken as' if settings.scale == 'auto' else 'given as'} {scales.DESCRIPTIONS[scale]}."]
    keep, sizes = np.ones(len(ids), bool), None
    if scale == "counts":
        sizes = scales.library_sizes(values)
        keep = scales.expressed_genes(values, settings.min_count, sizes)
        notes.append(f"Left out {np.sum(~keep):,} genes with too few reads (see --min-count).")
    values = scales.to_log(values, scale, sizes)
    weights = np.cos(np.arange(values.shape[1]))
    strength, mark = scales.computed(np.nansum(values**2, axis=1), np.nansum(values * weights, axis=1))
    order = np.lexsort((mark, -strength, pd.factorize(ids, sort=True)[0]))
    order = order[keep[order]]
    row = np.full(len(ids), -1)
    labels = np.array(index.labels, dtype=object)
    if settings.probes == "collapse":
        gene = pd.factorize(labels)[0]
        ranked = order[np.argsort(-strength[order], kind="stable")]
        order = order[np.isin(order, ranked[np.unique(gene[ranked], return_index=True)[1]])]
    row[order] = np.arange(len(order))
    index.move_rows(row)
    if dates := [each for each in ids if "-" in each and is_date(each)]:
        notes.append(f"A spreadsheet turned some ids into dates: {listing(dates)}.")
    values = values[order]
    if settings.quantile:
        values = scales.quantile_normalise(values)
    if settings.impute:
        values = scales.impute_neighbours(values)
    prepared = xr.DataArray(values, {"gene": ids[order], "sample": stored["sample"].values}, ("gene", "sample"))
    if index.symbols:
        prepared.coords["symbol"] = ("gene", np.array(index.symbols, dtype=object)[order])
    for note in notes:
        log.info("%s", note)
    return Expression(prepared, group_probes(labels[order].tolist()), index, scale, notes)

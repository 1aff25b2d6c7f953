"""Traits of genes that can make them look alike for technical reasons. Random pools are matched on them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import Expression
from kgica_dask.numeric.arrays import Doubles, Integers, Reals
from kgica_dask.numeric.random import stream
from kgica_dask.reading.cells import MISSING, find_decimal_mark, to_number
from kgica_dask.reading.text import read_table
from kgica_dask.storage.locations import Location, name_of
from kgica_dask.study.kernels.embedding import principal_scores
from kgica_dask.wording import logger

log = logger(__name__)

TraitSource = Location | pd.DataFrame

MOST_TRAITS = 10
GAP_SAMPLES = 512
GAP_PATTERNS = 3
_SHOWN_AS = {"zero_share": "zero counts", "gc": "GC content"}


def own_traits(expression: Expression, graph: Graph) -> dict[str, Reals]:
    """Those that came with the matrix or from the user's table, and its gaps. A trait that never varies is left out."""
    traits: dict[str, Reals] = {_SHOWN_AS.get(name, name): values for name, values in expression.traits.items()}
    traits |= _gaps(expression, graph)
    return {name: values for name, values in traits.items() if len(np.unique(values)) > 1}


def with_traits(expression: Expression, source: TraitSource | None) -> Expression:
    """Add the numeric columns of a table whose first column names the genes. A gene that it lacks gets NaN."""
    if source is None:
        return expression
    name = name_of(source, "The table of traits")
    table = read_table(source)
    columns = {head: _numbers(table[head].tolist(), name) for head in dict.fromkeys(table.columns[1:])}
    numeric = {str(head): values for head, values in columns.items() if values is not None}
    if not 1 <= len(numeric) <= MOST_TRAITS:
        raise InputError(
            f"{name} needs a column of genes, then 1 to {MOST_TRAITS} columns of numbers such as GC content or length. "
            f"It has {len(numeric)}: {listing(table.columns)}."
        )
    lines = _lines_of_rows(expression, table.iloc[:, 0].tolist())
    found = lines >= 0
    if found.mean() < 0.5:
        raise InputError(
            f"{name} has only {found.sum():,} of the matrix's {len(lines):,} genes. Random pools are drawn from all of "
            f"them, so it needs most. Its first column should hold ids such as {listing(expression.index.ids[:3])}."
        )
    traits = {head: np.append(values, np.nan)[lines] for head, values in numeric.items()}
    note = f"{name} gives {listing(traits, MOST_TRAITS)} for {found.sum():,} of {len(lines):,} genes."
    log.info("%s", note)
    return replace(expression, traits={**expression.traits, **traits}, notes=[*expression.notes, note])


def _numbers(cells: list[str], name: str) -> Doubles | None:
    """None for a column of text. A percent sign changes no gene's place among the others."""
    cells = [cell.removesuffix("%").strip() for cell in cells]
    given = list({cell for cell in cells if cell not in MISSING})
    if not given or any(to_number(cell, ".") is None and to_number(cell, ",") is None for cell in given):
        return None
    mark = find_decimal_mark(sorted(given), "\t", name)
    return np.array([None if cell in MISSING else to_number(cell, mark) for cell in cells], np.float64)


def _lines_of_rows(expression: Expression, names: list[str]) -> Integers:
    """For each row of the matrix, the first line of the table that names it, or -1."""
    matched = expression.index.match(names).table.query("status == 'matched'")
    line_of_name = {name: line for line, name in reversed(list(enumerate(names)))}
    line_of_id: dict[str, int] = {}
    for name, ids in zip(matched["name"], matched["gene"], strict=True):
        for gene in (ids, *ids.split(", ")):
            line_of_id.setdefault(gene, line_of_name[name])
    return np.array([line_of_id.get(gene, -1) for gene in expression.values["gene"].values.tolist()], np.intp)


def _gaps(expression: Expression, graph: Graph) -> dict[str, Reals]:
    """Genes that lack the same samples look alike, since a gap takes its gene's mean."""
    values = expression.values
    if expression.sparse or (expression.scale == "counts" and values.chunks):
        return {}
    step = -(-values.shape[1] // GAP_SAMPLES)
    gaps = np.isnan(values.data[:, ::step])
    if values.chunks:
        gaps = graph.compute(gaps, "Finding missing cells", stand_in=lambda: np.zeros(1, np.bool_))
    if not gaps.any():
        return {}
    patterns = principal_scores(gaps.astype(np.float32), GAP_PATTERNS, stream(0, "gaps"))
    # Rounded, so that genes with one pattern are tied.
    return {"missing cells": gaps.mean(axis=1), "the pattern of missing cells": patterns.round(3)}

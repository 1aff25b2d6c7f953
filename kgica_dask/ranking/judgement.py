"""From a pool to what can be said of it: the test, its parts, and the shortlist."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from kgica_dask.expression.design.effects import Responses
from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Floats, Integers
from kgica_dask.ranking.consensus import pool_scores
from kgica_dask.ranking.parts import Part, split
from kgica_dask.ranking.pool import FEWEST_FOR_PRECISION, Pool, count_genes
from kgica_dask.ranking.settings import RankRequest
from kgica_dask.ranking.shortlist import density_by_rank, depth, pattern_p, q_values
from kgica_dask.ranking.significance import Null, null_model, significance
from kgica_dask.ranking.variables import VARIABLES
from kgica_dask.ranking.verdict import LEVEL, has_evidence
from kgica_dask.study.source import Source


class _Placed(NamedTuple):
    """By row, within the part that the row is closest to."""

    part: Integers
    rank: Integers
    lift: Doubles
    p_value: Doubles
    """Of following the part's pattern; 1 for a row that ranks too low to be tested."""
    is_tested: Flags


def judge(source: Source, pool: Pool, request: RankRequest, effects: xr.Dataset | None = None) -> Delayed:
    """The node of a Dataset with the test, the parts and the shortlist. `effects` are a contrast's, by row."""
    graph = source.graph
    tested = significance(source, pool["rows"], request.permutations)
    freedom = graph.share(np.asarray(source.freedom, np.float64))
    changes = None if effects is None else graph.share({str(name): each.values for name, each in effects.items()})
    return graph.task(
        judge_pool, null_model(source), source.x, freedom, graph.share(pool), tested, changes, request.fdr
    )


def judge_pool(
    null: Null, x: Floats, freedom: Doubles, pool: Pool, tested: xr.Dataset, changes: Arrays | None, fdr: float
) -> xr.Dataset:
    """`tested` has the variables of the pool's test, and `changes` those of a contrast."""
    groups = null.affinity.groups
    auc, pool_p = (float(tested.get(name, np.nan)) for name in ("tested_auc", "p_value"))
    whole = Part(pool["rows"], np.ones(len(x), np.bool_), auc, pool_p)
    parts = split(null, x, whole) if pool_p < LEVEL else [whole]
    placed = _place_rows(null, x, freedom, pool, parts)
    found = [tested, _describe_parts(parts, groups)]

    is_new = ~np.isin(groups, groups[pool["rows"]])
    q_value, response_p = q_values(placed.p_value, is_new), None
    if changes is not None:
        responses = Responses.of(xr.Dataset({name: ("gene", values) for name, values in changes.items()}))
        response_p = responses.among(pool["rows"]).excess_p
        q_value = np.maximum(q_value, _differing_q(changes, is_new & placed.is_tested))
        found.append(_describe_changes(parts, responses))

    supported = has_evidence(pool_p, response_p)
    if not supported:
        q_value[:] = 1
    passed = q_value <= fdr
    has_lift = supported and count_genes(pool) >= FEWEST_FOR_PRECISION
    known_passed = pool["weights"] @ passed[pool["rows"]]
    shortlist = VARIABLES.dataset(
        part=placed.part.astype(np.int16),
        part_rank=placed.rank,
        q_value=q_value,
        lift=placed.lift.astype(np.float32) if has_lift else np.full(len(x), np.nan, np.float32),
        shortlisted=passed & is_new,
        fdr=fdr,
        shortlist_lift=known_passed / passed.mean() if has_lift and passed.any() else np.nan,
    )
    return xr.merge([*found, shortlist], compat="identical", join="exact")


def _place_rows(null: Null, x: Floats, freedom: Doubles, pool: Pool, parts: list[Part]) -> _Placed:
    placed = _Placed(
        np.zeros(len(x), np.intp),
        np.zeros(len(x), np.intp),
        np.zeros(len(x)),
        np.ones(len(x)),
        np.zeros(len(x), np.bool_),
    )
    for number, part in enumerate(parts, 1):
        side = np.flatnonzero(part.side)
        order = side[np.argsort(-pool_scores(null.affinity, part.rows)[side], kind="stable")]
        placed.part[order] = number
        placed.rank[order] = np.arange(1, len(order) + 1)
        weights = pool["weights"][part.side[pool["rows"]]]
        lift = len(x) * density_by_rank(placed.rank[part.rows], weights, len(order))
        placed.lift[order] = lift
        tested = order[: depth(lift)]
        placed.is_tested[tested] = True
        p_value = pattern_p(x, freedom, null.affinity.groups, part.rows)
        # A row went to the part that suits it best, so it had as many chances as there are parts.
        placed.p_value[tested] = np.minimum(p_value[tested] * len(parts), 1)
    return placed


def _differing_q(changes: Arrays, candidates: Flags) -> Doubles:
    """The contrast's rate must hold among the candidates too: other genes' changes say nothing about theirs."""
    among_candidates = q_values(np.nan_to_num(changes["contrast_p"], nan=1), candidates)
    q_value: Doubles = np.maximum(among_candidates, np.nan_to_num(changes["contrast_q"], nan=1))
    return q_value


def _describe_parts(parts: list[Part], groups: Integers) -> xr.Dataset:
    return VARIABLES.dataset(
        part_number=np.arange(len(parts)) + 1,
        part_size=[len(np.unique(groups[part.rows])) for part in parts],
        part_auc=[part.auc for part in parts],
        part_p_value=[part.p_value for part in parts],
    )


def _describe_changes(parts: list[Part], responses: Responses) -> xr.Dataset:
    own = [responses.among(part.rows) for part in parts]
    directions = []
    for response in own:
        changed = response.n_up + response.n_down
        if response.p_value >= LEVEL:
            directions.append("")
        elif min(response.n_up, response.n_down) > changed / 4:
            directions.append("both ways")
        else:
            rises = response.n_up > response.n_down if changed else response.log_fold_change > 0
            directions.append("up" if rises else "down")
    return VARIABLES.dataset(
        part_log_fold_change=[response.log_fold_change for response in own],
        part_contrast_p=[response.p_value for response in own],
        part_direction=directions,
    )

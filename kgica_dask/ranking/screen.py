"""Every set of a collection as a pool, against one set of decompositions."""

from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.analysis import Analysis, describe
from kgica_dask.compendium.listing import are_several
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.design.adjust import adjust_expression
from kgica_dask.expression.design.contrast import contrast_effects
from kgica_dask.expression.design.effects import Responses
from kgica_dask.expression.design.follows import Variation
from kgica_dask.expression.design.model import read_design
from kgica_dask.expression.prepare import Expression, prepare_expression
from kgica_dask.expression.source import ExpressionSource
from kgica_dask.genes.lists import read_gene_sets
from kgica_dask.keywords import keywords_of
from kgica_dask.numeric.arrays import Arrays, Integers, Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.numeric.random import batches
from kgica_dask.ranking.conditions import design_steps
from kgica_dask.ranking.pool import SCORES_PER_STEP
from kgica_dask.ranking.screen_output import LEVEL, VARIABLES, files, headline
from kgica_dask.ranking.sequential import p_values, tally_sets
from kgica_dask.ranking.set_aucs import held_out_aucs
from kgica_dask.ranking.settings import ScreenRequest
from kgica_dask.ranking.significance import null_model
from kgica_dask.ranking.studies import compendium_figures, open_compendium
from kgica_dask.storage.variables import gene_names
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.source import Scorer, Source
from kgica_dask.study.study import Study
from kgica_dask.study.traits import with_traits
from kgica_dask.wording import logger

log = logger(__name__)

Sets = dict[str, list[str]]

TASKS = 96
"""Sets are split into about this many batches, whatever the number of workers."""


@keywords_of(ScreenRequest)
def screen_gene_sets(request: ScreenRequest) -> xr.Dataset:
    """Find the gene sets that carry signal in a matrix, and each one's best new candidates.

    The sets may also be a mapping from names to genes.

    Returns
    -------
    xarray.Dataset
        `auc`, `p_value`, `q_value` and `candidate` by gene set, the most significant first.

    Examples
    --------
    >>> result = screen_gene_sets(expression, {"module": known}, restarts=2)
    >>> result.attrs["summary"]["top_sets"]
    ['module']
    """
    return ANALYSIS.run(request)


def screen(request: ScreenRequest) -> xr.Dataset:
    sets = read_gene_sets(request.gene_sets)
    if are_several(request.expression):
        return _screen_studies(request, sets)
    prepared = prepare_expression(cast(ExpressionSource, request.expression), request, id_map=request.id_map)
    prepared = with_traits(prepared, request.traits)
    design = read_design(prepared.values, request.samples, request)
    pools, set_notes = match_sets(prepared, sets, request.min_size)
    effects = contrast_effects(prepared, design) if design.contrast else None
    adjusted = adjust_expression(prepared, design)
    study = Study(adjusted, request, Graph(request.execution), design.nuisance.shape[1])

    tested = score_sets(study, pools, gene_names(prepared.values), request)
    tested.update(_followed(Variation.of(adjusted.sparse or adjusted.values.data, design), pools))
    result, summary = finish_screen(tested, sets, pools, effects)
    summary["contrast"] = design.contrast.label if design.contrast else None
    summary["matched_on"] = list(study.traits)
    summary["n_genes"], summary["n_samples"] = prepared.values.shape
    summary["components"] = study.components
    notes = [*prepared.notes, *design.notes, *set_notes, *study.notes]
    return describe(result, summary=summary, notes=notes, steps=design_steps(prepared, design))


def _screen_studies(request: ScreenRequest, sets: Sets) -> xr.Dataset:
    source, genes = open_compendium(request)
    pools, set_notes = match_sets(genes, sets, request.min_size)
    tested = score_sets(source, pools, gene_names(genes.values), request)
    result, summary = finish_screen(tested, sets, pools, source.effects())
    summary |= {"contrast": source.contrast, "matched_on": list(source.traits), "n_genes": len(source.groups)}
    summary |= compendium_figures(source)
    return describe(result, summary=summary, notes=[*genes.notes, *set_notes], steps=source.steps())


def match_sets(prepared: Expression, sets: Sets, min_size: int) -> tuple[dict[str, Integers], list[str]]:
    """The rows of each set that can be tested, and a note on the others."""
    if not sets:
        raise InputError("There are no gene sets. A GMT line holds a name, a description and the genes, between tabs.")
    prepared.match_genes([list(dict.fromkeys(name for names in sets.values() for name in names))], "Genes in the sets")
    rows = {name: prepared.index.match(names).rows for name, names in sets.items()}
    sizes = {name: len(np.unique(prepared.groups[each])) for name, each in rows.items()}
    n_genes = len(np.unique(prepared.groups))
    # Sets are scored in batches. By name, a set's place in the file cannot even change the rounding.
    pools = {name: rows[name] for name in sorted(sets) if min_size <= sizes[name] < n_genes}
    reason = f"fewer than {min_size} measured genes (see --min-size), or no gene outside"
    if not pools:
        raise InputError(f"Every set has {reason} it. The largest has {max(sizes.values())} of the {n_genes:,} genes.")
    if not (skipped := [name for name in sets if name not in pools]):
        return pools, []
    note = f"Left out {len(skipped):,} of {len(sets):,} sets, with {reason}: {listing(skipped)}."
    log.info("%s", note)
    return pools, [note]


def score_sets(
    source: Source, pools: dict[str, Integers], names: NDArray[np.object_], request: ScreenRequest
) -> xr.Dataset:
    """Each pool's held-out AUC, test and best candidates, which are called by their rows' `names`."""
    graph, sets = source.graph, Pools.of(list(pools.values()))
    shared = graph.share(sets._asdict())
    sizes = np.array([len(np.unique(source.groups[rows])) for rows in pools.values()])
    parts = batches(len(pools), len(pools) // TASKS + 2)
    scoring = held_out_aucs(source, sets, sizes, parts, request.folds, request.repeats)
    choosing = [graph.task(_candidates, source.scorer, shared, part, request.candidates, save=True) for part in parts]
    testing = tally_sets(graph, null_model(source), shared, sizes, request.permutations, len(parts), request.exact)
    auc, chosen, tallies = graph.compute((scoring, choosing, testing), "Screening")

    candidates = {name: np.concatenate([part[name] for part in chosen]) for name in chosen[0]}
    p_value = p_values(tallies)
    null_auc = tallies["sum"] / tallies["permutations"]
    null_variance = tallies["squares"] / tallies["permutations"] - null_auc**2
    return VARIABLES.dataset(
        gene_set=list(pools),
        size=sizes,
        auc=auc,
        candidate=np.append(names, "")[candidates["rows"]],
        candidate_score=candidates["scores"],
        p_value=p_value,
        q_value=benjamini_hochberg(p_value),
        tested_auc=tallies["tested_auc"],
        null_auc=null_auc,
        null_sd=np.sqrt(np.maximum(null_variance, 0)),
        effect=tallies["tested_auc"] - null_auc,
        permutations=tallies["permutations"],
        approximated=tallies["reach"] > 0,
    )


def finish_screen(
    tested: xr.Dataset, sets: Sets, pools: dict[str, Integers], effects: xr.Dataset | None
) -> tuple[xr.Dataset, dict[str, Any]]:
    """The sets in order, with their response to a contrast, and the headline figures."""
    skipped = [name for name in sets if name not in pools]
    result = tested.assign(VARIABLES.dataset(listed=np.array([len(sets[name]) for name in pools])))
    result = result.assign_coords(VARIABLES.dataset(skipped=skipped).coords)
    if effects is not None:
        result.update(_responses(effects, pools))
    # Sets that no random pool matched all have the smallest p there is. Their effect tells them apart.
    result = result.isel(gene_set=np.lexsort((-result["effect"].values, result["p_value"].values)))
    significant = result["gene_set"].values[result["q_value"].values < LEVEL]
    summary = {
        "n_sets": len(pools),
        "n_significant": len(significant),
        "n_skipped": len(skipped),
        "n_approximated": np.sum(result["approximated"].values),
        "top_sets": significant[:10],
        "n_responding": None if effects is None else np.sum(result["contrast_q"].values < LEVEL),
    }
    return result, summary


def _followed(variation: Variation, pools: dict[str, Integers]) -> xr.Dataset:
    if not variation.names:
        return xr.Dataset()
    found = [variation.follows(rows) for rows in pools.values()]
    best = [each.followed[0] if each.followed else "" for each in found]
    shares = [each.shares.get(name, np.nan) for each, name in zip(found, best, strict=True)]
    return VARIABLES.dataset(follows=best, follows_share=np.array(shares))


def _responses(effects: xr.Dataset, pools: dict[str, Integers]) -> xr.Dataset:
    contrast = Responses.of(effects)
    responses = pd.DataFrame([contrast.among(rows) for rows in pools.values()])
    return VARIABLES.dataset(
        log_fold_change=responses["log_fold_change"].to_numpy(),
        n_up=responses["n_up"].to_numpy(),
        n_down=responses["n_down"].to_numpy(),
        contrast_p=responses["excess_p"].to_numpy(),
        contrast_q=benjamini_hochberg(responses["excess_p"].to_numpy()),
    )


def _candidates(scorer: Scorer, sets: Arrays, part: range, count: int) -> Arrays:
    """As (set, top): the `rows` of the best genes outside each set, and their `scores`."""
    groups, pools = scorer.groups, [Pools(**sets).rows_of(place) for place in part]
    most_probes = int(np.bincount(groups).max())
    rows, scores = [], []
    for step in batches(len(pools), max(1, SCORES_PER_STEP // len(groups))):
        scored = scorer.score(Pools.of(pools[step.start : step.stop]))
        for score in np.where(scored.inside, -np.inf, scored.targets):
            best = _best_genes(score, groups, count, most_probes)
            rows.append(best)
            scores.append(np.where(best < 0, np.nan, score[best]))
    return {"rows": np.array(rows), "scores": np.array(scores)}


def _best_genes(scores: Reals, groups: Integers, count: int, most_probes: int) -> Integers:
    """The best row of each of the best genes; -1 once they run out."""
    enough = min(count * most_probes, len(scores))
    rows = np.flatnonzero((scores >= np.partition(scores, -enough)[-enough]) & np.isfinite(scores))
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])][:count]
    return np.append(rows, np.full(count - len(rows), -1))


ANALYSIS = Analysis("screen", ScreenRequest, screen, files, headline)

"""Gene sets that are enriched in a gene list, in the top genes of a ranking, or in its modes."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import describe
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.expression.settings import InputSettings
from kgica_dask.genes.lists import read_gene_list
from kgica_dask.motifs.collection import Collection, hit_table
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.set_table import SetTable
from kgica_dask.motifs.settings import GeneSetRequest
from kgica_dask.motifs.tables import LEVEL
from kgica_dask.motifs.tested import HEADLINE_SIZE, Chooser, Tested, Universe, describe_tested, find_rows, open_ranking
from kgica_dask.numeric.arrays import Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.storage.variables import Variables
from kgica_dask.study.profiles import Profiles, make_profiles
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.wording import logger

log = logger(__name__)

_TEST = "size gene_set"
VARIABLES = Variables(
    {
        "gene_set": ("gene_set", "Name of the set; the most significant at the headline size comes first."),
        "size": ("size", "The number of top genes in the list."),
        "set_size": ("gene_set", "Its genes in the background."),
        "observed": (_TEST, "Genes of the list in the set."),
        "expected": (_TEST, "The mean of that number over all random lists."),
        "z": (_TEST, "(observed - expected) / the standard deviation over all random lists; 0 where that is 0."),
        "p_value": (_TEST, "The exact share of random lists that reach the observed number."),
        "q_value": (_TEST, "Benjamini-Hochberg over the sets, at one size."),
        "group": (_TEST, "The best set that says the same; empty for a set that is not significant."),
        "genes": (_TEST, "The shared genes, in the list's order."),
    }
)
Traits = dict[str, Reals]
_BASELINES = {"variance": "variance", "expression level": "level"}
"""The traits that the null is matched on, each with the ranker that scores genes by it."""


def enrich_pathways(request: GeneSetRequest) -> xr.Dataset:
    sets = SetTable.read(request.gene_sets)
    ranking = open_ranking(request.genes)
    measured, traits = _measured_genes(request, ranking, sets)
    if request.null == "matched" and not traits:
        raise InputError("The matched null needs each gene's level and variance. Give the matrix with --expression.")
    traits = {} if request.null == "uniform" else measured.by_gene(traits)
    has_background = any(each is not None for each in (ranking, request.expression, request.background))
    noun = "a measured gene" if has_background else "a gene of the sets"
    is_background = ranking is None and request.expression is None
    chooser = Chooser(Universe(measured.names, measured, noun, is_background), request)
    tested = chooser.choose(request.genes, ranking, [HEADLINE_SIZE])
    collection = Collection(sets, measured, tested.background, traits, request.min_size)
    notes = chooser.notes + collection.notes
    for note in notes:
        log.info("%s", note)

    result = _test_sizes(collection, tested)
    if ranking is not None and "mode_member" in ranking:
        members = _mode_members(ranking, measured)
        result = result.merge(collection.match_modes(members[:, tested.background]))
    top = result.isel(size=tested.headline)
    leaders = top["gene_set"].values[top["group"].values == top["gene_set"].values]
    summary = {
        "method": tested.methods[0],
        "size": tested.sizes[tested.headline],
        "null": "matched" if traits else "uniform",
        "matched_on": list(traits),
        "background": "measured" if has_background else "sets",
        "n_background": len(tested.background),
        "n_sets": len(collection.names),
        "n_significant": np.sum(top["q_value"].values < LEVEL),
        "n_groups": len(leaders),
        "top_sets": leaders[:10],
    }
    return describe(result, summary=summary, notes=notes)


def _measured_genes(
    request: GeneSetRequest, ranking: xr.Dataset | None, sets: SetTable
) -> tuple[MeasuredGenes, Traits]:
    """The genes of the best source that there is, and by row what a list of them may be biased by."""
    if request.expression is not None:
        prepared = prepare_expression(request.expression, InputSettings(), id_map=request.id_map)
        graph = Graph(request.execution)
        profiles = make_profiles(prepared.values, DecompositionSettings.max_dimensions, request.seed, graph)
        return MeasuredGenes(prepared.values["gene"], request.id_map), matched_traits(profiles)
    if ranking is not None:
        return MeasuredGenes(ranking["gene"], request.id_map), _ranking_traits(ranking)
    names = sets.names if request.background is None else list(read_gene_list(request.background))
    if not names:
        raise InputError("Background genes: the list is empty.")
    return MeasuredGenes.named(names, request.id_map), {}


def matched_traits(profiles: Profiles) -> Traits:
    return {"variance": profiles.variance, "expression level": profiles.level}


def _ranking_traits(ranking: xr.Dataset) -> Traits:
    """A result that was saved without its traits may still hold these two as baselines."""
    if "trait_value" in ranking:
        return {name: ranking["trait_value"].sel(trait=name).values for name in _BASELINES if name in ranking["trait"]}
    scores = ranking["method_score"]
    return {name: scores.sel(ranker=each).values for name, each in _BASELINES.items() if each in scores["ranker"]}


def _mode_members(ranking: xr.Dataset, measured: MeasuredGenes) -> Reals:
    genes = find_rows(measured, ranking["gene"])
    return measured.strongest_probes(ranking["mode_loading"].values * ranking["mode_member"].values, genes)


def _test_sizes(collection: Collection, tested: Tested) -> xr.Dataset:
    every_set, by_size = np.arange(len(collection.names)), []
    for size in tested.sizes:
        listed = tested.rankings[0, :size]
        tests = collection.test(listed)
        by_size.append(collection.explain(listed, tests, benjamini_hochberg(tests.p_value), every_set))
    order = by_size[tested.headline]["place"]
    places = [np.argsort(columns["place"])[order] for columns in by_size]
    by_test = {
        name: np.array([columns[name][place] for columns, place in zip(by_size, places, strict=True)])
        for name, (dimensions, _) in VARIABLES.declared.items()
        if dimensions == _TEST
    }
    sets = {"gene_set": collection.names[order], "set_size": collection.sizes[order]}
    return VARIABLES.dataset(size=tested.sizes, **sets, **by_test)


def gene_set_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each size and set: first the headline size, and within a size the most significant set."""
    tests = result[["p_value", "q_value", "observed", "expected", "z", "set_size", "group", "genes"]]
    table = tests.to_dataframe(["size", "gene_set"]).reset_index().rename(columns={"observed": "n_shared"})
    is_other = table["size"] != result.attrs["summary"]["size"]
    order = np.lexsort((-table["z"], table["p_value"], table["size"], is_other))
    columns = ["gene_set", "p_value", "q_value", "n_shared", "expected", "z", "set_size", "size", "group", "genes"]
    return table.iloc[order][columns].reset_index(drop=True)


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    tables = {"gene_sets.tsv": gene_set_table(result)}
    if "hit_mode" in result:
        tables["mode_gene_sets.tsv"] = hit_table(result)
    return tables


def headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    found = summary["n_significant"]
    lines = [
        f"{f'{found:,}' if found else 'None'} of {summary['n_sets']:,} gene sets {'is' if found < 2 else 'are'} "
        f"enriched (q < {LEVEL}) in {describe_tested(summary)}."
    ]
    if found:
        best = result.sel(size=summary["size"], gene_set=summary["top_sets"][:3])
        named = (
            f"{name} ({n} shared)" for name, n in zip(best["gene_set"].values, best["observed"].values, strict=True)
        )
        grouped = f" of {summary['n_groups']:,} groups of like sets" if 1 < summary["n_groups"] < found else ""
        lines.append(f"Strongest{grouped}: {listing(named)}.")
    if "hit_mode" in result and result.sizes["hit"]:
        firsts = hit_table(result).drop_duplicates("mode")
        named = (f"{mode} with {name}" for mode, name in zip(firsts["mode"], firsts["gene_set"], strict=True))
        lines.append(f"The ranking's modes match best: {listing(named)}.")
    null = (
        f"matched on {' and '.join(summary['matched_on'])}"
        if summary["matched_on"]
        else "not matched on level or variance"
    )
    lines.append(f"Compared with all lists of that size from {summary['n_background']:,} genes, {null}.")
    if summary["background"] == "sets":
        lines.append(
            "That background is every gene of the sets, which favours the sets of expressed genes. "
            "Give the matrix with --expression, or the measured genes with --background."
        )
    return "\n".join(lines)

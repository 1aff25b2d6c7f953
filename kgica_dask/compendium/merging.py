"""From the studies' entries to the one Dataset that answers gene lists."""

import numpy as np
import xarray as xr

from kgica_dask.compendium import comparison
from kgica_dask.compendium.joint import join_studies
from kgica_dask.compendium.kernels.scoring import Places, to_steps
from kgica_dask.compendium.packing import Pack, find_places
from kgica_dask.compendium.variables import MERGED
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Doubles, Floats


def merge(pack: Pack, graph: Graph, seed: int) -> xr.Dataset:
    """Its attributes are `studies`, with each entry's own; `repeats`, by name; and `strangers`, with reasons."""
    kept, repeats, strangers = _choose_studies(pack)
    genes = pack.genes(kept)
    starts, stops, steps = pack.bounds[kept], pack.bounds[1:][kept], pack.feature_step[kept]
    places = find_places(genes.of_row, starts, stops, len(genes.names))
    agreement = comparison.agreements(pack.rows["features"], steps, places)
    reliability = comparison.reliabilities(agreement)
    independent, correlated = _spreads(places, reliability, agreement)
    joint = join_studies(graph, pack.rows, steps, places, reliability, np.reciprocal(independent), seed)
    joint_features, joint_step = to_steps(joint.features)
    merged = MERGED.dataset(
        **pack.rows,
        gene=genes.names,
        study=[pack.names[study] for study in kept],
        row_gene=genes.of_row,
        start=starts,
        stop=stops,
        feature_step=steps,
        reliability=reliability,
        gene_scale=np.linalg.norm(reliability) / correlated,
        joint_features=joint_features,
        joint_step=joint_step,
        joint_profile=joint.profile.astype(np.float32),
        neighbours=joint.neighbours.astype(np.min_scalar_type(len(genes.names))),
        alias=list(genes.aliases),
        alias_gene=np.array(list(genes.aliases.values()), np.int32),
    )
    return merged.assign_attrs(studies=[pack.about[study] for study in kept], repeats=repeats, strangers=strangers)


def _choose_studies(pack: Pack) -> tuple[list[int], dict[str, str], dict[str, str]]:
    """The studies to keep; the first name of each that is there twice; and why others cannot be joined."""
    everyone = range(len(pack.names))
    genes = pack.genes(everyone)
    places = find_places(genes.of_row, pack.bounds[:-1], pack.bounds[1:], len(genes.names))
    linked = comparison.linked_studies(places)

    def examples(study: int) -> str:
        return listing((genes.names[gene] for gene in genes.of_row[pack.span(study)][:3]), 3)

    strangers = {
        pack.names[study]: f"It shares few genes or none with the other studies: it has {examples(study)}, where "
        f"{pack.names[linked.argmax()]} has {examples(int(linked.argmax()))}. Give it an id map."
        for study in everyone
        if not linked[study]
    }
    if strangers and linked.sum() == 1:
        raise InputError("\n".join(f"{name}: {reason}" for name, reason in strangers.items()))
    repeated = comparison.repeated_studies(pack.rows["profile"], places)
    repeats = {pack.names[study]: pack.names[first] for study, first in repeated.items() if linked[study]}
    return [study for study in everyone if linked[study] and study not in repeated], repeats, strangers


def _spreads(places: Places, reliability: Floats, agreement: Doubles) -> tuple[Floats, Floats]:
    """The spread of each gene's weighted sum over its studies: if they were independent, and as they are.

    No gene counts as measured by less than one reliable study, which would magnify its noise.
    """
    # If one common factor explains the agreement, two studies correlate as the product of their loadings.
    positive = np.maximum(agreement, 0)
    loadings = np.minimum(positive / np.sqrt(max(positive.mean(), 1e-12)), 1)
    squares, common, own = np.zeros((3, places.shape[1]))
    for measured, weight, loading in zip(places >= 0, reliability, loadings, strict=True):
        squares += measured * weight**2
        common += measured * weight * loading
        own += measured * (weight * loading) ** 2
    independent = np.maximum(squares, 1)
    return np.sqrt(independent).astype(np.float32), np.sqrt(independent + common**2 - own).astype(np.float32)

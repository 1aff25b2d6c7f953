"""Studies set against each other, before any gene list: which are repeats, strangers or noise."""

import numpy as np

from kgica_dask.compendium.kernels.scoring import Places, Steps, side_by_side
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Integers
from kgica_dask.numeric.random import batches, stream

LEAST_OVERLAP = 0.1
"""Two studies are linked if this share of the smaller one's genes is in the other."""
SAME_CORRELATION = 0.997
COMPARED_PAIRS, FEWEST_PAIRS = 8192, 100
COMPARED_GENES = 2048
CHANCE_AGREEMENT = 0.003
"""Added to every agreement, so that where no studies agree, chance does not decide their weights."""


def linked_studies(places: Places) -> Flags:
    """The largest group of studies that shared genes link. The others name their genes in another way."""
    from scipy.sparse.csgraph import connected_components

    shared = np.zeros((len(places), len(places)), np.float32)
    for part in batches(places.shape[1], 4096):
        measured = (places[:, part.start : part.stop] >= 0).astype(np.float32)
        shared += measured @ measured.T
    sizes = np.diag(shared)
    groups = connected_components(shared >= LEAST_OVERLAP * np.minimum.outer(sizes, sizes))[1]
    largest: Flags = groups == np.bincount(groups).argmax()
    return largest


def repeated_studies(profiles: Steps, places: Places) -> dict[int, int]:
    """For each study that repeats an earlier one, the first such.

    They have the same correlations between genes, whatever their files' format, units, order or names of samples.
    """
    first, second = (_some_genes(places, COMPARED_PAIRS, side, replace=True) for side in ("first", "second"))
    known = ((places[:, first] >= 0) & (places[:, second] >= 0) & (first != second)).astype(np.float32)
    correlations = np.array(
        [(profiles[own[first]].astype(np.float32) * profiles[own[second]]).sum(1) for own in places]
    )
    # Less each study's mean, or any two in which all genes follow one pattern would pass for the same.
    mean = (correlations * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    correlations = (correlations - mean[:, None]) * known
    squares = np.square(correlations) @ known.T
    likeness = correlations @ correlations.T / np.maximum(np.sqrt(squares) * np.sqrt(squares.T), 1)
    same = np.tril((likeness > SAME_CORRELATION) & (known @ known.T >= FEWEST_PAIRS), -1)
    return {int(study): int(same[study].argmax()) for study in np.flatnonzero(same.any(axis=1))}


def agreements(features: Steps, steps: Floats, places: Places) -> Doubles:
    """The mean correlation of each study's affinity with another study's, over pairs of genes that both measure."""
    genes = _some_genes(places, COMPARED_GENES, "agreement", replace=False)
    halves = genes[::2], genes[1::2]

    def sides(study: int) -> tuple[list[Floats], list[Floats]]:
        own = places[study : study + 1]
        measured = [(own[0, half] >= 0).astype(np.float32) for half in halves]
        return [side_by_side(features, own, half.copy()) * steps[study] for half in halves], measured

    total, n_studies = np.zeros((2, *map(len, halves)), np.float32)
    for study in range(len(places)):
        (left, right), measured = sides(study)
        total += left @ right.T
        n_studies += np.outer(*measured)
    found = np.zeros(len(places))
    for study in range(len(places)):
        (left, right), (in_left, in_right) = sides(study)
        with_all, with_itself = np.sum((total @ right) * left), np.sum((left.T @ left) * (right.T @ right))
        n_products = in_left @ (n_studies - 1) @ in_right
        found[study] = (with_all - with_itself) / n_products if n_products else 0
    return found


def reliabilities(agreement: Doubles) -> Floats:
    """1 for the studies that agree well with the others, and little for noise, however much of it there is."""
    padded = np.maximum(agreement, 0) + CHANCE_AGREEMENT
    usual = np.average(padded, weights=padded)
    return np.minimum(padded / usual, 1).astype(np.float32)


def _some_genes(places: Places, count: int, purpose: str, replace: bool) -> Integers:
    """Drawn the more often, the more pairs of studies measure them."""
    chances = np.square((places >= 0).sum(axis=0), dtype=np.float64)
    size = count if replace else min(count, int(np.count_nonzero(chances)))
    return stream(0, f"compared genes, {purpose}").choice(len(chances), size, replace, chances / chances.sum())

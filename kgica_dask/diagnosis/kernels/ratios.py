"""The paper's search for a panel (Zhang et al. 2005): genes from both ends of the ratio of class components."""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.diagnosis.kernels.markers import largest
from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.numeric.compiled import kernel


@kernel
def ratio_panel(components: Floats, size: int, barred: NDArray[np.bool_]) -> Integers:
    """Classes take turns to add the gene with the largest ratio of their component to the others'.

    With two classes these are the pairs from both ends of R. A class without samples has a component of zero.
    """
    classes, genes = components.shape
    total, ratios = np.zeros(genes, np.float32), np.zeros(genes, np.float32)
    for k in range(classes):
        for g in range(genes):
            total[g] += components[k, g]
    ranked = np.full((classes, size), -1)
    for k in range(classes):
        for g in range(genes):
            ratios[g] = components[k, g] / (total[g] - components[k, g])
        best = largest(ratios, 1.0, size, barred)
        for place in range(len(best)):
            ranked[k, place] = best[place]
    panel, count = np.zeros(size, np.int64), 0
    for turn in range(size * classes):
        gene = ranked[turn % classes, turn // classes]
        new = gene >= 0 and count < size
        for earlier in range(count):
            new &= panel[earlier] != gene
        if new:
            panel[count] = gene
            count += 1
    return panel[:count]


@kernel
def try_halves(
    values: Floats,
    labels: Integers,
    tests: NDArray[np.bool_],
    genes: Integers,
    components: Floats,
    size: int,
    barred: NDArray[np.bool_],
) -> tuple[Integers, Doubles]:
    """Each split's panel, padded with -1, and the accuracy of its first 1, 2, ... genes on the split's test samples.

    `components` is over (split, class, gene), for `genes` only; they have no missing value in a test sample.
    """
    splits, classes, _ = components.shape
    panels, accuracy, squares = np.full((splits, size), -1), np.zeros((splits, size)), np.zeros(classes)
    for split in range(splits):
        panel, tested = ratio_panel(components[split], size, barred), 0
        for place in range(len(panel)):
            panels[split, place] = panel[place]
        for row in range(len(labels)):
            if tests[split, row]:
                tested += 1
                for place in range(len(panel)):
                    value, nearest = np.float64(values[row, genes[panel[place]]]), 0
                    for k in range(classes):
                        squares[k] = (squares[k] if place else 0.0) + (value - components[split, k, panel[place]]) ** 2
                        nearest = k if squares[k] < squares[nearest] else nearest
                    accuracy[split, place] += nearest == labels[row]
        for place in range(size):
            accuracy[split, place] /= max(tested, 1)
    return panels, accuracy

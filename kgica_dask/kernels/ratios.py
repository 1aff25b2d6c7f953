"""The paper's search for a panel (Zhang et al. 2005): genes from both ends of the ratio of class components."""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.kernels.compiled import kernel
from kgica_dask.kernels.panels import largest
from kgica_dask.kernels.patterns import Ints, Values


@kernel
def ratio_panel(components: Values, size: int, barred: NDArray[np.bool_]) -> Ints:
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

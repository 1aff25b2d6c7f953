"""Stability over 100 restarts on the yeast matrix, beside stabilized-ica 2.0.0, both on all cores.

python -m benchmarks.stability
"""

import warnings

import numpy as np
import sica.base
from sklearn.cluster import AgglomerativeClustering

from benchmarks.decomposition import centred
from benchmarks.timing import header, row, time_call
from kgica_dask.execution.graph import Graph
from kgica_dask.study.stability import stability

RESTARTS = 100

# The release still calls scikit-learn's `metric` by its former name.
sica.base.AgglomerativeClustering = lambda affinity, **others: AgglomerativeClustering(metric=affinity, **others)


def main():
    x = centred("yeast/spellman.tsv")
    header("Components", "Seconds", "stabilized-ica", "Times faster")
    for size in (5, 20):

        def ours(size=size):
            graph = Graph()
            return graph.compute(stability(graph, graph.share(x.astype(np.float32)), size, RESTARTS, 0), "Stability")

        # The best of three leaves out compiling, and the start of the peer's worker processes.
        mine = time_call(ours, 3)
        peer = time_call(lambda size=size: sica.base.StabilizedICA(size, RESTARTS, n_jobs=-1).fit(x.T), 3)
        row(size, mine.seconds, peer.seconds, peer.seconds / mine.seconds)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()

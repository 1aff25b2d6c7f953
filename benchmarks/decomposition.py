"""k-means and FastICA beside scikit-learn's on one core, and each kernel's share of the core's arithmetic.

python -m benchmarks.decomposition
"""

from functools import partial

import numba
import numpy as np
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

from benchmarks import sklearn_protocol
from benchmarks.timing import data_folder, header, row, time_call
from kgica_dask import read_expression
from kgica_dask.numeric.lanes import WIDTH, fma, spread, total
from kgica_dask.numeric.tiles import gram, tile, transform
from kgica_dask.study.decomposition import decompose, loadings
from kgica_dask.study.kernels.fastica import fastica, whiten
from kgica_dask.study.kernels.kmeans import kmeans

RESTARTS = 3


def centred(name):
    table = read_expression(data_folder() / name).to_pandas()
    return np.ascontiguousarray(table.sub(table.mean(axis=1), axis=0).fillna(0), float)


def inertia(x, labels):
    return sum(((x[labels == k] - x[labels == k].mean(axis=0)) ** 2).sum() for k in np.unique(labels))


def decompositions(name, x, components, max_clusters):
    x32, cases = x.astype(np.float32), [(k, seed) for k in range(1, max_clusters + 1) for seed in range(RESTARTS)]

    def ours(k, seed):
        fit = decompose(x32, k, components, 0, seed)
        return fit["labels"], loadings(x32, fit)

    ours(2, 0)
    mine = time_call(lambda: [ours(*case) for case in cases])
    theirs = time_call(lambda: [sklearn_protocol.decompose(x, k, components, seed) for k, seed in cases])
    ratio = np.mean([inertia(x, a[0]) / inertia(x, b[0]) for a, b in zip(mine.value, theirs.value, strict=True)])
    row(name, len(cases), mine.seconds, theirs.seconds, theirs.seconds / mine.seconds, f"{ratio:.4f}")


def recovery(size):
    rng, found = np.random.default_rng(size), []
    for seed in range(5):
        sources = rng.laplace(size=(6000, size))
        x = sources @ rng.normal(size=(size, 40)) + rng.normal(size=(6000, 40))
        x32 = x.astype(np.float32)
        pair = loadings(x32, decompose(x32, 1, size, seed, 0)), FastICA(size, random_state=seed).fit_transform(x).T
        found.append([np.abs(np.corrcoef(sources.T, each)[:size, size:]).max(axis=1).mean() for each in pair])
    row(size, *(f"{value:.4f}" for value in np.mean(found, axis=0)))


@numba.njit
def multiply_adds(steps, factor):
    """Three independent chains that never touch memory: all that a core can do."""
    a, b, c = spread(1), spread(2), spread(3)
    for _ in range(steps):
        a, b, c = fma(a, factor, factor), fma(b, factor, factor), fma(c, factor, factor)
    return total(a + b + c)


def arithmetic(name, x):
    """Only the operations that the method needs are counted."""
    x = x.astype(np.float32)
    limit = 2 * 3 * WIDTH * 10**7 / time_call(lambda: multiply_adds(10**7, 0.5), 5).seconds
    (n, d), rows, rng = x.shape, np.arange(len(x)), np.random.default_rng(0)
    tiles = tile(x, rows)[0]
    kernels = {
        "k-means, 10 clusters": (partial(kmeans, x, 10, x[:10]), lambda out: 2 * n * d * 10 * (out.iterations + 1)),
        "covariance": (partial(gram, tiles), lambda _: n * d * (d + 1)),
        "projection on 6 modes": (partial(transform, tiles, np.ones((6, d))), lambda _: 2 * n * d * 6),
    }
    for m in (5, min(20, d - 1)):
        # Per gene and component: two products of length m, and 18 operations for tanh and its slope.
        call = partial(fastica, whiten(x, rows, m), rng.normal(size=(m, m)))
        kernels[f"FastICA, {m} components"] = (call, lambda out, m=m: n * m * (4 * m + 18) * out.iterations)
    for label, (call, operations) in kernels.items():
        timing = time_call(call, 5)
        rate = operations(timing.value) / timing.seconds
        row(name, label, rate / 1e9, limit / 1e9, f"{rate / limit:.0%}")


def main():
    yeast, genome = centred("yeast/spellman.tsv"), centred("human/GSE20986_series_matrix.txt.gz")
    header("Data", "Decompositions", "Seconds", "scikit-learn", "Times faster", "Inertia, ours over theirs")
    decompositions("Yeast", yeast, 5, 10)
    decompositions("GSE20986", genome, 6, 15)
    header("Planted sources", "Mean correlation with those recovered", "scikit-learn")
    recovery(5)
    recovery(20)
    header("Data", "Kernel", "GFLOP/s", "Limit", "Share")
    arithmetic("Yeast", yeast)
    arithmetic("GSE20986", genome)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

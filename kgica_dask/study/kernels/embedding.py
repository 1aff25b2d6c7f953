"""Short feature vectors for genes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kgica_dask.numeric.arrays import Floats, Integers
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.random import batches

Table = Floats | sparse.csr_array

FITTED_ROWS = 8192
"""Principal axes are fitted on at most this many rows, which fix the leading ones well."""
EXACT_COLUMNS = 1024
LANDMARKS = 512


def rank_logits(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Logits of mid-ranks: bell-shaped whatever the values, so the extremes stay apart from the rest."""
    share = percentiles(values, values)
    return np.log(share / (1 - share))


def principal_scores(x: Table, most: int, rng: np.random.Generator) -> Floats:
    """Centred scores on the leading principal axes, without axes that hold only rounding error."""
    return principal_scores_by_rows(lambda rows: x[rows], x.shape[0], most, rng)


def principal_scores_by_rows(
    table: Callable[[Integers], Table], n_rows: int, most: int, rng: np.random.Generator, basis: Floats | None = None
) -> Floats:
    """The same for a table that is too large to keep: `table` makes the rows that it is asked for.

    With a `basis`, the scores are those of the table's product with it.
    """
    fitted = np.arange(n_rows) if n_rows <= FITTED_ROWS else np.sort(rng.choice(n_rows, FITTED_ROWS, replace=False))
    sample = table(fitted)
    axes = _principal_axes(sample, most, rng) if basis is None else basis @ _principal_axes(sample @ basis, most, rng)
    scores = np.empty((n_rows, axes.shape[1]), np.float32)
    for part in batches(n_rows, FITTED_ROWS):
        block = sample if len(fitted) == n_rows else table(np.arange(part.start, part.stop))
        scores[part.start : part.stop] = block @ axes
    scores -= scores.mean(axis=0, dtype=np.float64).astype(np.float32)
    return scores


def _principal_axes(sample: Table, most: int, rng: np.random.Generator) -> Floats:
    mean = np.asarray(sample.mean(axis=0, dtype=np.float64), np.float32)
    if len(mean) <= EXACT_COLUMNS:
        centred = (sample.toarray() if sparse.issparse(sample) else sample) - mean
        return _eigen(centred.T @ centred)[1][:, :most]
    # Subspace iteration (Halko et al. 2011); the columns are centred inside each product.
    basis = rng.standard_normal((len(mean), 2 * most), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(sample.T @ (sample @ basis - mean @ basis))[0]
    reduced = sample @ basis - mean @ basis
    return basis @ _eigen(reduced.T @ reduced)[1][:, :most]


def _eigen(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = np.flatnonzero(values > 1e-6 * values.max(initial=0))[::-1]
    return values[kept].astype(np.float32), vectors[:, kept].astype(np.float32)


def gaussian_scores(x: Floats, sharpness: float, most: int, rng: np.random.Generator) -> Floats:
    """Kernel principal scores, from a sample of landmark rows (the Nystrom method).

    The kernel is exp(-sharpness * squared distance / mean squared distance), so the data's unit doesn't matter.
    """
    chosen = rng.choice(len(x), min(LANDMARKS, len(x)), replace=False)
    landmarks = x[chosen]
    squares = np.einsum("ij,ij->i", x, x)
    mean_product = x.mean(axis=0, dtype=np.float64) @ landmarks.mean(axis=0, dtype=np.float64)
    mean_distance = squares.mean(dtype=np.float64) + squares[chosen].mean(dtype=np.float64) - 2 * mean_product
    scale = sharpness / max(float(mean_distance), 1e-30)

    def kernel(rows: Integers) -> Floats:
        exponents: Floats = x[rows] @ (2 * landmarks.T)
        exponents -= squares[rows, None]
        exponents -= squares[chosen]
        exponents *= scale
        np.minimum(exponents, 0, out=exponents)
        return np.exp(exponents, out=exponents)

    values, vectors = _eigen(kernel(chosen))
    whitening = np.asarray(vectors / np.sqrt(values), np.float32)
    return principal_scores_by_rows(kernel, len(x), most, rng, basis=whitening)


def ridge_features(scores: Floats, freedom: float) -> Floats:
    """Features whose inner products are ridge regression's hat matrix, scaled to a mean square of one.

    `scores` are principal scores. The penalty is the one that leaves `freedom` degrees of freedom.
    """
    variances = np.square(scores).mean(axis=0, dtype=np.float64)
    if not variances.any():
        return scores[:, :0]
    penalties = variances.max() * np.logspace(-6, 2, 161)
    freedoms = (variances / (variances + penalties[:, None])).sum(axis=1)
    penalty = np.interp(-min(freedom, len(variances) / 2), -freedoms, penalties)
    shrinkage = variances / (variances + penalty)
    return np.asarray(scores * ((variances + penalty) * np.linalg.norm(shrinkage)).astype(np.float32) ** -0.5)

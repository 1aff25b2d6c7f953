"""Short feature vectors for genes."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.percentiles import percentiles

FITTED_ROWS = 8192
"""Principal axes are fitted on at most this many rows, which fix the leading ones well."""
EXACT_COLUMNS = 1024
LANDMARKS = 512


def rank_logits(values: NDArray[np.floating]) -> NDArray[np.float64]:
    """Logits of mid-ranks: bell-shaped whatever the values, so the extremes stay apart from the rest."""
    share = percentiles(values, values)
    return np.log(share / (1 - share))


def principal_scores(x: Floats | sparse.csr_array, most: int, rng: np.random.Generator) -> Floats:
    """Centred scores on the leading principal axes, without axes that hold only rounding error."""
    n_rows, n_columns = x.shape
    sample = x if n_rows <= FITTED_ROWS else x[np.sort(rng.choice(n_rows, FITTED_ROWS, replace=False))]
    mean = np.asarray(sample.mean(axis=0, dtype=np.float64), np.float32)
    if n_columns <= EXACT_COLUMNS:
        basis = None
        reduced = (sample.toarray() if sparse.issparse(sample) else sample) - mean
    else:
        # Subspace iteration (Halko et al. 2011); the columns are centred inside each product.
        basis = rng.standard_normal((n_columns, 2 * most), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(sample.T @ (sample @ basis - mean @ basis))[0]
        reduced = sample @ basis - mean @ basis
    variances, axes = _eigen(reduced.T @ reduced)
    axes = axes[:, : min(most, len(variances))]
    axes = axes if basis is None else basis @ axes
    scores: Floats = x @ axes
    scores -= scores.mean(axis=0, dtype=np.float64).astype(np.float32)
    return scores


def _eigen(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    kept = np.flatnonzero(values > 1e-6 * values.max(initial=0))[::-1]
    return values[kept].astype(np.float32), vectors[:, kept].astype(np.float32)


def gaussian_scores(x: Floats, sharpness: float, most: int, rng: np.random.Generator) -> Floats:
    """Kernel principal scores, from a sample of landmark rows (the Nystrom method).

    The kernel is exp(-sharpness * squared distance / mean squared distance), so the data's unit doesn't matter.
    """
    chosen = rng.choice(len(x), min(LANDMARKS, len(x)), replace=False)
    squares = np.einsum("ij,ij->i", x, x)
    kernel = x @ (2 * x[chosen].T)
    kernel -= squares[:, None]
    kernel -= squares[chosen]
    kernel *= sharpness / max(-float(kernel.mean(dtype=np.float64)), 1e-30)
    np.exp(np.minimum(kernel, 0, out=kernel), out=kernel)
    values, vectors = _eigen(kernel[chosen])
    return principal_scores(kernel @ (vectors / np.sqrt(values)), most, rng)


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

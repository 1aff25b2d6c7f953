"""Profiles in which weak contrasts count beside strong ones."""

import numpy as np

from kgica_dask.numeric.arrays import Floats


def whiten_partly(x: Floats, power: float) -> Floats:
    """Each principal axis is divided by this power of its variance plus the mean variance, which spares noise."""
    variances, axes = np.linalg.eigh((x.T @ x).astype(np.float64))
    scales = (variances / variances.mean() + 1) ** -power
    whitened: Floats = x @ (axes * scales).astype(np.float32)
    return whitened

import numpy as np
import pytest

from kgica_dask import rank_genes
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.study.stability import agreement


@pytest.mark.parametrize("n_modules", [3, 7])
def test_auto_finds_the_planted_number(n_modules):
    planted = simulate_expression(1500, 30, n_modules=n_modules, module_size=100, signal=2, seed=3)
    result = rank_genes(planted.expression, planted.known, method="ica", components="auto", repeats=1)
    assert result.attrs["summary"]["components"] == n_modules
    assert result["mode_stability"][0] > 0.95


def test_agreement_ignores_order_sign_and_scale():
    modes = np.array([[[1, 0, 0], [0, 1, 0]], [[0, -2, 0], [3, 0, 4]]], np.float32)
    np.testing.assert_allclose(agreement(modes), [[0.6, 1], [1, 0.6]], 1e-6)

"""How an expression matrix is read and prepared."""

from kgica_dask.settings import Settings


class InputSettings(Settings, frozen=True, kw_only=True):
    """Settings of every analysis that takes an expression matrix."""

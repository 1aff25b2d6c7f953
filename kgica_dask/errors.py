"""Errors that the user can put right."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from kgica_dask.wording import worded


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place and the remedy; the command exits with 2.

    Examples
    --------
    >>> rank_genes(expression, known, folds=1)
    Traceback (most recent call last):
    kgica_dask.errors.InputError: Setting 'folds' is 1. Expected int >= 2.
    """

    def __str__(self) -> str:
        return worded(super().__str__())


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few names, for a message."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'This needs the package {error.name}. In your copy of kgica_dask, run: pip install ".[{extra}]"'
        ) from error

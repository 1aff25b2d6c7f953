"""The merged studies as tasks see them."""

import threading
from typing import Any
from weakref import WeakValueDictionary

import dask.array
import dask.threaded
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.compendium.catalogue import MERGED_KIND
from kgica_dask.compendium.scorer import IndexScorer, Targets
from kgica_dask.numeric.arrays import Integers
from kgica_dask.storage.store import open_store, write_store
from kgica_dask.study.kernels.affinity import Pools, PoolScores

CHUNK_ROWS = 2**18

_stored: WeakValueDictionary[tuple[str, str], Merged] = WeakValueDictionary()


class Merged:
    """A Scorer. A stored one travels to workers as its address, and each process reads it once, when it is needed."""

    def __init__(self, key: str, url: str | None = None, data: xr.Dataset | None = None) -> None:
        self.key, self.url = key, url
        self._data = data
        self._scorer: IndexScorer | None = None
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return (_on_this_worker, (self.key, self.url)) if self.url else (Merged, (self.key, None, self._data))

    def __dask_tokenize__(self) -> tuple[str, str | None]:
        return self.key, self.url

    @property
    def data(self) -> xr.Dataset:
        with self._lock:
            if self._data is None:
                self._data = open_store(str(self.url), MERGED_KIND, lazy=False)
            return self._data

    @property
    def scorer(self) -> IndexScorer:
        with self._lock:
            if self._scorer is None:
                self._scorer = IndexScorer(self.data)
            return self._scorer

    @property
    def groups(self) -> Integers:
        return self.scorer.groups

    def sample(self, rows: Integers) -> Targets:
        return self.scorer.sample(rows)

    def score(self, pools: Pools, sample: Targets | None = None) -> PoolScores:
        return self.scorer.score(pools, sample)


def _on_this_worker(key: str, url: str) -> Merged:
    return _stored.setdefault((key, url), Merged(key, url))


def write_merged(data: xr.Dataset, url: str) -> None:
    """A chunk at a time and from this process, because a second copy of a large index might not fit."""
    lazy = data.copy()
    for name, variable in data.data_vars.items():
        if "row" in variable.dims:
            chunks = (CHUNK_ROWS, *variable.shape[1:])
            lazy[name].data = dask.array.from_array(_Uncopied(variable.values), chunks, name=False)
    write_store(lazy, url, MERGED_KIND, scheduler=dask.threaded.get, overwrite=True)


class _Uncopied:
    """Dask copies a NumPy array that it is given, but only slices anything else."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.values, self.shape, self.ndim, self.dtype = values, values.shape, values.ndim, values.dtype

    def __getitem__(self, at: Any) -> Any:
        return self.values[at]

"""What the evidence for a ranking draws on. One study offers it, and so does an index of many."""

from collections.abc import Mapping
from typing import Any, Protocol

from dask.delayed import Delayed

from kgica_dask.execution.graph import Graph
from kgica_dask.numeric.arrays import Integers, Reals
from kgica_dask.study.kernels.affinity import Pools, PoolScores


class Scorer(Protocol):
    """Scores rows against pools. A row's score comes from the pool's genes other than its own."""

    @property
    def groups(self) -> Integers:
        """Each row's gene, numbered from zero."""

    def sample(self, rows: Integers) -> Any:
        """Whatever makes it quick to score these rows again and again."""

    def score(self, pools: Pools, sample: Any = None) -> PoolScores:
        """Score all rows, or those of a sample, for each pool."""


class Source(Protocol):
    """Expression data before any gene list is seen, as nodes of one graph."""

    @property
    def graph(self) -> Graph: ...

    @property
    def seed(self) -> int: ...

    @property
    def groups(self) -> Integers:
        """Rows that measure one gene share a number."""

    @property
    def scorer(self) -> Delayed:
        """The node of a Scorer."""

    @property
    def traits(self) -> Mapping[str, Reals]:
        """What random pools are matched on, by row or as (row, column). The names are shown to the user."""

    @property
    def x(self) -> Delayed:
        """The node of centred profiles, as float32 over (row, dimension), with 0 where nothing was measured."""

    @property
    def freedom(self) -> int | Integers:
        """The independent dimensions of the profiles: one number, or one for each row."""

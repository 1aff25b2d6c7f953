"""What a ranking method is. Each file in methods/ is one, and its name is the value of `--method`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module

import xarray as xr
from dask.delayed import Delayed

from kgica_dask.numeric.arrays import Reals
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.ranking.nested import cross_validate
from kgica_dask.ranking.pool import Pool
from kgica_dask.ranking.settings import METHOD_NAMES
from kgica_dask.study.settings import DecompositionSettings
from kgica_dask.study.study import Study


@dataclass(frozen=True)
class Scores:
    """What every method returns."""

    score: Reals
    """By row; larger is better."""
    held_out: Reals
    """As (run, known row): the share of the background that a row outscores when its fold is held out."""
    evidence: xr.Dataset = field(default_factory=xr.Dataset)
    """Variables that explain this ranking. A result keeps those of its first method."""
    details: xr.Dataset = field(default_factory=xr.Dataset)
    """Variables that a result keeps in any case. No other method may use their names."""


@dataclass(frozen=True)
class Question:
    """What every method is asked."""

    study: Study
    pool: Pool
    change_over_time: Reals | None = None
    """Each row's EDGE statistic, if the samples are a time course."""

    @cached_property
    def shared_pool(self) -> Delayed:
        return self.study.graph.share(self.pool)

    @cached_property
    def validated(self) -> list[Delayed]:
        """For each restart, the node of the paper's nested cross-validation. Two methods draw on it."""
        return cross_validate(self.study, self.pool, self.study.settings.cluster_counts)

    def fixed(self, score: Reals) -> Delayed:
        """The node of a score that learns nothing from the pool, so every known gene is as good as held out."""
        graph = self.study.graph
        return graph.task(_fixed, graph.share(score), self.shared_pool)


@dataclass(frozen=True, kw_only=True)
class Ranker:
    build: Callable[[Question], Delayed]
    """Makes the node of the method's Scores."""
    caption: str
    """A few words for the table of methods."""
    ranks_by: str
    """Completes "We ranked the genes by", with citations as [key]."""
    explanation: str = ""
    """Further sentences for the report's methods paragraph."""
    place: int = 100
    """Methods are listed in this order, and the first gives the ranking."""
    cluster_counts: Callable[[DecompositionSettings], Sequence[int]] = lambda settings: ()
    """The decompositions that it uses, whose convergence the result reports."""
    needs_times: bool = False


def rankers() -> dict[str, Ranker]:
    """Every method by name, in the order of their places."""
    found: dict[str, Ranker] = {}
    for name in METHOD_NAMES:
        module = import_module(f"kgica_dask.ranking.methods.{name.replace('-', '_')}")
        found[name] = module.RANKER
    return dict(sorted(found.items(), key=lambda item: item[1].place))


def _fixed(score: Reals, pool: Pool) -> Scores:
    held_out = percentiles(score[pool["rows"]], score[pool["background"]])
    return Scores(score, held_out[None])

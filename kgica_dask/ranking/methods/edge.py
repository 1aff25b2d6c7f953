"""The paper's baseline for time courses, which ignores the known genes."""

from dask.delayed import Delayed

from kgica_dask.errors import InputError
from kgica_dask.ranking.ranker import Question, Ranker


def _build(question: Question) -> Delayed:
    if question.change_over_time is None:
        raise InputError("The edge baseline's samples need a sample sheet with their times: add --samples and --time.")
    return question.fixed(question.change_over_time)


RANKER = Ranker(
    build=_build,
    caption="control: change over time",
    ranks_by="their change over time, by the EDGE statistic [storey2005]",
    place=8,
    needs_times=True,
)

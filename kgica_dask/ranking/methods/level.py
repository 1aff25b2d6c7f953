"""A control that ignores the known genes: the mean of each row."""

from kgica_dask.ranking.ranker import Ranker

RANKER = Ranker(
    build=lambda question: question.fixed(question.study.profiles.level),
    caption="control: most expressed first",
    ranks_by="their mean expression",
    place=7,
)

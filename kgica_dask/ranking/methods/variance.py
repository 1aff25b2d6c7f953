"""A control that ignores the known genes: a method that it matches has shown nothing."""

from kgica_dask.ranking.ranker import Ranker

RANKER = Ranker(
    build=lambda question: question.fixed(question.study.profiles.variance),
    caption="control: most variable first",
    ranks_by="their variance",
    place=6,
)

"""What several studies add to the reports of `kgica rank` and `kgica screen`."""

from dataclasses import replace

import pandas as pd
import xarray as xr

from kgica_dask.ranking.study_output import discord_sentences, study_sentence, study_table
from kgica_dask.report.content import Column, Page, Plot, Section, Table, numbers, p_values, words
from kgica_dask.report.plots import studies as plots

EXPLANATION = (
    "In each study, centred gene profiles were clustered by k-means at several scales, and each cluster was decomposed "
    "by FastICA [hyvarinen1999]. These modes and the profiles gave an affinity between genes. A gene's score was its "
    "mean affinity to the other known genes, summed over the studies that measure it, plus ridge smoothers and nearest "
    "neighbours on the studies' joint principal axes. A study's weight grew with its agreement with the other studies "
    "and with the coherence in it of the known genes, not counting any that were held out."
)


def with_studies(page: Page, result: xr.Dataset) -> Page:
    """A ranking's page, with a section on its studies after the candidates."""
    parts: list[Plot | Table] = [
        Plot(
            plots.support_by_study,
            "Which studies support the top candidates?",
            "Each row is one study's own ranking, the heaviest first. Grey means that the study lacks the gene, or "
            "all the known genes.",
        ),
        _studies_table(study_table(result)),
    ]
    if result["study_auc"].notnull().any():
        caption = "The studies with most weight for this list, which is given after the name."
        parts.insert(0, Plot(plots.auc_by_study, "Which studies show the list?", caption))
    sections = list(page.sections)
    sections.insert([section.title for section in sections].index("Candidates") + 1, Section("Studies", parts))
    return replace(
        page,
        answer=[*page.answer[:-1], study_sentence(result), page.answer[-1]],
        facts={**page.facts, "studies": f"{result.sizes['study']:,}"},
        sections=sections,
        cautions=[*discord_sentences(result), *page.cautions],
    )


def support_columns(rows: pd.DataFrame) -> list[Column]:
    """For a table of genes; none if the ranking is of one study."""
    if "n_studies" not in rows:
        return []
    agreement = "among the studies in which it clearly goes with or against the known genes, the share that agree."
    return [
        numbers("Studies", rows["n_studies"], ".0f", "those that measure it."),
        numbers("Supporting", rows["n_supporting"], ".0f", "those that alone put it in their top 5%."),
        numbers("Same way", rows["sign_agreement"], ".0%", agreement),
    ]


def _studies_table(rows: pd.DataFrame) -> Table:
    columns = [
        words("Study", rows["study"]),
        numbers("Weight", rows["weight"], ".1%", "its share for this list."),
        numbers("AUC", rows["auc"], ".3f", "of held-out known genes, in this study alone."),
        p_values("p", rows["p_value"], "against matched random lists there; not corrected for the number of studies."),
        numbers("Known genes", rows["n_known"], ".0f"),
        numbers("Samples", rows["n_samples"], ".0f"),
        numbers("Reliability", rows["reliability"], ".2f", "its agreement with the other studies, whatever the list."),
    ]
    if "follows" in rows:
        columns.append(words("Follows", rows["follows"], "the annotation that explains the known genes best."))
    if "log_fold_change" in rows:
        columns.append(numbers("Log2 change", rows["log_fold_change"], "+.2f", "the known genes' mean."))
    if rows["discordant"].any():
        columns.append(words("Discordant", rows["discordant"]))
    return Table("All studies, the heaviest first", columns, "The same table is in studies.tsv.", searchable=True)

"""The report of `kgica modes`."""

import pandas as pd
import xarray as xr

from kgica_dask.expression.design.follows import LEAST_SHARE, LEVEL
from kgica_dask.modes.description import LEAST_MEMBER_SD, MEMBER_ROBUST_SD, MEMBER_SD, member_table, mode_table
from kgica_dask.modes.find import headline
from kgica_dask.modes.selection import SAME_ACTIVITY, SAME_LOADINGS
from kgica_dask.report.content import Column, Page, Plot, Section, Table, count, numbers, p_values, words
from kgica_dask.report.pages.enrich import mode_motifs
from kgica_dask.report.pages.pathways import mode_sets
from kgica_dask.report.pages.shared import decomposition, gene_columns, preparation, software
from kgica_dask.report.plots import modes as plots
from kgica_dask.study.stability import STABLE


def page(result: xr.Dataset) -> Page:
    summary, rows = result.attrs["summary"], mode_table(result)
    facts = {"stable modes": summary["n_modes"]}
    if "association_p" in result:
        facts["follow an annotation"] = (rows["follows"] != "").sum()
    if "n_sets" in summary:
        facts["match a gene set"] = (rows["gene_set"] != "").sum()
    facts |= {"genes": summary["n_genes"], "samples": summary["n_samples"]}
    return Page(
        "Modes",
        headline(result).splitlines(),
        {meaning: f"{number:,}" for meaning, number in facts.items()},
        _sections(result, rows) if len(rows) else [],
        _methods(result),
    )


def _sections(result: xr.Dataset, rows: pd.DataFrame) -> list[Section]:
    overview = Table(
        "All modes, the clearest first",
        [
            numbers("Mode", rows["mode"], ".0f"),
            numbers("Stability", rows["stability"], ".2f", "1 if every restart finds the mode again."),
            numbers("Variance", rows["variance"], ".1%", "modes overlap, so their shares don't add up."),
            numbers("Members", rows["n_members"], ",.0f"),
            *_meanings(result, rows),
            words("Top genes", rows["top_genes"]),
        ],
        "The same table is in modes.tsv. A blank means that nothing passes.",
    )
    samples = [
        Plot(
            plots.mode_activities,
            "Where is each mode active?",
            "Each column is a sample. A mode that stands out in one sample alone may mark a failed array or library.",
        )
    ]
    if "association_p" in result:
        caption = f"Darker is a larger share of the mode's variance. It is printed where q < {LEVEL}."
        samples.append(Plot(plots.mode_associations, "What does each mode follow?", caption))
    if (rows["follows"] != "").any():
        caption = "Each point is a sample. A gene with a loading of 5 changes by about 5 times the activity, in log2."
        samples.append(Plot(plots.activity_by_annotation, "How does it follow it?", caption))
    return [
        Section("Modes", [overview]),
        Section("Samples", samples),
        Section("Genes", _genes(result) if rows["n_members"].any() else []),
        Section("Gene sets", [mode_sets(result)] if result.sizes.get("hit") else []),
        Section("Motifs", [mode_motifs(result)] if result.sizes.get("motif_hit") else []),
    ]


def _meanings(result: xr.Dataset, rows: pd.DataFrame) -> list[Column]:
    columns = []
    if "association_p" in result:
        share = numbers("Share", rows["follows_share"], ".0%", "of the mode's variance, explained by that annotation.")
        columns += [words("Follows", rows["follows"]), share]
    if "hit_mode" in result:
        columns += [words("Best gene set", rows["gene_set"]), p_values("q", rows["gene_set_q"])]
    if "motif_hit_mode" in result:
        columns.append(words("Best motif", rows["motif"]))
    return columns


def _genes(result: xr.Dataset) -> list[Plot | Table]:
    members = member_table(result)
    table = Table(
        "The members of each mode",
        [
            numbers("Mode", members["mode"], ".0f"),
            *gene_columns(members if "symbol" in result.coords else members.drop(columns="symbol")),
            numbers("Loading", members["loading"], ".1f", "standard deviations over the genes."),
        ],
        "The same table is in members.tsv, and loadings.tsv has every gene.",
        searchable=True,
    )
    caption = "Genes with a positive loading rise with the mode's activity, and the others fall."
    return [Plot(plots.top_members, "The strongest members", caption), table]


def _methods(result: xr.Dataset) -> list[str]:
    summary = result.attrs["summary"]
    sentences = [
        preparation(result),
        f"We sought modes in {summary['n_genes']:,} genes and {summary['n_samples']:,} samples by multi-scale ICA "
        f"[chen2008], without known genes, {software(result)}.",
        decomposition(result),
        f"Each start used the leading principal axes of up to {result.attrs['settings']['genes_per_restart']:,} genes, "
        "drawn in proportion to their standard deviations.",
        "Each cluster's modes were extended to all genes by a damped inverse of the samples' covariance.",
        "A mode's stability was the mean correlation of its loadings with the closest mode of each other restart.",
        "Each mode was averaged with those modes, and refined by one FastICA step on all genes.",
        f"Modes with a stability above {STABLE} were taken in order of stability and sparsity, unless they could not "
        f"be told from isotropic noise, or correlated with an earlier one by {SAME_LOADINGS} in loadings or "
        f"{SAME_ACTIVITY} in activity.",
        f"Members had loadings beyond {MEMBER_SD} standard deviations, or beyond {LEAST_MEMBER_SD} and "
        f"{MEMBER_ROBUST_SD} robust ones.",
    ]
    if "association_p" in result:
        sentences.append(
            "Activities were tested against each annotation by one-way analysis of variance, and amounts by a "
            f"straight line. A mode was said to follow one that explained at least {LEAST_SHARE:.0%} of it "
            f"with q < {LEVEL}."
        )
    if "n_sets" in summary:
        sentences.append(
            f"The rising and the falling members were each tested for {count(summary['n_sets'], 'gene set')}, by the "
            "exact distribution of the overlap among lists matched on variance and expression level."
        )
    if "n_motifs" in summary:
        sentences.append(
            f"The promoters of each mode's top {count(summary['motif_genes'], 'gene')} were tested for "
            f"{count(summary['n_motifs'], 'motif')} against random lists."
        )
    if "association_p" in result or summary.keys() & {"n_sets", "n_motifs"}:
        sentences.append("P-values were corrected by the Benjamini-Hochberg procedure [benjamini1995].")
    return sentences

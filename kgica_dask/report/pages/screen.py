"""The report of `kgica screen`."""

import pandas as pd
import xarray as xr

from kgica_dask.ranking.screen_output import gene_set_table, headline
from kgica_dask.report.content import Column, Page, Plot, Section, Table, count, numbers, p_values, words
from kgica_dask.report.pages.shared import CONSENSUS, decomposition, preparation, software
from kgica_dask.report.pages.studies import EXPLANATION
from kgica_dask.report.plots import screen as plots


def page(result: xr.Dataset) -> Page:
    summary, settings, rows = result.attrs["summary"], result.attrs["settings"], gene_set_table(result)
    table = Table(
        "All gene sets, the clearest first",
        [
            words("Gene set", rows["gene_set"]),
            numbers("Genes", rows["size"], ".0f"),
            numbers("AUC", rows["auc"], ".3f", "the chance that a held-out member outranks a gene outside the set."),
            numbers("Random", rows["null_auc"], ".3f", "what random lists matched to it reach."),
            p_values("p", rows["p_value"]),
            p_values("q", rows["q_value"], "the false discovery rate."),
            *_design_columns(rows),
            words("Top new candidates", rows["top_candidates"], "follow these up only for a significant set."),
        ],
        "The same table is in gene_sets.tsv. For a set's full ranking, run kgica rank with --known FILE.gmt#NAME.",
        searchable=True,
    )
    evidence = [
        Plot(
            plots.auc_by_set_size,
            "Which sets predict their own members?",
            "A small set, or one of very variable genes, can reach a high AUC by chance: go by the q-value.",
        ),
        Plot(plots.set_p_values, "Is there signal?", "Sets with signal pile up near zero."),
    ]
    top = Plot(plots.top_gene_sets, "The top sets", "A set has signal when its point lies well right of its grey bar.")
    matched_on = summary.get("matched_on", ["expression level", "variance"])
    methods = [
        preparation(result),
        f"We screened {count(summary['n_sets'], 'gene set')} with at least {settings['min_size']} measured genes in a "
        f"matrix of {summary['n_genes']:,} genes and {summary['n_samples']:,} samples, by a consensus that extends "
        f"knowledge-guided multi-scale ICA [chen2008], {software(result)}.",
        "" if "n_studies" in summary else decomposition(result),
        f"Each set served in turn as the known genes. {EXPLANATION if 'n_studies' in summary else CONSENSUS}",
        f"AUCs came from {count(settings['repeats'], 'repeat')} of {settings['folds']}-fold cross-validation.",
        f"Each set's leave-one-out AUC was compared with those of up to {rows['permutations'].max():,} random lists "
        f"matched for size, {', '.join(matched_on)}, stopping early for unpromising sets [besag1991].",
        _approximation(summary.get("n_approximated", 0)),
        "P-values were corrected by the Benjamini-Hochberg procedure [benjamini1995].",
    ]
    facts = {
        "sets at q < 0.05": summary["n_significant"],
        "sets tested": summary["n_sets"],
        "genes": summary["n_genes"],
        "samples": summary["n_samples"],
    }
    return Page(
        "Gene-set screen",
        headline(result).splitlines(),
        {meaning: f"{number:,}" for meaning, number in facts.items()},
        [Section("Gene sets", [top, table]), Section("Evidence", evidence)],
        methods,
    )


def _approximation(n_sets: int) -> str:
    source = "the standardised random lists of all sets of like size"
    return f"For {count(n_sets, 'set')}, the p-value was approximated from {source}." if n_sets else ""


def _design_columns(rows: pd.DataFrame) -> list[Column]:
    columns = []
    if "follows" in rows:
        columns.append(words("Follows", rows["follows"], "the sample annotation that explains the set's genes best."))
    if "contrast_q" in rows:
        columns += [
            numbers("Up", rows["n_up"], ".0f", "its genes that rise in the contrast."),
            numbers("Down", rows["n_down"], ".0f"),
            p_values("Contrast q", rows["contrast_q"], "that the set responds more than other genes do."),
        ]
    return columns

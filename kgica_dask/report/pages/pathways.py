"""The report of `kgica enrich --gene-sets`."""

import xarray as xr

from kgica_dask.motifs.collection import hit_table
from kgica_dask.motifs.pathways import gene_set_table, headline
from kgica_dask.motifs.tables import LEVEL
from kgica_dask.motifs.tested import LIST, describe_tested
from kgica_dask.report.content import Page, Plot, Section, Table, count, numbers, p_values, words
from kgica_dask.report.pages.shared import software
from kgica_dask.report.plots import pathways as plots

GROUPING = "A significant set was grouped with a better one that held at least half of its shared genes."
_REPEATS = ("Hide sets that repeat a better one", "Repeats")


def page(result: xr.Dataset) -> Page:
    summary = result.attrs["summary"]
    rows = gene_set_table(result.sel(size=[summary["size"]]))
    table = Table(
        "All gene sets, the most significant first",
        [
            words("Gene set", rows["gene_set"]),
            numbers("Size", rows["set_size"], ",.0f", "the set's genes in the background."),
            numbers("Shared", rows["n_shared"], ",.0f"),
            numbers("Expected", rows["expected"], ".1f", "what random lists share with it."),
            p_values("p", rows["p_value"]),
            p_values("q", rows["q_value"], "the false discovery rate."),
            words(
                "Repeats", rows["group"].mask(rows["group"] == rows["gene_set"], ""), "a better set that says the same."
            ),
            words("Genes", rows["genes"]),
        ],
        "The same table is in gene_sets.tsv" + (", with the other list sizes." if result.sizes["size"] > 1 else "."),
        searchable=True,
        hide=_REPEATS,
    )
    best = Plot(
        plots.enriched_sets,
        "The top sets",
        "Sets that repeat a better one are left out. An enriched set lies well right of its grey mark.",
    )
    genes = Plot(
        plots.shared_genes,
        "Which genes are behind them?",
        "The first shared genes of each significant set. Sets that rest on the same few genes are one finding.",
    )
    facts = {
        f"sets at q < {LEVEL}": summary["n_significant"],
        "groups of like sets": summary["n_groups"],
        "genes tested": summary["size"],
        "genes in the background": summary["n_background"],
    }
    return Page(
        "Gene-set enrichment",
        headline(result).splitlines(),
        {meaning: f"{number:,}" for meaning, number in facts.items()},
        [
            Section("Gene sets", [best, genes, table] if summary["n_significant"] else [best, table]),
            Section("Modes", [mode_sets(result)] if result.sizes.get("hit") else []),
        ],
        _methods(result),
    )


def mode_sets(result: xr.Dataset) -> Table:
    hits = hit_table(result)
    return Table(
        "The gene sets of each mode",
        [
            numbers("Mode", hits["mode"], ".0f"),
            words("Side", hits["side"].map({1: "up", -1: "down"}), "members that rise, or fall, as the mode rises."),
            words("Gene set", hits["gene_set"]),
            numbers("Shared", hits["n_shared"], ",.0f"),
            numbers("Expected", hits["expected"], ".1f", "what random genes of like level and variance share."),
            p_values("q", hits["q_value"], "the false discovery rate within the mode."),
            words(
                "Repeats", hits["group"].mask(hits["group"] == hits["gene_set"], ""), "a better set that says the same."
            ),
            words("Genes", hits["genes"]),
        ],
        f"Only sets with q < {LEVEL} are listed. The same table is in mode_gene_sets.tsv.",
        searchable=True,
        hide=_REPEATS,
    )


def _methods(result: xr.Dataset) -> list[str]:
    summary, settings = result.attrs["summary"], result.attrs["settings"]
    excluded = (summary["method"] != LIST or "known" in result.attrs["inputs"]) and not settings["keep_known"]
    background = "measured gene" if summary["background"] == "measured" else "annotated gene"
    return [
        f"We tested {count(summary['n_sets'], 'gene set')} with at least {count(settings['min_size'], 'gene')} for "
        f"over-representation among {describe_tested(summary)}, {software(result)}.",
        f"The background was {count(summary['n_background'], background)}.",
        "Known genes were left out of the list, the sets and the background." * excluded,
        f"Genes were divided into strata of 8 to 15 by {' and '.join(summary['matched_on'])}. P-values are the exact "
        "upper tail of the overlap over all lists that take as many genes from each stratum."
        if summary["matched_on"]
        else "P-values are the upper tail of the hypergeometric distribution.",
        "They were corrected over sets by the Benjamini-Hochberg procedure [benjamini1995].",
        GROUPING,
    ]

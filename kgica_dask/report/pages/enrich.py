"""The report of `kgica enrich`."""

from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.motifs.mode_motifs import motif_hit_table
from kgica_dask.motifs.tables import LEVEL, headline, top_motifs
from kgica_dask.motifs.tested import LIST, describe_tested
from kgica_dask.report.content import Column, Page, Plot, Section, Table, count, numbers, p_values, words
from kgica_dask.report.pages import pathways
from kgica_dask.report.pages.shared import software
from kgica_dask.report.plots import enrich as plots


def page(result: xr.Dataset) -> Page:
    if "gene_set" in result.dims:
        return pathways.page(result)
    summary, rows = result.attrs["summary"], top_motifs(result)
    scanned, ranked = "frequency" in result, summary["method"] != LIST
    table = Table(
        f"All motifs in {count(summary['size'], 'gene')}, the most enriched first",
        [
            words("Factor", rows["name"]),
            words("Matrix", rows["motif"]),
            numbers("Observed", rows["observed"], ",.1f", "the summed scores of the motif's sites in these promoters."),
            numbers("Expected", rows["expected"], ",.1f", "the same in random sets."),
            numbers("z", rows["z"], ".1f"),
            p_values("p", rows["p_value"]),
            p_values("q", rows["q_value"], "the false discovery rate."),
            *_carriers(result, rows),
        ],
        "enrichment.tsv also has every other method and set size." if ranked else "The same is in enrichment.tsv.",
        searchable=True,
    )
    logos = Plot(
        plots.motif_logos,
        "The top motifs",
        "A taller letter is a base that the factor insists on. Factors with like motifs rise together, so an enriched "
        "motif points to a family and not always to one factor.",
    )
    evidence = [
        Plot(plots.motif_scores, "How strong is the enrichment?", "Standard deviations above the mean of random sets.")
    ]
    if result.sizes["size"] > 1:
        evidence.append(
            Plot(plots.z_by_size, "How far down the list does it hold?", "The top motifs, in ever longer gene lists.")
        )
    if result.sizes["size"] * result.sizes["ranker"] > 1:
        chosen = int(result["chosen"].sum())
        reading = (
            "Most motifs are irrelevant to any one process, so name the factors that you expect with --tfs before you "
            "judge methods by this."
            if chosen == summary["n_motifs"]
            else "Lower is better, and chance gives about 0.5."
        )
        evidence.append(
            Plot(
                plots.mean_p_by_size,
                "Mean p-value by ranking method",
                f"The mean over {count(chosen, 'motif')}. {reading}",
            )
        )
    promoters = Plot(
        plots.promoter_map,
        f"Sites in the promoters of the {'top' if ranked else 'first'} genes",
        "Each bar is a promoter, and its gene starts at the right. Sites on both strands are shown; sites.tsv has "
        "their positions and scores.",
    )
    return Page(
        "Motif enrichment",
        headline(result).splitlines(),
        {
            f"motifs at q < {LEVEL}": f"{summary['n_significant']:,}",
            "motifs tested": f"{summary['n_motifs']:,}",
            "genes tested": f"{summary['size']:,}",
            "genes in the background": f"{summary['n_background']:,}",
        },
        [
            Section("Motifs", [logos, table] if scanned else [table]),
            Section("Evidence", evidence),
            Section("Promoters", [promoters] * scanned),
            Section("Modes", [mode_motifs(result)] if result.sizes.get("motif_hit") else []),
        ],
        _methods(result),
    )


def mode_motifs(result: xr.Dataset) -> Table:
    hits = motif_hit_table(result)
    return Table(
        "The motifs of each mode",
        [
            numbers("Mode", hits["mode"], ".0f"),
            words("Factor", hits["name"]),
            words("Matrix", hits["motif"]),
            numbers("z", hits["z"], ".1f", "in the promoters of the genes with the highest loadings."),
            p_values("q", hits["q_value"], "the false discovery rate within the mode."),
        ],
        f"Only motifs with q < {LEVEL} are listed. The same table is in mode_motifs.tsv.",
        searchable=True,
    )


def _carriers(result: xr.Dataset, rows: pd.DataFrame) -> list[Column]:
    if "carriers" not in result:
        return []
    carriers = result[["carriers", "n_carriers"]].sel(motif=rows["motif"].to_numpy())
    return [
        numbers("With a site", carriers["n_carriers"].values, ",.0f", "tested genes whose promoter has one."),
        words("Genes", carriers["carriers"].values),
    ]


def _scan(summary: dict[str, Any]) -> str:
    library = f"The motifs came from {summary['motif_library']}." if "motif_library" in summary else ""
    length = f"The median promoter had {summary['promoter_length']:,} bases." if "promoter_length" in summary else ""
    return f"{library} {length}".strip()


def _methods(result: xr.Dataset) -> list[str]:
    summary = result.attrs["summary"]
    ranked = summary["method"] != LIST
    genes = describe_tested(summary)
    excluded = (ranked or "known" in result.attrs["inputs"]) and not result.attrs["settings"]["keep_known"]
    return [
        f"We tested {count(summary['n_motifs'], 'motif')} for enrichment in the promoters of {genes} [chen2008], "
        f"{software(result)}.",
        _scan(summary),
        f"Both strands were scanned with MATCH-style scores [kel2003]. A site needed a core similarity of "
        f"{summary['core_cutoff']:g} and a matrix similarity of {summary['matrix_cutoff']:g}, and a gene's score was "
        "the sum over its sites of the mean of the two."
        if "frequency" in result
        else "Each gene's score for each motif came from a ready-made table.",
        f"The set's total score was compared with those of {count(summary['permutations'], 'random set')} of the same "
        f"size from {count(summary['n_background'], 'gene')}"
        f"{', matched on promoter GC content and length' * (summary['null'] == 'matched')}.",
        "Known genes were left out of the sets and the background." * excluded,
        "P-values count the observed set as one draw, and were corrected over motifs by the Benjamini-Hochberg "
        "procedure [benjamini1995].",
    ]

"""An enrichment result as tables and sentences."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.motifs.tested import describe_tested
from kgica_dask.storage.variables import to_table

LEVEL = 0.05
_COLUMNS = ["motif", "name", "size", "z", "p_value", "q_value", "method", "observed", "expected"]


def fewest_permutations(motifs: int) -> int:
    """For one true motif among M to pass, since it has q = M / (B + 1)."""
    return int(motifs / LEVEL)


def enrichment_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each method, size and motif. Within one test the largest z comes first."""
    tests = result[["z", "p_value", "q_value", "observed", "expected"]]
    table = tests.rename(ranker="method").to_dataframe(["method", "size", "motif"]).reset_index()
    order = np.lexsort((-table["z"].to_numpy(), np.arange(len(table)) // result.sizes["motif"]))
    return table.iloc[order][_COLUMNS].reset_index(drop=True)


def top_motifs(result: xr.Dataset) -> pd.DataFrame:
    """The rows of the main method at the headline size."""
    summary = result.attrs["summary"]
    return enrichment_table(result.sel(ranker=[summary["method"]], size=[summary["size"]]))


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    tables = {
        "enrichment.tsv": enrichment_table(result),
        "mean_p.tsv": result["mean_p"].rename(ranker="method").to_dataframe().reset_index(),
    }
    if "carriers" in result:
        tables["carriers.tsv"] = to_table(result, "motif", "name", "n_carriers", genes="carriers")
    if "site_gene" in result:
        gene, motif, start = (result[name].values for name in ("site_gene", "site_motif", "site_start"))
        tables["sites.tsv"] = pd.DataFrame(
            {
                "gene": result["top_id"].values[gene],
                "symbol": result["top_gene"].values[gene],
                "motif": result["motif"].values[motif],
                "name": result["name"].values[motif],
                "start": start,
                "end": start + result["site_width"].values - 1,
                "strand": result["site_strand"].values,
                "score": result["site_score"].values,
            }
        )
    return tables


def headline(result: xr.Dataset) -> str:
    summary, rows = result.attrs["summary"], top_motifs(result)
    null = "matched on promoter GC and length" if summary["null"] == "matched" else "not matched on GC or length"
    passing = rows[rows["q_value"] < LEVEL]
    lines = [
        f"{len(passing) or 'None'} of {len(rows):,} motifs {'is' if len(passing) < 2 else 'are'} enriched "
        f"(q < {LEVEL}) in the promoters of {describe_tested(summary)}."
    ]
    if len(passing):
        best = (f"{name} (z = {z:.1f})" for name, z in zip(passing["name"], passing["z"], strict=True))
        lines.append(f"Strongest: {listing(best)}.")
    elif summary["permutations"] < (least := fewest_permutations(len(rows))):
        lines.append(f"That may be for want of permutations: a single true motif needs {least:,} to pass.")
    lines.append(
        f"Compared with {summary['permutations']:,} random sets from {summary['n_background']:,} genes, {null}."
    )
    return "\n".join(lines)

"""The motifs in the promoters of each mode's top genes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.genes.identifiers import IdMapSource
from kgica_dask.motifs.matching import PromoterFinder
from kgica_dask.motifs.significance import compare_with_null, default_permutations, null_strata
from kgica_dask.motifs.tables import LEVEL
from kgica_dask.motifs.tested import Tested, best_of_probes, find_rows
from kgica_dask.numeric.arrays import Integers, Reals
from kgica_dask.storage.variables import Variables

TOP_GENES = 100
"""One size for all modes lets them share their random draws."""

HITS = Variables(
    {
        "motif_hit_mode": ("motif_hit", "A mode that a motif is enriched in; by mode, the largest z first."),
        "motif_hit_motif": ("motif_hit", "That motif's id."),
        "motif_hit_name": ("motif_hit", "Its transcription factor."),
        "motif_hit_z": ("motif_hit", "Its summed score in the mode's top genes, against random genes."),
        "motif_hit_p_value": ("motif_hit", "The share of random lists that reach that sum."),
        "motif_hit_q_value": ("motif_hit", "Benjamini-Hochberg over the motifs, within the mode."),
    }
)


@dataclass(frozen=True)
class PromoterTest:
    store: xr.Dataset
    promoter_of_row: Integers
    """For each row of the matrix; -1 for none."""
    background: Integers
    matched: bool

    @classmethod
    def of(cls, store: xr.Dataset, genes: xr.DataArray, id_map: IdMapSource | None) -> PromoterTest:
        """Against all genes of a matrix that have a promoter."""
        promoters = find_rows(PromoterFinder(store, id_map), genes)
        background = np.unique(promoters[promoters >= 0])
        if len(background) < 2:
            raise InputError(
                f"The matrix's genes ({listing(genes.values, 3)}) have no promoters "
                f"({listing(store['gene'].values, 3)}). Give a table that links them with --id-map."
            )
        return cls(store, promoters, background, "gc" in store)

    @property
    def size(self) -> int:
        return int(np.clip(len(self.background) // 10, 1, TOP_GENES))

    def match_modes(self, loading: Reals, permutations: int | None, seed: int, graph: Graph) -> xr.Dataset:
        """The significant motifs of the genes with the highest loadings in (mode, row)."""
        store, rows = self.store, self.background
        by_promoter = best_of_probes(loading, self.promoter_of_row, store.sizes["gene"])[:, rows]
        rankings = np.argsort(-by_promoter, axis=1, kind="stable")[:, : self.size]
        tested = Tested(rows, [str(mode) for mode in range(len(loading))], rankings, np.array([self.size]))
        strata = null_strata(store, rows, matched=self.matched)
        draws = permutations or default_permutations(store.sizes["motif"])
        tests = compare_with_null(store["score"].values[rows], strata, tested, draws, seed, graph).isel(size=0)

        modes, motifs = np.nonzero(tests["q_value"].values < LEVEL)
        order = np.lexsort((-tests["z"].values[modes, motifs], modes))
        modes, motifs = modes[order], motifs[order]
        figures = {f"motif_hit_{name}": tests[name].values[modes, motifs] for name in ("z", "p_value", "q_value")}
        names = {f"motif_hit_{name}": store[name].values.astype(object)[motifs] for name in ("motif", "name")}
        return HITS.dataset(motif_hit_mode=modes + 1, **names, **figures)


def motif_hit_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each mode and each motif that is enriched in it."""
    return pd.DataFrame({name.removeprefix("motif_hit_"): result[name].values for name in HITS.declared})

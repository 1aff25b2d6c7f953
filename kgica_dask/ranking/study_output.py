"""What a ranking over several studies adds to the tables and the headline."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.storage.variables import to_table

GENE_COLUMNS = ["n_studies", "n_supporting", "pattern_sign", "sign_agreement"]
_STUDY_COLUMNS = ["weight", "auc", "p_value", "n_known", "discordant", "follows", "log_fold_change"]
_SIZE_COLUMNS = ["n_genes", "n_samples", "reliability"]
_DISCORD = {
    "contrast": "the known genes change the other way than in the rest (are the groups swapped?)",
    "pattern": "known genes that go together in the rest go opposite ways",
}


def study_table(result: xr.Dataset) -> pd.DataFrame:
    """The heaviest first."""
    columns = {name: f"study_{name}" for name in _STUDY_COLUMNS + _SIZE_COLUMNS if f"study_{name}" in result}
    return to_table(result, "study", **columns).sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def study_sentence(result: xr.Dataset) -> str:
    table = study_table(result)
    heaviest = listing(table["study"][:3])
    if table["p_value"].isna().all():
        return f"Of {len(table):,} studies, these weigh most: {heaviest}."
    n_clear = np.sum(table["p_value"] < 0.05)
    return f"{n_clear:,} of {len(table):,} studies show the list alone (p < 0.05). These weigh most: {heaviest}."


def discord_sentences(result: xr.Dataset) -> list[str]:
    names = {kind: result["study"].values[result["study_discordant"].values == kind] for kind in _DISCORD}
    return [f"Discordant: in {listing(names[kind])}, {how}." for kind, how in _DISCORD.items() if len(names[kind])]

"""What a mode is made of and what it follows, for the modes of a matrix and those of a ranking alike."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.expression.design.annotations import parse_annotation
from kgica_dask.expression.design.follows import LEAST_SHARE, LEVEL, Variation
from kgica_dask.expression.design.model import Design
from kgica_dask.modes.space import Space
from kgica_dask.numeric.arrays import Doubles, Flags, Floats, Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.storage.variables import Variables, gene_names
from kgica_dask.study.profiles import over_samples, unit_length

MEMBER_SD = 3
LEAST_MEMBER_SD = 2
MEMBER_ROBUST_SD = 4
"""A large module widens the standard deviation itself, so a robust one may set a lower bar."""
TOP_MEMBERS = 10
_SD_PER_MAD = 1.4826

VARIABLES = Variables(
    {
        "mode": ("mode", "Number of a mode, the clearest first."),
        "mode_loading": ("mode gene", "How far the gene follows the mode, in standard deviations over the genes."),
        "mode_member": ("mode gene", "Whether the loading stands out, on either side."),
        "mode_activity": ("mode sample", "The slope of the sample's centred values on the loadings."),
        "mode_stability": ("mode", "Mean correlation of its loadings with the closest mode of each other restart."),
        "mode_variance": ("mode", "The share of the matrix's variance that it explains by itself."),
        "mode_follows": ("mode", "The annotation that explains it best; empty if none does beyond chance."),
        "annotation": ("annotation", "A column that describes the samples."),
        "annotation_value": ("annotation sample", "Its cells."),
        "association_share": ("mode annotation", "The share of the mode's variance that the annotation explains."),
        "association_p": ("mode annotation", "Of groups, a straight line, or twice the smaller of the two."),
        "association_q": ("mode annotation", "Benjamini-Hochberg over the annotations, within the mode."),
    }
)


def describe_modes(x: Floats, patterns: Floats, axes: Floats | None, design: Design | None) -> xr.Dataset:
    """Loadings, members and associations of a decomposition's modes, given as (mode, dimension of x)."""
    space = Space.of(x)
    return describe_loadings(space.loadings(space.directions(patterns)), over_samples(patterns, axes), design)


def describe_loadings(loading: Floats, activity: Reals, design: Design | None) -> xr.Dataset:
    genes = VARIABLES.dataset(mode_loading=loading, mode_member=members(loading))
    return genes if design is None else genes.merge(_associations(activity, design))


def members(loading: Floats) -> Flags:
    """For (mode, gene), as the loadings of a mode are mostly a bell with a few genes far out in its tails."""
    distance = np.abs(loading - np.median(loading, axis=1, keepdims=True))
    robust = _SD_PER_MAD * np.median(distance, axis=1, keepdims=True)
    usual = loading.std(axis=1, keepdims=True)
    # Where many genes hardly vary, the robust deviation is far too small.
    bar = np.clip(MEMBER_ROBUST_SD * robust, LEAST_MEMBER_SD * usual, MEMBER_SD * usual)
    is_member: Flags = distance > bar
    return is_member


def _associations(activity: Reals, design: Design) -> xr.Dataset:
    variation = Variation.of(activity, design)
    share, excess, p = variation.test(variation.between, variation.total)
    for at, name in enumerate(variation.names):
        # A few times or doses are tested as groups, which misses a steady trend in a small experiment.
        amounts = parse_annotation(name, design.annotations[name]).numbers
        if amounts is not None and variation.model_df[at] > 1:
            trend = _trend_p(activity, amounts, variation.residual_df[at] + variation.model_df[at] - 1)
            p[:, at] = np.minimum(2 * np.minimum(p[:, at], trend), 1)
    q = benjamini_hochberg(p)
    merit = np.where((q < LEVEL) & (share >= LEAST_SHARE), excess, -np.inf)
    follows = [variation.names[row.argmax()] if np.isfinite(row).any() else "" for row in merit]
    if not variation.names:
        return VARIABLES.dataset(mode_follows=follows)
    return VARIABLES.dataset(
        mode_follows=follows,
        annotation=variation.names,
        annotation_value=design.annotations[variation.names].to_numpy(object).T,
        association_share=share,
        association_p=p,
        association_q=q,
    )


def _trend_p(activity: Reals, amounts: Doubles, residual_df: float) -> Doubles:
    """Of a straight line through each mode's activities."""
    from scipy.special import betainc

    given = ~np.isnan(amounts)
    rows = np.vstack([amounts[given], activity[:, given]])
    unit = unit_length((rows - rows.mean(axis=1, keepdims=True)).astype(np.float32))
    unexplained = np.clip(1 - np.square(unit[1:] @ unit[0], dtype=np.float64), 1e-12, 1)
    p: Doubles = betainc(residual_df / 2, 0.5, unexplained)
    return p


def mode_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each mode. A column is blank where nothing passes, or where nothing was given to test."""
    table = pd.DataFrame({"mode": result["mode"].values})
    table["follows"] = result["mode_follows"].values if "mode_follows" in result else ""
    followed = association_table(result).rename(columns={"annotation": "follows"})
    figures = {"share": "follows_share", "q_value": "follows_q"}
    table = table.merge(followed[["mode", "follows", *figures]].rename(columns=figures), "left")
    table = table.merge(_best(result, "hit", {"gene_set": "gene_set", "q_value": "gene_set_q"}), "left")
    table = table.merge(_best(result, "motif_hit", {"name": "motif", "q_value": "motif_q"}), "left")
    table = table.fillna({"gene_set": "", "motif": ""})
    for name in ("stability", "variance", "weight"):
        if f"mode_{name}" in result:
            table[name] = result[f"mode_{name}"].values
    listed = member_table(result).groupby("mode")["symbol"]
    table["n_members"] = result["mode_member"].values.sum(axis=1)
    table["top_genes"] = table["mode"].map(listed.agg(lambda names: ", ".join(names.unique()[:TOP_MEMBERS]))).fillna("")
    return table


def member_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each member of each mode, the strongest first."""
    modes, rows = np.nonzero(result["mode_member"].values)
    loading = result["mode_loading"].values[modes, rows]
    columns = {"mode": result["mode"].values[modes], "gene": result["gene"].values[rows]}
    table = pd.DataFrame({**columns, "symbol": gene_names(result)[rows], "loading": loading})
    return table.iloc[np.lexsort((-np.abs(loading), modes))].reset_index(drop=True)


def association_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each mode and annotation."""
    columns = {"association_share": "share", "association_p": "p_value", "association_q": "q_value"}
    if "association_p" not in result:
        kinds = {"mode": int, "annotation": object, **dict.fromkeys(columns.values(), float)}
        return pd.DataFrame(columns=list(kinds)).astype(kinds)
    return result[list(columns)].rename(columns).to_dataframe(["mode", "annotation"]).reset_index()


def _best(result: xr.Dataset, hits: str, columns: dict[str, str]) -> pd.DataFrame:
    """Each mode's first hit."""
    if f"{hits}_mode" not in result:
        return pd.DataFrame({"mode": result["mode"].values, **dict(zip(columns.values(), ("", np.nan), strict=True))})
    table = pd.DataFrame({new: result[f"{hits}_{old}"].values for old, new in {"mode": "mode", **columns}.items()})
    return table.drop_duplicates("mode")

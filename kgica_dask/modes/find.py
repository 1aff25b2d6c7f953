"""The stable modes of a matrix, and what each follows and matches."""

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import Analysis, describe
from kgica_dask.errors import listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.design.adjust import adjust_expression
from kgica_dask.expression.design.model import read_design
from kgica_dask.expression.prepare import prepare_expression
from kgica_dask.keywords import keywords_of
from kgica_dask.modes.description import VARIABLES, association_table, describe_loadings, member_table, mode_table
from kgica_dask.modes.selection import stable_modes
from kgica_dask.modes.settings import ModesRequest
from kgica_dask.motifs.collection import Collection, hit_table
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.mode_motifs import PromoterTest, motif_hit_table
from kgica_dask.motifs.pathways import matched_traits
from kgica_dask.motifs.set_table import SetTable
from kgica_dask.motifs.significance import open_scores
from kgica_dask.numeric.arrays import Arrays
from kgica_dask.study.study import Study
from kgica_dask.wording import logger, worded

log = logger(__name__)


@keywords_of(ModesRequest)
def find_modes(request: ModesRequest) -> xr.Dataset:
    """Find the stable modes of a matrix over all cluster counts and restarts. It needs no known genes.

    Returns
    -------
    xarray.Dataset
        `mode_loading` and `mode_member` over (mode, gene), `mode_activity` over (mode, sample), `mode_stability` and
        `mode_follows`; and along `hit`, the gene sets that each mode matches.

    Examples
    --------
    >>> result = find_modes(expression, samples=sheet, gene_sets={"module": known})
    >>> result["mode_activity"].shape
    (2, 12)
    >>> result["hit_gene_set"].values.tolist()
    ['module']
    """
    return ANALYSIS.run(request)


def analyse(request: ModesRequest) -> xr.Dataset:
    graph = Graph(request.execution)
    prepared = prepare_expression(request.expression, request, id_map=request.id_map)
    design = read_design(prepared.values, request.samples, request)
    study = Study(adjust_expression(prepared, design), request, graph)
    genes, profiles = prepared.values["gene"], study.profiles
    # Made before the decompositions, so that a wrong file is refused at once.
    measured = None if request.gene_sets is None else MeasuredGenes(genes, request.id_map)
    collection = None if measured is None else _collection(request, measured, study)
    promoters = None
    if request.motifs is not None:
        promoters = PromoterTest.of(open_scores(request.motifs, graph), genes, request.id_map)

    components = study.components if request.components == "auto" else min(request.components, study.freedom)
    found = graph.compute(stable_modes(graph, study.x, request, components), "Finding modes")
    loading, activity = found["loading"], profiles.over_samples(found["activity"])
    result = _own_variables(found, study).merge(describe_loadings(loading, activity, design))
    result = result.assign_coords({name: genes[name].variable for name in ("gene", "symbol") if name in genes.coords})
    result = result.assign_coords(sample=prepared.values["sample"].variable)
    notes = []
    summary = {
        "n_modes": len(loading),
        "n_genes": result.sizes["gene"],
        "n_samples": result.sizes["sample"],
        "components": components,
        "follows": result["mode_follows"].values,
    }
    if measured is not None and collection is not None:
        notes += collection.notes
        summary["n_sets"] = len(collection.names)
        if len(loading):
            members = measured.strongest_probes(loading * result["mode_member"].values, measured.gene_of_row)
            result = result.merge(collection.match_modes(members))
    if promoters is not None:
        summary |= {"n_motifs": promoters.store.sizes["motif"], "motif_genes": promoters.size}
        if len(loading):
            result = result.merge(promoters.match_modes(loading, None, request.seed, graph))
    for note in notes:
        log.info("%s", note)
    notes = [*prepared.notes, *design.notes, *study.notes, *notes]
    reduced = (
        [f"Samples were reduced to {len(profiles.axes)} principal components."] if profiles.axes is not None else []
    )
    return describe(result, summary=summary, notes=notes, steps=[*prepared.steps, *design.notes, *reduced])


def _collection(request: ModesRequest, measured: MeasuredGenes, study: Study) -> Collection:
    sets = SetTable.read(request.gene_sets or {})
    traits = measured.by_gene(matched_traits(study.profiles))
    return Collection(sets, measured, np.arange(len(measured.names)), traits, request.min_size)


def _own_variables(found: Arrays, study: Study) -> xr.Dataset:
    """What a ranking's modes have in another form."""
    activity = study.profiles.over_samples(found["activity"])
    # Loadings have unit variance, so a mode's sum of squares per gene is that of its activity.
    explained = np.square(activity).mean(axis=1) / study.profiles.variance.mean(dtype=np.float64)
    return VARIABLES.dataset(
        mode=np.arange(len(activity)) + 1,
        mode_activity=activity,
        mode_stability=found["stability"],
        mode_variance=explained,
    )


def files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    heads = [f"mode_{number}" for number in result["mode"].values]
    names = {name: result[name].values for name in ("gene", "symbol") if name in result.coords}
    loadings = dict(zip(heads, result["mode_loading"].values, strict=True))
    activities = dict(zip(heads, result["mode_activity"].values, strict=True))
    tables = {
        "modes.tsv": mode_table(result),
        "members.tsv": member_table(result),
        "loadings.tsv": pd.DataFrame(names | loadings),
        "activity.tsv": pd.DataFrame({"sample": result["sample"].values} | activities),
    }
    if "association_p" in result:
        tables["associations.tsv"] = association_table(result)
    if "hit_mode" in result:
        tables["mode_gene_sets.tsv"] = hit_table(result)
    if "motif_hit_mode" in result:
        tables["mode_motifs.tsv"] = motif_hit_table(result)
    return tables


def headline(result: xr.Dataset) -> str:
    summary, table = result.attrs["summary"], mode_table(result)
    matrix = f"{summary['n_genes']:,} genes and {summary['n_samples']:,} samples"
    if not len(table):
        return f"No mode is both stable and clearer than noise in {matrix}."
    lines = [f"Found {len(table)} stable mode{'s' * (len(table) > 1)} in {matrix}."]
    for annotation, modes in table[table["follows"] != ""].groupby("follows", sort=False)["mode"]:
        subject = f"Mode {modes.iloc[0]} follows" if len(modes) == 1 else f"Modes {listing(modes, 8)} follow"
        lines.append(f"{subject} {annotation}.")
    if "association_p" in result and len(lines) == 1:
        lines.append(f"None follows an annotation beyond chance: {listing(result['annotation'].values)}.")
    for column, tested, plural in (("gene_set", "n_sets", "gene sets"), ("motif", "n_motifs", "motifs")):
        matched = table[table[column] != ""].sort_values(f"{column}_q", kind="stable")
        best = [f"{name} (mode {mode})" for name, mode in zip(matched[column], matched["mode"], strict=True)]
        if tested in summary:
            lines.append(f"Best {plural}: {listing(best, 3)}." if best else f"No mode matches any of the {plural}.")
    if len(table) == result.attrs["settings"]["max_modes"]:
        lines.append(worded("There may be more modes: raise --max-modes to see them."))
    return "\n".join(lines)


ANALYSIS = Analysis("modes", ModesRequest, analyse, files, headline)

"""One study's entry in an index: all that is kept of it. Making one is one task."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.compendium.kernels.scoring import FEATURES, to_steps
from kgica_dask.compendium.listing import Listed
from kgica_dask.compendium.variables import ENTRY
from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.design.adjust import adjust_expression
from kgica_dask.expression.design.contrast import contrast_effects
from kgica_dask.expression.design.follows import Variation
from kgica_dask.expression.design.model import Design, read_design
from kgica_dask.expression.prepare import Expression, prepare_expression
from kgica_dask.numeric.arrays import Arrays, Floats, Integers
from kgica_dask.numeric.random import stream
from kgica_dask.storage.code import CODE_HASH
from kgica_dask.storage.content import hash_text
from kgica_dask.storage.provenance import fingerprint, plain
from kgica_dask.storage.variables import gene_names
from kgica_dask.study.kernels.embedding import principal_scores
from kgica_dask.study.profiles import unit_length
from kgica_dask.study.study import Study
from kgica_dask.wording import worded_for

PROFILE_AXES = 32
MOST_ANNOTATIONS = 8
FEWEST_GENES, FEWEST_SAMPLES = 20, 3


def describe_study(study: Listed) -> dict[str, Any]:
    """The study's record in a catalogue. Its `key` follows all that decides the entry, and neither name nor place."""
    inputs = {name: fingerprint(source) for name, source in study.inputs.items()}
    content = {name: content_of(described) for name, described in inputs.items()}
    settings = plain(study.settings.settings())
    key = hash_text(CODE_HASH, json.dumps([content, settings], sort_keys=True))[:32]
    return {"key": key, "inputs": inputs, "settings": settings}


def content_of(described: Any) -> Any:
    """An input's fingerprint without where its files lie."""
    if isinstance(described, list):
        return [content_of(each) for each in described]
    return described and {**described, "source": None}


@worded_for(client_on_command_line=True)  # An entry is the same whoever made it.
def make_entry(listed: Listed) -> xr.Dataset:
    """Read, prepare, adjust and decompose a study. The attributes say what was decided on the way."""
    inputs, settings, graph = listed.inputs, listed.settings, Graph()
    prepared = prepare_expression(inputs["expression"], settings, id_map=inputs.get("id_map"))
    n_samples = prepared.values.sizes["sample"]
    if n_samples < FEWEST_SAMPLES:
        raise InputError(f"It has {n_samples} samples, and a study needs at least {FEWEST_SAMPLES}.")
    design = read_design(prepared.values, inputs.get("samples"), settings)
    adjusted = adjust_expression(prepared, design)
    freedom = min(n_samples - 1 - design.nuisance.shape[1], settings.max_dimensions)
    if settings.components != "auto":  # One small study is no reason to give all the others fewer.
        settings = replace(settings, components=min(settings.components, freedom))
    study = Study(adjusted, settings, graph)
    rows = _usable_rows(prepared, study.profiles.x)
    # Taken out, because a finished graph may keep its results until Python next looks for cycles.
    smooth = graph.compute(study.smooth, "Decomposing").pop("features")
    features, feature_step = to_steps(_leading_features(smooth[rows], settings.seed))
    explained, annotations = _explained(adjusted, design, rows)
    entry = ENTRY.dataset(
        name=gene_names(prepared.values)[rows],
        id=prepared.values["gene"].values[rows].astype(object),
        features=features,
        feature_step=feature_step,
        profile=np.rint(127 * _leading_profile(study.profiles.x[rows])).astype(np.int8),
        level=study.profiles.level[rows],
        variance=study.profiles.variance[rows],
    )
    if annotations:
        entry = entry.merge(ENTRY.dataset(explained=explained))
    if design.contrast is not None:
        entry = entry.merge(ENTRY.dataset(effect=_effects(prepared, design)[rows]))
    about = {
        "sizes": dict(entry.sizes),
        "n_samples": n_samples,
        "freedom": freedom,
        "scale": prepared.scale,
        "contrast": design.contrast and design.contrast.label,
        "adjusted": design.adjusted,
        "annotations": annotations,
        "notes": [*prepared.notes, *design.notes, *study.notes],
    }
    return entry.assign_attrs(plain(about))


def saved_entry(listed: Listed, _key: str) -> Arrays:
    """An entry as a checkpoint holds it. The key is an argument, so that a changed file gets a new checkpoint."""
    try:
        entry = make_entry(listed)
    except InputError as error:
        raise InputError(f"The study {listed.name} cannot be used. {error.args[0]}") from None
    arrays = {
        str(name): each.values.astype(str) if each.dtype == object else each.values for name, each in entry.items()
    }
    return arrays | {"attributes": np.array(json.dumps(entry.attrs))}


def entry_of(saved: Arrays) -> xr.Dataset:
    arrays = dict(saved)
    attributes = json.loads(arrays.pop("attributes").item())
    return ENTRY.dataset(**arrays).assign_attrs(attributes)


def _usable_rows(prepared: Expression, x: Floats) -> Integers:
    """Those that vary and measure one gene, which no other row does. Any other gene counts as not measured."""
    names = gene_names(prepared.values)
    is_one_gene = np.array(["///" not in name for name in names])
    rows = np.flatnonzero(x.any(axis=1) & is_one_gene & ~pd.Index(names).duplicated(keep=False))
    if len(rows) < FEWEST_GENES:
        raise InputError(f"Only {len(rows)} of its genes vary, and a study needs at least {FEWEST_GENES}.")
    return rows


def _leading_features(smooth: Floats, seed: int) -> Floats:
    """FEATURES columns whose products have a mean square of one, so that every study speaks equally loudly."""
    scores = principal_scores(smooth, FEATURES, stream(seed, "indexed features"))
    scores /= np.sqrt(np.linalg.norm(np.square(scores).mean(axis=0)))
    return np.pad(scores, [(0, 0), (0, FEATURES - scores.shape[1])])


def _leading_profile(x: Floats) -> Floats:
    """The axes pass through zero, so the products of rows are still correlations, less their weakest part."""
    unit = unit_length(x)
    axes = np.linalg.eigh((unit.T @ unit).astype(np.float64))[1][:, ::-1]
    return unit @ axes[:, :PROFILE_AXES].astype(np.float32)


def _explained(adjusted: Expression, design: Design, rows: Integers) -> tuple[Any, list[dict[str, Any]]]:
    """Each row's share in the annotations that explain most, and their names and degrees of freedom."""
    variation = Variation.of(adjusted.sparse or adjusted.values.data, design)
    kept = [variation.names.index(name) for name in variation.follows(rows).shares][:MOST_ANNOTATIONS]
    shares = variation.test(variation.between[rows], variation.total[rows])[0][:, kept]
    annotations = [
        {"name": variation.names[at], "model_df": variation.model_df[at], "residual_df": variation.residual_df[at]}
        for at in kept
    ]
    return np.rint(255 * shares).astype(np.uint8), annotations


def _effects(prepared: Expression, design: Design) -> Floats:
    """Unlike a tiny p-value, its deviate fits in 32 bits."""
    from scipy.special import ndtri

    effects = contrast_effects(prepared, design)
    deviate = -ndtri(np.clip(effects["contrast_p"].values, 1e-300, 1) / 2)
    return np.column_stack([effects["log_fold_change"].values, deviate]).astype(np.float32)

"""What each study of many says of a pool by itself, and how many of them support each candidate."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from dask.delayed import Delayed

from kgica_dask.compendium.merged import Merged
from kgica_dask.compendium.scorer import affinity_of
from kgica_dask.compendium.source import Compendium
from kgica_dask.expression.design.follows import Follows, Variation
from kgica_dask.numeric.arrays import Arrays, Doubles, Flags, Floats, Integers
from kgica_dask.numeric.percentiles import percentiles
from kgica_dask.numeric.pvalues import resampling_p
from kgica_dask.numeric.random import batches
from kgica_dask.ranking.consensus import pool_scores
from kgica_dask.ranking.significance import as_high, make_null, null_aucs, tested_auc
from kgica_dask.storage.variables import Variables
from kgica_dask.study.kernels.affinity import Pools
from kgica_dask.study.profiles import unit_length

SUPPORT_PERCENTILE = 0.95
CLEAR_LOADING = 0.5
FEWEST_TO_DISAGREE = 5
MOST_DISSENT = 1 / 3
"""A study is discordant if at least this share of the known genes go another way there."""
SHOWN_CANDIDATES = 30
ALL_DRAWS, FEWEST_DRAWS = 100_000, 199
"""The studies share this many random pools, so that a thousand of them are tested in seconds."""
MOST_TASKS = 64

VARIABLES = Variables(
    {
        "study": ("study", "The study's name."),
        "study_weight": ("study", "Its share of the weight for this list."),
        "study_reliability": ("study", "Its weight before any list is seen, from its agreement with the others."),
        "study_auc": ("study", "Leave-one-out AUC of the known genes in this study alone."),
        "study_p_value": ("study", "Against random pools of like level and variance in this study."),
        "study_n_known": ("study", "Known genes that it measures."),
        "study_n_genes": ("study", "Genes that it measures."),
        "study_n_samples": ("study", "Its samples."),
        "study_discordant": ("study", "'pattern' or 'contrast' if the known genes go another way than elsewhere."),
        "study_follows": ("study", "The annotation of its samples that explains the known genes best."),
        "study_log_fold_change": ("study", "The known genes' mean in its contrast."),
        "shown_candidate": ("shown_candidate", "The rows of the best new candidates."),
        "study_percentile": ("study shown_candidate", "Share of the study's genes that the candidate outscores there."),
        "n_studies": ("gene", "Studies that measure the gene."),
        "n_supporting": ("gene", "Those that alone put it in their top 5%."),
        "pattern_sign": ("gene", "1 if it mostly goes with the known genes, -1 if against them, 0 if neither."),
        "sign_agreement": ("gene", "Of the studies in which it clearly goes one way, the share with that sign."),
    }
)


class _Known(NamedTuple):
    """The pool, as all the studies together see it."""

    genes: Integers
    loadings: Floats
    """Each one's correlation with the pool's main pattern, which most of them follow."""
    shown: Integers


class _Alone(NamedTuple):
    """One study's part of the merged Dataset."""

    genes: Integers
    features: Floats
    profile: Floats
    traits: Arrays
    freedom: int


def by_study(source: Compendium, rows: Integers, permutations: int) -> Delayed:
    """The node of a Dataset over studies and genes. With no `permutations`, the studies are not tested."""
    graph, n_studies = source.graph, source.data.sizes["study"]
    known = graph.task(_describe_known, source.scorer, graph.share(rows))
    draws = min(permutations, max(ALL_DRAWS // n_studies, FEWEST_DRAWS))
    parts = [
        graph.task(_ask_studies, source.scorer, known, part, draws, source.seed, save=True)
        for part in batches(n_studies, n_studies // MOST_TASKS + 2)
    ]
    return graph.task(_gather, source.scorer, known, parts)


def followed_by_study(data: xr.Dataset, places: Any, rows: Integers) -> list[Follows]:
    """What some genes follow in each study."""
    found = []
    for about, own in zip(data.attrs["studies"], places[:, rows], strict=True):
        annotations, own = pd.DataFrame(about["annotations"]), own[own >= 0]
        if annotations.empty or not len(own):
            found.append(Follows({}, []))
            continue
        shares = data["explained"].values[own, : len(annotations)] / 255
        total = np.broadcast_to(data["variance"].values[own, None].astype(np.float64), shares.shape)
        freedoms = annotations["model_df"].to_numpy(), annotations["residual_df"].to_numpy()
        found.append(Variation(list(annotations["name"]), shares * total, total, *freedoms).follows(slice(None)))
    return found


def followed_overall(by_study: list[Follows], weights: Floats) -> Follows:
    """Weighted means over the studies that have each annotation. It is followed if most of their weight says so."""
    records = [
        {"name": name, "weight": weight, "share": weight * share, "followed": weight * (name in each.followed)}
        for each, weight in zip(by_study, weights.tolist(), strict=True)
        for name, share in each.shares.items()
    ]
    if not records:
        return Follows({}, [])
    sums = pd.DataFrame(records).groupby("name").sum().sort_values(["followed", "share"], ascending=False)
    followed = sums.index[2 * sums["followed"] > sums["weight"]]
    return Follows(dict((sums["share"] / sums["weight"]).items()), list(followed))  # type: ignore[arg-type]


def _describe_known(merged: Merged, genes: Integers) -> _Known:
    loadings = _main_loadings(merged.data["joint_profile"].values[genes])
    order = np.argsort(-pool_scores(merged, genes), kind="stable")
    return _Known(genes, loadings, order[~np.isin(order, genes)][:SHOWN_CANDIDATES])


def _main_loadings(profiles: Floats) -> Floats:
    unit = unit_length(profiles)
    loadings: Floats = unit @ np.linalg.eigh((unit.T @ unit).astype(np.float64))[1][:, -1].astype(np.float32)
    return loadings if loadings.sum() >= 0 else -loadings


def _alone(data: xr.Dataset, study: int) -> _Alone:
    span = slice(data["start"].values[study], data["stop"].values[study])
    return _Alone(
        data["row_gene"].values[span].astype(np.intp),
        data["features"].values[span] * data["feature_step"].values[study],
        data["profile"].values[span] / np.float32(127),
        {"variance": data["variance"].values[span], "expression level": data["level"].values[span]},
        data.attrs["studies"][study]["freedom"],
    )


def _ask_studies(merged: Merged, known: _Known, studies: range, draws: int, seed: int) -> Arrays:
    supporting, along, against = np.zeros((3, len(merged.groups)), np.int32)
    auc, p_value = np.full((2, len(studies)), np.nan)
    shown = np.full((len(studies), len(known.shown)), np.nan, np.float32)
    dissents = np.zeros(len(studies), np.bool_)
    for at, number in enumerate(studies):
        study = _alone(merged.data, number)
        row_of_gene = merged.scorer.places[number] - merged.data["start"].values[number]
        is_measured = row_of_gene[known.genes] >= 0
        rows = row_of_gene[known.genes[is_measured]].astype(np.intp)
        if not 0 < len(rows) < len(study.genes):
            continue
        affinity = affinity_of(study.features)
        scores = affinity.score(Pools.of([rows])).targets[0]
        others = np.delete(scores, rows)
        supporting[study.genes] += scores > np.quantile(others, SUPPORT_PERCENTILE)
        candidates = row_of_gene[known.shown]
        shown[at, candidates >= 0] = percentiles(scores[candidates[candidates >= 0]], others)
        signs = _clear_signs(study, rows, known.loadings[is_measured])
        along[study.genes] += signs > 0
        against[study.genes] += signs < 0
        if len(rows) > 1:
            auc[at] = percentiles(scores[rows], others).mean()
        if len(rows) > 1 and draws:
            null = make_null(affinity, study.traits, seed)
            hits = as_high(tested_auc(null, rows), null_aucs(null, rows, range(draws))).sum()
            p_value[at] = resampling_p(hits, draws)
            dissents[at] = p_value[at] < 0.05 and _has_other_pattern(study.profile[rows], known.loadings[is_measured])
    counts = np.array([supporting, along, against])
    return {"counts": counts, "auc": auc, "p_value": p_value, "shown": shown, "dissents": dissents}


def _clear_signs(study: _Alone, rows: Integers, loadings: Floats) -> Floats:
    """Each row's sign of correlation with the other known genes' pattern; 0 unless its t test has p < 0.05."""
    from scipy.special import stdtrit

    terms = study.profile[rows] * loadings[:, None]
    pattern = terms.sum(axis=0, keepdims=True)
    correlations = study.profile @ unit_length(pattern)[0]
    correlations[rows] = np.einsum("ij,ij->i", study.profile[rows], unit_length(pattern - terms))
    freedom = max(study.freedom - 1, 1)
    least_t = stdtrit(freedom, 0.975)
    signs: Floats = np.sign(correlations) * (np.abs(correlations) > least_t / np.sqrt(freedom + least_t**2))
    return signs


def _has_other_pattern(profiles: Floats, usual: Floats) -> bool:
    """Whether known genes that go together elsewhere go apart here. A whole pattern has no sign of its own."""
    own = _main_loadings(profiles)
    is_clear = np.minimum(np.abs(own), np.abs(usual)) > CLEAR_LOADING
    if is_clear.sum() < FEWEST_TO_DISAGREE:
        return False
    alike = np.mean((own * usual)[is_clear] > 0)
    return bool(min(alike, 1 - alike) >= MOST_DISSENT)


def _contrast_by_study(effect: Floats, places: Any) -> tuple[Doubles, Flags]:
    """Each study's mean log fold change, and whether most of its clear changes go against the other studies' vote."""
    change, deviate = np.where(places >= 0, effect[places].transpose(2, 0, 1), np.nan)
    votes = np.where(deviate > 1.96, np.sign(change), 0)
    agreement = votes * np.sign(votes.sum(axis=0) - votes)
    n_against, n_with = (agreement < 0).sum(axis=1), (agreement > 0).sum(axis=1)
    enough = min(FEWEST_TO_DISAGREE, max(places.shape[1] // 2, 2))
    mean = pd.DataFrame(change).mean(axis=1).to_numpy(np.float64)
    return mean, (n_against >= enough) & (n_against > 3 * n_with)


def _gather(merged: Merged, known: _Known, parts: list[Arrays]) -> xr.Dataset:
    data, places = merged.data, merged.scorer.places
    supporting, along, against = sum(part["counts"] for part in parts[1:]) + parts[0]["counts"]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in ("auc", "p_value", "shown", "dissents")}
    discordant = np.where(joined["dissents"], "pattern", "").astype(object)
    contrast = {}
    if "effect" in data:
        contrast["study_log_fold_change"], is_opposed = _contrast_by_study(
            data["effect"].values, places[:, known.genes]
        )
        discordant[is_opposed] = "contrast"
    return VARIABLES.dataset(
        study=data["study"].values,
        study_weight=merged.scorer.study_weights(known.genes),
        study_reliability=data["reliability"].values,
        study_auc=joined["auc"],
        study_p_value=joined["p_value"],
        study_n_known=(places[:, known.genes] >= 0).sum(axis=1),
        study_n_genes=data["stop"].values - data["start"].values,
        study_n_samples=np.array([about["n_samples"] for about in data.attrs["studies"]]),
        study_discordant=discordant,
        shown_candidate=known.shown,
        study_percentile=joined["shown"],
        n_studies=(places >= 0).sum(axis=0),
        n_supporting=supporting,
        pattern_sign=np.sign(along - against).astype(np.int8),
        sign_agreement=np.maximum(along, against) / np.where(along + against > 0, along + against, np.nan),
        **contrast,
    )

"""From a fit's finished tasks to its Dataset and headline figures."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import xarray as xr

from kgica_dask.diagnosis import metrics
from kgica_dask.diagnosis.cohort import Cohort
from kgica_dask.diagnosis.model import Model
from kgica_dask.diagnosis.panel import Panel, Recipe
from kgica_dask.diagnosis.peers import PEERS
from kgica_dask.diagnosis.validation import tested_statistic
from kgica_dask.diagnosis.variables import VARIABLES
from kgica_dask.errors import InputError
from kgica_dask.numeric.arrays import Arrays, Doubles, Floats
from kgica_dask.numeric.pvalues import resampling_p


@dataclass(frozen=True)
class Outcome:
    panels: list[Panel]
    repeats: list[Arrays]
    peers: list[Arrays]
    left_out: list[Arrays]
    permuted: list[Arrays]
    paper: Arrays | None


def assemble(cohort: Cohort, values: Floats, recipe: Recipe, outcome: Outcome) -> tuple[xr.Dataset, dict[str, Any]]:
    labels, sizes = cohort.labels, recipe.sizes()
    panels = [panel for panel in outcome.panels if len(panel.genes) > recipe.preprocessing.relative]
    if not panels:
        raise InputError("Too few genes were measured in more than half of the samples of every class.")
    # Each is over (model, repeat, ...).
    held = {name: np.stack([repeat[name] for repeat in outcome.repeats], 1) for name in outcome.repeats[0]}
    methods = {"paper's protocol" if recipe.paper else "diagnostic patterns": held["distances"][0]}
    if outcome.peers:
        methods |= dict(zip(PEERS, np.stack([repeat["distances"] for repeat in outcome.peers], 1), strict=True))
    correct = held["distances"].argmin(-1) == labels
    confusion = metrics.confusion(held["distances"][0].argmin(-1), labels, recipe.classes)
    sensitivity, specificity = metrics.sensitivity_and_specificity(confusion)
    genes = np.concatenate([panel.genes for panel in panels])
    model_of = np.repeat(np.arange(len(panels)), [len(panel.genes) for panel in panels])
    selected, counts = np.unique(held["genes"][0][held["genes"][0] >= 0], return_counts=True)
    often = np.argsort(-counts, kind="stable")
    fits = held["steps"][0].size
    variables = {
        "pattern": np.hstack([panel.patterns for panel in panels]),
        "noise": np.concatenate([np.sqrt(np.diag(panel.covariance)) for panel in panels]),
        "gene_model": model_of + 1,
        "selection_frequency": [
            np.sum(held["genes"][at] == gene) / fits for at, gene in zip(model_of, genes, strict=True)
        ],
        "candidate_frequency": counts[often] / fits,
        "expression": values[:, genes].T,
        "accuracy_by_size": (held["by_size"][0].argmin(-1) == labels).mean((0, 2)),
        "size_frequency": np.bincount(held["steps"][0].ravel(), minlength=len(sizes)) / fits,
        "confusion": confusion,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "sample_label": np.array(cohort.classes, object)[labels],
        "sample_patient": cohort.patients + 1,
        "sample_margin": np.median(metrics.true_margins(held["distances"][0], labels), 0),
        "sample_correct": correct[0].mean(0),
        "accuracy": [np.mean(each.argmin(-1) == labels) for each in methods.values()],
        "balanced_accuracy": [metrics.balanced_accuracy(each.argmin(-1), labels) for each in methods.values()],
        "auc": [metrics.auc(each, labels) for each in methods.values()],
        "model_accuracy": correct.mean((1, 2))[: len(panels)],
    }
    test: dict[str, Any] = {"permutations": 0, "p_value": None, "tested_accuracy": None}
    if outcome.permuted:
        null = np.concatenate([batch["statistics"] for batch in outcome.permuted])
        observed = tested_statistic(held["distances"][0, 0], labels)
        as_good = sum(tuple(statistic) >= observed for statistic in null)
        variables["null_accuracy"] = null[:, 0]
        test = {"permutations": len(null), "p_value": resampling_p(as_good, len(null)), "tested_accuracy": observed[0]}
    coordinates = {
        "label": cohort.classes,
        "called": cohort.classes,
        "sample": cohort.samples,
        "gene": cohort.genes[genes],
        "candidate": cohort.genes[selected[often]],
        "model": np.arange(len(panels)) + 1,
        "size": sizes,
        "classifier": list(methods),
    }
    if cohort.symbols:
        coordinates["symbol"] = [cohort.symbols[gene] for gene in cohort.genes[genes]]
    result = VARIABLES.dataset(**variables, **coordinates)
    result.attrs["models"] = [
        _model(cohort, recipe, panel, held["by_size"][at], correct[at].mean()) for at, panel in enumerate(panels)
    ]
    return result, _summary(result, cohort, outcome) | test | {
        "paper_protocol": _paper_figures(cohort, recipe, outcome)
    }


def _model(cohort: Cohort, recipe: Recipe, panel: Panel, by_size: Doubles, accuracy: float) -> dict[str, Any]:
    nearest = by_size[:, np.searchsorted(recipe.sizes(), len(panel.genes))].min(-1)
    lower, upper = np.quantile(nearest, [0.25, 0.75])
    model = Model(
        protocol="paper" if recipe.paper else "default",
        genes=list(cohort.genes[panel.genes]),
        preprocessing=recipe.preprocessing,
        patterns=dict(zip(cohort.classes, panel.patterns.tolist(), strict=True)),
        covariance=panel.covariance.tolist(),
        distance_limit=float(upper + 3 * (upper - lower)),  # Tukey's outer fence, on held-out samples.
        held_out_accuracy=float(accuracy),
    )
    content: dict[str, Any] = msgspec.to_builtins(model)
    return content


def _summary(result: xr.Dataset, cohort: Cohort, outcome: Outcome) -> dict[str, Any]:
    accuracy, balanced = float(result["accuracy"][0]), float(result["balanced_accuracy"][0])
    patients = np.array([len(set(cohort.patients[cohort.labels == k])) for k in range(len(cohort.classes))])
    total = int(cohort.patients.max()) + 1
    # A mean over classes is as precise as this many patients in classes of equal size.
    effective = min(len(patients) ** 2 / np.sum(1 / patients), total)
    which = slice(None) if cohort.positive is None else cohort.positive
    main = result.attrs["models"][0]
    return {
        "accuracy": accuracy,
        "accuracy_interval": metrics.wilson_interval(accuracy, total),
        "balanced_accuracy": balanced,
        "balanced_accuracy_interval": metrics.wilson_interval(balanced, effective),
        "sensitivity": float(result["sensitivity"][which].mean()),
        "specificity": float(result["specificity"][which].mean()),
        "positive": None if cohort.positive is None else cohort.classes[cohort.positive],
        "auc": float(result["auc"][0]),
        "loo_accuracy": sum(int(batch["correct"][0]) for batch in outcome.left_out) / len(cohort.samples),
        "n_samples": len(cohort.samples),
        "n_patients": total,
        "coinciding_columns": cohort.coinciding,
        "n_genes": len(main["genes"]),
        "genes": main["genes"],
        "protocol": main["protocol"],
        "relative": main["preprocessing"]["relative"],
    }


def _paper_figures(cohort: Cohort, recipe: Recipe, outcome: Outcome) -> dict[str, Any] | None:
    if outcome.paper is None:
        return None
    passed = [batch["passed"] for batch in outcome.permuted if recipe.paper]
    return {
        "caution": "optimistic: these samples also chose the genes, their number and the split",
        **{name: outcome.paper[name].item() for name in ("split_accuracy", "loo_accuracy", "passed", "n_filtered")},
        "genes": list(cohort.genes[outcome.paper["genes"]]),
        "chance_rate": float(np.concatenate(passed).mean()) if passed else None,
    }

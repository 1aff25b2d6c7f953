"""From a fit's finished tasks to its Dataset and headline figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import xarray as xr

from kgica_dask.diagnosis import metrics
from kgica_dask.diagnosis.cohort import Cohort
from kgica_dask.diagnosis.model import Model, read_model
from kgica_dask.diagnosis.panel import Panel, Recipe
from kgica_dask.diagnosis.patients import patients_by_class
from kgica_dask.diagnosis.peers import PEERS
from kgica_dask.diagnosis.second_cohort import SecondCohort, seen_in_training
from kgica_dask.diagnosis.validation import tested_statistic
from kgica_dask.diagnosis.variables import VARIABLES, as_second_cohort
from kgica_dask.errors import InputError
from kgica_dask.numeric.arrays import Arrays, Doubles
from kgica_dask.numeric.pvalues import resampling_p

UNRESTRICTED = "diagnostic patterns, from all genes"


@dataclass(frozen=True)
class Outcome:
    panels: list[Panel]
    pools: list[Arrays]
    repeats: list[Arrays]
    peers: list[Arrays]
    left_out: list[Arrays]
    permuted: list[Arrays]
    paper: Arrays | None = None
    unrestricted_panels: Sequence[Panel] = ()
    unrestricted: Sequence[Arrays] = ()


def assemble(cohort: Cohort, recipe: Recipe, outcome: Outcome) -> xr.Dataset:
    """The result, with the attributes `models`, `summary` and `notes`."""
    panels = [panel for panel in outcome.panels if len(panel.genes) > panel.preprocessing.relative]
    if not panels:
        raise InputError("Too few genes vary and were measured in more than half of the samples of every class.")
    held = _stacked(outcome.repeats)
    methods = {"paper's protocol" if recipe.paper else "diagnostic patterns": held["distances"][0]}
    if outcome.unrestricted:
        methods[UNRESTRICTED] = _stacked(outcome.unrestricted)["distances"][0]
    if outcome.peers:
        methods |= dict(zip(PEERS, _stacked(outcome.peers)["distances"], strict=True))
    result = VARIABLES.dataset(
        **_gene_variables(cohort, panels, held),
        **_pool_variables(cohort, outcome),
        **_held_out_variables(cohort, recipe, held, len(panels)),
        accuracy=[np.mean(each.argmin(-1) == cohort.labels) for each in methods.values()],
        balanced_accuracy=[metrics.balanced_accuracy(each.argmin(-1), cohort.labels) for each in methods.values()],
        auc=[metrics.auc(each, cohort.labels) for each in methods.values()],
        classifier=list(methods),
    )
    result.attrs["models"] = [_model(cohort, recipe, panel, held, at) for at, panel in enumerate(panels)]
    summary = _summary(result, cohort, outcome)
    summary |= {"permutations": 0, "p_value": None, "tested_accuracy": None}
    if outcome.permuted:
        null = np.concatenate([batch["statistics"] for batch in outcome.permuted])
        observed = tested_statistic(held["distances"][0, 0], cohort.labels)
        p_value = resampling_p(sum(tuple(statistic) >= observed for statistic in null), len(null))
        result = result.assign(VARIABLES.dataset(null_accuracy=null[:, 0]))
        summary |= {"permutations": len(null), "p_value": p_value, "tested_accuracy": observed[0]}
    if outcome.unrestricted:
        model = _model(cohort, recipe, outcome.unrestricted_panels[0], _stacked(outcome.unrestricted), 0)
        figures = result[["accuracy", "balanced_accuracy", "auc"]].sel(classifier=UNRESTRICTED)
        summary["unrestricted"] = {"genes": model["genes"], **{name: figures[name].item() for name in figures}}
        result.attrs["unrestricted_model"] = model
    summary["paper_protocol"] = _paper_figures(cohort, recipe, outcome)
    return result.assign_attrs(summary=summary, notes=[])


def with_second_cohort(result: xr.Dataset, cohort: Cohort, second: SecondCohort) -> xr.Dataset:
    """Add what `predict` would give for the main model."""
    calls, summary = second.diagnose(read_model(result)), dict(result.attrs["summary"])
    summary["validation"] = calls.attrs["summary"] | {"seen_in_training": seen_in_training(cohort, second)}
    if "unrestricted" in summary:
        others = second.diagnose(read_model(result.attrs["unrestricted_model"])).attrs["summary"]
        summary["unrestricted"] = summary["unrestricted"] | {"validation": others}
    notes = [f"Second cohort: {note}" for note in calls.attrs["notes"]]
    return result.merge(as_second_cohort(calls)).assign_attrs(summary=summary, notes=notes)


def _stacked(repeats: Sequence[Arrays]) -> Arrays:
    """Each array over (model, repeat, ...)."""
    return {name: np.stack([repeat[name] for repeat in repeats], 1) for name in repeats[0]}


def _gene_variables(cohort: Cohort, panels: list[Panel], held: Arrays) -> dict[str, Any]:
    genes = np.concatenate([panel.genes for panel in panels])
    model_of = np.repeat(np.arange(len(panels)), [len(panel.genes) for panel in panels])
    chosen, fits = held["genes"], held["steps"][0].size
    selected, counts = np.unique(chosen[0][chosen[0] >= 0], return_counts=True)
    by_frequency = np.argsort(-counts, kind="stable")
    values = {steps: steps.apply(cohort.stored) for steps in {panel.preprocessing for panel in panels}}
    variables = {
        "gene": cohort.genes[genes],
        "gene_model": model_of + 1,
        "pattern": np.hstack([panel.patterns for panel in panels]),
        "noise": np.concatenate([np.sqrt(np.diag(panel.covariance)) for panel in panels]),
        "selection_frequency": [np.sum(chosen[at] == gene) / fits for at, gene in zip(model_of, genes, strict=True)],
        "expression": np.hstack([values[panel.preprocessing][:, panel.genes] for panel in panels]).T,
        "candidate": cohort.genes[selected[by_frequency]],
        "candidate_frequency": counts[by_frequency] / fits,
    }
    if cohort.symbols:
        variables["symbol"] = [cohort.symbols[gene] for gene in cohort.genes[genes]]
    return variables


def _pool_variables(cohort: Cohort, outcome: Outcome) -> dict[str, Any]:
    if not outcome.pools:
        return {}
    genes = cohort.genes[outcome.pools[0]["genes"]]
    return {"allowed": genes, "allowed_is_listed": np.array([gene in (cohort.listed or ()) for gene in genes])}


def _held_out_variables(cohort: Cohort, recipe: Recipe, held: Arrays, models: int) -> dict[str, Any]:
    labels, sizes = cohort.labels, recipe.sizes()
    called = held["distances"].argmin(-1)
    confusion = metrics.confusion(called[0], labels, recipe.classes)
    sensitivity, specificity = metrics.sensitivity_and_specificity(confusion)
    return {
        "label": cohort.classes,
        "called": cohort.classes,
        "confusion": confusion,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "size": sizes,
        "accuracy_by_size": (held["by_size"][0].argmin(-1) == labels).mean((0, 2)),
        "size_frequency": np.bincount(held["steps"][0].ravel(), minlength=len(sizes)) / held["steps"][0].size,
        "sample": cohort.samples,
        "sample_label": np.array(cohort.classes, object)[labels],
        "sample_patient": cohort.patients + 1,
        "sample_margin": np.median(metrics.true_margins(held["distances"][0], labels), 0),
        "sample_correct": (called[0] == labels).mean(0),
        "model": np.arange(models) + 1,
        "model_accuracy": (called[:models] == labels).mean((1, 2)),
    }


def _model(cohort: Cohort, recipe: Recipe, panel: Panel, held: Arrays, number: int) -> dict[str, Any]:
    step = np.searchsorted(recipe.sizes(), len(panel.genes))
    nearest: Doubles = held["by_size"][number, :, step].min(-1)
    lower, upper = np.quantile(nearest, [0.25, 0.75])
    model = Model(
        protocol="paper" if recipe.paper else "default",
        genes=list(cohort.genes[panel.genes]),
        preprocessing=panel.preprocessing,
        patterns=dict(zip(cohort.classes, panel.patterns.tolist(), strict=True)),
        covariance=panel.covariance.tolist(),
        distance_limit=float(upper + 3 * (upper - lower)),  # Tukey's outer fence, on held-out samples.
        held_out_accuracy=float(np.mean(held["distances"][number].argmin(-1) == cohort.labels)),
        class_sizes=patients_by_class(cohort.labels, cohort.patients).tolist(),
        zero_is_missing=cohort.zero_is_missing,
    )
    content: dict[str, Any] = msgspec.to_builtins(model)
    return content


def _summary(result: xr.Dataset, cohort: Cohort, outcome: Outcome) -> dict[str, Any]:
    accuracy, balanced, auc = (float(result[name][0]) for name in ("accuracy", "balanced_accuracy", "auc"))
    by_class, patients = patients_by_class(cohort.labels, cohort.patients), int(cohort.patients.max()) + 1
    which = slice(None) if cohort.positive is None else cohort.positive
    main = result.attrs["models"][0]
    return {
        "accuracy": accuracy,
        "accuracy_interval": metrics.wilson_interval(accuracy, patients),
        "balanced_accuracy": balanced,
        "balanced_accuracy_interval": metrics.wilson_interval(
            balanced, min(metrics.balanced_trials(by_class), patients)
        ),
        "sensitivity": float(result["sensitivity"][which].mean()),
        "specificity": float(result["specificity"][which].mean()),
        "positive": None if cohort.positive is None else cohort.classes[cohort.positive],
        "auc": auc,
        "auc_interval": metrics.auc_interval(auc, by_class),
        "loo_accuracy": sum(int(batch["correct"][0]) for batch in outcome.left_out) / len(cohort.samples),
        "n_samples": len(cohort.samples),
        "n_patients": patients,
        "coinciding_columns": cohort.coinciding,
        "n_genes": len(main["genes"]),
        "genes": main["genes"],
        "protocol": main["protocol"],
        "relative": main["preprocessing"]["relative"],
        "folds": outcome.repeats[0]["steps"].shape[1],
        "repeats": len(outcome.repeats),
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

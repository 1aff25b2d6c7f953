"""The files and sentences that present a fit or a prediction. Older results lack some variables and figures."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.diagnosis.variables import second_cohort
from kgica_dask.errors import listing
from kgica_dask.storage.variables import to_table
from kgica_dask.wording import worded

Files = dict[str, pd.DataFrame | dict[str, Any]]
Summary = Mapping[str, Any]

LEVEL = 0.05


def fit_files(result: xr.Dataset) -> Files:
    genes = _gene_table(result)
    held_out = to_table(result, "sample", label="sample_label", share_correct="sample_correct", margin="sample_margin")
    if "sample_patient" in result:
        held_out["patient"] = result["sample_patient"].values
    main, *others = result.attrs["models"]
    only_alternatives = ["model", "model_accuracy", "frequency_in_own_model"]
    files: Files = {
        "panel.tsv": genes[genes["model"] == 1].drop(columns=only_alternatives),
        "model.json": main,
        "alternatives.tsv": genes[genes["model"] > 1],
        **{f"model_{number}.json": model for number, model in enumerate(others, 2)},
        "selection.tsv": to_table(result, gene="candidate", selection_frequency="candidate_frequency"),
        "held_out.tsv": held_out,
        "methods.tsv": to_table(result.rename(classifier="method"), "method", "accuracy", "balanced_accuracy", "auc"),
    }
    if "allowed" in result.coords:
        files["allowed_genes.tsv"] = pd.DataFrame({"gene": result["allowed"].values, "source": _sources(result)})
        files["model_unrestricted.json"] = result.attrs["unrestricted_model"]
    if "validation" in result.attrs["summary"]:
        files["validation.tsv"] = _calls_table(second_cohort(result))
    return files


def prediction_files(result: xr.Dataset) -> Files:
    return {"predictions.tsv": _calls_table(result)}


def frequencies(result: xr.Dataset) -> tuple[Any, Any]:
    """For each gene of every panel, the share of training sets that chose it for the main panel, and for its own."""
    main = result["candidate_frequency"].to_series().reindex(result["gene"].values, fill_value=0.0)
    return main.to_numpy(), result["selection_frequency"].values


def gene_sources(result: xr.Dataset) -> list[str]:
    """Why each gene of a restricted panel was allowed."""
    by_gene = dict(zip(result["allowed"].values, _sources(result), strict=True))
    return [by_gene[gene] for gene in result["gene"].values]


def _sources(result: xr.Dataset) -> list[str]:
    listed = "known" if "known" in result.attrs["inputs"] else "listed"
    return [listed if each else "candidate" for each in result["allowed_is_listed"].values]


def _gene_table(result: xr.Dataset) -> pd.DataFrame:
    genes = to_table(result, "gene", model="gene_model")
    if "symbol" in result.coords:
        genes["symbol"] = result["symbol"].values
    for label, pattern in zip(result["label"].values, result["pattern"].values, strict=True):
        genes[f"pattern_{label}"] = pattern
    genes["noise"] = result["noise"].values
    genes["selection_frequency"], own = frequencies(result)
    genes["model_accuracy"] = result["model_accuracy"].values[genes["model"] - 1]
    genes["frequency_in_own_model"] = own
    if "allowed" in result.coords:
        genes["source"] = gene_sources(result)
    return genes


def _calls_table(result: xr.Dataset) -> pd.DataFrame:
    table = to_table(result, "sample", label="sample_called", margin="margin", far="far")
    for label, distance in zip(result["label"].values, result["distance"].values.T, strict=True):
        table[f"distance_{label}"] = distance
    table["missing_genes"] = result["missing_genes"].values
    if "sample_label" in result:
        table["given_label"] = result["sample_label"].values
        table["wrong"] = table["label"] != table["given_label"]
    return table


def beats_chance(result: xr.Dataset) -> bool:
    """By the permutation test or, without one that could pass, by the interval of the balanced accuracy."""
    summary = result.attrs["summary"]
    if _can_pass(summary["permutations"]):
        return bool(summary["p_value"] <= LEVEL)
    return bool(summary["balanced_accuracy_interval"][0] > 1 / result.sizes["label"])


def _can_pass(permutations: int) -> bool:
    return 1 / (permutations + 1) <= LEVEL


def fit_headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    about = f"for {summary['positive']}" if summary["positive"] else "as means over classes"
    lines = [
        f"A panel of {summary['n_genes']} genes{_origin(result)}: {listing(summary['genes'], 10)}.",
        f"Held-out accuracy {_with_interval(summary, 'accuracy')}, balanced {summary['balanced_accuracy']:.3f}, "
        f"AUC {summary['auc']:.3f}.",
        f"Sensitivity {summary['sensitivity']:.2f} and specificity {summary['specificity']:.2f}, {about}.",
    ]
    if summary["permutations"]:
        verdict = "That is better than chance" if beats_chance(result) else "That is not clearly better than chance"
        verdict = verdict if _can_pass(summary["permutations"]) else "Too few shuffles to tell that from chance"
        lines.append(f"{verdict}: p = {summary['p_value']:.2g} from {summary['permutations']:,} shuffles.")
    lines += _design_lines(result) + _comparison_lines(result)
    if "validation" in summary:
        lines += _second_cohort_lines(result)
    return "\n".join(lines)


def prediction_headline(result: xr.Dataset) -> str:
    return "\n".join([*_call_lines(result, "give --recentre"), "For research use only."])


def _origin(result: xr.Dataset) -> str:
    if "allowed" not in result.coords:
        return ""
    kinds = " and ".join(f"{count:,} {name}" for name, count in Counter(_sources(result)).items())
    return f", out of {kinds} genes"


def _design_lines(result: xr.Dataset) -> list[str]:
    summary, sizes, lines = result.attrs["summary"], result["confusion"].values.sum(1), []
    if sizes.max() > 1.25 * sizes.mean():
        lines.append(
            f"The classes differ in size, so go by the balanced figure: always calling "
            f"'{result['label'].values[sizes.argmax()]}' has an accuracy of {sizes.max() / sizes.sum():.3f}."
        )
    if summary["n_patients"] < summary["n_samples"]:
        lines.append(f"The samples of each of {summary['n_patients']:,} patients were held out together.")
    for column, accuracy in summary.get("coinciding_columns", {}).items():
        lines.append(
            f"The column '{column}' nearly coincides with the class (alone, it has a balanced accuracy of "
            f"{accuracy:.2f}). If it is a batch or the like, the panel may be measuring that."
        )
    if "allowed" in result.coords and result.attrs["settings"]["relative"] and not summary["relative"]:
        lines.append("The panel goes by its genes' common level, so new samples must be normalised as these were.")
    return lines


def _comparison_lines(result: xr.Dataset) -> list[str]:
    summary, lines = result.attrs["summary"], []
    free = summary.get("unrestricted")
    if free:
        lines.append(
            f"From all genes, the panel would be {listing(free['genes'], 10)}, with a held-out accuracy of "
            f"{free['accuracy']:.3f}."
        )
    peers = result["accuracy"].to_series().iloc[2 if free else 1 :]
    if scores := ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in peers.items()):
        lines.append(f"On the same folds{', from all genes' if free else ''}: {scores}.")
    if paper := summary["paper_protocol"]:
        lines.append(
            f"The protocol of Zhang et al. (2005) would report {paper['split_accuracy']:.3f} for its "
            f"{len(paper['genes'])} genes. That figure is optimistic: its test samples also chose the panel."
        )
        if summary["protocol"] == "paper" and not paper["passed"]:
            lines.append(worded("No split passed both of its checks, so this panel is the best tried (see --splits)."))
    return lines


def _second_cohort_lines(result: xr.Dataset) -> list[str]:
    summary = result.attrs["summary"]
    first, *others = _call_lines(second_cohort(result), "predict them with --recentre")
    lines = [f"Second cohort: {first[0].lower()}{first[1:]}", *others]
    if seen := summary["validation"]["seen_in_training"]:
        lines.append(
            f"The second cohort is not independent: by their values, {len(seen):,} of its samples are copies of "
            f"training samples or come from the same individuals ({listing(seen)})."
        )
    free = summary.get("unrestricted", {}).get("validation")
    if free and free["accuracy"] is not None:
        lines.append(f"There, the panel from all genes has an accuracy of {_with_interval(free, 'accuracy')}.")
    return lines


def _shift_lines(summary: Summary, remedy: str) -> list[str]:
    if summary.get("recentred"):
        had = " It had shifted from the training cohort." if summary["cohort_shifted"] else ""
        return [f"The cohort was recentred, so the calls depend on each other and need every class to be there.{had}"]
    if not summary.get("cohort_shifted"):
        return []
    return [
        worded(
            "The cohort as a whole has shifted from the training cohort, as on another platform, so the calls may all "
            f"lean one way. Check them on labelled samples, or, if every class is among them, {remedy}."
        )
    ]


def _call_lines(result: xr.Dataset, remedy: str) -> list[str]:
    summary, samples = result.attrs["summary"], result["sample"].values
    calls = ", ".join(f"{count:,} as '{label}'" for label, count in summary["counts"].items() if count)
    lines = [f"Called {calls}."] if calls else []
    lines += _shift_lines(summary, remedy)
    if len(uncalled := samples[result["sample_called"].values == ""]):
        lines.append(f"No call for {listing(uncalled)}: too few panel genes were measured.")
    if summary["accuracy"] is not None:
        auc = "" if summary.get("auc") is None else f", AUC {_with_interval(summary, 'auc')}"
        lines.append(
            f"{summary['n_correct']} of {summary['n_samples']} agree with the labels: accuracy "
            f"{_with_interval(summary, 'accuracy')}, balanced {summary['balanced_accuracy']:.3f}{auc}."
        )
    if summary.get("wrong"):
        lines.append(f"Called wrong: {listing(summary['wrong'], 10)}.")
    if len(far := samples[result["far"].values]):
        lines.append(f"Far from every pattern, so treat with caution: {listing(far)}.")
    return lines


def _with_interval(summary: Summary, figure: str) -> str:
    interval = summary.get(f"{figure}_interval")
    return f"{summary[figure]:.3f}" + (f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else "")

"""The files and sentences that present a fit or a prediction."""

from typing import Any

import pandas as pd
import xarray as xr

from kgica_dask.errors import listing
from kgica_dask.storage.variables import to_table

Files = dict[str, pd.DataFrame | dict[str, Any]]

LEVEL = 0.05


def fit_files(result: xr.Dataset) -> Files:
    genes = to_table(result, "gene", model="gene_model")
    if "symbol" in result.coords:
        genes["symbol"] = result["symbol"].values
    for label, pattern in zip(result["label"].values, result["pattern"].values, strict=True):
        genes[f"pattern_{label}"] = pattern
    genes = genes.assign(noise=result["noise"].values, selection_frequency=result["selection_frequency"].values)
    genes["model_accuracy"] = result["model_accuracy"].values[genes["model"] - 1]
    held_out = to_table(result, "sample", label="sample_label", share_correct="sample_correct", margin="sample_margin")
    if "sample_patient" in result:
        held_out["patient"] = result["sample_patient"].values
    main, *others = result.attrs["models"]
    return {
        "panel.tsv": genes[genes["model"] == 1].drop(columns=["model", "model_accuracy"]),
        "model.json": main,
        "alternatives.tsv": genes[genes["model"] > 1],
        **{f"model_{number}.json": model for number, model in enumerate(others, 2)},
        "selection.tsv": to_table(result, gene="candidate", selection_frequency="candidate_frequency"),
        "held_out.tsv": held_out,
        "methods.tsv": to_table(result.rename(classifier="method"), "method", "accuracy", "balanced_accuracy", "auc"),
    }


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
    low, high = summary["accuracy_interval"]
    about = f"for {summary['positive']}" if summary["positive"] else "as means over classes"
    lines = [
        f"A panel of {summary['n_genes']} genes: {listing(summary['genes'], 10)}.",
        f"Held-out accuracy {summary['accuracy']:.3f} (95% interval {low:.2f} to {high:.2f}), "
        f"balanced {summary['balanced_accuracy']:.3f}, AUC {summary['auc']:.3f}.",
        f"Sensitivity {summary['sensitivity']:.2f} and specificity {summary['specificity']:.2f}, {about}.",
    ]
    if summary["permutations"]:
        verdict = "That is better than chance" if beats_chance(result) else "That is not clearly better than chance"
        verdict = verdict if _can_pass(summary["permutations"]) else "Too few shuffles to tell that from chance"
        lines.append(f"{verdict}: p = {summary['p_value']:.2g} from {summary['permutations']:,} shuffles.")
    sizes = result["confusion"].values.sum(1)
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
    peers = zip(result["classifier"].values[1:], result["accuracy"].values[1:], strict=True)
    if scores := ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in peers):
        lines.append(f"On the same folds: {scores}.")
    if paper := summary["paper_protocol"]:
        lines.append(
            f"The paper's protocol would report {paper['split_accuracy']:.3f} for its {len(paper['genes'])} genes. "
            "That figure is optimistic: its test samples also chose the panel."
        )
        if summary["protocol"] == "paper" and not paper["passed"]:
            lines.append(
                "No split passed both of the paper's checks, so this panel is the best one tried (see --splits)."
            )
    return "\n".join(lines)


def prediction_files(result: xr.Dataset) -> Files:
    table = to_table(result, "sample", label="sample_called", margin="margin", far="far")
    for label, distance in zip(result["label"].values, result["distance"].values.T, strict=True):
        table[f"distance_{label}"] = distance
    table["missing_genes"] = result["missing_genes"].values
    if "sample_label" in result:
        table["given_label"] = result["sample_label"].values
    return {"predictions.tsv": table}


def prediction_headline(result: xr.Dataset) -> str:
    summary = result.attrs["summary"]
    calls = ", ".join(f"{count:,} as '{label}'" for label, count in summary["counts"].items() if count)
    lines = [f"Called {calls}."] if calls else []
    if len(uncalled := result["sample"].values[result["sample_called"].values == ""]):
        lines.append(f"No call for {listing(uncalled)}: too few panel genes were measured.")
    if summary["accuracy"] is not None:
        lines.append(
            f"{summary['n_correct']} of {summary['n_samples']} agree with the labels: accuracy "
            f"{summary['accuracy']:.3f}, balanced {summary['balanced_accuracy']:.3f}."
        )
    if len(far := result["sample"].values[result["far"].values]):
        lines.append(f"Far from every pattern, so treat with caution: {listing(far)}.")
    return "\n".join([*lines, "For research use only."])

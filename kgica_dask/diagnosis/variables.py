"""The variables of the results of fitting and of predicting."""

import xarray as xr

from kgica_dask.storage.variables import Variables

_DECLARED = {
    "label": ("label", "The class"),
    "called": ("called", "The class that was called"),
    "sample": ("sample", "The sample's name"),
    "gene": ("gene", "A gene of a panel"),
    "symbol": ("gene", "Its symbol, where the file has a column of them"),
    "candidate": ("candidate", "A gene that some training set chose for the main model"),
    "model": ("model", "The panel's number; 1 is the main one"),
    "size": ("size", "Genes in the panel"),
    "classifier": ("classifier", "The classifier, ours first"),
    "pattern": ("label gene", "The class's level of the gene, after preprocessing"),
    "expression": ("gene sample", "Values after preprocessing"),
    "sample_label": ("sample", "The class that the labels give"),
    "confusion": ("label called", "Samples of a class by the class called; for a fit, held out, mean of repeats"),
    # A fit. Every figure is from held-out samples.
    "noise": ("gene", "The standard deviation that distances allow for, within classes and between laboratories"),
    "gene_model": ("gene", "The model that the gene is in; 1 is the main one"),
    "selection_frequency": ("gene", "Share of training sets that chose the gene for the same model"),
    "candidate_frequency": ("candidate", "Share of training sets that chose the gene for the main model"),
    "accuracy_by_size": ("size", "Accuracy had the panel's size been fixed"),
    "size_frequency": ("size", "Share of training sets that chose the size"),
    "allowed": ("allowed", "A gene that the final panel could use: the listed ones, then candidates in order of rank"),
    "allowed_is_listed": ("allowed", "Whether the user's list has the gene"),
    "sensitivity": ("label", "Share of the class's samples that were called so"),
    "specificity": ("label", "Share of the other samples that were not called so"),
    "sample_patient": ("sample", "A number shared by the samples that were held out together"),
    "sample_margin": ("sample", "Distance to the nearest wrong pattern less that to the right one; median"),
    "sample_correct": ("sample", "Share of repeats in which the sample was called right"),
    "accuracy": ("classifier", "Share of samples called right"),
    "balanced_accuracy": ("classifier", "Mean sensitivity over classes"),
    "auc": ("classifier", "Area under the ROC curve, mean of each class against the rest"),
    "model_accuracy": ("model", "Accuracy when the genes of the earlier models are barred"),
    "null_accuracy": ("permutation", "Balanced accuracy of one cross-validation on shuffled labels"),
    # A prediction.
    "sample_called": ("sample", "The class of the nearest pattern; empty if too few panel genes were measured"),
    "distance": ("sample label", "Root mean square distance to the pattern, in units of the genes' noise"),
    "margin": ("sample", "Distance to the second pattern less that to the nearest"),
    "far": ("sample", "Whether the sample is beyond the model's distance limit from every pattern"),
    "departure": ("gene sample", "The value less the nearest pattern's, before any recentring"),
    "missing_genes": ("sample", "Panel genes without a value"),
}
VARIABLES = Variables(_DECLARED, coordinates=("symbol",))
_SECOND = "validation_"


def as_second_cohort(calls: xr.Dataset) -> xr.Dataset:
    """A prediction's variables under names that a fit can hold beside its own."""
    return calls.rename({name: f"{_SECOND}{name}" for name in calls.variables}).drop_attrs(deep=False)


def second_cohort(result: xr.Dataset) -> xr.Dataset:
    """The prediction that a fit made for its second cohort."""
    names = {name: name.removeprefix(_SECOND) for name in map(str, result.variables) if name.startswith(_SECOND)}
    return result[list(names)].rename(names).assign_attrs(summary=result.attrs["summary"]["validation"])

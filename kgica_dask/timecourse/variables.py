"""The variables of a time-course result."""

from kgica_dask.storage.variables import Variables

_DECLARED = {
    "sample": ("sample", "The samples that were used, by group and time"),
    "group": ("group", "The group or series; empty without groups"),
    "statistic": (
        "gene",
        "(RSS0 - RSS1) / RSS1 on the gene's observed cells, with any weights; 0 if not tested",
    ),
    "p_value": ("gene", "Against the null pooled over genes; 1 if not tested"),
    "q_value": ("gene", "Storey's false discovery rate among tested genes, but at least p; 1 if not tested"),
    "q_bh": ("gene", "The stricter Benjamini-Hochberg q-value, which takes pi0 as 1"),
    "change": ("gene", "Widest range of a fitted curve (within), or widest gap between curves (between)"),
    "rank": ("gene", "1 is the most significant"),
    "tested": ("gene", "False for a constant gene, or one with too few values"),
    "model_df": ("gene", "Parameters that the full model has beyond the null model"),
    "residual_df": ("gene", "Residual degrees of freedom of the full model"),
    "expression": ("gene sample", "The values that were fitted"),
    "sample_time": ("sample", "Time"),
    "sample_group": ("sample", "Group; empty without groups"),
    "sample_individual": ("sample", "Individual; empty for independent sampling"),
    "sample_precision": (
        "sample",
        "The median sample's noise variance over its own; geometric mean over bands",
    ),
    "coefficient": ("gene term", "Of the full model; its product with curve_basis is what fitted_curves gives"),
    "curve_time": ("group point", "Times at which curves are drawn"),
    "curve_basis": ("group point term", "The full model's columns at curve_time; NaN outside the data"),
}
VARIABLES = Variables(_DECLARED)

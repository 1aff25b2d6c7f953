"""What an index stores. A `row` is one gene in one study."""

from kgica_dask.storage.variables import Variables

BY_ROW = {
    "features": ("row feature", "The leading axes of the study's affinity, in steps of `feature_step`."),
    "profile": ("row axis", "The centred profile at unit length on its principal axes, in steps of 1/127."),
    "level": ("row", "Mean log expression."),
    "variance": ("row", "Variance over the samples, after any adjustment."),
    "explained": ("row annotation", "Share of that variance in each annotation of the samples, in steps of 1/255."),
    "effect": ("row effect_figure", "The contrast's log fold change, and its p-value as a normal deviate."),
}

ENTRY = Variables(
    {
        **BY_ROW,
        "name": ("row", "The gene."),
        "id": ("row", "The matrix's own id for it."),
        "feature_step": ("feature", "The value of one step of `features`."),
    }
)

MERGED = Variables(
    {
        **BY_ROW,
        "gene": ("gene", "Every gene that varies in some study."),
        "study": ("study", "The study's name."),
        "row_gene": ("row", "The row's place in `gene`; -1 in a study that was left out."),
        "start": ("study", "The study's first row."),
        "stop": ("study", "One past its last row."),
        "feature_step": ("study feature", "The value of one step of `features`."),
        "reliability": ("study", "The study's weight before any list is seen, from its agreement with the others."),
        "gene_scale": ("gene", "Gives the gene's sum over studies the same spread, however many measure it."),
        "joint_features": ("gene joint_feature", "Their products are the joint affinity; in steps of `joint_step`."),
        "joint_step": ("joint_feature", "The value of one step of `joint_features`."),
        "joint_profile": ("gene joint_axis", "Principal scores of all the studies' profiles side by side."),
        "neighbours": ("gene neighbour", "The nearest other genes over all studies, nearest first."),
        "alias": ("alias", "An id that some study has for a gene."),
        "alias_gene": ("alias", "That gene's place in `gene`."),
    }
)

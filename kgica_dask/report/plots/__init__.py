"""Every plot of the reports: each takes a result and returns a matplotlib Figure, which `save_figure` saves."""

from kgica_dask.report.plots.diagnosis import (
    accuracy_by_size,
    cohort_departure,
    confusion_matrix,
    diagnostic_patterns,
    panel_heat_map,
    permutation_null,
    sample_margins,
    second_cohort_confusion,
    second_cohort_departure,
    second_cohort_margins,
    selection_frequency,
)
from kgica_dask.report.plots.enrich import mean_p_by_size, motif_logos, motif_scores, promoter_map, z_by_size
from kgica_dask.report.plots.evaluation import (
    auc_by_clusters,
    auc_by_method,
    chosen_clusters,
    component_stability,
    convergence,
    random_pools,
    roc_curves,
    roc_curves_on_test_list,
)
from kgica_dask.report.plots.modes import activity_by_annotation, mode_activities, mode_associations, top_members
from kgica_dask.report.plots.pathways import enriched_sets, shared_genes
from kgica_dask.report.plots.profiles import candidate_network, mode_profiles, sample_pca, top_gene_heat_map
from kgica_dask.report.plots.screen import auc_by_set_size, set_p_values, top_gene_sets
from kgica_dask.report.plots.studies import auc_by_study, support_by_study
from kgica_dask.report.plots.timecourse import change_against_evidence, gene_curves, gene_p_values, timecourse_heat_map
from kgica_dask.report.style import save_figure

__all__ = [
    "accuracy_by_size",
    "activity_by_annotation",
    "auc_by_clusters",
    "auc_by_method",
    "auc_by_set_size",
    "auc_by_study",
    "candidate_network",
    "change_against_evidence",
    "chosen_clusters",
    "cohort_departure",
    "component_stability",
    "confusion_matrix",
    "convergence",
    "diagnostic_patterns",
    "enriched_sets",
    "gene_curves",
    "gene_p_values",
    "mean_p_by_size",
    "mode_activities",
    "mode_associations",
    "mode_profiles",
    "motif_logos",
    "motif_scores",
    "panel_heat_map",
    "permutation_null",
    "promoter_map",
    "random_pools",
    "roc_curves",
    "roc_curves_on_test_list",
    "sample_margins",
    "sample_pca",
    "save_figure",
    "second_cohort_confusion",
    "second_cohort_departure",
    "second_cohort_margins",
    "selection_frequency",
    "set_p_values",
    "shared_genes",
    "support_by_study",
    "timecourse_heat_map",
    "top_gene_heat_map",
    "top_gene_sets",
    "top_members",
    "z_by_size",
]

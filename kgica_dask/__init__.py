"""Find biomarker genes from expression data and a list of known genes."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kgica_dask.analysis import open_result as open_result
    from kgica_dask.compendium.build import build_index as build_index
    from kgica_dask.compendium.index import open_index as open_index
    from kgica_dask.diagnosis.classifier import DiagnosticPatternClassifier as DiagnosticPatternClassifier
    from kgica_dask.diagnosis.fit import fit_diagnosis as fit_diagnosis
    from kgica_dask.diagnosis.predict import predict_diagnosis as predict_diagnosis
    from kgica_dask.errors import InputError as InputError
    from kgica_dask.execution.graph import Execution as Execution
    from kgica_dask.expression.importing import import_expression as import_expression
    from kgica_dask.expression.source import read_expression as read_expression
    from kgica_dask.modes.annotated import add_modes as add_modes
    from kgica_dask.modes.estimator import MultiscaleICA as MultiscaleICA
    from kgica_dask.modes.find import find_modes as find_modes
    from kgica_dask.motifs.enrich import enrich_gene_sets as enrich_gene_sets
    from kgica_dask.motifs.enrich import enrich_motifs as enrich_motifs
    from kgica_dask.motifs.scan import scan_motifs as scan_motifs
    from kgica_dask.ranking.rank import rank_genes as rank_genes
    from kgica_dask.ranking.screen import screen_gene_sets as screen_gene_sets
    from kgica_dask.report.page import write_report as write_report
    from kgica_dask.timecourse.analysis import analyse_timecourse as analyse_timecourse
    from kgica_dask.workflow.batch import read_status as read_status
    from kgica_dask.workflow.batch import run_batch as run_batch
    from kgica_dask.workflow.demo import run_demo as run_demo
    from kgica_dask.workflow.folder import run_analysis as run_analysis
    from kgica_dask.workflow.folder import save_result as save_result

__version__ = "2.0.0"

# Loaded on first use, so that `kgica --help` and each command import only what they need.
_PUBLIC = {
    "DiagnosticPatternClassifier": "diagnosis.classifier",
    "Execution": "execution.graph",
    "InputError": "errors",
    "MultiscaleICA": "modes.estimator",
    "add_modes": "modes.annotated",
    "analyse_timecourse": "timecourse.analysis",
    "build_index": "compendium.build",
    "enrich_gene_sets": "motifs.enrich",
    "enrich_motifs": "motifs.enrich",
    "find_modes": "modes.find",
    "fit_diagnosis": "diagnosis.fit",
    "import_expression": "expression.importing",
    "open_index": "compendium.index",
    "open_result": "analysis",
    "predict_diagnosis": "diagnosis.predict",
    "rank_genes": "ranking.rank",
    "read_expression": "expression.source",
    "read_status": "workflow.batch",
    "run_analysis": "workflow.folder",
    "run_batch": "workflow.batch",
    "run_demo": "workflow.demo",
    "save_result": "workflow.folder",
    "scan_motifs": "motifs.scan",
    "screen_gene_sets": "ranking.screen",
    "write_report": "report.page",
}
__all__ = list(_PUBLIC)


# Hidden from type checkers, which would otherwise pass any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Find biomarker genes from expression data and a list of known genes."""

from importlib import import_module
from typing import Any

__version__ = "1.0.0"

# Loaded on first use, so that `kgica --help` and each command import only what they need.
_PUBLIC = {
    "DiagnosticPatternClassifier": "diagnosis.classifier",
    "Execution": "execution.graph",
    "InputError": "errors",
    "analyse_timecourse": "timecourse.analysis",
    "enrich_motifs": "motifs.enrich",
    "fit_diagnosis": "diagnosis.fit",
    "import_expression": "reading.expression",
    "open_result": "storage.results",
    "predict_diagnosis": "diagnosis.predict",
    "rank_genes": "ranking.rank",
    "read_expression": "reading.expression",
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


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__

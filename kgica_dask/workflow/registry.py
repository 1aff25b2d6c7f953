"""The analyses that write an output folder."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from kgica_dask.errors import InputError
from kgica_dask.settings import Settings
from kgica_dask.storage.results import Analysis

MODULES = {
    "rank": "ranking.rank",
    "screen": "ranking.screen",
    "enrich": "motifs.enrich",
    "timecourse": "timecourse.analysis",
    "diagnose": "diagnosis.fit",
    "predict": "diagnosis.predict",
}


def find_analysis(name: str) -> Analysis:
    if name not in MODULES:
        raise InputError(f"There is no analysis '{name}'. Choose from: {', '.join(MODULES)}.")
    analysis: Analysis = import_module(f"kgica_dask.{MODULES[name]}").ANALYSIS
    return analysis


def find_function(name: str) -> tuple[Callable[..., Any], type[Settings]]:
    """The public function and its settings. A motif scan has both, but writes a store and no folder."""
    if name == "motifs":
        from kgica_dask.motifs.scan import scan_motifs
        from kgica_dask.motifs.settings import ScanSettings

        return scan_motifs, ScanSettings
    analysis = find_analysis(name)
    return analysis.compute, analysis.settings

"""The analyses that write an output folder."""

from importlib import import_module
from typing import Any

from kgica_dask.analysis import Analysis
from kgica_dask.errors import InputError
from kgica_dask.motifs.settings import ScanRequest
from kgica_dask.settings import Request

MODULES = {
    "rank": "ranking.rank",
    "screen": "ranking.screen",
    "enrich": "motifs.enrich",
    "modes": "modes.find",
    "timecourse": "timecourse.analysis",
    "diagnose": "diagnosis.fit",
    "predict": "diagnosis.predict",
}


def find_analysis(name: str) -> Analysis[Any]:
    if name not in MODULES:
        raise InputError(f"There is no analysis '{name}'. Choose from: {', '.join(MODULES)}.")
    analysis: Analysis[Any] = import_module(f"kgica_dask.{MODULES[name]}").ANALYSIS
    return analysis


def find_request(name: str) -> type[Request]:
    """A motif scan has a request too, but writes a store and no folder."""
    return ScanRequest if name == "motifs" else find_analysis(name).request

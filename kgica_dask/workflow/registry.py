"""The analyses by name."""

from importlib import import_module
from typing import Any

from kgica_dask.analysis import Analysis
from kgica_dask.compendium.settings import IndexRequest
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
"""Those that write an output folder."""
STORES: dict[str, type[Request]] = {"motifs": ScanRequest, "index": IndexRequest}
"""Those that write a store."""


def find_analysis(name: str) -> Analysis[Any]:
    if name not in MODULES:
        raise InputError(f"There is no analysis '{name}'. Choose from: {', '.join(MODULES)}.")
    analysis: Analysis[Any] = import_module(f"kgica_dask.{MODULES[name]}").ANALYSIS
    return analysis


def find_request(name: str) -> type[Request]:
    return STORES.get(name) or find_analysis(name).request

"""The analyses that write an output folder."""

from importlib import import_module

from kgica_dask.errors import InputError
from kgica_dask.io.results import Analysis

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

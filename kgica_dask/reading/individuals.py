"""Noticing that several samples come from one individual."""

import os
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from kgica_dask.reading.samples import read_sample_sheet
from kgica_dask.reading.text import is_workbook
from kgica_dask.storage.sources import split_part

_HEADING = re.compile(
    r"(patient|subject|donor|individual|participant|animal|mouse)[\W_]*(id|no|number|name|code)?\.?", re.IGNORECASE
)


def individual_columns(source: Any, samples: Iterable[str]) -> list[str]:
    """The columns of a sample sheet that are headed like 'patient' or 'donor_id', and name someone twice."""
    if isinstance(source, str | os.PathLike):
        path = split_part(source)[0]
        source = source if is_workbook(path) else path
    elif not isinstance(source, pd.DataFrame):
        return []
    sheet = read_sample_sheet(source, samples, partial=True)
    return [
        str(head)
        for head, names in sheet.items()
        if _HEADING.fullmatch(str(head)) and names.nunique() > 1 and names[names != ""].duplicated().any()
    ]

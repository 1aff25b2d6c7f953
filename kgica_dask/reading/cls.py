"""GenePattern's and GSEA's CLS files of class labels."""

import re

import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.text import read_text
from kgica_dask.wording import logger

log = logger(__name__)


def read_cls(path: str, name: str) -> pd.DataFrame:
    """A row for each sample, in the file's order."""
    lines = [line.replace('"', "").strip() for line in read_text(path).split("\n")]
    lines = [line for line in lines if line]
    if lines and lines[0].lower().startswith("#numeric"):
        return _profiles(lines[1:])
    if len(lines) < 2 or not re.fullmatch(r"\d+\s+\d+(\s+\d+)?", lines[0]):
        raise InputError(f"{name} is not a CLS file: it must start with the numbers of samples and classes.")
    classes = lines.pop(1).lstrip("#").split() if lines[1].startswith("#") else []
    labels = " ".join(lines[1:]).split()
    declared = int(lines[0].split()[0])
    if len(labels) != declared:
        raise InputError(f"{name} declares {declared} samples but has {len(labels)} labels.")
    if classes and not {*map(str.casefold, labels)} <= {*map(str.casefold, classes)}:
        meaning = _meaning(list(dict.fromkeys(labels)), classes, name)
        labels = [meaning[code] for code in labels]
    return pd.DataFrame({"label": labels}, dtype=object)


def _profiles(lines: list[str]) -> pd.DataFrame:
    """Each profile is a line `#name` and then its numbers."""
    profiles = [part.split("\n", 1) for part in "\n".join(lines).split("#")[1:] if "\n" in part]
    return pd.DataFrame({key.strip(): pd.Series(values.split(), dtype=object) for key, values in profiles})


def _meaning(codes: list[str], classes: list[str], name: str) -> dict[str, str]:
    """GSEA gives the names to the codes in order of first use, and GenePattern in order of number."""
    if len(codes) > len(classes) or (len(codes) < len(classes) and codes != [*map(str, range(len(codes)))]):
        raise InputError(f"{name} names {len(classes)} classes but uses {len(codes)}: {listing(codes)}.")
    if all(map(str.isdecimal, codes)) and codes != sorted(codes, key=int):
        code = next(code for code, due in zip(codes, sorted(codes, key=int), strict=True) if code != due)
        by_use, by_number = classes[codes.index(code)], classes[sorted(codes, key=int).index(code)]
        raise InputError(
            f"{name} is ambiguous: GSEA reads its label {code} as {by_use}, and GenePattern as {by_number}. "
            "Write the classes' names in place of the numbers."
        )
    meaning = dict(zip(codes, classes, strict=False))
    log.info("In %s, %s.", name, listing(f"{code} is {each}" for code, each in meaning.items()))
    return meaning

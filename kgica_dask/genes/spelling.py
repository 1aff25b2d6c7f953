"""The many spellings of one name."""

import re
from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

# pandas writes the Entrez id 7157 as 7157.0 if its column has a gap.
_VERSION = re.compile(
    r"^((?:ens[a-z]*\d{6}|[nx][mrp]_)\d+|\d+(?=\.0$))\.\d+(?:_par_y|_\d+)?$", re.MULTILINE | re.IGNORECASE
)
_PUNCTUATION = str.maketrans(dict.fromkeys("-_ /:()+'@,;|", "."))
_PREFIX_OF_R = re.compile(r"^x(?=[\d.])", re.MULTILINE)
_COPY = re.compile(r"(.+)([.-])\d\d?")
_MONTH = r"(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]?\.?"
_DATE = re.compile(
    rf"\n(\d\d?[-/. ]+{_MONTH}(?:[-/ ]\d{{2,4}})?|{_MONTH}[-/ ]\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?"
    r"|\d\d?(?:/\d\d?/|\.\d\d?\.20)\d{2,4}|\d[.,]\d+e\+\d\d|(?:3[6-9]|4[0-7])\d{3})(?=\n)",
    re.IGNORECASE,
)


def name_key(name: str) -> str:
    """A name without letter case, stray spaces, or an Ensembl or RefSeq version."""
    key = normalize("NFKC", name).strip().casefold().replace("\n", " ")
    return _VERSION.sub(r"\1", key) if "." in key else key


def name_keys(names: Sequence[str]) -> list[str]:
    """The key of each name. One pass over their joined text is several times faster than a pass for each."""
    text = normalize("NFKC", "\n".join(names)).casefold()
    keys = [key.strip() for key in text.split("\n")]
    if len(keys) != len(names):
        return [name_key(name) for name in names]
    return _VERSION.sub(r"\1", "\n".join(keys)).split("\n") if "." in text else keys


def loose_keys(names: Sequence[str]) -> list[str]:
    """Keys that also survive R's make.names, which turns HLA-A into HLA.A and 1007_s_at into X1007_s_at."""
    text = "\n".join(name_keys(names)).translate(_PUNCTUATION)
    return _PREFIX_OF_R.sub("", text).split("\n") if names else []


def split_genes(label: str) -> list[str]:
    """The genes of `A /// B`."""
    if "///" not in label:
        return [label]
    return [gene for part in label.split("///") if (gene := part.strip())]


def originals(names: Sequence[str]) -> dict[str, str]:
    """The one name behind each of several versions, and behind R's TP53.1 or scanpy's TP53-1 beside TP53."""
    text = "\n".join(names)
    if "." not in text and "-1" not in text:
        return {}
    distinct = set(names)
    versions = {found[0]: found[1] for found in _VERSION.finditer("\n".join(distinct))}
    counts = Counter(versions.values())
    found = {name: bare for name, bare in versions.items() if counts[bare] + (bare in distinct) > 1}
    copied = {name[:-1] for name in distinct if name.endswith((".1", "-1")) and name[:-2] in distinct}
    for name in distinct if copied else ():
        if (copy := _COPY.fullmatch(name)) and copy[1] + copy[2] in copied:
            found |= {name: copy[1], copy[1]: copy[1]}
    return found


def find_dates(names: Sequence[str]) -> set[str]:
    """Names that a spreadsheet made of SEPT2, MARCH1 or 2310009E13. A day's serial number counts among symbols."""
    found = set(_DATE.findall("\n".join(["", *names, ""])))
    serials = set(filter(str.isdecimal, found))
    if serials and 2 * sum(map(str.isdecimal, names)) >= len(names):
        return found - serials
    return found

"""Numbers and missing values, as people write them."""

import math
import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

from kgica_dask.errors import InputError

_SPELLINGS = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none", "missing", "nd", "n.d.")
MISSING = frozenset(
    {case(word) for word in _SPELLINGS for case in (str.lower, str.upper, str.title)}
    | {"NaN", "?", ".", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}"}
)

_MINUS = "\N{MINUS SIGN}\N{EN DASH}"
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
# Wide on purpose: a column of (0.5) or <0.1 must end in a message, and not be passed over as an annotation.
_NUMBER = re.compile(
    rf"[<>~(]? ?[-+{_MINUS}]?([.,]?\d+([.,]\d*)?|\d{{1,3}}([.,{_SPACES}]\d{{3}})+([.,]\d+)?|inf|infinity)"
    r"(e[-+]?\d{1,3})? ?[-%*)]?",
    re.IGNORECASE,
)
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+(\{mark}\d+)?") for mark, other in (".,", ",.")
}
_DECISIVE_VOTES = 1000
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Kind(IntEnum):
    MISSING = 0
    NUMBER = 1
    TEXT = 2


@lru_cache(2**15)
def kind_of(cell: str) -> Kind:
    return Kind.MISSING if cell in MISSING else Kind.NUMBER if _NUMBER.fullmatch(cell) else Kind.TEXT


def is_number_list(cell: str) -> bool:
    """Whether a cell holds several numbers, as MaxQuant's `5;2` does."""
    return kind_of(cell) == Kind.TEXT and bool(re.fullmatch(r"-?[\d.]+([;,|] ?-?[\d.]+)+", cell))


def to_number(cell: str, mark: str | None) -> float | None:
    """The cell's value, NaN if it is missing, or None if it is no number."""
    if cell in MISSING:
        return math.nan
    if cell[0] in _MINUS:
        cell = "-" + cell[1:]
    if mark != "," and "_" not in cell:
        try:
            return float(cell)
        except ValueError:
            pass
    # Spaces between thousands are clear whatever the mark.
    grouped_with = mark or ("" if "," in cell else ".")
    if grouped_with and _GROUPED[grouped_with].fullmatch(cell):
        return float(re.sub(rf"[^-\d{grouped_with}]", "", cell).replace(",", "."))
    return to_number(cell.replace(",", "."), None) if mark == "," and "." not in cell else None


def find_decimal_mark(cells: Iterable[str], delimiter: str, name: str) -> str | None:
    """The mark that most cells can only be read with; None if all are whole numbers."""
    votes = {".": 0, ",": 0}
    unclear, whole = set(), set()
    for cell in dict.fromkeys(cells):
        if abs(votes["."] - votes[","]) > _DECISIVE_VOTES:
            break
        if kind_of(cell) != Kind.NUMBER:
            continue
        mark = max(".,", key=cell.rfind)
        if mark not in cell:
            whole.add(cell)
        elif _EITHER.fullmatch(cell):
            unclear.add(cell)
        else:
            votes[mark if cell.count(mark) == 1 else ".,".replace(mark, "")] += 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not unclear:
        return None
    example = min(unclear, key=lambda cell: ("," not in cell, cell))
    # Were they thousands, some values would be smaller and have no mark.
    if "," in example or delimiter == ";":
        may_be_thousands = bool(whole) or (delimiter != ";" and len(unclear) < 20)
    else:
        may_be_thousands = len(whole) > max(2, len(unclear) / 10) and max(map(len, whole)) <= 3
    if may_be_thousands:
        raise InputError(
            f"In {name}, '{example}' may be a fraction or over a thousand. "
            "Say which is the decimal mark: --decimal point or --decimal comma."
        )
    return "," if "," in example else "."

"""Plain lines of delimited text to numbers, in one pass.

Arrow and pandas convert column by column, which takes the longer the more samples there are. `benchmarks.importing`
sets this beside Arrow.
"""

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.compiled import inlined, kernel

Bytes = NDArray[np.uint8]

IGNORED, TEXT = -1, -2
QUOTED_LINES = 50
"""The most lines that a quoted cell may span."""

_NEWLINE, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E, _HASH, _BANG = b'\n "+-0e#!'
_POWERS = np.array([float(f"1e{power}") for power in range(309)])


@kernel
def parse_lines(
    data: Bytes,
    delimiter: int,
    mark: int,
    slots: NDArray[np.int64],
    missing: NDArray[np.int64],
    values: NDArray[np.floating],
    texts: Bytes,
    plain: NDArray[np.bool_],
) -> int:
    """Fill a row of `values` for each line, and say whether the line was `plain`; others are left to the caller.

    `data` ends in a newline. `slots` gives each cell's column in `values`, or IGNORED or TEXT. `missing` holds the
    spellings of a missing value as big-endian integers. Each line adds its TEXT cells to `texts`, with a newline
    after each; the length used is returned. Numbers of up to 15 digits are rounded exactly, others within 2 ulp.
    """
    n_texts = needed = 0
    for column in range(len(slots)):
        n_texts += slots[column] == TEXT
        needed = needed if slots[column] == IGNORED else column + 1
    at = used = doubtful = 0
    for line in range(len(plain)):
        good, column, used_before = line >= doubtful and data[at] != _HASH and data[at] != _BANG, 0, used
        while True:
            slot = slots[column] if column < len(slots) else IGNORED
            while data[at] == _SPACE and delimiter != _SPACE:
                at += 1
            quoted = data[at] == _QUOTE
            start = at = at + quoted
            number, end = np.nan, start
            if slot >= 0:
                number, end = _number(data, start, mark)
                at = end
            if quoted:
                while data[at] != _NEWLINE and (data[at] != _QUOTE or data[at + 1] == _QUOTE):
                    good = good and (data[at] != _QUOTE or slot == IGNORED)
                    at += 1 + (data[at] == _QUOTE)
                doubtful = line + QUOTED_LINES if data[at] == _NEWLINE else doubtful
            stop = at
            while data[at] != delimiter and data[at] != _NEWLINE:
                at += 1
            good = good and (not quoted or at == stop + 1)
            stop = stop if quoted else at
            while stop > end and data[stop - 1] == _SPACE:
                stop -= 1
            if slot >= 0:
                good = good and (stop == end or _is_among(data, start, stop, missing))
                values[line, slot] = number
            elif slot == TEXT:
                for each in range(start, stop):
                    texts[used + each - start] = data[each]
                used += stop - start + 1
                texts[used - 1] = _NEWLINE
            elif column >= len(slots):
                good = good and stop == start
            at, column = at + 1, column + 1
            if data[at - 1] == _NEWLINE:
                break
        plain[line] = good and column >= needed
        if not plain[line]:
            used = used_before + n_texts
            texts[used_before:used] = _NEWLINE
    return used


@inlined
def _byte(data: Bytes, at: int) -> int:
    """An unsigned index needs no check for wrapping."""
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inlined
def _number(data: Bytes, start: int, mark: int) -> tuple[float, int]:
    """The number that starts here, and where it ends; or NaN and `start`."""
    at = start + (data[start] == _MINUS or data[start] == _PLUS)
    mantissa = power = digits = fraction = 0
    while True:
        digit = _byte(data, at) - _ZERO
        if 0 <= digit <= 9:
            if mantissa < 10**17:
                mantissa, power = mantissa * 10 + digit, power - fraction
            else:
                power += 1 - fraction
            digits += 1
        elif digit == mark - _ZERO and not fraction:
            fraction = 1
        else:
            break
        at += 1
    if data[at] | 32 == _E:
        sign = -1 if data[at + 1] == _MINUS else 1
        first = at = at + 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS)
        exponent = 0
        while _ZERO <= data[at] <= _ZERO + 9 and exponent < 1000:
            exponent, at = exponent * 10 + _byte(data, at) - _ZERO, at + 1
        power, digits = power + sign * exponent, digits * (at > first)
    if not digits or not -309 < power < 12:
        return np.nan, start
    size = mantissa / _POWERS[-power] if power < 0 else mantissa * _POWERS[power]
    return -size if data[start] == _MINUS else size, at


@inlined
def _is_among(data: Bytes, start: int, stop: int, words: NDArray[np.int64]) -> bool:
    packed, found = 0, False
    for at in range(start, stop):
        packed = packed << 8 | _byte(data, at)
    for word in words:
        found |= word == packed
    return found and stop - start < 8

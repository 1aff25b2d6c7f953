"""MATCH-style scores (Kel et al. 2003) of many matrices on both strands of many sequences.

Positions are sorted by the 5-mer that starts there, so a matrix visits only those where its core passes. The rest
of the window is then scored four bases to a table look-up.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.arrays import Doubles, Floats, Integers
from kgica_dask.numeric.compiled import kernel

CORE = 5
UNKNOWN = 4
"""The code of every letter but A, C, G and T. No site overlaps one, so it also separates sequences."""
_ROUNDING = 1e-9  # A score that equals its cut-off passes, whatever the order of its sum.
_CODES = bytes("ACGT".find(chr(byte).upper()) if chr(byte) in "ACGTacgt" else UNKNOWN for byte in range(256))


class Scanner(NamedTuple):
    """Look-up tables for patterns. Pattern 2m is matrix m, and 2m + 1 is its reverse complement."""

    width: Integers
    core_start: Integers
    word_bounds: Integers
    """Each pattern's range in `words` and `word_scores`: the 5-mers that pass its core cut-off."""
    words: Integers
    word_scores: Doubles
    table_bounds: Integers
    """Each pattern's range in `tables`: the matrix score of every 4-mer, for each four positions."""
    tables: Doubles
    cutoff: float


def encode(letters: bytes) -> NDArray[np.uint8]:
    """A, C, G and T in either case as 0 to 3."""
    return np.frombuffer(letters.translate(_CODES), np.uint8)


def build_scanner(frequencies: Sequence[Doubles], core_cutoff: float, matrix_cutoff: float) -> Scanner:
    """Each matrix is (position, base), with rows that sum to one."""
    widths, core_starts, words, word_scores, tables = [], [], [], [], []
    for matrix in frequencies:
        width, size = len(matrix), min(CORE, len(matrix))
        information = (matrix * np.log(np.where(matrix > 0, 4 * matrix, 1))).sum(axis=1)
        totals = np.convolve(information, np.ones(size), "valid")
        first = int(np.argmax(totals >= totals.max() - _ROUNDING))
        gains = information[:, None] * (matrix - matrix.min(axis=1, keepdims=True))
        for weights, start in ((gains, first), (gains[::-1, ::-1], width - size - first)):
            core = _word_scores(weights[start : start + size], CORE)[0]
            passing = np.flatnonzero(core >= core_cutoff - _ROUNDING)
            widths.append(width)
            core_starts.append(start)
            words.append(passing)
            word_scores.append(core[passing])
            tables.append(_word_scores(weights, 4))
    return Scanner(
        np.array(widths),
        np.array(core_starts),
        np.cumsum([0, *map(len, words)]),
        np.concatenate(words),
        np.concatenate(word_scores),
        np.cumsum([0, *map(len, tables)]),
        np.concatenate(tables),
        matrix_cutoff - _ROUNDING,
    )


def _word_scores(weights: Doubles, size: int) -> Doubles:
    """For each `size` positions, every word's share of the highest possible score."""
    padded = np.zeros((-(-len(weights) // size), size, 4))
    padded.reshape(-1, 4)[: len(weights)] = weights / weights.max(axis=1).sum()
    scores = padded[:, -1]
    for position in range(size - 2, -1, -1):
        scores = (padded[:, position, :, None] + scores[:, None, :]).reshape(len(padded), -1)
    return scores


def score_sequences(bases: NDArray[np.uint8], lengths: Integers, scanner: Scanner) -> Floats:
    """The sum of (core + matrix score) / 2 over sites, as (sequence, matrix). `bases` holds the sequences in a row."""
    return _run(bases, lengths, scanner, np.empty((0, 4)))[0].T


def find_sites(bases: NDArray[np.uint8], lengths: Integers, scanner: Scanner) -> Doubles:
    """A row for each site: sequence, pattern, first position (from 0) and score."""
    sites = np.empty((_run(bases, lengths, scanner, np.empty((0, 4)))[1], 4))
    _run(bases, lengths, scanner, sites)
    sequence = sites[:, 0].astype(np.intp)
    sites[:, 2] -= (np.cumsum(lengths + 1) - lengths)[sequence]
    return sites[np.lexsort((sites[:, 1], sites[:, 2], sequence))]


def _run(bases: NDArray[np.uint8], lengths: Integers, scanner: Scanner, sites: Doubles) -> tuple[Floats, int]:
    # Margins let the kernel read a whole window, wherever its core lies.
    margin = int(scanner.width.max()) + CORE
    separated = np.pad(np.insert(bases, np.cumsum(lengths) - lengths, UNKNOWN), margin, constant_values=UNKNOWN)
    owner = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths + 1)
    quads, clean = np.empty(len(separated), np.uint8), np.empty(len(separated), np.uint16)
    bounds, places = np.zeros(4**CORE + 2, np.int64), np.empty((len(bases), 2), np.uint32)
    _index(separated, owner, margin, quads, clean, bounds, places)
    scores = np.empty((len(scanner.width) // 2, len(lengths)), np.float32)
    found = _scan(quads, clean, bounds, places, *scanner, np.empty(len(lengths)), scores, sites)
    sites[:, 2] -= margin
    return scores, found


@kernel
def _index(bases: Any, owner: Any, margin: int, quads: Any, clean: Any, bounds: Any, places: Any) -> None:
    """Note each position's 4-mer and its run of known bases, and list (position, sequence) by 5-mer."""
    word, run = 0, 0
    for position in range(len(bases) - 1, -1, -1):
        base = bases[position]
        word = (word >> 2) | ((base & 3) << 8)
        run = 0 if base == UNKNOWN else min(run + 1, 65535)
        quads[position], clean[position] = word >> 2, run
        bounds[word + 2] += base != UNKNOWN
    for word in range(2, len(bounds)):
        bounds[word] += bounds[word - 1]
    for position in range(margin, len(bases) - margin):
        if bases[position] != UNKNOWN:
            slot = ((quads[position] << 2) | (bases[position + 4] & 3)) + 1
            places[bounds[slot], 0], places[bounds[slot], 1] = position, owner[position - margin]
            bounds[slot] += 1


@kernel
def _scan(
    quads: Any,
    clean: Any,
    bounds: Any,
    places: Any,
    width: Any,
    core_start: Any,
    word_bounds: Any,
    words: Any,
    word_scores: Any,
    table_bounds: Any,
    tables: Any,
    cutoff: float,
    totals: Any,
    scores: Any,
    sites: Any,
) -> int:
    found = 0
    for matrix in range(len(scores)):
        totals[:] = 0
        for pattern in range(2 * matrix, 2 * matrix + 2):
            table = tables[table_bounds[pattern] : table_bounds[pattern + 1]]
            shift, needed = core_start[pattern], width[pattern]
            for entry in range(word_bounds[pattern], word_bounds[pattern + 1]):
                core = word_scores[entry]
                candidates = places[bounds[words[entry]] : bounds[words[entry] + 1]]
                for index in range(len(candidates)):
                    start = candidates[index, 0] - shift
                    score = 0.0
                    for part in range(len(table)):
                        score += table[part, quads[np.uint64(start + 4 * part)]]
                    # Without a branch, since the processor cannot guess which windows pass.
                    passes = (score >= cutoff) & (clean[np.uint64(start)] >= needed)
                    totals[candidates[index, 1]] += passes * (core + score)
                    if found < len(sites):
                        sites[found, 0], sites[found, 1] = candidates[index, 1], pattern
                        sites[found, 2], sites[found, 3] = start, (core + score) / 2
                    found += passes
        for sequence in range(len(totals)):
            scores[matrix, sequence] = totals[sequence] / 2
    return found

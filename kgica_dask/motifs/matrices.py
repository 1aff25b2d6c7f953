"""Position frequency matrices: JASPAR, MEME and TRANSFAC files, and JASPAR's collections.

Biopython reads each record. It passes over a record that is cut short, so records are handed over one at a time,
and checked against their lines.
"""

import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kgica_dask.errors import InputError, import_extra, listing
from kgica_dask.reading.text import read_text
from kgica_dask.storage.locations import Location, name_of

MatrixSource = Location | Mapping[str, ArrayLike] | Iterable[Any]
"""A file, a collection such as `JASPAR2024:fungi`, counts as (position, base) by name, or Biopython motifs."""

_COLLECTION = re.compile(r"(JASPAR\d{4}):(\w+)", re.IGNORECASE)
_MEME_HEAD = "MEME version 4\nALPHABET= ACGT\nBackground letter frequencies\nA 0.25 C 0.25 G 0.25 T 0.25\n\nMOTIF x\n"
_FORMATS = "JASPAR, MEME or TRANSFAC format"


@dataclass(frozen=True)
class Matrix:
    id: str
    name: str
    frequencies: NDArray[np.float64]
    """(position, base), with bases in the order A, C, G, T and rows that sum to one."""


def read_matrices(source: MatrixSource) -> list[Matrix]:
    """The matrices in the order of their ids."""
    place = name_of(source, "The set of matrices")
    if isinstance(source, Mapping):
        matrices = [_checked(str(name), str(name), counts, place) for name, counts in source.items()]
    elif isinstance(source, str | os.PathLike) and not _COLLECTION.fullmatch(place):
        matrices = list(_read_file(source))
    else:
        records: Any = _fetch(source) if isinstance(source, str) else source
        matrices = [
            _checked(getattr(each, "matrix_id", None) or each.name, each.name, _counts(each), place) for each in records
        ]
    if not matrices:
        raise InputError(f"{place} holds no matrix in {_FORMATS}.")
    if repeated := [name for name, count in Counter(each.id for each in matrices).items() if count > 1]:
        raise InputError(f"{place} has more than one matrix with the id {listing(repeated)}. Give each its own id.")
    return sorted(matrices, key=lambda matrix: matrix.id)


def _fetch(collection: str) -> Any:
    release, group = collection.upper().split(":")
    pyjaspar = import_extra("pyjaspar", "jaspar")
    if release not in pyjaspar.jaspar_releases:
        raise InputError(f"There is no release {release}. Choose from: {listing(pyjaspar.jaspar_releases, 20)}.")
    database = pyjaspar.jaspardb(release=release)
    records = database.fetch_motifs(collection="CORE", tax_group=[group.lower()])
    database.conn.close()
    if not records:
        raise InputError(f"{release} has no group '{group.lower()}'. Try vertebrates, plants, insects or fungi.")
    return records


def _read_file(source: Location) -> Iterator[Matrix]:
    text = read_text(source)
    if re.search(r"^\s*MOTIF\s", text, re.MULTILINE):
        parse, opening = _meme, r"^[ \t]*MOTIF\s"
    elif re.search(r"^\s*P[O0]\s", text, re.MULTILINE):
        parse, opening = _transfac, r"\A|(?<=^//)"
    else:
        parse, opening = _jaspar, r"^[ \t]*>" if ">" in text else r"\A"
    starts = [found.start() for found in re.finditer(opening, text, re.MULTILINE)]
    line = 1
    for before, start, stop in zip([0, *starts], starts, [*starts[1:], len(text)], strict=False):
        line += text.count("\n", before, start)
        record = text[start:stop]
        blank = record[: len(record) - len(record.lstrip())].count("\n")
        place = f"{source}, line {line + blank}"
        lines = [each for each in map(str.strip, record.split("\n")) if each and not each.startswith("#")]
        try:
            parsed = parse(lines) if lines else None
        except Exception as error:  # Biopython raises a bare Exception for rows of unequal length.
            raise InputError(f"{place}: the matrix that starts here is not in {_FORMATS}: {error}.") from None
        if parsed:
            matrix_id = parsed[0] or parsed[1] or PurePath(source).stem
            yield _checked(matrix_id, parsed[1] or matrix_id, _counts(parsed[2]), place)


def _parse(text: str, dialect: str, **options: Any) -> Any:
    from Bio import motifs

    (motif,) = motifs.parse(io.StringIO(text), dialect, **options)
    return motif


def _jaspar(lines: list[str]) -> tuple[str, str, Any] | None:
    title = lines.pop(0)[1:].split() if lines[0].startswith(">") else []
    if len(lines) != 4:
        raise ValueError(f"it needs a row each for A, C, G and T, and has {len(lines)} rows")
    rows = [re.sub(r"^([ACGT])[\s:|]+([^\[]*)$", r"\1 [\2]", line.upper()) for line in lines]
    matrix_id, name, *_ = *title, "", ""
    return matrix_id, name, _parse("\n".join([">x", *rows]), "jaspar")


def _meme(lines: list[str]) -> tuple[str, str, Any] | None:
    _, matrix_id, name, *_ = *lines[0].split(), ""
    at = next((at for at, line in enumerate(lines) if line.startswith("letter-probability matrix")), None)
    if at is None:
        raise ValueError("it has no line 'letter-probability matrix'")
    # Biopython rounds probabilities to counts out of nsites, which would blur them.
    rows = lines[at + 1 :]
    motif = _parse(
        "\n".join([_MEME_HEAD + "letter-probability matrix: nsites= 1000000000", *_numeric(rows)]), "minimal"
    )
    stated = re.search(r"\bw=\s*(\d+)", lines[at])
    _check_width(motif, len(_numeric(rows)))
    _check_width(motif, int(stated[1]) if stated else motif.length)
    return matrix_id, "" if name == "width" else name, motif


def _transfac(lines: list[str]) -> tuple[str, str, Any] | None:
    rows = [line for line in lines if line[0].isdigit()]
    heads = [line for line in lines if re.match(r"P[O0]\s", line)]
    if not heads and not rows:
        return None
    if len(heads) != 1:
        raise ValueError("it needs one P0 line, and // at its end")
    labels = [line for line in lines if re.match(r"(AC|ID|NA|DE)\s+\S", line)]
    motif = _parse("\n".join([*labels, *heads, *rows, "XX", "//"]), "transfac", strict=False)
    _check_width(motif, len(rows))
    matrix_id = motif.get("AC") or motif.get("ID") or motif.get("NA") or motif.get("DE", "").partition(" ")[0]
    return matrix_id, motif.get("NA") or motif.get("ID", ""), motif


def _numeric(lines: list[str]) -> list[str]:
    """The rows of numbers at the start."""
    return lines[: next((at for at, line in enumerate(lines) if not re.match(r"-?[\d.]", line)), len(lines))]


def _check_width(motif: Any, width: int) -> None:
    if motif.length != width:
        raise ValueError(f"it should have {width} rows of four numbers, and {motif.length} could be read")


def _counts(motif: Any) -> NDArray[np.float64]:
    return np.array([motif.counts[base] for base in "ACGT"], np.float64).T


def _checked(matrix_id: str, name: str, values: ArrayLike, place: str) -> Matrix:
    counts = np.asarray(values, np.float64)
    if counts.ndim != 2 or counts.shape[1] != 4 or not len(counts):
        raise InputError(f"{place}: {matrix_id} needs at least one position, each with counts of A, C, G and T.")
    faulty = ~(np.isfinite(counts) & (counts >= 0)).all(axis=1) | (counts.sum(axis=1) == 0)
    if faulty.any():
        raise InputError(
            f"{place}: position {faulty.argmax() + 1} of {matrix_id} is empty, negative or not a number. "
            "Give counts or frequencies, not log-odds."
        )
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    if np.ptp(frequencies, axis=1).max() < 1e-4:
        raise InputError(f"{place}: {matrix_id} prefers no base at any position, so it would match everywhere.")
    return Matrix(matrix_id, name, frequencies)

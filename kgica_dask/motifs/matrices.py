"""Position frequency matrices, from files, from Python and from JASPAR's collections."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kgica_dask.errors import InputError, import_extra, listing
from kgica_dask.reading.motif_files import FORMATS, counts_of, read_motif_file
from kgica_dask.storage.locations import Location, name_of

MatrixSource = Location | Mapping[str, ArrayLike] | Iterable[Any]
"""A file, a collection such as `JASPAR2024:fungi`, counts as (position, base) by name, or Biopython motifs."""

_COLLECTION = re.compile(r"(JASPAR\d{4}):(\w+)", re.IGNORECASE)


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
        matrices = _read_file(source)
    else:
        records: Any = _fetch(source) if isinstance(source, str) else source
        matrices = []
        for motif in records:
            matrix_id = getattr(motif, "matrix_id", None) or motif.name
            matrices.append(_checked(matrix_id, motif.name, counts_of(motif), place))
    if not matrices:
        raise InputError(f"{place} holds no matrix in {FORMATS}.")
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


def _read_file(source: Location) -> list[Matrix]:
    """CIS-BP repeats a motif for each factor that binds it. That is one matrix with several names."""
    copies = defaultdict(list)
    for record in read_motif_file(source):
        copies[record.id, record.counts.tobytes()].append(record)
    matrices = []
    for records in copies.values():
        names = sorted({record.name for record in records})
        for record in records[:1] if len(names) > 1 else records:
            matrices.append(_checked(record.id, "/".join(names), record.counts, record.place))
    return matrices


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

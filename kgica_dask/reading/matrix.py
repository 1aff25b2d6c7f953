"""Putting blocks of rows together into a labelled matrix."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.blocks import Block
from kgica_dask.reading.layout import Layout
from kgica_dask.reading.limits import check_size
from kgica_dask.reading.text import NOT_TEXT

_FOOTNOTE = re.compile(r"^$|^[#*]|: |\w \w+ \w")
_SUMMARY = re.compile(r"(grand |column )?(totals?|sum|mean|average|median)( counts?| reads)?:?", re.IGNORECASE)


def label(
    values: Any,
    genes: Sequence[str],
    samples: Sequence[str],
    annotations: Mapping[str, Sequence[str]],
    symbols: Sequence[str] | None = None,
    notes: Sequence[str] = (),
) -> xr.DataArray:
    """The one shape of a matrix. Samples that share a name are numbered as R numbers them."""
    notes = list(notes)
    if repeated := [name for name, count in Counter(samples).items() if count > 1]:
        notes.append(f"Samples share a name, so later ones got .1, .2 and so on: {listing(repeated)}.")
        samples = _numbered(samples)
    coords: dict[str, tuple[str, Sequence[str]]] = {"gene": ("gene", genes), "sample": ("sample", samples)}
    if symbols is not None:
        coords["symbol"] = ("gene", symbols)
    for key, cells in annotations.items():
        name = re.sub(r"[/\\]", "_", key).lstrip("_.")
        coords[f"{name}_" if name in ("", "gene", "sample", "symbol", "expression") else name] = ("sample", cells)
    texts = {name: (dim, np.array(cells, dtype=object)) for name, (dim, cells) in coords.items()}
    return xr.DataArray(values, texts, ("gene", "sample"), "expression", {"notes": notes})


def _numbered(names: Sequence[str]) -> list[str]:
    taken = set(names)
    result: dict[str, None] = {}
    for name in names:
        new, number = name, 0
        while new in result or (number and new in taken):
            number += 1
            new = f"{name}.{number}"
        result[new] = None
    return list(result)


def tile_shape(n_samples: int) -> tuple[int, int]:
    """Chunks of about 4 MB that serve reading by gene and by sample alike."""
    columns = min(n_samples, 256)
    return 2**20 // columns, columns


def assemble(
    layout: Layout, blocks: Iterable[Block], dtype: Any, *, transpose: bool, spill: IO[bytes] | None = None
) -> xr.DataArray:
    """Join blocks in memory, or lazily through the file `spill`. Empty columns, footnotes and totals are left out."""
    texts: dict[str, list[str]] = {key: [] for key in layout.texts}
    skipped: list[str] = []
    parts, nameless = [], 0
    used = np.zeros(len(layout.samples), bool)
    for block in blocks:
        ids, missing = block.texts["id"], np.isnan(block.values)
        keep = np.ones(len(ids), bool)
        for at in np.flatnonzero(missing.all(axis=1)):
            keep[at] = not _FOOTNOTE.search(ids[at])
        totals = [at for at in np.flatnonzero(keep)[-5:].tolist() if _SUMMARY.fullmatch(ids[at])]
        blank = np.flatnonzero((ids == "") & keep).tolist()
        skipped, nameless = skipped + [ids[at] for at in totals], nameless + len(blank)
        keep[totals + blank] = False
        rows = slice(None) if keep.all() else keep
        used |= ~missing[rows].all(axis=0)
        for key, cells in block.texts.items():
            texts[key] += cells[rows].tolist()
        check_size(len(texts["id"]), len(used), layout.name, in_memory=spill is None)
        if spill:
            spill.write(np.ascontiguousarray(block.values[rows]).data)
        else:
            parts.append(block.values[rows])
    names, heads = texts.pop("id"), [layout.heads[at] for at in layout.samples]
    if not used.any():
        raise InputError(f"{layout.name} is empty: it has no row with both an id and a value.")
    if "\N{REPLACEMENT CHARACTER}" in "".join(names + heads):
        raise InputError(f"{layout.name} {NOT_TEXT}")
    notes = list(layout.notes)
    if skipped:
        notes.append(f"Left out summary rows: {listing(skipped)}.")
    if nameless:
        notes.append(f"Left out {nameless:,} rows that have no id.")
    if layout.n_genes not in (None, len(names)):
        notes.append(f"The file declares {layout.n_genes:,} genes but has {len(names):,}. It may be cut short.")
    values = _read_back(spill, (len(names), len(heads)), dtype, transpose) if spill else np.concatenate(parts)
    if transpose:
        return label(values.T, heads, names, texts, notes=notes)
    if not used.all():
        notes.append(f"Left out columns that have no values: {listing(np.array(heads)[~used])}.")
    matrix = label(values, names, heads, layout.annotations, texts.get("symbol"), notes)
    return matrix if used.all() else matrix.isel(sample=used)


def _read_back(spill: IO[bytes], shape: tuple[int, int], dtype: Any, transpose: bool) -> Any:
    import dask.array as da

    spill.flush()
    chunks = tile_shape(shape[0])[::-1] if transpose else tile_shape(shape[1])
    return da.from_array(_Spilled(spill, shape, np.dtype(dtype)), chunks, name=False, meta=np.empty((0, 0), dtype))


@dataclass(frozen=True)
class _Spilled:
    """An array in a file, mapped for each read alone so that its pages don't pile up in this process."""

    file: IO[bytes]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    ndim = 2

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return np.array(np.memmap(self.file.name, self.dtype, "r", shape=self.shape)[key])

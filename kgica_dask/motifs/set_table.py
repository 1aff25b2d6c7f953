"""Gene sets as one long table, so that a name is cleaned and matched once however many sets hold it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgica_dask.errors import InputError
from kgica_dask.genes.lists import GeneSetSource, read_gene_sets
from kgica_dask.numeric.arrays import Integers
from kgica_dask.reading.set_files import NO_NAME, is_word
from kgica_dask.reading.text import as_text, read_text
from kgica_dask.storage.locations import Location
from kgica_dask.storage.sources import split_part, suffix

_LISTS = pa.list_(pa.string())


@dataclass(frozen=True)
class SetTable:
    titles: NDArray[Any]
    """The sets' names, sorted."""
    names: list[str]
    """The distinct names of genes."""
    sets: Integers
    genes: Integers
    """For each member, its places in `titles` and in `names`."""

    @classmethod
    def read(cls, source: GeneSetSource | SetTable) -> SetTable:
        """Plain input goes straight to Arrow, which makes no object for each member: that would take most of a run."""
        if isinstance(source, SetTable):
            return source
        columns = _from_mapping(source) if isinstance(source, Mapping) else _from_plain_gmt(source)
        if columns is None:
            sets = read_gene_sets(source)
            columns = list(sets), pa.array(sets.values(), _LISTS)
        titles, lists = columns
        members = lists.flatten().dictionary_encode(null_encoding="encode")
        names = pc.utf8_trim_whitespace(members.dictionary).fill_null("")
        is_name = pc.invert(pc.is_in(names, pa.array(NO_NAME)))
        if not pc.any(is_name).as_py():
            raise InputError(
                "There are no gene sets. A GMT line holds a name, a description and the genes, between tabs."
            )

        order = pc.sort_indices(pa.array(titles)).to_numpy()
        owners = np.repeat(np.argsort(order), pc.list_value_length(lists).fill_null(0).to_numpy())
        codes, named = members.indices.to_numpy().astype(np.intp), is_name.to_numpy(zero_copy_only=False)
        if not named.all():
            owners, codes = owners[named[codes]], (named.cumsum() - 1)[codes[named[codes]]]
        distinct = names.filter(is_name).to_numpy(zero_copy_only=False).tolist()
        return cls(np.array(titles, object)[order], distinct, owners, codes)

    def __dask_tokenize__(self) -> str:
        """For provenance. Dask would go through the members one by one."""
        content = hashlib.sha256(msgspec.json.encode([self.titles.tolist(), self.names]))
        content.update(self.sets.astype(np.int32).data)
        content.update(self.genes.astype(np.int32).data)
        return content.hexdigest()


def _from_mapping(sets: Mapping[str, Any]) -> tuple[list[str], pa.ListArray]:
    lists = [genes if isinstance(genes, list) else list(genes) for genes in sets.values()]
    try:
        return [*map(str, sets)], pa.array(lists, _LISTS)
    except pa.ArrowException:
        # Entrez ids may be numbers, and a column's gaps NaN.
        return [*map(str, sets)], pa.array([[*map(as_text, genes)] for genes in lists], _LISTS)


def _from_plain_gmt(source: Location) -> tuple[list[str], pa.ListArray] | None:
    """None for a file that needs any judgement: quotes, weights, comments, or a second cell that may be a gene."""
    path, part = split_part(source)
    if part is not None or suffix(path) != ".gmt":
        return None
    text = read_text(path)
    lines = [line.split("\t", 2) for line in text.split("\n") if line]
    if '"' in text or {len(cells) for cells in lines} != {3}:
        return None
    titles, descriptions, genes = zip(*lines, strict=True)
    titles = tuple(title.strip() for title in titles)
    has_descriptions = all(each in ("", "na") or not is_word(each.strip()) for each in set(descriptions))
    has_titles = len(set(titles)) == len(titles) and all(title[:1] not in ("", "#", "`") for title in titles)
    if not has_descriptions or not has_titles or any("," in each or not each.strip() for each in genes):
        return None
    return list(titles), pc.split_pattern(pa.array(genes), "\t")

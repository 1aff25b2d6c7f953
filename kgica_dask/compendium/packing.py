"""The entries of many studies, end to end in one set of arrays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.compendium.kernels.scoring import FEATURES, Places
from kgica_dask.genes.spelling import name_keys
from kgica_dask.numeric.arrays import Arrays, Integers


class Genes(NamedTuple):
    names: list[str]
    """Sorted."""
    of_row: Places
    """Each row's place among the names; -1 outside the studies that were asked for."""
    aliases: dict[str, int]


class Pack:
    """The arrays are made at full size and filled as entries arrive, in any order, so that none is held twice."""

    def __init__(self, about: Mapping[str, Mapping[str, Any]]) -> None:
        """`about` has each entry's attributes, by the study's name."""
        self.names = sorted(about)
        self.about = [about[name] for name in self.names]
        sizes = pd.DataFrame([each["sizes"] for each in self.about]).fillna(0).astype(int)
        self.bounds = np.r_[0, np.cumsum(sizes["row"])]
        n_rows = int(self.bounds[-1])
        self.rows: Arrays = {
            "features": np.zeros((n_rows, FEATURES), np.int8),
            "profile": np.zeros((n_rows, sizes["axis"].max()), np.int8),
            "level": np.zeros(n_rows, np.float32),
            "variance": np.zeros(n_rows, np.float32),
        }
        if "annotation" in sizes:
            self.rows["explained"] = np.zeros((n_rows, sizes["annotation"].max()), np.uint8)
        if "effect_figure" in sizes:
            self.rows["effect"] = np.full((n_rows, 2), np.nan, np.float32)
        self.feature_step = np.zeros((len(self.names), FEATURES), np.float32)
        self._codes: dict[str, int] = defaultdict(count().__next__)
        self._name_codes, self._id_codes = np.zeros((2, n_rows), np.int32)

    def span(self, study: int) -> slice:
        return slice(self.bounds[study], self.bounds[study + 1])

    def add(self, name: str, entry: xr.Dataset) -> None:
        study = self.names.index(name)
        span = self.span(study)
        for variable in self.rows.keys() & entry.keys():
            values = entry[variable].values
            self.rows[variable][span][tuple(map(slice, values.shape))] = values
        self.feature_step[study] = entry["feature_step"].values
        self._name_codes[span] = [self._codes[each] for each in entry["name"].values.tolist()]
        self._id_codes[span] = [self._codes[each] for each in entry["id"].values.tolist()]

    def genes(self, studies: Sequence[int]) -> Genes:
        """Names that differ in case or version are one gene, unless a study has both, as the fly has Dl and dl."""
        spellings = np.array(list(self._codes), object)
        key_of = pd.factorize(np.array(name_keys(spellings.tolist()), object))[0]
        uses, is_split = np.zeros(len(spellings), int), np.zeros(len(spellings), bool)
        for study in studies:
            codes = self._name_codes[self.span(study)]
            uses[codes] += 1
            is_split[np.bincount(key_of[codes], minlength=len(spellings)) > 1] = True
        used = pd.DataFrame({"spelling": spellings, "key": key_of, "uses": uses})[uses > 0]
        usual = used.sort_values(["uses", "spelling"], ascending=[False, True]).groupby("key")["spelling"].first()
        chosen = np.where(is_split[used["key"]], used["spelling"], usual[used["key"]])
        places, names = pd.factorize(chosen, sort=True)
        gene_of_code = np.full(len(spellings), -1, np.int32)
        gene_of_code[used.index] = places
        of_row = np.full(len(self._name_codes), -1, np.int32)
        for study in studies:
            of_row[self.span(study)] = gene_of_code[self._name_codes[self.span(study)]]
        return Genes(list(names), of_row, self._aliases(spellings, of_row, is_name=gene_of_code >= 0))

    def _aliases(self, spellings: Any, of_row: Places, is_name: Any) -> dict[str, int]:
        """The ids that are no gene's name, and that mean the same gene in every study."""
        rows = np.flatnonzero((of_row >= 0) & ~is_name[self._id_codes])
        pairs = pd.DataFrame({"code": self._id_codes[rows], "gene": of_row[rows]}).drop_duplicates()
        pairs = pairs.drop_duplicates("code", keep=False)
        return dict(sorted(zip(spellings[pairs["code"]], pairs["gene"].tolist(), strict=True)))


def find_places(gene_of_row: Places, starts: Integers, stops: Integers, n_genes: int) -> Places:
    """As (study, gene): the gene's row, or -1."""
    places = np.full((len(starts), n_genes), -1, np.int32)
    for own, start, stop in zip(places, starts, stops, strict=True):
        own[gene_of_row[start:stop]] = np.arange(start, stop)
    return places

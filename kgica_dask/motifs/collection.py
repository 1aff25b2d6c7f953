"""A collection of gene sets, made ready to test any number of lists against one background."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.motifs.kernels.overlap import arrange, overlaps
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.strata import trait_strata
from kgica_dask.motifs.tables import LEVEL
from kgica_dask.numeric.arrays import Integers, Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.storage.variables import Variables

NO_SETS = "There are no gene sets. A GMT line holds a name, a description and the genes, between tabs."
SIDES = (1, -1)
ALIKE = 0.5
"""A set says the same as a better one if that holds this share of its shared genes."""

HITS = Variables(
    {
        "hit_mode": ("hit", "A mode that a gene set is enriched in; by mode, the most significant first."),
        "hit_gene_set": ("hit", "That set."),
        "hit_side": ("hit", "1 if among the members that rise with the mode, and -1 if among those that fall."),
        "hit_p_value": ("hit", "The chance that as many matched genes share as many with the set."),
        "hit_q_value": ("hit", "Benjamini-Hochberg over the sets and both sides of the mode."),
        "hit_n_shared": ("hit", "Members in the set."),
        "hit_expected": ("hit", "The mean of that number for matched random genes."),
        "hit_group": ("hit", "The best set that says the same."),
        "hit_genes": ("hit", "The shared genes, the strongest first."),
    }
)


class Collection:
    def __init__(
        self,
        sets: Mapping[str, Sequence[str]],
        measured: MeasuredGenes,
        background: Integers,
        traits: Mapping[str, Reals],
        min_size: int,
    ) -> None:
        """`background` are the measured genes to use. The null is matched on the `traits` of all measured genes."""
        self.genes = measured.names[background]
        names = np.array(sorted(sets), object)
        owners, members = _pairs([sets[name] for name in names], measured, background)
        sizes = np.bincount(owners, minlength=len(names))
        usable = (sizes >= min_size) & (sizes < len(background))
        reason = f"fewer than {min_size} genes of the background (see --min-size), or all of them"
        if not usable.any():
            raise InputError(f"Every gene set has {reason}. The largest has {sizes.max()}.")
        self.names, self.sizes = names[usable], sizes[usable]
        self.notes = [f"Gene sets: {len(np.unique(members)):,} of {len(background):,} background genes are in one."]
        if not usable.all():
            self.notes.append(f"Left out {np.sum(~usable):,} of {len(names):,} sets, with {reason}.")
        traits = {name: trait[background] for name, trait in traits.items()}
        strata = trait_strata(traits) if traits else np.zeros_like(background)
        kept = usable[owners]
        self._sets = arrange((usable.cumsum() - 1)[owners[kept]], members[kept], strata)

    def test(self, listed: Integers) -> pd.DataFrame:
        """A row for each set, in the order of `names`. `listed` are places in the background."""
        is_listed = np.zeros(len(self.genes), bool)
        is_listed[listed] = True
        return pd.DataFrame(overlaps(self._sets, is_listed)._asdict())

    def explain(self, listed: Integers, tests: pd.DataFrame) -> pd.DataFrame:
        """Some rows of `test`, given `q_value`: the best first, with their shared `genes` and their `group`."""
        tests = tests.iloc[np.lexsort((-tests["z"], tests["p_value"]))]
        chosen = self._shared(listed, tests.index.to_numpy())
        names = self.genes[listed].tolist()
        significant = int(np.sum(tests["q_value"] < LEVEL))
        groups = self.names[tests.index[_leaders(chosen[:significant], len(listed))]]
        return tests.assign(
            gene_set=self.names[tests.index],
            genes=[", ".join([names[place] for place in places]) for places in chosen],
            group=[*groups, *[""] * (len(tests) - significant)],
        )

    def match_modes(self, members: Reals) -> xr.Dataset:
        """The sets that are enriched in each mode. `members` is (mode, background): a member's loading, or else 0."""
        found = []
        for mode, loadings in enumerate(members, 1):
            lists = [strongest(side * loadings) for side in SIDES]
            tests = [self.test(listed) for listed in lists]
            q_values = benjamini_hochberg(np.concatenate([each["p_value"] for each in tests])).reshape(len(SIDES), -1)
            for side, listed, test, q in zip(SIDES, lists, tests, q_values, strict=True):
                hits = test.assign(q_value=q)[q < LEVEL]
                found.append(self.explain(listed, hits).assign(mode=mode, side=side))
        table = (
            pd.concat(found).rename(columns={"observed": "n_shared"}).sort_values(["mode", "p_value"], kind="stable")
        )
        columns = {name: table[name.removeprefix("hit_")] for name in HITS.declared}
        texts = ("hit_gene_set", "hit_group", "hit_genes")
        return HITS.dataset(
            **{name: each.to_numpy(object if name in texts else None) for name, each in columns.items()}
        )

    def _shared(self, listed: Integers, sets: Integers) -> list[list[int]]:
        """For each of these sets, the places of its genes in the list, in rising order."""
        place = np.full(len(self.genes), -1)
        place[listed] = np.arange(len(listed))
        places = place[self._sets.genes]
        found = np.flatnonzero(places >= 0)
        owners = np.searchsorted(self._sets.starts, found, "right") - 1
        ordered = places[found][np.lexsort((places[found], owners))].tolist()
        bounds = np.searchsorted(found, self._sets.starts).tolist()
        return [ordered[bounds[each] : bounds[each + 1]] for each in sets.tolist()]


def strongest(loadings: Reals) -> Integers:
    """The places of the positive loadings, the largest first."""
    positive = np.flatnonzero(loadings > 0)
    return positive[np.argsort(-loadings[positive], kind="stable")]


def hit_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each mode and each set that is enriched in it."""
    return pd.DataFrame({name.removeprefix("hit_"): result[name].values for name in HITS.declared})


def _pairs(sets: list[Sequence[str]], measured: MeasuredGenes, background: Integers) -> tuple[Integers, Integers]:
    """Each distinct pair of a set and a place in the background."""
    spellings, distinct = pd.factorize(np.array([*chain.from_iterable(sets)], object))
    if not len(distinct):
        raise InputError(NO_SETS)
    genes = measured.one_each(distinct.tolist())
    if (genes < 0).all():
        raise InputError(
            f"No gene of the sets ({listing(distinct, 3)}) was measured ({listing(measured.names, 3)}). "
            "Give a table that links them with --id-map."
        )
    # The last cell serves the names that were not found.
    place = np.full(len(measured.names) + 1, -1)
    place[background] = np.arange(len(background))
    members = place[genes][spellings]
    owners = np.repeat(np.arange(len(sets)), [len(each) for each in sets])
    pairs = pd.unique((owners * len(background) + members)[members >= 0])
    return pairs // len(background), pairs % len(background)


def _leaders(shared: list[list[int]], listed: int) -> Integers:
    """For sets from the best down: the leader that holds most of its shared genes if that is enough, or else itself."""
    leader_of = np.arange(len(shared))
    leaders: list[int] = []
    holds = np.zeros((listed, len(shared)), bool)
    for at, genes in enumerate(shared):
        held = holds[genes, : len(leaders)].sum(axis=0)
        if held.max(initial=0) >= ALIKE * len(genes):
            leader_of[at] = leaders[held.argmax()]
        else:
            holds[genes, len(leaders)] = True
            leaders.append(at)
    return leader_of

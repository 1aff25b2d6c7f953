"""A collection of gene sets, made ready to test any number of lists against one background."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr

from kgica_dask.errors import InputError, listing
from kgica_dask.motifs.kernels.overlap import Overlaps, arrange, overlaps
from kgica_dask.motifs.measured import MeasuredGenes
from kgica_dask.motifs.set_table import SetTable
from kgica_dask.motifs.strata import trait_strata
from kgica_dask.motifs.tables import LEVEL
from kgica_dask.numeric.arrays import Arrays, Doubles, Integers, Reals
from kgica_dask.numeric.pvalues import benjamini_hochberg
from kgica_dask.storage.variables import Variables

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
        sets: SetTable,
        measured: MeasuredGenes,
        background: Integers,
        traits: Mapping[str, Reals],
        min_size: int,
    ) -> None:
        """`background` are the measured genes to use. The null is matched on the `traits` of all measured genes."""
        self.genes = measured.names[background]
        traits = {name: trait[background] for name, trait in traits.items()}
        strata = trait_strata(traits) if traits else np.zeros_like(background)
        members = _places(sets.names, measured, background)[sets.genes]
        arranged = arrange(sets.sets[members >= 0], members[members >= 0], strata)

        sizes = np.diff(arranged.starts)
        usable = (sizes >= min_size) & (sizes < len(background))
        reason = f"fewer than {min_size} genes of the background (see --min-size), or all of them"
        if not usable.any():
            raise InputError(f"Every gene set has {reason}. The largest has {sizes.max()}.")
        self._sets = arranged.only(usable)
        self.names, self.sizes = sets.titles[np.flatnonzero(usable)], sizes[usable]
        annotated = np.count_nonzero(np.bincount(self._sets.genes))
        self.notes = [f"Gene sets: {annotated:,} of {len(background):,} background genes are in one."]
        if skipped := len(sets.titles) - len(self.names):
            self.notes.append(f"Left out {skipped:,} of {len(sets.titles):,} sets, with {reason}.")

    def test(self, listed: Integers) -> Overlaps:
        """In the order of `names`. `listed` are places in the background."""
        is_listed = np.zeros(len(self.genes), bool)
        is_listed[listed] = True
        return overlaps(self._sets, is_listed)

    def explain(self, listed: Integers, tests: Overlaps, q_value: Doubles, chosen: Integers) -> Arrays:
        """Columns for some sets, the best first: the test's, the shared `genes`, and each set's `group`."""
        chosen = chosen[np.lexsort((-tests.z[chosen], tests.p_value[chosen]))]
        significant = int(np.sum(q_value[chosen] < LEVEL))
        places, starts = self._shared(listed, chosen)
        leaders = _leaders([places[starts[at] : starts[at + 1]] for at in range(significant)], len(listed))
        groups = np.full(len(chosen), "", object)
        groups[:significant] = self.names[chosen[leaders]]
        shared = pa.ListArray.from_arrays(starts, pa.array(self.genes[listed], pa.string()).take(places))
        return {
            **{name: column[chosen] for name, column in tests._asdict().items()},
            "place": chosen,
            "gene_set": self.names[chosen],
            "q_value": q_value[chosen],
            "group": groups,
            "genes": pc.binary_join(shared, ", ").to_numpy(zero_copy_only=False),
        }

    def match_modes(self, members: Reals) -> xr.Dataset:
        """The sets that are enriched in each mode. `members` is (mode, background): a member's loading, or else 0."""
        found = []
        for mode, loadings in enumerate(members, 1):
            lists = [strongest(side * loadings) for side in SIDES]
            tests = [self.test(listed) for listed in lists]
            q_values = benjamini_hochberg(np.concatenate([each.p_value for each in tests])).reshape(len(SIDES), -1)
            for side, listed, test, q in zip(SIDES, lists, tests, q_values, strict=True):
                hits = self.explain(listed, test, q, np.flatnonzero(q < LEVEL))
                labels = {"mode": np.full_like(hits["place"], mode), "side": np.full_like(hits["place"], side)}
                found.append({**hits, **labels, "n_shared": hits["observed"]})
        columns = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
        order = np.lexsort((columns["p_value"], columns["mode"]))
        return HITS.dataset(**{name: columns[name.removeprefix("hit_")][order] for name in HITS.declared})

    def _shared(self, listed: Integers, sets: Integers) -> tuple[Integers, Integers]:
        """The places in the list of these sets' genes, set by set and in rising order; and where each set starts."""
        place = np.full(len(self.genes), -1)
        place[listed] = np.arange(len(listed))
        sizes = self.sizes[sets]
        ends = sizes.cumsum()
        entries = np.arange(sizes.sum()) + np.repeat(self._sets.starts[sets] - (ends - sizes), sizes)
        places = place[self._sets.genes[entries]]
        found = np.flatnonzero(places >= 0)
        owners = np.searchsorted(ends, found, "right")
        return places[found[np.lexsort((places[found], owners))]], np.searchsorted(found, np.append(0, ends))


def strongest(loadings: Reals) -> Integers:
    """The places of the positive loadings, the largest first."""
    positive = np.flatnonzero(loadings > 0)
    return positive[np.argsort(-loadings[positive], kind="stable")]


def hit_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each mode and each set that is enriched in it."""
    return pd.DataFrame({name.removeprefix("hit_"): result[name].values for name in HITS.declared})


def _places(names: list[str], measured: MeasuredGenes, background: Integers) -> Integers:
    """Each name's place in the background, or -1."""
    genes = measured.one_each(names)
    if (genes < 0).all():
        raise InputError(
            f"No gene of the sets ({listing(names, 3)}) was measured ({listing(measured.names, 3)}). "
            "Give a table that links them with --id-map."
        )
    # The last cell serves the names that were not found.
    place = np.full(len(measured.names) + 1, -1)
    place[background] = np.arange(len(background))
    return place[genes]


def _leaders(shared: list[Integers], listed: int) -> Integers:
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

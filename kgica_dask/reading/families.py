"""Columns in repeated families, such as `a_count, a_sd, b_count, b_sd`.

Groups of samples look the same by their names (`a_day1, a_day2, b_day1, b_day2`), so the values decide.
"""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from kgica_dask.errors import InputError, listing
from kgica_dask.reading import likeness
from kgica_dask.reading.columns import STATISTIC, UNIT
from kgica_dask.reading.likeness import COMPARED, Numbers

_BOUNDARY = re.compile(r"[\W_]+")
_BARE = "*"
_MOST_KINDS = 40
"""No program writes more figures than this for each sample."""


class Family(NamedTuple):
    pattern: str
    """Of its names, as in `*_count`."""
    columns: list[int]
    """One for each sample, in the same order in every family."""


def expression_family(numbers: Numbers, columns: list[int]) -> list[int] | None:
    """If the columns come in families of several kinds, those of the kind that is expression."""
    for families in _parallel_families({at: numbers.heads[at] for at in columns}):
        kinds = _by_kind(numbers, families)
        if len(kinds) > 1:
            return _choose(numbers, kinds, columns)
    return None


def _choose(numbers: Numbers, kinds: list[list[Family]], columns: list[int]) -> list[int]:
    in_families = {at for kind in kinds for family in kind for at in family.columns}
    rest = [at for at in columns if at not in in_families]
    plain = [kind for kind in kinds if not _is_statistic(numbers, kind[0])]
    with_unit = [kind for kind in plain if UNIT.search(kind[0].pattern) or kind[0].pattern == _BARE]
    found = with_unit or plain
    values = [numbers[kind[0].columns[:COMPARED]] for kind in found]
    # The families may be the statistics of several contrasts, which are signed, with the samples beside them.
    are_scores = not with_unit and all((each < 0).any() for each in values)
    if are_scores and len(rest) > 1 and likeness.is_like(numbers[rest[-1:]], numbers[rest[-COMPARED:-1]]):
        return rest
    if len(found) != 1:
        found = found or kinds
        # The largest values are the likeliest to be expression, and the last pattern serves as the example.
        sizes = [np.round(np.log10(likeness.usual_size(numbers[kind[0].columns]))) for kind in found]
        raise several_kinds(numbers.name, [found[at][0].pattern for at in np.argsort(sizes, kind="stable")])
    # A sample that the other families lack belongs to this one too, by its name or by its values.
    fits = re.compile("|".join(".+".join(map(re.escape, each.pattern.split("*"))) for each in found[0])).fullmatch
    lone = [at for at in rest if fits(numbers.heads[at]) or likeness.is_like(numbers[[at]], values[0])]
    return sorted({*lone, *(at for family in found[0] for at in family.columns)})


def units_of(head: str) -> set[str]:
    return {found[1].lower().rstrip("s") for found in UNIT.finditer(head)}


def several_kinds(name: str, patterns: list[str]) -> InputError:
    example = next(each for each in reversed(patterns) if each != _BARE)
    return InputError(
        f"{name} has columns of several kinds, such as units or statistics of the same samples: "
        f"{listing(patterns, 8)}. Pick one, as in --keep-samples '{example}'. For all, give --keep-samples '*'."
    )


def _parallel_families(heads: dict[int, str]) -> list[list[Family]]:
    """Each way in which at least half of the headings are the same stems with different beginnings or endings."""
    column_of: dict[str, dict[str, int]] = defaultdict(dict)
    for at, head in heads.items():
        column_of[_BARE][head] = at
        for gap in _BOUNDARY.finditer(head):
            column_of[f"{head[: gap.end()]}*"][head[gap.end() :]] = at
            column_of[f"*{head[gap.start() :]}"][head[: gap.start()]] = at
    patterns_of: dict[str, set[str]] = defaultdict(set)
    for pattern, stems in column_of.items():
        for stem in stems:
            patterns_of[stem].add(pattern)
    found = []
    for shared in sorted({tuple(sorted(stems)) for stems in column_of.values() if len(stems) > 1}):
        patterns = set.intersection(*(patterns_of[stem] for stem in shared))
        if len(patterns) > 1 and 2 * len(patterns) * len(shared) >= len(heads):
            families = [Family(pattern, [column_of[pattern][stem] for stem in shared]) for pattern in patterns]
            found.append(sorted(families, key=lambda family: (min(family.columns), family.pattern)))

    def names_kinds(families: list[Family]) -> bool:
        return any(UNIT.search(each.pattern) or STATISTIC.search(each.pattern) for each in families)

    # Read the other way round, the samples are the families. There are usually more of them than of kinds.
    return sorted(found, key=lambda families: (not names_kinds(families), len(families) / len(families[0].columns)))


def _by_kind(numbers: Numbers, families: list[Family]) -> list[list[Family]]:
    if len(families) > _MOST_KINDS:
        return [families]
    kinds: list[list[Family]] = []
    for family in families:
        for kind in kinds:
            is_named_alike = not any(_name_other_units(each.pattern, family.pattern) for each in kind)
            if is_named_alike and not _differ(numbers, kind[0], family):
                kind.append(family)
                break
        else:
            kinds.append([family])
    return kinds


def _differ(numbers: Numbers, first: Family, second: Family) -> bool:
    """Whether two families hold different quantities. WT_* and KO_*, or a deep and a shallow run, hold the same."""
    a, b = numbers[first.columns[:COMPARED]], numbers[second.columns[:COMPARED]]
    ratio = likeness.size_ratio(a, b)
    if ratio > 100 or likeness.differ_in_range(a, b) or likeness.is_multiple(a, b):
        return True
    units = [bool(UNIT.search(each.pattern)) for each in (first, second)]
    are_counts = likeness.is_whole(a) and likeness.is_whole(b)
    if are_counts and likeness.follows(a, b):
        return False
    # Two samples differ both ways, where a quantity and its error or its bound differ one way.
    one_way = likeness.one_way_share(a, b)
    if bool(STATISTIC.search(first.pattern)) != bool(STATISTIC.search(second.pattern)):
        return one_way > 0.9 or ratio > 3 or bool((a < 0).any() != (b < 0).any())
    may_differ_in_depth = all(units) or are_counts
    return (
        one_way > 0.98 and not may_differ_in_depth and (ratio > (2 if any(units) else 4) or likeness.is_derived(a, b))
    )


def _name_other_units(*patterns: str) -> bool:
    """True of `*_tpm` beside `*_count` or `*`, and `LFQ intensity *` beside `Intensity *`; not `signal_*`, `mock_*`."""
    units = [units_of(pattern) for pattern in patterns]
    shorter, longer = sorted((set(re.findall(r"[^\W_]+", pattern.lower())) for pattern in patterns), key=len)
    is_qualified = any(units) and shorter < longer and (all(units) or not shorter)
    return (all(units) and units[0] != units[1]) or is_qualified


def _is_statistic(numbers: Numbers, family: Family) -> bool:
    return bool(STATISTIC.search(family.pattern)) or likeness.are_probabilities(numbers[family.columns[:COMPARED]])

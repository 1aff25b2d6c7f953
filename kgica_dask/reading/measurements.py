"""Telling which columns of numbers are samples. Samples are columns of one kind.

Three rules apply in turn. Columns in repeated families, such as `a_count, a_sd, b_count, b_sd`, give one family.
A column that is headed like a statistic is one, unless its values are a sample's. A column at the edge of the table,
whose name and values are unlike the samples', is an annotation.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.numeric.arrays import Doubles
from kgica_dask.reading.cells import to_number
from kgica_dask.reading.columns import ID_HEADING, SAMPLE_TRAIT, trait_of, whole_heading
from kgica_dask.reading.text import Rows

Families = dict[str, list[int]]
"""Columns by the pattern of their names, such as `*_count`. The families list the samples in one order."""

_COMPARED = 24
"""So many columns stand for all in a comparison."""
_FEWEST_ROWS = 8
_BOUNDARY = re.compile(r"[\W_]+")


def _part(pattern: str) -> re.Pattern[str]:
    """Finds a word within a heading. A space stands for any punctuation or none."""
    return re.compile(rf"(?<![a-z])({pattern.replace(' ', '[^a-z0-9]*')})(?![a-z])", re.IGNORECASE)


UNIT = _part("[fr]pkm|tpm|cpm|counts?|(num )?reads|abundance|intensity|ibaq|signal")
_STATISTIC = _part(
    r"[pq] val(ue)?s?|p adj(ust(ed)?)?|adj p|fdr|detection|stat(istic)?|sd|se|sem|cv|std?( dev| err)?|var(iance)?"
    r"|lfc se|ci|conf|n (beads|arrays)|coverage|gweight"
)
_DERIVED = _part(r"(log 2?)?(fc|fold change)|lfc|(base |row )?(mean|median)|avg(?!.signal)|average|ave expr")
_SUMMARY = whole_heading(rf"(row |grand )?(sum|total)|min|max|log cpm|(base |row )?mean|ave expr|{UNIT.pattern}")
_CODE = whole_heading(
    r"(gene |tx |chrom )?(chr|chrom(osome)?|strand|start|end|stop|pos(ition)?)( name| position| bp)?|seq names?"
    r"|cluster( no| number)?|module|rank|g?order|index|row|col(umn)?|block|copies|exons?|version|flags?|unnamed \d+"
    r"|(control|probe) type"
)


@dataclass(frozen=True)
class Numbers:
    """The columns of numbers in a table's first rows. Each is parsed when it is first asked for."""

    name: str
    heads: dict[int, str]
    rows: Rows
    mark: str | None
    _parsed: dict[int, Doubles] = field(default_factory=dict)

    def cells(self, at: int) -> list[str]:
        return [row[at] if at < len(row) else "" for row in self.rows]

    def __getitem__(self, columns: Iterable[int]) -> Doubles:
        """Over (row, column), with NaN where there is no number."""
        columns = list(columns)
        for at in set(columns) - self._parsed.keys():
            values = np.array([to_number(cell, self.mark) for cell in self.cells(at)], dtype=float)
            self._parsed[at] = np.where(np.isfinite(values), values, np.nan)
        return np.stack([self._parsed[at] for at in columns], axis=1)


def name_shape(head: str) -> str:
    """What the names of a series, such as ctl_1 and ctl_2, have in common."""
    return re.sub(r"\d+", "#", head)


def is_annotation_heading(head: str) -> bool:
    """Whether a column calls itself an id, a position, a length or a statistic."""
    return bool(ID_HEADING.fullmatch(head) or _CODE.fullmatch(head) or _STATISTIC.search(head) or trait_of(head))


def find_genes(numbers: Numbers) -> list[int]:
    """The genes of a transposed table: all columns but the samples' traits and ids."""

    def is_trait(at: int, head: str) -> bool:
        return bool(SAMPLE_TRAIT.fullmatch(head) or (ID_HEADING.fullmatch(head) and _is_whole(numbers[[at]])))

    return [at for at, head in numbers.heads.items() if not is_trait(at, head)]


def find_samples(numbers: Numbers, columns: list[int], asked: Sequence[str]) -> list[int]:
    """The columns that are samples. Those that the user `asked` for by name stay, and a pattern settles the unit."""
    named = {at for at in columns if numbers.heads[at] in asked}
    if not asked and (family := _expression_family(numbers, columns)):
        return family
    samples = _without_statistics(numbers, columns)
    samples = _without_strangers(numbers, samples)
    if not asked:
        _check_one_unit(numbers, samples)
    return sorted({*samples, *named})


def _expression_family(numbers: Numbers, columns: list[int]) -> list[int]:
    """If the columns come in families of several kinds, those of the kind that is expression."""
    for families in _parallel_families({at: numbers.heads[at] for at in columns}):
        kinds: list[Families] = []
        for pattern, members in families.items():
            for kind in kinds:
                if not _differ(numbers, next(iter(kind.items())), (pattern, members)):
                    kind[pattern] = members
                    break
            else:
                kinds.append({pattern: members})
        if len(kinds) == 1:
            continue
        plain = [kind for kind in kinds if not _is_statistic(numbers, *next(iter(kind.items())))]
        with_unit = [kind for kind in plain if UNIT.search(next(iter(kind))) or "*" in kind]
        if len(found := with_unit or plain) != 1:
            raise _several_kinds(numbers, [next(iter(kind)) for kind in found or kinds])
        # A sample that only this family has belongs to it too.
        patterns = [re.escape(pattern).replace(r"\*", ".+") for pattern in found[0] if pattern != "*"]
        others = {at for members in families.values() for at in members}
        kept = {at for members in found[0].values() for at in members}
        lone = [
            at for at in columns if at not in others and re.fullmatch("|".join(patterns) or ".*", numbers.heads[at])
        ]
        return _without_strangers(numbers, _without_statistics(numbers, sorted({*kept, *lone}), sure=kept))
    return []


def _parallel_families(heads: dict[int, str]) -> list[Families]:
    """Each way in which at least half of the headings are the same names with different beginnings or endings."""
    by_pattern: dict[str, dict[str, int]] = defaultdict(dict)
    for at, head in heads.items():
        by_pattern["*"][head] = at
        for gap in _BOUNDARY.finditer(head):
            by_pattern[f"{head[: gap.end()]}*"][head[gap.end() :]] = at
            by_pattern[f"*{head[gap.start() :]}"][head[: gap.start()]] = at
    patterns_of: dict[str, set[str]] = defaultdict(set)
    for pattern, members in by_pattern.items():
        for stem in members:
            patterns_of[stem].add(pattern)
    found = []
    for stems in sorted({tuple(sorted(members)) for members in by_pattern.values() if len(members) > 1}):
        patterns = set.intersection(*(patterns_of[stem] for stem in stems))
        if len(patterns) > 1 and 2 * len(patterns) * len(stems) >= len(heads):
            families = {pattern: [by_pattern[pattern][stem] for stem in stems] for pattern in patterns}
            found.append(dict(sorted(families.items(), key=lambda family: (min(family[1]), family[0]))))
    # The names of samples are not those of units and statistics, and there are usually more of them.
    return sorted(found, key=lambda families: (-any(map(_has_kind_word, families)), len(families)))


def _has_kind_word(text: str) -> bool:
    return bool(UNIT.search(text) or _STATISTIC.search(text) or _DERIVED.search(text))


def _units(text: str) -> set[str]:
    return {found[1].lower().rstrip("s") for found in UNIT.finditer(text)}


def _differ(numbers: Numbers, first: tuple[str, list[int]], second: tuple[str, list[int]]) -> bool:
    """Whether two families hold different quantities. WT_* and KO_*, or a deep and a shallow run, hold the same."""
    units = [_units(first[0]), _units(second[0])]
    a, b = numbers[first[1][:_COMPARED]], numbers[second[1][:_COMPARED]]
    if units[0] != units[1] or _differ_in_range(a, b):
        return True
    unequal = np.abs(a - b) > 0
    if unequal.sum() < 2 * _FEWEST_ROWS:
        return False
    # Two samples differ both ways, where a quantity and its error or its bound differ one way.
    one_way = max(np.mean(a[unequal] > b[unequal]), np.mean(a[unequal] < b[unequal]))
    ratio = max(_level(a), _level(b)) / min(_level(a), _level(b))
    if bool(_STATISTIC.search(first[0])) != bool(_STATISTIC.search(second[0])):
        return bool(one_way > 0.9 or ratio > 2 or (a < 0).any() != (b < 0).any())
    if one_way < 0.98:
        return False
    if units[0] or (_is_whole(a) and _is_whole(b)):
        return bool(ratio > 100 or _is_multiple(a, b))
    return bool(ratio > 4 or _correlation(_centred_ranks(a), _centred_ranks(b)) > 0.95)


def _differ_in_range(a: Doubles, b: Doubles) -> bool:
    """Whether only one holds whole numbers, probabilities or signed scores. Constants say nothing."""
    if min(len(np.unique(each[~np.isnan(each)])) for each in (a, b)) < 3:
        return False
    for one, other in ((a, b), (b, a)):
        present = other[np.abs(other) > 0]
        if len(present) < _FEWEST_ROWS:
            continue
        only_whole = _is_whole(one) and np.mean(present % 1 > 0) > 0.7
        only_probabilities = (
            np.nanmin(one) >= 0 and np.nanmax(one) <= 1 and np.mean((present < 0) | (present > 1)) > 0.4
        )
        only_positive = np.nanmin(one) >= 0 and np.nanmax(one) > 10 and np.mean(present < 0) > 0.3
        if only_whole or only_probabilities or only_positive:
            return True
    return False


def _is_statistic(numbers: Numbers, pattern: str, members: list[int]) -> bool:
    values = numbers[members[:_COMPARED]]
    are_probabilities = not ((values < 0) | (values > 1)).any()
    return bool(_STATISTIC.search(pattern)) or are_probabilities


def _without_statistics(numbers: Numbers, columns: list[int], sure: Iterable[int] = ()) -> list[int]:
    heads = {at: numbers.heads[at] for at in set(columns).difference(sure)}
    codes = {at for at, head in heads.items() if ID_HEADING.fullmatch(head) or _CODE.fullmatch(head)}
    doubtful = {at for at, head in heads.items() if _STATISTIC.search(head) or trait_of(head)}
    if any(re.search("p.?val|fdr|padj", heads[at], re.IGNORECASE) for at in doubtful):
        doubtful |= {at for at, head in heads.items() if head.lower() in ("t", "b", "f", "z", "p", "q", "lr")}
    doubtful |= {at for at in codes if _is_whole(numbers[[at]])}
    derived = {at for at, head in heads.items() if _DERIVED.search(head) or _SUMMARY.fullmatch(head)} - doubtful
    # Fold changes and means are the data only where there is nothing else.
    plain = [at for at in columns if at not in doubtful | derived]
    plain = plain or [
        at for at in sorted(derived) if not re.search("base|ave.?expr|log.?cpm", heads[at], re.IGNORECASE)
    ]
    if not plain:
        return []
    others = numbers[plain[:_COMPARED]]
    # A sample may be called AR_full_length or SE_1. Names such as WT_SD are doubted only by their values.
    samples = [at for at in doubtful - codes if _is_like(numbers[[at]], others) and not _DERIVED.search(heads[at])]
    return sorted(plain + samples)


def _without_strangers(numbers: Numbers, columns: list[int]) -> list[int]:
    """Leave out columns at either end that belong to no series of names, and whose values are no sample's."""
    middle = len(columns) // 2
    compared = columns[max(0, middle - _COMPARED // 2) :][:_COMPARED]
    if len(columns) < 3 or len(numbers.rows) < _FEWEST_ROWS:
        return columns
    shapes = Counter(name_shape(numbers.heads[at]) for at in columns)
    kept = list(columns)
    for end in (0, -1):
        while 2 * (len(kept) - 1) > len(columns) or (len(kept) > 2 and shapes.most_common(1)[0][1] > 1):
            at = kept[end]
            series = [each for each in compared if each in kept and shapes[name_shape(numbers.heads[each])] > 1]
            rest = series if len(series) > 1 else [each for each in compared if each in kept and each != at]
            if at in series or shapes[name_shape(numbers.heads[at])] > 1 or not rest:
                break
            others = [each for each in kept if each != at]
            if not (_is_unlike(numbers[[at]], numbers[rest]) or _is_total(numbers, at, others)):
                break
            del kept[end]
    return kept


def _agreement(column: Doubles, others: Doubles) -> tuple[float, float]:
    """How closely a column rises and falls with the other columns' median, and how closely they usually do."""
    if others.shape[1] < 2:
        return 0.0, 0.0
    ranks = pd.DataFrame(others).rank().to_numpy()
    level = pd.DataFrame(others).median(axis=1).rank().to_numpy()
    neighbours = [_correlation(ranks[:, at - 1], ranks[:, at]) for at in range(1, ranks.shape[1])]
    return _correlation(pd.Series(column[:, 0]).rank().to_numpy(), level), float(np.median(neighbours))


def _is_like(column: Doubles, others: Doubles) -> bool:
    """Whether a column is plainly one more sample."""
    own, usual = _agreement(column, others)
    is_level = 0.5 < _level(column) / _level(others) < 2
    return usual > 0.6 and own > usual - 0.15 and is_level and not _differ_in_range(column, others)


def _is_unlike(column: Doubles, others: Doubles) -> bool:
    """Whether a column plainly holds another quantity."""
    own, usual = _agreement(column, others)
    if own > 0.6:
        return False
    if _differ_in_range(column, others):
        return True
    present, pooled = np.sort(column[~np.isnan(column)]), np.sort(others[~np.isnan(others)])
    if usual < 0.6 or len(present) < _FEWEST_ROWS:
        return False
    # Kolmogorov and Smirnov's distance: a sample that failed still has the others' distribution.
    shares = [np.searchsorted(each, pooled, "right") / len(each) for each in (present, pooled)]
    is_apart = np.abs(shares[0] - shares[1]).max() > 0.2 + 0.5 / np.sqrt(len(present))
    return bool(is_apart and usual - own > 2.5 / np.sqrt(len(present)))


def _is_total(numbers: Numbers, at: int, others: list[int]) -> bool:
    if len(others) > 10 * _COMPARED:
        return False
    column, totals = numbers[[at]][:, 0], np.nansum(numbers[others], axis=1)
    slack = 1e-3 * np.abs(column) + 0.006
    is_exact = (np.abs(column - totals) <= slack).all() or (np.abs(column - totals / len(others)) <= slack).all()
    return bool(is_exact and np.ptp(totals) > 0 and np.ptp(numbers[others], axis=1).any())


def _check_one_unit(numbers: Numbers, samples: list[int]) -> None:
    """Refuse columns of several kinds that form no families, as the units of one sample do."""
    by_unit = {" ".join(sorted(_units(numbers.heads[at]))): at for at in samples}
    by_unit.pop("", None)
    if len(by_unit) > 1:
        words = [UNIT.findall(numbers.heads[at])[0][0] for at in by_unit.values()]
        raise _several_kinds(numbers, [f"*{word}*" for word in words])
    half = len(samples) // 2
    halves = samples[:half][:_COMPARED], samples[half:][:_COMPARED]
    if half > 1 and len(samples) % 2 == 0 and _differ_in_range(numbers[halves[0]], numbers[halves[1]]):
        raise InputError(
            f"{numbers.name} has columns of several kinds: the values from '{numbers.heads[samples[half]]}' on are "
            "unlike those before. Name the samples with --keep-samples, or take all with --keep-samples '*'."
        )


def _several_kinds(numbers: Numbers, patterns: list[str]) -> InputError:
    return InputError(
        f"{numbers.name} has columns of several kinds, such as units or statistics of the same samples: "
        f"{listing(patterns, 8)}. Pick one, as in --keep-samples '{patterns[-1]}'. For all, give --keep-samples '*'."
    )


def _is_whole(values: Doubles) -> bool:
    return not (values % 1 > 0).any()


def _level(values: Doubles) -> float:
    """The usual size of the values that are not 0."""
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _is_multiple(a: Doubles, b: Doubles) -> bool:
    """Whether each column of one is that of the other, scaled: the same samples, before and after normalising."""
    both = (a > 0) & (b > 0)
    ratios = pd.DataFrame(np.log(np.where(both, a, np.nan) / np.where(both, b, np.nan)))
    return bool((ratios - ratios.median()).abs().median().median() < 0.005)


def _centred_ranks(values: Doubles) -> Doubles:
    """The order of the samples within each row."""
    return pd.DataFrame(values).rank(axis=1).to_numpy().ravel()


def _correlation(a: Doubles, b: Doubles) -> float:
    """Over the places where both are known; 0 if they are few, or one is constant."""
    both = ~np.isnan(a + b)
    if both.sum() < _FEWEST_ROWS or not (np.ptp(a[both]) and np.ptp(b[both])):
        return 0.0
    return float(np.corrcoef(a[both], b[both])[0, 1])

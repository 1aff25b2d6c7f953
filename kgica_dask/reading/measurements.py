"""Telling which columns of numbers are samples. Samples are columns of one kind.

Three rules apply in turn. Columns in repeated families give one family. A column that is headed like a statistic is
one, unless its values are a sample's. A column or a series whose values are unlike the samples' is none.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from kgica_dask.errors import InputError
from kgica_dask.reading import likeness
from kgica_dask.reading.columns import ID_HEADING, SAMPLE_TRAIT, STATISTIC, UNIT, in_heading, trait_of, whole_heading
from kgica_dask.reading.families import expression_family, several_kinds, units_of
from kgica_dask.reading.likeness import COMPARED, FEWEST_ROWS, Numbers

_MOST_TRIED = 15
_SURE = 6
_CODE = whole_heading(
    r"(gene |tx |chrom )?(chr|chrom(osome)?|strand|start|end|stop|pos(ition)?)( name| position| bp)?|seq names?"
    r"|cluster( no| number)?|module|rank|g?order|index|row|col(umn)?|block|copies|exons?|version|flags?|unnamed \d+"
    r"|(control|probe) type"
)
_SUMMARY = whole_heading(r"(row |grand )?(sum|total)|min|max|[tbfzpq]|lr")
_OVERALL = in_heading(r"base mean\w*|ave expr|^log cpm$")
_DERIVED = in_heading(
    rf"log 2? fc|fold change|lfc|^fc$|fc.*vs|vs.*fc|(row )?(mean|median)|avg(?!.signal)|average|^({UNIT.pattern})$"
)


def name_shape(head: str, mark: str = "#") -> str:
    """What the names of a series, such as ctl_1 and ctl_2 or wt_a and wt_b, have in common."""
    return re.sub(r"\d+|(?<=[_ -])[A-Za-z]$", mark, head)


def is_annotation_heading(head: str) -> bool:
    """Whether a column calls itself an id, a position, a length or a statistic."""
    return bool(_is_code(head) or STATISTIC.search(head) or trait_of(head))


def find_genes(numbers: Numbers) -> list[int]:
    """The genes of a transposed table: all columns but the samples' traits and ids."""

    def is_trait(at: int, head: str) -> bool:
        return bool(SAMPLE_TRAIT.fullmatch(head) or (ID_HEADING.fullmatch(head) and likeness.is_whole(numbers[[at]])))

    return [at for at, head in numbers.heads.items() if not is_trait(at, head)]


def find_samples(numbers: Numbers, columns: list[int], asked: Sequence[str]) -> list[int]:
    """The columns that are samples. Those that the user `asked` for by name stay, and a pattern settles the unit."""
    family = None if asked else expression_family(numbers, columns)
    measured = _without_statistics(numbers, family or columns)
    samples = measured if "*" in asked else _without_strangers(numbers, measured, may_refuse=not asked)
    if not asked:
        _check_one_unit(numbers, samples)
        _check_halves(numbers, measured)
    return sorted({*samples, *(at for at in columns if numbers.heads[at] in asked)})


def _is_code(head: str) -> bool:
    return bool(ID_HEADING.fullmatch(head) or _CODE.fullmatch(head))


def _without_statistics(numbers: Numbers, columns: list[int]) -> list[int]:
    plain, derived, doubtful = [], [], []
    has_tests = any(re.search("(?i)p.?val|fdr|padj", numbers.heads[at]) for at in columns)
    for at in columns:
        head = numbers.heads[at]
        if _OVERALL.search(head) or (_is_code(head) and likeness.is_whole(numbers[[at]])):
            continue
        # B and T are statistics beside p-values, and cells elsewhere.
        if STATISTIC.search(head) or trait_of(head) or (_SUMMARY.fullmatch(head) and (has_tests or len(head) > 2)):
            doubtful.append(at)
        elif _DERIVED.search(head):
            derived.append(at)
        else:
            plain.append(at)
    # Fold changes and means are the data only where there is nothing else.
    if not plain:
        return derived or _if_one_series(numbers, doubtful)
    # A sample may be called AR_full_length, Min or SD_1.
    like = [at for at in doubtful if likeness.is_like(numbers[[at]], numbers[plain[:COMPARED]])]
    return sorted(plain + like)


def _if_one_series(numbers: Numbers, columns: list[int]) -> list[int]:
    """Columns that all have one word of statistics in their names, such as SD_rat_1 and SD_rat_2, are samples."""
    words = {found[0] if (found := STATISTIC.search(numbers.heads[at])) else at for at in columns}
    return columns if len(words) == 1 < len(columns) and not likeness.are_probabilities(numbers[columns]) else []


def _without_strangers(numbers: Numbers, columns: list[int], *, may_refuse: bool) -> list[int]:
    """Leave out the columns, and the series of columns, whose values are unlike those of the surest samples."""
    if len(numbers.rows) < FEWEST_ROWS or len(columns) < 3:
        return columns
    by_shape = defaultdict(list)
    for at in columns:
        by_shape[name_shape(numbers.heads[at])].append(at)
    lone = [members[0] for members in by_shape.values() if len(members) == 1]
    series = [members for members in by_shape.values() if len(members) > 1]
    sure = _surest(numbers, [*series, lone])
    strangers = set()
    # Among hundreds of names, annotations stand at the ends.
    for at in {*lone[:_MOST_TRIED], *lone[-_MOST_TRIED:]}:
        column, others = numbers[[at]], [each for each in sure if each != at]
        if others and likeness.is_unlike(column, numbers[others]):
            strangers.add(at)
    for members in series[:_MOST_TRIED]:
        values, samples = numbers[members[:3]], numbers[sure]
        if not likeness.differ_in_range(values, samples):
            continue
        is_annotation = not likeness.follows(values, samples) and 2 * len(members) <= len(columns)
        if is_annotation and (likeness.are_probabilities(values) or likeness.follows(samples, samples[:, 1:])):
            strangers.update(members)
        elif may_refuse:
            raise several_kinds(numbers.name, [name_shape(numbers.heads[each[0]], "*") for each in (members, sure)])
    kept = [at for at in columns if at not in strangers]
    ends = [at for at in {kept[0], kept[-1]} if at in lone] if 2 < len(kept) < 250 else []
    totals = [at for at in ends if likeness.is_total(numbers[[at]], numbers[(each for each in kept if each != at)])]
    return [at for at in kept if at not in totals] if len(kept) > 1 else columns


def _surest(numbers: Numbers, groups: list[list[int]]) -> list[int]:
    """A few columns from the middle of the largest group, preferring one whose columns agree as samples do."""
    found = []
    for members in sorted(filter(None, groups), key=len, reverse=True)[:6]:
        middle = members[max(0, len(members) - _SURE) // 2 :][:_SURE]
        values = numbers[middle]
        agrees = len(middle) > 2 and likeness.follows(values[:, 1:], values[:, [0, -1]])
        found.append((not likeness.are_probabilities(values), agrees, middle))
    return max(found, key=lambda each: each[:2])[2]


def _check_one_unit(numbers: Numbers, samples: list[int]) -> None:
    """Refuse columns of several kinds that form no families, as the units of one sample do."""
    words = {frozenset(units_of(head)): found[0] for at in samples if (found := UNIT.search(head := numbers.heads[at]))}
    if len(words) > 1:
        raise several_kinds(numbers.name, [f"*{word}*" for word in words.values()])


def _check_halves(numbers: Numbers, samples: list[int]) -> None:
    """Refuse two tables side by side whose names don't show that they are of the same samples."""
    half = len(samples) // 2
    if half < 2 or len(samples) % 2:
        return
    pairs = zip(samples[:half][:6], samples[half:], strict=False)
    if all(likeness.differ_in_range(numbers[[first]], numbers[[second]]) for first, second in pairs):
        raise InputError(
            f"{numbers.name} has columns of several kinds: the values from '{numbers.heads[samples[half]]}' on are "
            "unlike those before. Name the samples with --keep-samples, or take all with --keep-samples '*'."
        )

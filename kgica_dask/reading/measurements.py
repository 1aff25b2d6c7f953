"""Telling which columns of numbers are samples. Samples are columns of one kind.

Three rules apply in turn. Columns in repeated families give one family. A column that is headed like a statistic is
one, unless its values are a sample's. A column at the edge, whose name and values are unlike the samples', is none.
"""

import re
from collections import Counter
from collections.abc import Sequence

from kgica_dask.errors import InputError
from kgica_dask.reading import likeness
from kgica_dask.reading.columns import ID_HEADING, SAMPLE_TRAIT, STATISTIC, UNIT, in_heading, trait_of, whole_heading
from kgica_dask.reading.families import expression_family, several_kinds, units_of
from kgica_dask.reading.likeness import COMPARED, FEWEST_ROWS, Numbers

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


def name_shape(head: str) -> str:
    """What the names of a series, such as ctl_1 and ctl_2 or wt_a and wt_b, have in common."""
    return re.sub(r"\d+|(?<=[_ -])[A-Za-z]$", "#", head)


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
    samples = measured if "*" in asked else _without_strangers(numbers, measured)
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
    return sorted(plain + [at for at in doubtful if likeness.is_like(numbers[[at]], numbers[plain[:COMPARED]])])


def _if_one_series(numbers: Numbers, columns: list[int]) -> list[int]:
    """Columns that all have one word of statistics in their names, such as SD_rat_1 and SD_rat_2, are samples."""
    words = {found[0] if (found := STATISTIC.search(numbers.heads[at])) else at for at in columns}
    return columns if len(words) == 1 < len(columns) and not likeness.are_probabilities(numbers[columns]) else []


def _without_strangers(numbers: Numbers, columns: list[int]) -> list[int]:
    """Leave out columns at either end that belong to no series of names, and whose values are no sample's."""
    if len(numbers.rows) < FEWEST_ROWS:
        return columns
    shapes = Counter(name_shape(numbers.heads[at]) for at in columns)
    in_series = {at for at in columns if shapes[name_shape(numbers.heads[at])] > 1}
    kept = list(columns)
    # Without a series to go by, the samples are the majority.
    fewest = 2 if in_series else len(columns) // 2 + 1
    for end in (0, -1):
        while len(kept) > fewest and kept[end] not in in_series:
            column, others = numbers[[kept[end]]], kept[1:] if end == 0 else kept[:-1]
            sure = sorted(in_series) or others
            middle = sure[max(0, len(sure) - COMPARED) // 2 :][:COMPARED]
            is_total = len(others) < 250 and likeness.is_total(column, numbers[others])
            if not (is_total or likeness.is_unlike(column, numbers[middle])):
                break
            del kept[end]
    return kept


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

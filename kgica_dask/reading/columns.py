"""Telling a table's ids, samples and annotations apart."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

import numpy as np
import pandas as pd

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import Kind, kind_of, to_number
from kgica_dask.reading.settings import ReadSettings

Column = Sequence[str]


def _words(pattern: str) -> re.Pattern[str]:
    """Matches a whole heading, in which a space stands for any punctuation or none."""
    return re.compile(rf"[\W_]*({pattern.replace(' ', '[^a-z0-9]*')})[\W_]*", re.IGNORECASE)


_ID = (
    r"(.*[\W_])?ids?|gi|uid|(ncbi )?entrez.*|.*(gene|probe|probe set|transcript|feature|clone|locus|spot|tax) ids?"
    r"|id ref|genes?|probes?|probe sets?|y?orf|(gene )?(name|symbol)s?|accession|identifier|features?|locus( link)?"
)
ID_HEADING = _words(_ID)
SAMPLE_TRAIT = _words(
    r"(sample|patient|subject|array)s?( id| name)?|time( point)?|hours?|days?|minutes?|age|sex|batch|class|label"
    r"|group|condition|replicate|dose|stage|grade|status|target|outcome|eweight"
)
_ROW_NUMBER = _words(r"|x|v1|unnamed \d+|index|level 0|row( names?| number)?|no|nr|number|s no")
_NOT_ID = _words(r"chr|chrom(osome)?( name)?|seq names?|strand|(gene )?(description|title|(bio)?type)|gid")
_WHOLE_ANNOTATION = _words(
    rf"{_ID}|(gene )?(chr|chrom(osome)?|strand)( name)?|seq names?|(gene |tx |chrom )?(start|end|stop)( position| bp)?"
    r"|pos(ition)?|cluster( no| number)?|module|rank|order|gorder|index|row|col(umn)?|block|copies|exons?|version"
    r"|(control|probe) type|flags?|unnamed \d+"
)
_ANNOTATION = _words(
    r"(.*[\W_])?(length|width)( bp| kb)?|(gene|exon|eff|effective|transcript|tx) (len|length|size)|gweight"
    r"|(percent(age)? )?(gene )?gc( content| percent)?|description|(.*[\W_])?(base mean.*|detection.*|abs call)"
    r"|.*(?<![a-z])(p val(ue)?s?|q val(ue)?s?|p adj(ust(ed)?)?|adj p|fdr)(?![a-z]).*|.*(pvalue|pval|padj)"
    r"|ave expr|log cpm|lfc se|(t |f |test )?stat(istic)?|(row |grand )?(mean|median|average|avg|sum|total)"
    r"|sd|se|sem|cv|std?( dev)?|var(iance)?|min|max|.*[\W_](avg nbeads|nbeads|bead stderr|bead stdev|narrays)"
    r"|.*[\W_]conf (lo|hi)|coverage"
)
_CHANGE = _words(r".*(log 2? (fc|fold change)|fold change).*|(.*[\W_])?lfc|fc|(?=.*vs)(.*[\W_])?fc([\W_].*)?")
_MEAN = _words(r"(.*[\W_])?(mean|avg|average|median)([\W_](?!signal).*)?")
_SPREAD = _words(r"(.*[\W_])?(sd|se|sem|std?( dev)?|cv)([\W_].*)?")
_TEST_STATISTIC = _words("t|b|f|z|p|q|lr")
_UNIT = re.compile(r"(?<![a-z])(fpkm|rpkm|tpm|cpm|count|numreads|abundance|norm|raw)(?:s|ali[sz]ed)?(?![a-z])")


def holds_numbers(column: Column) -> bool:
    """Whether a column is meant for numbers. It may be empty, and it may have stray text, which is then an error."""
    kinds = Counter(map(kind_of, column))
    if kinds[Kind.TEXT] <= 2 * kinds[Kind.NUMBER]:
        return True
    return kinds[Kind.NUMBER] > 0 and len({cell for cell in column if kind_of(cell) == Kind.TEXT}) == 1


def find_id_column(heads: Sequence[str], columns: Sequence[Column], numeric: Sequence[bool], name: str) -> int:
    """The first column, unless it holds row numbers, positions or values and another holds names."""
    texts = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
    named = [at for at in texts if not _NOT_ID.fullmatch(heads[at])]
    for at, (head, column) in enumerate(zip(heads, columns, strict=True)):
        if at in named[:1]:
            better = [each for each in named if ID_HEADING.fullmatch(heads[each]) and not ID_HEADING.fullmatch(head)]
            return next((each for each in better if head and len(set(columns[each])) > 2 * len(set(column))), at)
        cells = [cell for cell in column if cell]
        if not cells or at in texts or _NOT_ID.fullmatch(head):
            continue
        varied = [each for each in named if 2 * len(set(columns[each])) > len(cells)]
        whole = all(cell.isdecimal() for cell in cells)
        steady = whole and len({int(b) - int(a) for a, b in pairwise(cells)}) == 1
        if varied and steady and (head.lower() == "id" or _ROW_NUMBER.fullmatch(head)):
            continue
        if _ROW_NUMBER.fullmatch(head):
            # Row numbers survive sorting and filtering, but stay below the larger Entrez ids.
            if (whole and max(map(int, cells)) > 70_000) or (not varied and (whole or len(set(cells)) == len(cells))):
                return at
        elif ID_HEADING.fullmatch(head) or SAMPLE_TRAIT.fullmatch(head):
            return at
        elif not named:
            if whole and "0" not in cells and len(set(cells)) > 0.95 * len(cells):
                return at
            break
    if texts:
        return texts[0]
    raise InputError(f"{name} has no column of gene ids: it starts with numbers. Add one, or give --id-column.")


def find_annotations(
    heads: Mapping[int, str], columns: Sequence[Column], mark: str | None, *, transposed: bool
) -> set[int]:
    """Which of these numeric columns are not measurements, going by their headings and then their values."""

    def headed(words: re.Pattern[str]) -> set[int]:
        return {at for at, head in heads.items() if words.fullmatch(head)}

    values = {at: np.array([to_number(cell, mark) for cell in columns[at]], dtype=float) for at in heads}
    present = {at: each[np.isfinite(each) & (each != 0)] for at, each in values.items()}
    whole = {at for at, each in present.items() if (each % 1 == 0).all()}
    if transposed:
        return headed(SAMPLE_TRAIT) | (headed(ID_HEADING) & whole)
    found = headed(_ANNOTATION) | (headed(_WHOLE_ANNOTATION) & whole)
    if any(re.search(r"p.?val|fdr|padj", heads[at], re.IGNORECASE) for at in found):
        found |= headed(_TEST_STATISTIC)
    if means := headed(_MEAN) - found:
        found |= headed(_SPREAD)
    # Fold changes and group means are the data only where there is nothing else.
    for derived in (headed(_CHANGE), means):
        found |= derived if heads.keys() - found - derived else set()
    fractional = [at for at in heads if at not in found | whole]
    outside = [at for at in whole - found if fractional and not fractional[0] < at < fractional[-1]]
    if len(fractional) >= 2 * len(outside) > 0 and np.mean(np.hstack([present[at] for at in fractional]) % 1 > 0) > 0.7:
        # Whole numbers beside fractions are codes, unless they rise and fall with the samples.
        level = pd.DataFrame({at: values[at] for at in fractional}).median(axis=1).rank()
        for at in outside:
            if len(present[at]) >= 8 and np.nanstd(values[at]) > 0 and level.std() > 0:
                found |= {at} if pd.Series(values[at]).rank().corr(level) < 0.6 else set()
    return found


def check_one_unit(samples: Sequence[str], name: str) -> None:
    units = Counter(" ".join(_UNIT.findall(sample.lower())) for sample in samples)
    del units[""]
    if len(units) > 1 and len(set(units.values())) == 1:
        example = next(found[1] for each in samples if (found := re.search(_UNIT.pattern, each, re.IGNORECASE)))
        raise InputError(
            f"{name} has columns of several kinds: {listing(units)}. Pick one, as in --keep-samples '*{example}*'."
        )


def choose_samples(
    samples: Sequence[str], annotations: Mapping[str, Sequence[str]], settings: ReadSettings, name: str
) -> list[int]:
    """Positions that keep_samples and drop_samples leave. A pattern is a name, or `annotation=value`."""

    def matching(pattern: str) -> set[int]:
        key, _, value = pattern.partition("=")
        texts, wanted = (annotations[key], value) if value and key in annotations else (samples, pattern)
        if found := {at for at, text in enumerate(texts) if text == wanted or fnmatchcase(text, wanted)}:
            return found
        raise InputError(f"No sample of {name} matches '{pattern}'. Choose from: {listing(dict.fromkeys(texts), 12)}.")

    kept = set().union(*map(matching, settings.keep_samples)) if settings.keep_samples else set(range(len(samples)))
    kept = kept.difference(*map(matching, settings.drop_samples or ()))
    if not kept:
        raise InputError(f"--keep-samples and --drop-samples leave no sample of {name}.")
    return sorted(kept)

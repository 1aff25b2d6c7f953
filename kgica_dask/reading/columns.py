"""Telling a table's ids, names and numbers apart."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.cells import Kind, is_number_list, kind_of
from kgica_dask.reading.settings import ReadSettings

Column = Sequence[str]

MOST_ROW_NUMBERS = 70_000
"""Row numbers survive sorting and filtering, but stay below the larger Entrez ids."""


def whole_heading(pattern: str) -> re.Pattern[str]:
    """Matches a whole heading, in which a space stands for any punctuation or none."""
    return re.compile(rf"[\W_]*({pattern.replace(' ', '[^a-z0-9]*')})[\W_]*", re.IGNORECASE)


def in_heading(pattern: str) -> re.Pattern[str]:
    """Finds such a word within a heading."""
    return re.compile(rf"(?<![a-z])({pattern.replace(' ', '[^a-z0-9]*')})(?![a-z])", re.IGNORECASE)


UNIT = in_heading("[fr]pkm|tpm|cpm|counts?|(num )?reads|abundances?|intensity|ibaq|signal|normali[sz]ed|vst|rlog")
STATISTIC = in_heading(
    r"[pq] val(ue)?s?|p adj(ust(ed)?)?|adj p|fdr|detection|lfc se|n (beads|arrays)|coverage|gweight"
    r"|(stat(istic)?|sd|se|sem|cv|std?( dev| err)?|var(iance)?|ci|conf)(?!\d)"
)
_ID = (
    r"(.*[\W_])?ids?|gi|uid|(ncbi )?entrez.*|.*(gene|probe|probe set|transcript|feature|clone|locus|spot|tax) ids?"
    r"|id ref|genes?|probes?|probe sets?|y?orf|(gene )?(name|symbol)s?|accession|identifier|features?|locus( link)?"
)
ID_HEADING = whole_heading(_ID)
SAMPLE_TRAIT = whole_heading(
    r"(sample|patient|subject|array)s?( id| name)?|time( point)?|hours?|days?|minutes?|age|sex|batch|class|label"
    r"|group|condition|replicate|dose|stage|grade|status|target|outcome|eweight"
)
_ROW_NUMBER = whole_heading(r"|x|v1|unnamed \d+|index|level 0|row( names?| number)?|no|nr|number|s no")
_NOT_ID = whole_heading(r"chr|chrom(osome)?( name)?|seq names?|strand|(gene )?(description|title|(bio)?type)|gid")
_TRAITS = {
    "length": whole_heading(
        r"(.*[\W_])?(length|width)( bp| kb)?|(gene|exon|eff|effective|transcript|tx) (len|length|size)"
    ),
    "gc": whole_heading(r"(percent(age)? )?(gene )?gc( content| percent)?"),
}


def holds_numbers(column: Column) -> bool:
    """Whether a column is meant for numbers. It may be empty, and it may have stray text, which is then an error."""
    kinds = Counter(map(kind_of, column))
    if kinds[Kind.TEXT] > 1 and sum(map(is_number_list, column)) > 1:
        return False
    if kinds[Kind.TEXT] <= 2 * kinds[Kind.NUMBER]:
        return True
    return kinds[Kind.NUMBER] > 0 and len({cell for cell in column if kind_of(cell) == Kind.TEXT}) == 1


def trait_of(head: str) -> str | None:
    """Whether a heading is that of the genes' `length` or `gc`."""
    return next((trait for trait, words in _TRAITS.items() if words.fullmatch(head)), None)


def may_name_genes(head: str, column: Column) -> bool:
    """Whether a column may hold names: any text but prose and positions, and whole numbers that are headed as ids."""
    cells = [cell for cell in column if kind_of(cell) != Kind.MISSING]
    if all(kind_of(cell) == Kind.NUMBER or is_number_list(cell) for cell in cells):
        return bool(ID_HEADING.fullmatch(head)) and not counts_rows(cells)
    phrases = {cell for cell in cells if " " in cell and not re.search(r"//|[;,|] ?\S+$", cell)}
    return 2 * len(phrases) <= len(cells)


def counts_rows(cells: Column) -> bool:
    """Whether cells are whole numbers in even steps from 0 or 1."""
    is_whole = all(map(str.isdecimal, cells))
    return is_whole and list(cells[:1]) in (["0"], ["1"]) and len({int(b) - int(a) for a, b in pairwise(cells)}) == 1


def find_id_column(heads: Sequence[str], columns: Sequence[Column], numeric: Sequence[bool], name: str) -> int:
    """The first column, unless it holds row numbers, positions or values and another holds names."""
    texts = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
    names = [at for at in texts if not _NOT_ID.fullmatch(heads[at])]
    has_varied_names = any(2 * len(set(columns[at])) > len(columns[at]) for at in names)
    for at in range(names[0] if names else len(heads)):
        head, cells = heads[at], [cell for cell in columns[at] if cell]
        if not cells or at in texts or _NOT_ID.fullmatch(head):
            continue
        if _are_ids(head, cells, has_names=bool(names), has_varied_names=has_varied_names):
            return at
        if not names and not _ROW_NUMBER.fullmatch(head):
            break
    if names:
        return _best_of_names(names, heads, columns)
    if texts:
        return texts[0]
    raise InputError(f"{name} has no column of gene ids: it starts with numbers. Add one, or give --id-column.")


def _are_ids(head: str, cells: Column, *, has_names: bool, has_varied_names: bool) -> bool:
    """Whether a column of numbers at the start of a table holds ids, such as Entrez's."""
    are_whole = all(map(str.isdecimal, cells))
    if has_varied_names and counts_rows(cells) and (head.lower() == "id" or _ROW_NUMBER.fullmatch(head)):
        return False
    if _ROW_NUMBER.fullmatch(head):
        if are_whole and max(map(int, cells)) > MOST_ROW_NUMBERS:
            return True
        return not has_varied_names and (are_whole or len(set(cells)) == len(cells))
    if ID_HEADING.fullmatch(head) or SAMPLE_TRAIT.fullmatch(head):
        return True
    return not has_names and are_whole and "0" not in cells and len(set(cells)) > 0.95 * len(cells)


def _best_of_names(names: list[int], heads: Sequence[str], columns: Sequence[Column]) -> int:
    """The first column of names, unless it only groups the rows, as pathways do, and another is headed as ids."""
    first = names[0]
    if not heads[first] or ID_HEADING.fullmatch(heads[first]):
        return first
    headed = (at for at in names if ID_HEADING.fullmatch(heads[at]))
    return next((at for at in headed if len(set(columns[at])) > 2 * len(set(columns[first]))), first)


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

"""Finding a matrix's samples among the cells of a sheet, however either spells them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from unicodedata import normalize

Join = dict[str, list[int]]
"""The rows of each sample that was found."""

_EXTENSION = re.compile(r"(\.(cel|bam|sam|sorted|fastq|fq|txt|counts?|gz))+$")
_PATIENT_FIELDS = 3
_BARCODE = re.compile(r"(tcga|target)\.\w\w\.\w+(\.\d\d.*)?")


def join_columns(samples: Sequence[str], columns: Sequence[Sequence[str]]) -> list[Join]:
    """What each column finds, by the strictest spelling under which most samples are found and stay distinct."""
    rows_by_cell = [_positions(column) for column in columns]
    joins: list[Join] = [{} for _ in columns]
    for spell in (str, str.casefold, _number, _bare):
        keys = [*map(spell, samples)]
        distinct = {key: samples[at[0]] for key, at in _positions(keys).items() if key and len(at) == 1}
        for at, rows in enumerate(rows_by_cell):
            if len(joins[at]) < len(samples):
                joins[at] = max(joins[at], _join(distinct, rows, spell), key=len)
    most = max(map(len, joins), default=0)
    # Where most names agree whole, one that only resembles a row is a slip, and not a match.
    for join_parts in [_join_barcodes, _join_within] if 2 * most <= len(samples) else [_join_barcodes]:
        if max(map(len, joins), default=0) < len(samples):
            found = join_parts(samples, rows_by_cell)
            joins = [max(pair, key=len) for pair in zip(joins, found, strict=True)]
    return joins


def _positions(cells: Sequence[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for at, cell in enumerate(cells):
        found[cell].append(at)
    return found


def _join(samples_by_key: dict[str, str], rows_by_cell: dict[str, list[int]], spell: Callable[[str], str]) -> Join:
    found: Join = {}
    for cell, rows in rows_by_cell.items():
        if (sample := samples_by_key.get(spell(cell))) is not None:
            found.setdefault(sample, []).extend(rows)
    return found


def _number(name: str) -> str:
    """Spreadsheets and pandas turn 007 into 7 or 7.0, and R into X007."""
    return re.sub(r"^X?0*(\d+)(\.0)?$", r"\1", name)


def _bare(name: str) -> str:
    """A name without its folder, its file extension, and what R's make.names changes."""
    text = normalize("NFKC", name).casefold()
    if _EXTENSION.search(text):
        text = _EXTENSION.sub("", re.split(r"[/\\]", text)[-1])
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", text))


def _join_barcodes(samples: Sequence[str], columns: Sequence[dict[str, list[int]]]) -> list[Join]:
    """A barcode grows from patient to sample to aliquot, and a row describes all that its barcode begins."""
    barcodes = {sample: _bare(sample) for sample in samples if _BARCODE.fullmatch(_bare(sample))}
    tissues = defaultdict(set)
    for barcode in barcodes.values():
        tissues[_patient(barcode)].add(barcode.removeprefix(_patient(barcode))[:3])
    joins = []
    for rows_by_cell in columns:
        by_patient = defaultdict(list)
        for cell, rows in rows_by_cell.items() if barcodes else ():
            by_patient[_patient(_bare(cell))].append((_bare(cell), rows))
        join: Join = {}
        for sample, barcode in barcodes.items():
            patient = _patient(barcode)
            # A patient's row cannot tell the tumour from the normal tissue beside it.
            fits = [
                rows
                for cell, rows in by_patient[patient]
                if (barcode.startswith(cell) or cell.startswith(barcode))
                and (cell != patient or len(tissues[patient]) == 1)
            ]
            if fits:
                join[sample] = [row for rows in fits for row in rows]
        joins.append(join)
    return joins


def _patient(barcode: str) -> str:
    return ".".join(barcode.split(".")[:_PATIENT_FIELDS])


def _join_within(samples: Sequence[str], columns: Sequence[dict[str, list[int]]]) -> list[Join]:
    """One name may stand inside the other, as wt_1 in `LFQ wt_1` or treated1 in treated1fb, if they pair off."""
    parts = {sample: _parts(sample) for sample in samples}
    by_whole = {each[0]: sample for sample, each in parts.items() if each}
    joins = []
    for rows_by_cell in columns:
        cell_parts = {cell: _parts(cell) for cell in rows_by_cell}
        cells_by_whole = {each[0]: cell for cell, each in cell_parts.items() if each}
        pairs = {(sample, _longest(each, cells_by_whole)) for sample, each in parts.items()}
        pairs |= {(_longest(each, by_whole), cell) for cell, each in cell_parts.items()}
        pairs = {pair for pair in pairs if all(pair)}
        sample_uses = Counter(sample for sample, _ in pairs)
        cell_uses = Counter(cell for _, cell in pairs)
        joins.append(
            {sample: rows_by_cell[cell] for sample, cell in pairs if sample_uses[sample] == cell_uses[cell] == 1}
        )
    return joins


def _parts(name: str) -> list[tuple[str, ...]]:
    """Every run of a name's words and numbers, the longest first. A short number alone would match by chance."""
    words = re.findall(r"\d+|[^\W\d_]+", normalize("NFKC", name).casefold())[:30]
    runs = [tuple(words[at : at + size]) for size in range(len(words), 0, -1) for at in range(len(words) - size + 1)]
    return [run for run in runs if len(run) > 1 or len(run[0]) > (3 if run[0].isdecimal() else 1)]


def _longest(parts: list[tuple[str, ...]], names: dict[tuple[str, ...], str]) -> str:
    return next((names[part] for part in parts if part in names), "")

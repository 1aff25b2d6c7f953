"""Files of motifs: MEME, TRANSFAC, and the plain tables of JASPAR, HOMER, HOCOMOCO and CIS-BP.

Biopython reads MEME and TRANSFAC records. It passes over a record that is cut short, so records are handed over one
at a time, and checked against their lines.
"""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgica_dask.errors import InputError, listing
from kgica_dask.reading.text import read_texts
from kgica_dask.storage.locations import Location, redact
from kgica_dask.wording import logger

log = logger(__name__)

FORMATS = "JASPAR, MEME, TRANSFAC, HOMER, HOCOMOCO or CIS-BP format"
_MEME_HEAD = "MEME version 4\nALPHABET= ACGT\nBackground letter frequencies\nA 0.25 C 0.25 G 0.25 T 0.25\n\nMOTIF x\n"
_NUMBER = re.compile(r"-?[\d.]")


@dataclass(frozen=True)
class Record:
    id: str
    name: str
    counts: NDArray[np.float64]
    """(position, base), with bases in the order A, C, G, T."""
    bases_in_rows: bool | None = False
    """How the file had it. None for four rows of four numbers, which are still as in the file."""
    place: str = ""


Parser = Callable[[list[str]], Record | None]


def read_motif_file(source: Location) -> list[Record]:
    """The records of a file, or of all files in a zip archive."""
    records: list[Record] = []
    for member, text in read_texts(source).items():
        name = f"{redact(source)}, {member}" if member else redact(source)
        records += _records(text, name, PurePath(member or source).stem)
    # CIS-BP has a file without positions for each motif that it may not pass on.
    if empty := [record.id for record in records if not len(record.counts)]:
        log.warning("Motifs without positions, left out: %s.", listing(empty))
    records = [record for record in records if len(record.counts)]
    usual = {record.bases_in_rows for record in records} - {None}
    return [_oriented(record, usual) if record.bases_in_rows is None else record for record in records]


def counts_of(motif: Any) -> NDArray[np.float64]:
    """The counts of a Biopython motif."""
    return np.array([motif.counts[base] for base in "ACGT"], np.float64).T


def _records(text: str, name: str, default_id: str) -> Iterator[Record]:
    parse, opening = _format(text)
    starts = [found.start() for found in re.finditer(opening, text, re.MULTILINE)]
    line, counted = 1, 0
    for number, (start, stop) in enumerate(pairwise([*starts, len(text)]), 1):
        line += text.count("\n", counted, start)
        counted = start
        part = text[start:stop]
        blank_lines = part.count("\n", 0, len(part) - len(part.lstrip()))
        place = f"{name}, line {line + blank_lines}"
        lines = [each for each in map(str.strip, part.split("\n")) if each and not each.startswith(("#", "```"))]
        try:
            record = parse(lines) if lines else None
        except Exception as error:  # Biopython raises bare Exceptions.
            raise InputError(f"{place}: the matrix that starts here is not in {FORMATS}: {error}.") from None
        if record:
            is_one_of_many = parse is _plain and len(starts) > 1
            motif_id = record.id or record.name or (f"{default_id}_{number}" if is_one_of_many else default_id)
            yield replace(record, id=motif_id, name=record.name or motif_id, place=place)


def _format(text: str) -> tuple[Parser, str]:
    """The parser of a file's records, and the pattern that starts one."""
    if re.search(r"^\s*MOTIF\s", text, re.MULTILINE):
        return _meme, r"^[ \t]*MOTIF\s"
    if re.search(r"^\s*P[O0]\s", text, re.MULTILINE):
        return _transfac, r"\A|(?<=^//)"
    if re.search(r"^[ \t]*>", text, re.MULTILINE):
        return _plain, r"^[ \t]*>"
    # Each of CIS-BP's records starts with the same field.
    first_field = re.match(r"\s*((?:TF|Motif|Pos)\t)", text)
    return _plain, f"^{first_field[1]}" if first_field else r"\A"


def _oriented(record: Record, usual: set[bool | None]) -> Record:
    """Every position has the same total. If that doesn't tell rows from columns, the file's other motifs may."""
    rows, columns = (np.ptp(totals) / max(totals.max(), 1e-9) for totals in map(record.counts.sum, (1, 0)))
    if max(5 * min(rows, columns), 0.02) < max(rows, columns):
        bases_in_rows = bool(columns < rows)
    elif len(usual) == 1:
        bases_in_rows = True in usual
    elif (record.counts == record.counts.T).all():
        bases_in_rows = True
    else:
        raise InputError(
            f"{record.place}: {record.id} has four rows of four numbers, and its positions may be either rows or "
            "columns. Start the rows with A, C, G and T, or put a line 'A C G T' above the columns."
        )
    return replace(record, counts=record.counts.T if bases_in_rows else record.counts)


def _plain(lines: list[str]) -> Record:
    """A title, and a table with a row for each base or for each position."""
    rows = [re.sub(r'[\[\]:|,;"]', " ", line).split() for line in lines]
    start = next((at for at, row in enumerate(rows) if not lines[at].startswith(">") and _is_of_table(row)), len(rows))
    motif_id, name = _title(lines[:start])
    rows = [row for row in rows[start:] if row]
    if rows and _are_bases(rows[0][-4:]):
        order = np.argsort([base.upper() for base in rows[0][-4:]])
        return Record(motif_id, name, _under_bases(rows[1:])[:, order])
    if rows and not _NUMBER.match(rows[0][0]):
        if not _are_bases([row[0] for row in rows]):
            raise ValueError(f"it needs a row each for A, C, G and T, and has {len(rows)} rows")
        in_order = sorted(rows, key=lambda row: row[0].upper())
        return Record(motif_id, name, _numbers([row[1:] for row in in_order]).T, bases_in_rows=True)
    table = _numbers(rows)
    if table.shape == (4, 4):
        return Record(motif_id, name, table, bases_in_rows=None)
    if len(table) == 4:
        return Record(motif_id, name, table.T, bases_in_rows=True)
    if table.shape[-1] != 4:
        raise ValueError(f"it needs a row or a column each for A, C, G and T, and has {len(rows)} rows")
    return Record(motif_id, name, _unnumbered(table))


def _is_of_table(row: list[str]) -> bool:
    is_labelled = len(row) > 1 and row[0].upper() in "ACGT" and len(row[0]) == 1
    return is_labelled or _are_bases(row[-4:]) or all(_NUMBER.match(word) for word in row)


def _are_bases(words: list[str]) -> bool:
    return sorted(word.upper() for word in words) == ["A", "C", "G", "T"]


def _under_bases(rows: list[list[str]]) -> NDArray[np.float64]:
    """Rows of four numbers, perhaps each after the number of its position."""
    if not rows:
        return np.empty((0, 4))
    table = _numbers(rows)
    if table.shape[1] == 5 and (np.diff(table[:, 0]) == 1).all():
        return table[:, 1:]
    if table.shape[1] != 4:
        raise ValueError("it needs a row of four numbers for each position, in order")
    return _unnumbered(table)


def _unnumbered(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """A table that lacks a base must not pass with the numbers of its positions in that base's place."""
    if len(table) > 3 and (table[:, 0] == np.arange(1, len(table) + 1)).all():
        raise ValueError("it has the numbers of its positions, and then only three of the four bases")
    return table


def _numbers(rows: list[list[str]]) -> NDArray[np.float64]:
    if len(set(map(len, rows))) > 1:
        raise ValueError("its rows are of inconsistent lengths")
    return np.array(rows, np.float64)


def _title(lines: list[str]) -> tuple[str, str]:
    """The id and the name, either of which may be empty."""
    fields = dict(line.split("\t")[:2] for line in lines if "\t" in line)
    if "Motif" in fields:
        return fields["Motif"], fields.get("TF Name", "")
    title = lines[0].lstrip("> ") if lines else ""
    # HOMER starts with the consensus, which several motifs may share, and has a threshold after the name.
    if homer := re.match(r"[ACGTRYSWKMBDHVN]+\t([^\t]+)\t-?[\d.]+", title):
        return homer[1], re.split(r"[(/]", homer[1].rpartition("BestGuess:")[2])[0]
    motif_id, name, *_ = *title.split(), "", ""
    return motif_id, name


def _meme(lines: list[str]) -> Record:
    _, motif_id, name, *_ = *lines[0].split(), ""
    at = next((at for at, line in enumerate(lines) if line.startswith("letter-probability matrix")), None)
    if at is None:
        raise ValueError("it has no line 'letter-probability matrix'")
    rows = lines[at + 1 :]
    rows = rows[: next((end for end, line in enumerate(rows) if not _NUMBER.match(line)), len(rows))]
    # Biopython rounds probabilities to counts out of nsites, which would blur them.
    motif = _parse([_MEME_HEAD + "letter-probability matrix: nsites= 1000000000", *rows], "minimal")
    _check_width(motif, len(rows))
    if stated := re.search(r"\bw=\s*(\d+)", lines[at]):
        _check_width(motif, int(stated[1]))
    return Record(motif_id, "" if name == "width" else name, counts_of(motif))


def _transfac(lines: list[str]) -> Record | None:
    rows = [line for line in lines if line[0].isdigit()]
    heads = [line for line in lines if re.match(r"P[O0]\s", line)]
    if not heads and not rows:
        return None
    if len(heads) != 1:
        raise ValueError("it needs one P0 line, and // at its end")
    labels = [line for line in lines if re.match(r"(AC|ID|NA|DE)\s+\S", line)]
    motif = _parse([*labels, *heads, *rows, "XX", "//"], "transfac", strict=False)
    _check_width(motif, len(rows))
    motif_id = motif.get("AC") or motif.get("ID") or motif.get("NA") or motif.get("DE", "").partition(" ")[0]
    return Record(motif_id, motif.get("NA") or motif.get("ID", ""), counts_of(motif))


def _parse(lines: list[str], dialect: str, **options: Any) -> Any:
    from Bio import motifs

    (motif,) = motifs.parse(io.StringIO("\n".join(lines)), dialect, **options)
    return motif


def _check_width(motif: Any, width: int) -> None:
    if motif.length != width:
        raise ValueError(f"it should have {width} rows of four numbers, and {motif.length} could be read")

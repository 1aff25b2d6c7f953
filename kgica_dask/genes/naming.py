"""The gene of each row: from its ids, then from the id maps, and under its current name."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kgica_dask.errors import listing
from kgica_dask.genes.idmap import UNKNOWN, IdMap, merge_labels
from kgica_dask.genes.spelling import find_dates, originals, split_genes
from kgica_dask.reading.cells import MISSING
from kgica_dask.reading.id_maps import MapTable
from kgica_dask.reading.name_columns import ENSEMBL_GENE, GENE_NUMBERS, MOST_ROWS, NameColumn, find_names, join_names

_CONTROL = "AFFX"


@dataclass
class Naming:
    """What is known of the rows. Each list has an entry for each row, which may be empty."""

    ids: list[str]
    symbols: list[str]
    others: list[list[str]]
    """Columns of further names."""
    unmapped: list[bool]
    """Control probes, and probes to which a map gives no gene."""
    maps: list[IdMap] = field(default_factory=list)
    doubtful: dict[str, list[str]] = field(default_factory=dict)
    """By gene, names in the matrix that may be its old name or another gene's."""
    notes: list[str] = field(default_factory=list)

    def labels(self) -> list[str]:
        return [symbol or name for symbol, name in zip(self.symbols, self.ids, strict=True)]

    def relabel(self, symbols: list[str]) -> None:
        """Give rows new symbols where there are any. The old ones stay names for them."""
        replaced = [old if new and new != old else "" for old, new in zip(self.symbols, symbols, strict=True)]
        if any(replaced):
            self.others.append(replaced)
        self.symbols = [new or old for old, new in zip(self.symbols, symbols, strict=True)]


def name_rows(ids: list[str], columns: Mapping[str, Sequence[str]], tables: Sequence[MapTable]) -> Naming:
    """`columns` came with the matrix, and may hold names or anything else. The maps override them."""
    genes, others = find_names(ids, columns)
    symbols = _completed(genes, others) if genes else _genes_in_ids(ids)
    naming = Naming(ids, symbols, [column.cells for column in others], [False] * len(ids))
    if genes and genes.head and genes.repeats:
        naming.notes.append(f"Rows with one name under '{genes.head}' are taken as one gene.")
    if copies := originals(labels := naming.labels()):
        naming.relabel([copies.get(label, "") for label in labels])
    if tables:
        _apply_maps(naming, tables)
        _rename(naming)
    _join_repeated_ids(naming)
    return naming


def meanings(maps: Sequence[IdMap], name: str) -> tuple[int, list[list[str]]]:
    """How directly the maps know a name, and the genes of each thing that it may mean."""
    answers = [each.meanings(name) for each in maps]
    best = min((tier for tier, _ in answers), default=UNKNOWN)
    records = [genes for tier, found in answers if tier == best for genes in found]
    if records and (shared := set.intersection(*records)):
        records = [shared]
    return best, [list(genes) for genes in sorted({tuple(sorted(genes)) for genes in records})]


def _genes_in_ids(ids: list[str]) -> list[str]:
    """The genes of ids such as `TP53;WRAP53`."""
    if ";" not in "".join(ids):
        return [""] * len(ids)
    return NameColumn("", [join_names(name) if ";" in name else "" for name in ids]).without_fillers().cells


def _completed(genes: NameColumn, others: list[NameColumn]) -> list[str]:
    """Rows without a symbol are still one gene if they share another id, as a new gene's transcripts do."""
    symbols = genes.cells
    for column in others:
        is_of_genes = GENE_NUMBERS.search(column.head) or column.mostly(ENSEMBL_GENE)
        if is_of_genes and "" in symbols and column.repeats and column.lies_within(genes.cells):
            shared = {name: name for name, count in column.counts.items() if count > 1}
            shared |= sorted((name, gene) for name, gene in zip(column.cells, symbols, strict=True) if name and gene)
            symbols = [gene or shared.get(name, "") for name, gene in zip(column.cells, symbols, strict=True)]
    return symbols


def _apply_maps(naming: Naming, tables: Sequence[MapTable]) -> None:
    """The map that knows most of the rows' own names goes first. Each of the rest takes up the genes found so far."""
    own = [naming.ids, *naming.others, naming.symbols] if any(naming.symbols) else [naming.ids, *naming.others]
    names = [name for column in own for name in column]
    first, *rest = sorted((IdMap(table, names) for table in tables), key=lambda each: (-each.overlap, each.table.name))
    found: list[str | None] = [None] * len(naming.ids)
    for column in own:
        found = [old or (old if new is None else new) for old, new in zip(found, first.translate(column), strict=True)]
    naming.relabel([label or "" for label in found])
    naming.maps.append(first)

    is_geneless = [first.is_of_probes and label == "" for label in found]
    for table in (each.table for each in rest):
        labels = [
            symbol or ("" if is_known else name)
            for name, symbol, is_known in zip(naming.ids, naming.symbols, is_geneless, strict=True)
        ]
        genes = sorted({gene for label in labels for gene in split_genes(label)})
        naming.maps.append(id_map := IdMap(table, genes))
        translated = zip(genes, id_map.translate(genes), strict=True)
        naming.relabel(_replace_genes(labels, {gene: label for gene, label in translated if label}))

    # A map of a few probes, such as those of the known genes, says nothing about the others.
    is_complete = first.is_of_probes and 2 * sum(map(bool, naming.symbols)) >= len(naming.ids)
    naming.unmapped = [
        name.startswith(_CONTROL) or (not symbol and (is_complete or is_known))
        for name, symbol, is_known in zip(naming.ids, naming.symbols, is_geneless, strict=True)
    ]
    if not first.overlap and not first.has_old_names:
        naming.notes.append(f"{first.table.name} holds none of the matrix's ids, such as {listing(naming.ids[:3])}.")


def _rename(naming: Naming) -> None:
    """A name that is no longer a symbol, and can mean only one gene, gives way to that gene's symbol."""
    labels = naming.labels()
    # Where the ids are of another kind than symbols, one that the maps lack is no old symbol.
    if 2 * sum(label != name for label, name in zip(labels, naming.ids, strict=True)) > len(labels):
        labels = naming.symbols
    # A probe map is often older than a table of names, so its symbols do not count as current.
    maps = [each for each in naming.maps if each.has_old_names and not each.is_of_probes] or naming.maps
    renamed = {}
    names = {gene for label in set(labels) if label for gene in split_genes(label)}
    for name in sorted(names.difference(*(each.genes for each in maps))):
        tier, options = meanings(maps, name)
        genes = [gene for option in options for gene in option]
        if tier == 0 or name.isdecimal() or name in genes:
            continue
        if len(genes) == 1:
            renamed[name] = genes[0]
        for gene in genes if len(genes) > 1 else ():
            naming.doubtful.setdefault(gene, []).append(name)
    if renamed:
        naming.relabel(_replace_genes(labels, renamed))
        examples = listing((f"{old} is {new}" for old, new in renamed.items()), 3)
        naming.notes.append(f"Genes of the matrix were given the id map's symbols: {examples}.")


def _replace_genes(labels: list[str], new: Mapping[str, str]) -> list[str]:
    """Labels with their genes replaced; empty where nothing changes."""
    changed = {
        label: merge_labels(new.get(gene, gene) for gene in split_genes(label))
        for label in set(labels)
        if not new.keys().isdisjoint(split_genes(label))
    }
    return [changed.get(label, "") for label in labels]


def _join_repeated_ids(naming: Naming) -> None:
    """Rows with one id are one gene, whatever else is said of them. Two rows called 1-Mar may be two."""
    if not any(naming.symbols) or len(set(naming.ids)) == len(naming.ids):
        return
    repeated = {name for name, count in Counter(naming.ids).items() if 1 < count <= MOST_ROWS}
    repeated -= MISSING | find_dates(naming.ids)
    symbols = defaultdict(list)
    for name, symbol in zip(naming.ids, naming.symbols, strict=True):
        if name in repeated:
            symbols[name].append(symbol)
    naming.relabel([merge_labels(symbols.get(name, ())) for name in naming.ids])

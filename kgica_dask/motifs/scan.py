"""The gene-by-motif matrix, from promoters and matrices or from a ready-made table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from kgica_dask.analysis import describe
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Execution, Graph
from kgica_dask.expression.source import ExpressionSource, read_expression
from kgica_dask.keywords import keywords_of
from kgica_dask.motifs.annotation import read_annotation
from kgica_dask.motifs.kernels.scanning import UNKNOWN, Scanner, build_scanner, encode, score_sequences
from kgica_dask.motifs.matching import PromoterFinder
from kgica_dask.motifs.matrices import Matrix, read_matrices
from kgica_dask.motifs.promoters import cut_promoters, read_promoters
from kgica_dask.motifs.settings import ScanRequest
from kgica_dask.motifs.variables import VARIABLES
from kgica_dask.numeric.arrays import Floats
from kgica_dask.numeric.random import batches
from kgica_dask.storage import checkpoints
from kgica_dask.storage.claim import Writer
from kgica_dask.storage.locations import Location, absolute, name_of
from kgica_dask.storage.provenance import provenance, sources_of
from kgica_dask.storage.state import read_attributes
from kgica_dask.storage.store import claimed_store, open_store
from kgica_dask.wording import logger

log = logger(__name__)

KIND = "motifs"
BLOCK_BASES = 2**20
"""The size of a task, and of a chunk of the store."""


@keywords_of(ScanRequest)
def scan_motifs(request: ScanRequest) -> xr.Dataset:
    """Score every promoter for every motif.

    Give `promoters`, or `genome` and `annotation`; and `matrices`, or a ready-made `table` of genes by TFs, for which
    promoters are optional.

    Returns
    -------
    xarray.Dataset
        `score` over (gene, motif). With `out` it is the store, unloaded.

    Examples
    --------
    >>> scan_motifs("promoters.fa", "motifs.jaspar")["score"].dims
    ('gene', 'motif')
    """
    return scan(request)


def scan(request: ScanRequest) -> xr.Dataset:
    if request.out is None:
        record, graph = provenance(KIND, request), Graph(request.execution)
        result = lazy_scan(request, graph).assign_attrs(record)
        result["score"].data = graph.compute(result["score"].data, "Scanning")
        return result
    write_scan(request, request.out, Writer(request.overwrite))
    if request.execution and request.execution.checkpoints:
        checkpoints.pack(absolute(request.execution.checkpoints))
    return open_store(request.out, KIND)


def write_scan(request: ScanRequest, out: Location, writer: Writer) -> None:
    """Stream the scores into a store. A run that was stopped resumes."""
    record, execution = provenance(KIND, request), request.execution or Execution()
    with claimed_store(out, KIND, overwrite=writer.overwrite, inputs=sources_of(record["inputs"])) as store:
        owner = writer.admit(store.place.url, read_attributes(store.place.url), record, ScanRequest)
        graph = Graph(replace(execution, checkpoints=execution.checkpoints or store.place.checkpoints))
        store.write(lazy_scan(request, graph).assign_attrs(record), graph.scheduler("Scanning"), owner)
        checkpoints.clear(store.place.checkpoints)


def lazy_scan(request: ScanRequest, graph: Graph) -> xr.Dataset:
    """Read and check the inputs. The scores are yet to be computed."""
    if (request.matrices is None) == (request.table is None):
        raise InputError("Give either --matrices to scan for, or a ready-made --table of genes by TFs.")
    has_genome = request.genome is not None or request.annotation is not None
    if (has_genome and (request.promoters is not None or request.genome is None or request.annotation is None)) or (
        request.table is None and request.promoters is None and not has_genome
    ):
        raise InputError("Give either --promoters, or both --genome and --annotation.")
    notes: list[str] = []
    motifs = read_matrices(request.matrices) if request.matrices is not None else []

    sequences: Mapping[str, str] | None = None
    if request.genome is not None and request.annotation is not None:
        loci = read_annotation(request.annotation, notes)
        sequences = cut_promoters(request.genome, loci, request.upstream, notes)
        symbols = {gene: locus.symbol for gene, locus in loci.items()}
    elif request.promoters is not None:
        sequences, symbols = read_promoters(request.promoters)
    if sequences is None:
        assert request.table is not None
        result = _import_table(request.table)
    else:
        result = _describe_promoters(
            sequences, symbols, name_of(request.promoters or request.genome, "The promoters"), notes
        )
        if request.table is not None:
            result = _join(_import_table(request.table), result, name_of(request.table, "the table"), notes)
    if motifs:
        result = _scan(result.merge(_describe_matrices(motifs)), motifs, request, graph)

    for note in notes:
        log.info(note)
    summary = {"n_genes": result.sizes["gene"], "n_motifs": result.sizes["motif"]}
    return describe(result, summary=summary, notes=notes)


def _describe_promoters(
    sequences: Mapping[str, str], symbols: Mapping[str, str], source: str, notes: list[str]
) -> xr.Dataset:
    coded = {gene: encode(sequences[gene].encode()) for gene in sorted(sequences)}
    known = {gene: np.count_nonzero(bases != UNKNOWN) for gene, bases in coded.items()}
    genes = [gene for gene in coded if known[gene]]
    if not genes:
        raise InputError(f"{source}: no promoter has a single A, C, G or T.")
    if len(genes) < len(coded):
        notes.append(f"Genes with an empty promoter, left out: {listing(gene for gene in coded if not known[gene])}.")
    length = np.array([known[gene] for gene in genes])
    return VARIABLES.dataset(
        gene=genes,
        symbol=[symbols.get(gene) or gene for gene in genes],
        gc=np.array([np.count_nonzero(coded[gene] - 1 < 2) for gene in genes]) / length,  # C is 1 and G is 2.
        length=length,
        span=np.array([len(coded[gene]) for gene in genes]),
        sequence=np.concatenate([coded[gene] for gene in genes]),
    )


def _describe_matrices(motifs: list[Matrix]) -> xr.Dataset:
    frequency = np.full((len(motifs), max(len(each.frequencies) for each in motifs), 4), np.nan)
    for padded, each in zip(frequency, motifs, strict=True):
        padded[: len(each.frequencies)] = each.frequencies
    ids, names = [each.id for each in motifs], [each.name for each in motifs]
    return VARIABLES.dataset(motif=ids, name=names, base=list("ACGT"), frequency=frequency)


def _scan(dataset: xr.Dataset, motifs: list[Matrix], settings: ScanRequest, graph: Graph) -> xr.Dataset:
    tables = build_scanner([each.frequencies for each in motifs], settings.core_cutoff, settings.matrix_cutoff)
    scanner, spans, bases = graph.share(tables._asdict()), dataset["span"].values, dataset["sequence"].values
    bounds = np.concatenate([[0], spans.cumsum()])
    blocks = []
    for genes in batches(len(spans), max(1, BLOCK_BASES * len(spans) // len(bases))):
        block = {"bases": bases[bounds[genes.start] : bounds[genes.stop]], "lengths": spans[genes.start : genes.stop]}
        node = graph.task(_scores_of, graph.task(_score_block, graph.share(block), scanner, save=True))
        blocks.append(da.from_delayed(node, (len(genes), len(motifs)), np.float32))
    return dataset.assign(VARIABLES.dataset(score=da.concatenate(blocks)))


def _score_block(block: dict[str, Any], scanner: dict[str, Any]) -> dict[str, Floats]:
    return {"score": score_sequences(block["bases"], block["lengths"], Scanner(**scanner))}


def _scores_of(block: dict[str, Floats]) -> Floats:
    return block["score"]


def _import_table(source: ExpressionSource) -> xr.Dataset:
    table, name = read_expression(source), name_of(source, "The table")
    for axis, what in (("gene", "row for the gene"), ("sample", "column for the TF")):
        ids = pd.Index(table[axis].values)
        if ids.has_duplicates:
            raise InputError(f"{name} has more than one {what} {listing(ids[ids.duplicated()].unique())}.")
    table = table.sortby(["gene", "sample"])
    genes, tfs, scores = list(table["gene"].values), list(table["sample"].values), table.values.astype(np.float32)
    if not np.isfinite(scores).all():
        row, column = np.argwhere(~np.isfinite(scores))[0]
        raise InputError(f"{name} has no score for {genes[row]} and {tfs[column]}. Write 0 where there is no site.")
    return VARIABLES.dataset(gene=genes, symbol=genes, motif=tfs, name=tfs, score=scores)


def _join(table: xr.Dataset, promoters: xr.Dataset, source: str, notes: list[str]) -> xr.Dataset:
    """Give a table's genes their promoters' GC content and length, for the matched null."""
    rows = PromoterFinder(promoters, None).one_each(table["gene"].values)
    if not (rows >= 0).any():
        raise InputError(
            f"No gene of {source} ({listing(table['gene'].values)}) has a promoter "
            f"({listing(promoters['gene'].values)})."
        )
    if (rows < 0).any():
        notes.append(f"Genes of the table without a promoter, left out: {listing(table['gene'].values[rows < 0])}.")
    measures = {name: promoters[name].values[rows[rows >= 0]] for name in ("gc", "length")}
    return table.isel(gene=rows >= 0).assign(VARIABLES.dataset(**measures))

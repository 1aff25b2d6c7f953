"""Motif enrichment of a gene list, or of the top genes of every method in a rank result."""

from pathlib import PurePath

import numpy as np
import xarray as xr

from kgica_dask.analysis import describe
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.genes.lists import GeneSource, read_gene_list
from kgica_dask.motifs.kernels.scanning import build_scanner, find_sites
from kgica_dask.motifs.matching import PromoterFinder
from kgica_dask.motifs.mode_motifs import PromoterTest
from kgica_dask.motifs.settings import MotifRequest
from kgica_dask.motifs.significance import compare_with_null, default_permutations, null_strata, open_scores
from kgica_dask.motifs.tables import LEVEL, fewest_permutations
from kgica_dask.motifs.tested import Chooser, Universe, find_rows, open_ranking
from kgica_dask.motifs.variables import VARIABLES
from kgica_dask.numeric.arrays import Flags, Integers
from kgica_dask.storage.locations import name_of
from kgica_dask.storage.sources import as_argument, is_file
from kgica_dask.wording import logger

log = logger(__name__)

USUAL_SIZES = range(100, 1001, 100)
TOP_MOTIFS = 10


def enrich_sites(request: MotifRequest) -> xr.Dataset:
    graph = Graph(request.execution)
    store = open_scores(request.motifs, graph)
    if request.null == "matched" and "gc" not in store:
        raise InputError("The matched null needs promoters. Import the table again, with --promoters or --genome.")
    null = request.null or ("matched" if "gc" in store else "uniform")
    ranking = open_ranking(request.genes)
    chooser = Chooser(Universe(store["gene"].values, PromoterFinder(store, request.id_map), "a promoter"), request)
    sets, notes = chooser.choose(request.genes, ranking, USUAL_SIZES), chooser.notes
    if ranking is None and request.background is None:
        notes.append("Every promoter is in the background. Give the measured genes with --background.")
    chosen = np.ones(store.sizes["motif"], bool) if request.tfs is None else _choose_motifs(store, request.tfs, notes)
    least = fewest_permutations(len(chosen))
    permutations = request.permutations or default_permutations(len(chosen))
    if permutations < least:
        notes.append(f"A single true motif among {len(chosen):,} needs {least:,} permutations to reach q < {LEVEL}.")
    for note in notes:
        log.info(note)

    rows = sets.background
    strata = null_strata(store, rows, matched=null == "matched")
    result = compare_with_null(store["score"].values[rows], strata, sets, permutations, request.seed, graph)
    result = result.assign_coords(motif=store["motif"], name=store["name"])
    result = result.assign(VARIABLES.dataset(chosen=chosen, mean_p=result["p_value"].values[..., chosen].mean(axis=-1)))

    at = sets.headline
    result = result.assign(_carriers(store, rows[sets.rankings[0, : sets.sizes[at]]]))
    if ranking is not None and "mode_loading" in ranking:
        test = PromoterTest(store, find_rows(chooser.universe.finder, ranking["gene"]), rows, null == "matched")
        result = result.merge(test.match_modes(ranking["mode_loading"].values, permutations, request.seed, graph))
    best = np.argsort(-result["z"].values[0, at], kind="stable")[:TOP_MOTIFS]
    summary = {
        "method": sets.methods[0],
        "size": sets.sizes[at],
        "null": null,
        "permutations": permutations,
        "n_background": len(rows),
        "n_motifs": len(chosen),
        "n_significant": (result["q_value"].values[0, at] < LEVEL).sum(),
        "top_motifs": result["name"].values[best],
    }
    summary |= _describe_scan(store)
    if "frequency" in store:
        cutoffs = {name: store.attrs["settings"][name] for name in ("core_cutoff", "matrix_cutoff")}
        mapped = np.isin(np.arange(len(chosen)), best) if request.tfs is None else chosen
        top = rows[sets.rankings[0, : request.map_genes]]
        result = result.assign(frequency=store["frequency"]).assign(_map_sites(store, top, mapped, cutoffs))
        summary |= cutoffs
    return describe(result, summary=summary, notes=notes)


def _carriers(store: xr.Dataset, tested: Integers) -> xr.Dataset:
    """Which of the tested genes have a site of each motif."""
    symbols, has_site = store["symbol"].values[tested], store["score"].values[tested].T > 0
    return VARIABLES.dataset(n_carriers=has_site.sum(axis=1), carriers=[", ".join(symbols[each]) for each in has_site])


def _describe_scan(store: xr.Dataset) -> dict[str, object]:
    """What a reader needs to repeat the scan."""
    inputs = store.attrs.get("inputs", {})
    library = inputs.get("matrices") or inputs.get("table") or {}
    described: dict[str, object] = {"motif_library": PurePath(library["source"]).name} if "source" in library else {}
    if "span" in store:
        described["promoter_length"] = int(np.median(store["span"].values))
    return described


def _choose_motifs(store: xr.Dataset, tfs: GeneSource, notes: list[str]) -> Flags:
    """Match by id, by id without its version or by name; failing that, as one half of a dimer."""
    if isinstance(tfs, str) and not is_file(as_argument(tfs)):
        tfs = tfs.split(",")
    ids, names = ([text.casefold() for text in store[label].values] for label in ("motif", "name"))
    whole = [{each, each.partition(".")[0], name} for each, name in zip(ids, names, strict=True)]
    halves = [set(name.split("::")) for name in names]
    chosen, lost = np.zeros(len(ids), bool), []
    for tf in read_gene_list(tfs):
        found = [[at for at, labels in enumerate(tier) if tf.casefold() in labels] for tier in (whole, halves)]
        chosen[found[0] or found[1]] = True
        if not any(found):
            lost.append(tf)
    if not chosen.any():
        source = name_of(tfs, "--tfs")
        raise InputError(f"No name in {source} ({listing(lost)}) is a motif's ({listing(store['name'].values)}).")
    if lost:
        notes.append(f"TFs without a matrix: {listing(lost, 10)}.")
    return chosen


def _map_sites(store: xr.Dataset, top: Integers, mapped: Flags, cutoffs: dict[str, float]) -> xr.Dataset:
    """Scan the top genes again, which costs far less than storing every site."""
    spans, ends = store["span"].values[top], store["span"].values.cumsum()[top]
    letters = np.concatenate([np.arange(end - span, end) for span, end in zip(spans, ends, strict=True)])
    matrices = [each[~np.isnan(each[:, 0])] for each in store["frequency"].values[mapped]]
    scanner = build_scanner(matrices, **cutoffs)
    sites = find_sites(store["sequence"].values[letters], spans, scanner)
    gene, pattern, start = sites[:, :3].astype(np.int64).T
    return VARIABLES.dataset(
        mapped=mapped,
        top_gene=store["symbol"].values[top],
        top_id=store["gene"].values[top],
        top_length=spans,
        site_gene=gene,
        site_motif=np.flatnonzero(mapped)[pattern // 2],
        site_start=start - spans[gene],
        site_width=scanner.width[pattern],
        site_strand=1 - 2 * (pattern % 2),
        site_score=sites[:, 3],
    )

"""Ranking, motif enrichment and diagnosis on simulated data, where the right answers are known."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr

from kgica_dask.analysis import Analysis
from kgica_dask.compendium.build import build
from kgica_dask.compendium.settings import IndexRequest
from kgica_dask.errors import InputError
from kgica_dask.execution.aside import Aside, has_spare_core
from kgica_dask.execution.graph import Execution, current_client
from kgica_dask.motifs.scan import write_scan
from kgica_dask.motifs.settings import ScanRequest
from kgica_dask.settings import Request
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.simulate.studies import simulate_studies
from kgica_dask.simulate.tumours import simulate_tumours
from kgica_dask.storage.claim import Writer, claimed
from kgica_dask.storage.locations import join, json_bytes, list_files, read_json
from kgica_dask.storage.ownership import record_listing, sealed
from kgica_dask.storage.staging import hashes_of
from kgica_dask.wording import logger
from kgica_dask.workflow.folder import write_result
from kgica_dask.workflow.registry import find_analysis

log = logger(__name__)

_OWNER = "demo"
_RECORD = "simulated.json"
_INDEX_RESTARTS = 2
"""Enough for a planted module."""


def run_demo(
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    execution: Execution | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Run ranking, motif enrichment, ranking across studies and diagnosis on simulated data.

    Parameters
    ----------
    out : path
        A local folder. The inputs go to `data` in it, and the results to `rank`, `enrich`, `studies` and `diagnose`.
    seed : int, default 0
        Root of every random stream, the simulation's too.
    execution : Execution, optional
        Threads, checkpoints and progress.
    report : bool, default True
        Write each result's report.html.
    overwrite : bool, default False
        Replace an earlier demo that was edited, or that has another seed.

    Examples
    --------
    >>> run_demo("demo", report=False)
    >>> open_result("demo/rank").attrs["summary"]["test_auc"] > 0.9
    True
    """
    if "://" in os.fspath(out) or not os.fspath(out).strip():
        raise InputError("The demo needs a local folder for --out.")
    out, data = Path(out), Path(out, "data")
    index, writer = out / "index.zarr", Writer(overwrite, _OWNER, inherits=True)
    writer.admit_index(os.fspath(index))
    _place_inputs(data, seed, overwrite)

    def ask[Asked: Request](analysis: Analysis[Asked], **inputs: object) -> Asked:
        return analysis.request.parse({**inputs, "seed": seed, "execution": execution})

    def answer[Asked: Request](analysis: Analysis[Asked], request: Asked, folder: str) -> None:
        log.info("%s", analysis.headline(write_result(analysis, request, out / folder, writer, report=report)))

    rank, enrich, diagnose = map(find_analysis, ("rank", "enrich", "diagnose"))
    tumours = ask(diagnose, expression=data / "tumours.tsv", labels=data / "labels.tsv")
    with _begun_aside(diagnose, tumours) as diagnose:
        log.info("== Ranking: 40 genes of a planted module are known. The test list holds the other 80.")
        lists = {"known": data / "known.txt", "test": data / "hidden.txt"}
        answer(rank, ask(rank, expression=data / "expression.tsv", **lists), "rank")

        log.info("\n== Motifs: the module's promoters carry the motif PLANTED.")
        store = out / "motifs.zarr"
        write_scan(ScanRequest(data / "promoters.fa", data / "motifs.jaspar", execution=execution), store, writer)
        answer(enrich, ask(enrich, genes=out / "rank", motifs=store), "enrich")

        log.info("\n== Several studies: a module varies in four of six. An index of them answers any list.")
        studies = IndexRequest(data / "studies", restarts=_INDEX_RESTARTS, seed=seed, execution=execution)
        build(studies, index, owner=_OWNER, overwrite=overwrite)
        lists = {"known": data / "studies_known.txt", "test": data / "studies_hidden.txt"}
        answer(rank, ask(rank, expression=index, **lists), "studies")

        log.info("\n== Diagnosis: the genes in markers.txt differ between normal and tumour samples.")
        answer(diagnose, tumours, "diagnose")
    places = [out / name / ("report.html" if report else "") for name in ("rank", "enrich", "studies", "diagnose")]
    log.info("\n%s\n  %s", "Open the reports:" if report else "Results are in:", "\n  ".join(map(str, places)))


@contextmanager
def _begun_aside[Asked: Request](analysis: Analysis[Asked], request: Asked) -> Iterator[Analysis[Asked]]:
    """The same analysis, whose result a second process already works on. A process compiles one kernel at a time."""
    execution = request.execution or Execution()
    if current_client() or not has_spare_core(execution.workers):
        yield analysis
        return

    def compute(request: Asked) -> xr.Dataset:
        result: xr.Dataset | None = aside.answer()
        return analysis.compute(request) if result is None else result

    with closing(Aside(f"{__name__}:computation", analysis.name)) as aside:
        aside.call(replace(request, execution=replace(execution, progress=None)))
        yield replace(analysis, compute=compute)


def computation(name: str) -> Callable[[Any], xr.Dataset]:
    return find_analysis(name).compute


def _place_inputs(folder: Path, seed: int, overwrite: bool) -> None:
    with TemporaryDirectory() as scratch:
        _simulate(Path(scratch), seed)
        files = {name: Path(scratch, name).read_bytes() for name in list_files(scratch)}
    with claimed(folder, overwrite=overwrite) as place:
        listing = record_listing(place.url, _RECORD)
        if listing and not overwrite and read_json(join(place.url, _RECORD)).get("seed") != seed:
            raise InputError(f"{folder} holds a demo with another seed. Choose another folder, or pass --overwrite.")
        files[_RECORD] = json_bytes(sealed({"seed": seed, "files": hashes_of(files)}))
        place.replace(files, _RECORD, listing, obsolete=listing)


def _simulate(folder: Path, seed: int) -> None:
    planted, tumours = simulate_expression(signal=0.8, seed=seed), simulate_tumours(seed=seed)
    promoters = simulate_promoters(planted.expression["gene"].values, planted.modules[0], length=500, seed=seed)
    planted.expression.to_pandas().to_csv(folder / "expression.tsv", sep="\t", float_format="%.3f")
    promoters.write(folder / "promoters.fa", folder / "motifs.jaspar")
    tumours.expression.to_csv(folder / "tumours.tsv", sep="\t")
    tumours.labels.to_csv(folder / "labels.tsv", sep="\t")
    several = simulate_studies(seed=seed)
    (folder / "studies").mkdir()
    for name, matrix in several:
        matrix.to_pandas().to_csv(folder / "studies" / f"{name}.tsv", sep="\t", float_format="%.3f")
    lists = {"known": planted.known, "hidden": planted.hidden, "markers": tumours.markers}
    lists |= {"studies_known": several.known, "studies_hidden": several.hidden}
    for name, genes in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(genes) + "\n", "utf-8")
    sets = ["\t".join([f"MODULE_{number}", "planted", *genes]) for number, genes in enumerate(planted.modules, 1)]
    (folder / "modules.gmt").write_text("\n".join(sets) + "\n", "utf-8")

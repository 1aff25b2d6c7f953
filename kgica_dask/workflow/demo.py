"""Ranking, motif enrichment and diagnosis on simulated data, where the right answers are known."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from kgica_dask.errors import InputError
from kgica_dask.execution.graph import Execution
from kgica_dask.motifs.scan import scan_motifs
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.promoters import simulate_promoters
from kgica_dask.simulate.tumours import simulate_tumours
from kgica_dask.wording import logger
from kgica_dask.workflow.folder import run_analysis
from kgica_dask.workflow.registry import find_analysis

log = logger(__name__)


def run_demo(
    out: str | os.PathLike[str],
    *,
    seed: int = 0,
    execution: Execution | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> None:
    """Write simulated inputs to `data` in a local folder, and the results to `rank`, `enrich` and `diagnose`."""
    if "://" in os.fspath(out) or Path(out).is_file():
        raise InputError("The demo needs a local folder for --out.")
    out, data = Path(out), Path(out, "data")
    _place_inputs(data, seed, overwrite)

    def analyse(name: str, **inputs: Path) -> None:
        arguments = {**inputs, "seed": seed}
        result = run_analysis(name, arguments, out / name, execution=execution, report=report, overwrite=overwrite)
        log.info("%s", find_analysis(name).headline(result))

    log.info("== Ranking: 40 genes of a planted module are known. The test list holds the other 80.")
    analyse("rank", expression=data / "expression.tsv", known=data / "known.txt", test=data / "hidden.txt")
    log.info("\n== Motifs: the module's promoters carry the motif PLANTED.")
    store = out / "motifs.zarr"
    scan_motifs(data / "promoters.fa", data / "motifs.jaspar", out=store, overwrite=overwrite, execution=execution)
    analyse("enrich", genes=out / "rank", motifs=store)
    log.info("\n== Diagnosis: the genes in markers.txt differ between normal and tumour samples.")
    analyse("diagnose", expression=data / "tumours.tsv", labels=data / "labels.tsv")
    places = [out / name / ("report.html" if report else "") for name in ("rank", "enrich", "diagnose")]
    log.info("\n%s\n  %s", "Open the reports:" if report else "Results are in:", "\n  ".join(map(str, places)))


def _place_inputs(folder: Path, seed: int, overwrite: bool) -> None:
    """The folder may hold the user's own files of these names, so a file that differs is not replaced unasked."""
    with TemporaryDirectory() as scratch:
        _simulate(Path(scratch), seed)
        files = {folder / path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content and not overwrite:
            raise InputError(f"{path} is not this demo's. Choose another folder, or pass --overwrite to replace it.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)


def _simulate(folder: Path, seed: int) -> None:
    planted, tumours = simulate_expression(signal=0.8, seed=seed), simulate_tumours(seed=seed)
    promoters = simulate_promoters(planted.expression["gene"].values, planted.modules[0], length=500, seed=seed)
    planted.expression.to_pandas().to_csv(folder / "expression.tsv", sep="\t", float_format="%.3f")
    promoters.write(folder / "promoters.fa", folder / "motifs.jaspar")
    tumours.expression.to_csv(folder / "tumours.tsv", sep="\t")
    tumours.labels.to_csv(folder / "labels.tsv", sep="\t")
    for name, genes in {"known": planted.known, "hidden": planted.hidden, "markers": tumours.markers}.items():
        (folder / f"{name}.txt").write_text("\n".join(genes) + "\n", "utf-8")
    sets = ["\t".join([f"MODULE_{number}", "planted", *genes]) for number, genes in enumerate(planted.modules, 1)]
    (folder / "modules.gmt").write_text("\n".join(sets) + "\n", "utf-8")

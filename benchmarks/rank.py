"""Whole `kgica rank` processes beside the scikit-learn script, on all cores.

    python -m benchmarks.rank [yeast] [genome]

The script alone takes about a minute on yeast and seven on the genome-wide matrix.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.timing import KGICA, data_folder, header, row, time_process

SCRIPT = Path(__file__).with_name("sklearn_protocol.py")
MULTISCALE = ["--method", "multiscale"]
RUNS = {
    "multiscale": MULTISCALE,
    "multiscale, the script's Euclidean k-means": [*MULTISCALE, "--cluster-by", "euclidean"],
    "default: consensus, baselines, significance": [],
}


def compare(name: str, matrix: Path, known: Path, settings: list[str], scratch: Path) -> None:
    def rank(options: list[str], env: dict[str, str] | None = None) -> tuple[float, float, float]:
        out = Path(tempfile.mkdtemp(dir=scratch))
        command = ["rank", matrix, "--known", known, "--out", out, "--no-report", "--quiet", *settings, *options]
        timing = time_process(*KGICA, *command, env=env)
        return timing.seconds, timing.peak_mb, json.loads((out / "summary.json").read_text())["auc"]

    script = time_process(sys.executable, SCRIPT, matrix, known, *settings)
    row(name, "scikit-learn script", script.seconds, "1", "", f"{json.loads(script.value)['nested_auc']:.3f}")
    results = {label: sorted(rank(options) for _ in range(3))[1] for label, options in RUNS.items()}
    results["multiscale, cold compile cache"] = rank(MULTISCALE, {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)})
    for label, (seconds, peak_mb, auc) in results.items():
        row(name, label, seconds, script.seconds / seconds, peak_mb, f"{auc:.3f}")


def main(cases: list[str]) -> None:
    data = data_folder()
    header("Data", "Run (median of 3)", "Seconds", "Times faster", "Peak MB", "Held-out AUC")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "yeast" in cases:
            compare("Yeast, 6,178 x 77", data / "yeast/spellman.tsv", data / "yeast/known104.txt", [], scratch)
        if "genome" in cases:
            # The script reads only plain tables.
            table = pd.read_csv(data / "human/GSE20986_series_matrix.txt.gz", sep="\t", index_col=0, comment="!")
            table.to_csv(scratch / "genome.tsv", sep="\t")
            known, settings = data / "human/e2f_141_probes.txt", ["--components", "6", "--max-clusters", "15"]
            compare("GSE20986, 54,675 x 12", scratch / "genome.tsv", known, settings, scratch)


if __name__ == "__main__":
    main(sys.argv[1:] or ["yeast", "genome"])

"""Whole commands beside those of another copy of the source, in turns, by their median time.

    python -m benchmarks.against FOLDER [NAME ...]

Both copies run from bytecode, as an installed package does.
"""

import compileall
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import data_folder, header, row, time_process

ROUNDS = 7
SLOW_ROUNDS = {"screen-go": 1, "first-demo": 3}
HERE = Path(__file__).parents[1]


def commands(data: Path, motifs: Path) -> dict[str, list[object]]:
    yeast, human, tumours = data / "yeast", data / "human", data / "tumours"
    rank = ["rank", yeast / "spellman.tsv", "--known", yeast / "known104.txt"]
    hypoxia = [human / "GSE18494_hypoxia.tsv", "--samples", human / "GSE18494_hypoxia_samples.tsv"]
    colon = data / "compendium/human/GSE4183_colon.tsv.gz"
    matrices = data / "motifs/JASPAR2024_CORE_fungi_non-redundant_pfms_meme.txt"
    return {
        "import": ["import", human / "GSE20986_series_matrix.txt.gz"],
        "rank": [*rank, "--out"],
        "multiscale": [*rank, "--method", "multiscale", "--out"],
        "multiscale-no-report": [*rank, "--method", "multiscale", "--no-report", "--out"],
        "screen": ["screen", yeast / "spellman.tsv", "--gene-sets", yeast / "go_pools.gmt", "--out"],
        "screen-go": ["screen", colon, "--gene-sets", human / "go_bp.gmt", "--out"],
        "motifs": ["motifs", "--promoters", yeast / "promoters_1000bp.fa.gz", "--matrices", matrices, "--out"],
        "enrich": ["enrich", yeast / "known104.txt", "--motifs", motifs, "--out"],
        "timecourse": ["timecourse", *hypoxia, "--time", "hours_hypoxia", "--individual", "cell_line", "--out"],
        "diagnose": ["diagnose", "fit", tumours / "colon.tsv.gz", "--labels", tumours / "colon_labels.tsv", "--out"],
        "first-demo": ["demo", "--out"],
    }


def seconds(source: Path, command: list[object], out: Path) -> float:
    env = {"PYTHONPATH": str(source)}
    if command[0] == "demo":
        env["NUMBA_CACHE_DIR"] = f"{out}-cache"
    return time_process(sys.executable, "-P", "-m", "kgica_dask", *command, out, "--quiet", env=env).seconds


def main(other: str, *names: str) -> None:
    sources = [Path(other).resolve(), HERE]
    for source in sources:
        compileall.compile_dir(source / "kgica_dask", quiet=1)
    header("Command", "Theirs (s)", "Ours (s)", "Times faster")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        every = commands(data_folder(), scratch / "motifs.zarr")
        if not names or "enrich" in names:
            seconds(sources[0], every["motifs"], scratch / "motifs.zarr")
        for name in names or every:
            times = {source: [] for source in sources}
            for turn, source in enumerate(sources * SLOW_ROUNDS.get(name, ROUNDS)):
                times[source].append(seconds(source, every[name], scratch / f"{name}-{turn}"))
            theirs, ours = map(statistics.median, times.values())
            row(name, theirs, ours, theirs / ours)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Whole commands beside those of another copy of the source, in turns, by their best time.

python -m benchmarks.against FOLDER [NAME ...]
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import data_folder, header, row, time_process

ROUNDS = 3
HERE = Path(__file__).parents[1]


def commands(data: Path, motifs: Path) -> dict[str, list[object]]:
    yeast, human, tumours = data / "yeast", data / "human", data / "tumours"
    rank = ["rank", yeast / "spellman.tsv", "--known", yeast / "known104.txt"]
    hypoxia = [human / "GSE18494_hypoxia.tsv", "--samples", human / "GSE18494_hypoxia_samples.tsv"]
    matrices = data / "motifs/JASPAR2024_CORE_fungi_non-redundant_pfms_meme.txt"
    return {
        "import": ["import", human / "GSE20986_series_matrix.txt.gz"],
        "rank": [*rank, "--out"],
        "multiscale": [*rank, "--method", "multiscale", "--no-report", "--out"],
        "screen": ["screen", yeast / "spellman.tsv", "--gene-sets", yeast / "go_pools.gmt", "--out"],
        "motifs": ["motifs", "--promoters", yeast / "promoters_1000bp.fa.gz", "--matrices", matrices, "--out"],
        "enrich": ["enrich", yeast / "known104.txt", "--motifs", motifs, "--out"],
        "timecourse": ["timecourse", *hypoxia, "--time", "hours_hypoxia", "--individual", "cell_line", "--out"],
        "diagnose": ["diagnose", "fit", tumours / "colon.tsv.gz", "--labels", tumours / "colon_labels.tsv", "--out"],
    }


def seconds(source: Path, command: list[object], out: Path) -> float:
    os.environ["PYTHONPATH"] = str(source)
    return time_process(sys.executable, "-P", "-m", "kgica_dask", *command, out, "--quiet").seconds


def main(other: str, *names: str) -> None:
    header("Command", "Theirs (s)", "Ours (s)", "Ours over theirs")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        every = commands(data_folder(), scratch / "motifs.zarr")
        if not names or "enrich" in names:
            seconds(Path(other), every["motifs"], scratch / "motifs.zarr")
        for name in names or every:
            times = {Path(other): [], HERE: []}
            for turn, source in enumerate(list(times) * ROUNDS):
                times[source].append(seconds(source, every[name], scratch / f"{name}-{turn}"))
            theirs, ours = map(min, times.values())
            row(name, theirs, ours, ours / theirs)


if __name__ == "__main__":
    main(*sys.argv[1:])

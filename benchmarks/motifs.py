"""Motif scanning and enrichment: speed on one core beside peers, memory at human scale, and the yeast result.

KGICA_DATA=... python -m benchmarks.motifs [yeast] [scan] [permute] [human]

The peers are MOODS-python, lightmotif and decoupler. For `scan`, install lightmotif under Python 3.13, the last for
which it has a build, and set LIGHTMOTIF_PYTHON to that interpreter.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["NUMBA_NUM_THREADS"] = "1"  # decoupler's loops are parallel.

import MOODS.scan
import MOODS.tools
import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

import kgica_dask
from benchmarks.scan_peers import fastest
from benchmarks.timing import KGICA, data_folder, header, row, time_call, time_process
from kgica_dask import Execution, enrich_motifs, scan_motifs
from kgica_dask.motifs.matrices import read_matrices
from kgica_dask.motifs.promoters import read_promoters
from kgica_dask.motifs.tables import top_motifs
from kgica_dask.simulate.promoters import simulate_promoters

ONE_CORE = Execution(workers=1)
SIZES = list(range(100, 1001, 100))


def jaspar(group):
    return data_folder() / f"motifs/JASPAR2024_CORE_{group}_non-redundant_pfms_transfac.txt"


def yeast_promoters():
    return read_promoters(data_folder() / "yeast/promoters_1000bp.fa.gz")[0]


def ranking_of(genes, scores):
    methods = [f"method{at}" for at in range(len(scores))]
    variables = {"method_score": (("ranker", "gene"), scores), "known": ("gene", np.zeros(len(genes), bool))}
    return xr.Dataset(variables, {"gene": genes, "ranker": methods}, {"summary": {"method": methods[0]}})


def yeast():
    folder = data_folder() / "yeast"
    store = scan_motifs(yeast_promoters(), jaspar("fungi"))
    header("Yeast, top 200 new candidates", "Five largest z (q)")
    for options in ({}, {"method": "multiscale"}):
        ranking = kgica_dask.rank_genes(folder / "spellman.tsv", folder / "known104.txt", **options)
        best = top_motifs(enrich_motifs(ranking, store, sizes=[200])).head(5)
        found = (f"{each.name} {each.z:.1f} ({each.q_value:.3f})" for each in best.itertuples())
        row(ranking.attrs["summary"]["method"], ", ".join(found))

    header("200 sets of 200 yeast genes with no motif", "Null", "Tests with p < 0.05", "Sets with any q < 0.05")
    gc, noise = store["gc"].values, np.random.default_rng(0).normal(size=(200, store.sizes["gene"]))
    for name, bias in (("Random", 0), ("GC-biased", (gc - gc.mean()) / gc.std())):
        for null in ("matched", "uniform"):
            result = enrich_motifs(ranking_of(store["gene"].values, noise + bias), store, sizes=[200], null=null)
            called = (result["q_value"] < 0.05).any("motif").mean().item()
            row(name, null, f"{(result['p_value'] < 0.05).mean().item():.1%}", f"{called:.1%}")


def moods(text, weights, thresholds):
    scanner = MOODS.scan.Scanner(7)
    scanner.set_motifs([each.T.tolist() for each in weights], [0.25] * 4, thresholds)
    return sum(map(len, scanner.scan(text)))


def scan_tasks(matrices):
    """Weights and thresholds for a peer: the MATCH score, and the usual log odds."""
    both = [strand for each in matrices.values() for strand in (each, each[::-1, ::-1])]
    match = [(f * np.log(np.maximum(4 * f, 1e-300))).sum(axis=1, keepdims=True) * f for f in both]
    odds = [np.log((f + 0.01) / 1.04 / 0.25) for f in both]
    return [
        (match, [0.1 * each.min(axis=1).sum() + 0.9 * each.max(axis=1).sum() for each in match]),
        (odds, [MOODS.tools.threshold_from_p(each.T.tolist(), [0.25] * 4, 1e-4) for each in odds]),
    ]


def moods_seconds(sequences, matrices):
    return fastest([moods], scan_tasks(matrices), "".join(sequences.values()))


def lightmotif_seconds(text, matrices):
    tasks = [([each.T.tolist() for each in weights], thresholds) for weights, thresholds in scan_tasks(matrices)]
    command = [os.environ.get("LIGHTMOTIF_PYTHON", sys.executable), "-m", "benchmarks.scan_peers"]
    return float(subprocess.check_output(command, input=json.dumps([text, tasks]), text=True))


def scan():
    """Peers get the sequences joined, sum nothing by gene, and run at the faster of two thresholds."""
    human = simulate_promoters([f"g{at}" for at in range(1000)], length=2000).sequences
    header("Scanning, CPU s on one core", "kgica", "MOODS", "lightmotif", "Ratio to the faster")
    for name, sequences, group in (("Yeast", yeast_promoters(), "fungi"), ("Simulated", human, "vertebrates")):
        matrices = {each.id: each.frequencies for each in read_matrices(jaspar(group))}
        ours = time_call(lambda s=sequences, m=matrices: scan_motifs(s, m, execution=ONE_CORE), 3).cpu_seconds
        text = "".join(sequences.values())
        peers = [moods_seconds(sequences, matrices), lightmotif_seconds(text, matrices)]
        row(f"{name}, {len(text) / 1e6:.1f} Mbp x {len(matrices)} matrices", ours, *peers, min(peers) / ours)


def numpy_loop(scores, draws, sizes=SIZES):
    rng, observed = np.random.default_rng(0), [scores[:size].sum(axis=0) for size in sizes]
    counts = np.zeros((len(sizes), scores.shape[1]), int)
    for _ in range(draws):
        for at, size in enumerate(sizes):
            counts[at] += scores[rng.choice(len(scores), size, replace=False)].sum(axis=0) >= observed[at]


def permute():
    """Peers are timed on a few draws, and scaled up to ours."""
    import decoupler
    from scipy.stats import permutation_test

    def scipy_test(scores, draws):
        # Shuffling gene numbers is far faster than shuffling the matrix, and one shuffle serves all sizes.
        def sums(chosen, _rest):
            return scores[chosen].reshape(len(SIZES), -1, scores.shape[1]).sum(axis=1).cumsum(axis=0)

        def statistic(chosen, rest, axis):
            return sums(chosen, rest) if chosen.ndim == 1 else np.stack([sums(each, rest) for each in chosen])

        genes = np.split(np.arange(len(scores)), [SIZES[-1]])
        permutation_test(genes, statistic, n_resamples=draws, vectorized=True, alternative="greater", rng=0)

    def decoupler_test(scores, draws):
        member = np.asfortranarray(np.arange(len(scores))[:, None] < SIZES, np.float32)
        decoupler.mt.waggr.func(np.ascontiguousarray(scores.T), member, fun="wsum", times=draws)

    header("20,000 permutations, ten sizes, CPU s", "kgica", "NumPy", "SciPy", "decoupler", "To NumPy", "To the faster")
    rng, draws = np.random.default_rng(0), 20_000
    for n_genes, n_motifs, few in ((6000, 178, 1000), (20_000, 879, 200)):
        genes = [f"g{at}" for at in range(n_genes)]
        scores = rng.poisson(1, (n_genes, n_motifs)).astype(np.float32)
        table = xr.DataArray(scores, {"gene": genes, "sample": [f"m{at}" for at in range(n_motifs)]})
        store = scan_motifs(simulate_promoters(genes, length=200).sequences, table=table)
        ranking = ranking_of(genes, rng.random((1, n_genes)))
        ours = time_call(lambda r=ranking, s=store: enrich_motifs(r, s, permutations=draws, execution=ONE_CORE), 2)
        decoupler_test(scores[:1100, :2], 2)
        peers = [
            time_call(lambda p=peer, s=scores, n=count: p(s, n)).cpu_seconds * draws / count
            for peer, count in ((numpy_loop, few), (scipy_test, few), (decoupler_test, few // 20))
        ]
        ratios = peers[0] / ours.cpu_seconds, min(peers[1:]) / ours.cpu_seconds
        row(
            f"{n_genes:,} genes x {n_motifs} motifs (peers: {few:,} draws; decoupler {few // 20})",
            ours.cpu_seconds,
            *peers,
            *ratios,
        )


def human():
    header("Command, 20,000 promoters x 2 kb x 879 matrices", "Seconds", "CPU s", "Peak MB")
    with tempfile.TemporaryDirectory() as name:
        folder, genes = Path(name), [f"g{at}" for at in range(20_000)]
        simulate_promoters(genes, length=2000).write(folder / "promoters.fa", folder / "unused.jaspar")
        (folder / "genes.txt").write_text("\n".join(genes[:1000]))
        store = folder / "motifs.zarr"
        steps = {
            "motifs": [
                "motifs",
                "--promoters",
                folder / "promoters.fa",
                "--matrices",
                jaspar("vertebrates"),
                "--out",
                store,
            ]
        }
        for draws in (10_000, 100_000, 200_000):
            steps[f"enrich, {draws:,} permutations at ten sizes"] = [
                *("enrich", folder / "genes.txt", "--motifs", store, "--sizes", ",".join(map(str, SIZES))),
                *("--permutations", draws, "--out", folder / str(draws), "--no-report"),
            ]
        for step, arguments in steps.items():
            timing = time_process(*KGICA, *arguments, "--quiet")
            row(step, timing.seconds, timing.cpu_seconds, timing.peak_mb)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (human, yeast, scan, permute)}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()

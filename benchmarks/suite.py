"""Every feature, through the command line and Python, on threads and on a cluster, at every size.

    python -m benchmarks.suite [SIZE ...]

It needs no data, and about 20 minutes on two cores. Runs write their output folder, without a report.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import dask.config
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_limits

import kgica_dask
from benchmarks import suite_peers as peers
from benchmarks.suite_inputs import SIZES, Size, write_inputs
from benchmarks.timing import KGICA, header, row, time_call, time_process
from kgica_dask.execution.clusters import ALLOCATOR
from kgica_dask.report.page import write_report


class Feature(NamedTuple):
    name: str
    out: str
    """What a run writes; removed before the next, so that none resumes."""
    command: list[Any]
    call: Callable[[], Any]
    peer: Callable[[Size, Path], float] | None = None
    on_cluster: bool = True


def analysis(name, command, positional, named, peer=None, label=None):
    """The same run as a command and as a call."""
    options = [part for key, value in named.items() for part in (f"--{key.replace('_', '-')}", value)]
    out = label or name
    words = [*command.split(), *positional.values(), *options, "--out", out, "--no-report"]
    return Feature(out, out, words, partial(kgica_dask.run_analysis, name, positional | named, out, report=False), peer)


def features(size: Size) -> list[Feature]:
    matrix, time = {"expression": "expression.tsv"}, {"samples": "sheet.csv", "time": "time"}

    def rank(method, peer=None, **more):
        named = {"known": "known.txt", **size.options, **more} | ({"method": method} if method else {})
        return analysis("rank", "rank", matrix, named, peer, f"rank {method}" if method else "rank")

    main = [rank(None, peers.protocol), rank("multiscale", peers.protocol)]
    if size.ranking_only:
        return main
    scan = ["motifs", "--promoters", "promoters.fa", "--matrices", "matrices.jaspar", "--out", "motifs.zarr"]
    Path("batch.toml").write_text(
        'out = "batch"\nreport = false\n[datasets]\ncells = "expression.tsv"\n'
        f'[pools]\nall = "known.txt"\nhalf = {json.dumps(Path("known.txt").read_text().split()[::2])}\n[[rank]]\n'
    )
    return [
        Feature(
            "import",
            "x.zarr",
            ["import", "expression.tsv", "x.zarr"],
            partial(kgica_dask.import_expression, "expression.tsv", "x.zarr"),
            peers.read_csv,
            on_cluster=False,
        ),
        *main,
        rank("consensus", peers.forests),
        rank("ica", peers.single_ica),
        *map(rank, ("correlation", "cluster-correlation", "variance", "level")),
        rank("edge", **time),
        analysis("screen", "screen", matrix, {"gene_sets": "sets.gmt"}, peers.forests_by_set),
        Feature(
            "motifs",
            "motifs.zarr",
            scan,
            partial(kgica_dask.scan_motifs, "promoters.fa", "matrices.jaspar", out="motifs.zarr"),
            peers.moods,
        ),
        analysis("enrich", "enrich", {"genes": "rank"}, {"motifs": "motifs.zarr"}, peers.numpy_draws),
        analysis("enrich", "enrich", {"genes": "rank"}, {"gene_sets": "sets.gmt"}, label="pathways"),
        analysis("modes", "modes", matrix, {}),
        Feature(
            "index",
            "index.zarr",
            ["index", "studies", "--out", "index.zarr"],
            partial(kgica_dask.build_index, "studies", "index.zarr"),
        ),
        analysis("rank", "rank", {"expression": "index.zarr"}, {"known": "studies_known.txt"}, label="rank on it"),
        analysis("timecourse", "timecourse", matrix, time, peers.lstsq),
        analysis(
            "diagnose",
            "diagnose fit",
            {"expression": "tumours.tsv"},
            {"labels": "labels.tsv"},
            peers.scripted_diagnosis,
        ),
        analysis("predict", "diagnose predict", {"model": "diagnose/model.json", "expression": "tumours.tsv"}, {}),
        Feature("report", "", ["report", "rank"], partial(write_report, "rank"), on_cluster=False),
        Feature("run, two pools", "batch", ["run", "batch.toml"], partial(kgica_dask.run_batch, "batch.toml")),
    ]


def measure(feature: Feature, cluster: LocalCluster | None):
    """The command's timing and the call's."""
    shutil.rmtree(feature.out, ignore_errors=True)
    command = time_process(
        *KGICA, *feature.command, "--quiet", *(["--scheduler", cluster.scheduler_address] if cluster else [])
    )
    shutil.rmtree(feature.out, ignore_errors=True)
    with Client(cluster) if cluster else nullcontext():
        return command, time_call(feature.call)


def start_cluster() -> LocalCluster:
    """Dask leaves its workers' settings in our environment, where they would slow every command."""
    workers = {"n_workers": os.cpu_count(), "threads_per_worker": 1}
    with patch.dict(os.environ), dask.config.set(ALLOCATOR):
        return LocalCluster(**workers, host="127.0.0.1", dashboard_address="127.0.0.1:0")


def main(sizes: list[str]) -> None:
    with start_cluster() as cluster:
        # The first pass compiles, and loads code into this process and the workers.
        for name in [None, *sizes]:
            size = SIZES[name or "small"]
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                write_inputs(size, Path(folder))
                if name:
                    header(name, "Command", "Python", "Command, cluster", "Python, cluster", "Peak MB", "Peer", "Ratio")
                for feature in features(size):
                    report(feature, size, Path(folder), cluster) if name else warm_up(feature, cluster)


def warm_up(feature: Feature, cluster: LocalCluster) -> None:
    feature.call()
    shutil.rmtree(feature.out, ignore_errors=True)
    with Client(cluster):
        feature.call()


def report(feature: Feature, size: Size, folder: Path, cluster: LocalCluster) -> None:
    command, call = measure(feature, None)
    remote = [each.seconds for each in measure(feature, cluster)] if feature.on_cluster else ["", ""]
    with threadpool_limits(1):
        peer = feature.peer and feature.peer(size, folder)
    compared = [peer, peer / call.seconds] if peer else ["", ""]
    row(feature.name, command.seconds, call.seconds, *remote, command.peak_mb, *compared)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SIZES))

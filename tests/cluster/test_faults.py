"""Each fault ends in the identical result or a clear error, and a rerun redoes only unfinished tasks."""

import os
import random
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.cluster.tools import Commands, tables, wait_until

pytestmark = pytest.mark.cluster


@dataclass
class Case:
    arguments: list
    store: Path
    chunk: str
    tables: dict = None
    tasks: set = None
    seconds: float = 0


@pytest.fixture(scope="module")
def cases(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    commands, matrix, motifs = Commands(folder), folder / "matrix.zarr", folder / "motifs.zarr"
    commands.start("import", inputs / "matrix.tsv", matrix).finish()
    scan = ["--promoters", inputs / "promoters.fa", "--matrices", inputs / "matrices.jaspar"]
    commands.start("motifs", *scan, "--out", motifs).finish()
    rank = ["rank", matrix, "--known", inputs / "first.txt", "--restarts", 4, "--no-report"]
    enrich = [
        "enrich",
        folder / "rank",
        "--motifs",
        motifs,
        "--sizes",
        "50,100",
        "--permutations",
        100_000,
        "--no-report",
    ]
    cases = {"rank": Case(rank, matrix, "expression"), "enrich": Case(enrich, motifs, "score")}
    for name, case in cases.items():
        for _ in range(2):  # The first run may compile.
            started, run = time.monotonic(), commands.start(*case.arguments, "--out", folder / name)
            run.finish()
        case.seconds, case.tables, case.tasks = time.monotonic() - started, tables(folder / name), run.computed
        assert len(case.tasks) >= 40
    return cases


@pytest.fixture(params=["rank", "enrich"])
def case(request, cases):
    return cases[request.param]


def saved(out):
    return {path.stem for path in out.glob(".kgica/checkpoints/*.npy")}


def start_and_reach_the_middle(commands, case, out, *options):
    run = commands.start(*case.arguments, "--out", out, *options)
    wait_until(lambda: len(saved(out)) >= 3 or not run.process.is_alive(), run.log)
    assert run.process.is_alive(), run.log.read_text()
    return run


def check_rerun(commands, case, out):
    """Returns the number of tasks that the fault had left finished."""
    if (out / "summary.json").exists():
        assert tables(out) == case.tables
    finished, rerun = saved(out), commands.start(*case.arguments, "--out", out)
    rerun.finish()
    assert tables(out) == case.tables
    assert rerun.computed <= case.tasks - finished
    assert not [path.name for path in out.iterdir() if path.name.startswith(".") or ".partial" in path.name]
    return len(finished)


def test_client_killed_at_twenty_moments(commands, case, tmp_path):
    rng, left = random.Random(0), []
    for moment in range(20):
        out = tmp_path / f"out{moment}"
        if moment % 5 == 2:  # By the clock alone, no kill may fall among the tasks on a machine whose load varies.
            run = start_and_reach_the_middle(commands, case, out, "--workers", 1)
        else:
            run = commands.start(*case.arguments, "--out", out)
            time.sleep(case.seconds * (moment + rng.random()) / 20)
        run.process.kill()
        run.finish(0, -signal.SIGKILL)
        left.append(check_rerun(commands, case, out))
    assert sum(count > 0 for count in left) >= 2, left


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_a_queue_ending_the_job(commands, case, tmp_path, stop):
    run = start_and_reach_the_middle(commands, case, tmp_path / "out", "--workers", 1)
    os.kill(run.process.pid, stop)
    assert "Interrupted. Run the same command again" in run.finish(1)
    assert 0 < check_rerun(commands, case, tmp_path / "out") < len(case.tasks)


def test_two_runs_on_one_folder(commands, case, tmp_path):
    first = start_and_reach_the_middle(commands, case, tmp_path / "out", "--workers", 1)
    os.kill(first.process.pid, signal.SIGSTOP)
    assert "Another run" in commands.start(*case.arguments, "--out", tmp_path / "out", "--seed", 1).finish(2)
    os.kill(first.process.pid, signal.SIGCONT)
    first.finish()
    assert tables(tmp_path / "out") == case.tables


def test_client_killed_then_worker_killed_then_scheduler_lost(commands, case, tmp_path, dask_cluster):
    file, scheduler, workers = dask_cluster()
    run = start_and_reach_the_middle(commands, case, tmp_path / "client", "--scheduler", file)
    run.process.kill()
    run.finish(-signal.SIGKILL)
    assert (
        "have checkpoints"
        in commands.start(*case.arguments, "--out", tmp_path / "client", "--scheduler", file).finish()
    )
    assert tables(tmp_path / "client") == case.tables

    run = start_and_reach_the_middle(commands, case, tmp_path / "worker", "--scheduler", file)
    workers[0].kill()
    assert not (tmp_path / "worker/summary.json").exists()
    run.finish()
    assert tables(tmp_path / "worker") == case.tables

    run = start_and_reach_the_middle(commands, case, tmp_path / "scheduler", "--scheduler", file)
    scheduler.kill()
    assert "Error: The connection to the scheduler was lost" in run.finish(1)
    assert check_rerun(commands, case, tmp_path / "scheduler") > 0


def test_full_disk(commands, case, tmp_path):
    """A small file system of our own fills at the lock, among the checkpoints, and at the results."""
    disk, left = tmp_path / "disk", []
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", disk], check=True)
    try:
        for size in (4 * 5**step for step in range(8)):
            subprocess.run(["mount", "-o", f"remount,size={size}k", disk], check=True)
            run = commands.start(*case.arguments, "--out", disk / "out")
            messages = run.finish(0, 1)
            if run.process.exitcode == 0:
                break
            assert "No space left on device" in messages
            assert not (disk / "out/summary.json").exists()
            subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
            left.append(check_rerun(commands, case, disk / "out"))
            shutil.rmtree(disk / "out")
        assert tables(disk / "out") == case.tables
        assert min(left) == 0 < max(left)
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, path.stat().st_size // 2)])
def test_deleted_or_truncated_chunk(commands, case, tmp_path, damage):
    store, out = tmp_path / "copy.zarr", tmp_path / "out"
    shutil.copytree(case.store, store)
    damage(next(store.glob(f"{case.chunk}/c*")))
    arguments = [store if each == case.store else each for each in case.arguments]
    assert "is damaged" in commands.start(*arguments, "--out", out).finish(2)
    assert not out.exists()

    run = start_and_reach_the_middle(commands, case, out, "--workers", 1)
    run.process.kill()
    run.finish(-signal.SIGKILL)
    victim, *whole = sorted(saved(out))
    damage(out / f".kgica/checkpoints/{victim}.npy")
    rerun = commands.start(*case.arguments, "--out", out)
    rerun.finish()
    assert rerun.computed == case.tasks - set(whole)
    assert tables(out) == case.tables

    damage(next(out.glob("results.zarr/*/c.*")))
    commands.start("status", out).finish(1)
    assert "is damaged" in commands.start("report", out).finish(2)
    commands.start(*case.arguments, "--out", out, "--overwrite").finish()  # A damaged file may be an edited one.
    assert tables(out) == case.tables
    commands.start("status", out).finish()


def test_ctrl_c_at_a_terminal_reaches_local_processes_too(cases, commands, tmp_path):
    case, out = cases["rank"], tmp_path / "out"
    run = start_and_reach_the_middle(commands, case, out, "--scheduler", "processes", "--workers", 1)
    family = psutil.Process(run.process.pid).children(recursive=True)
    os.killpg(run.process.pid, signal.SIGINT)
    assert "Interrupted" in run.finish(1)
    assert not [each for each in psutil.wait_procs(family, 10)[1] if each.status() != psutil.STATUS_ZOMBIE]
    assert check_rerun(commands, case, out) > 0

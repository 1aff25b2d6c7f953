"""What all benchmarks share: the data folder, timers and the printed table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KGICA = [sys.executable, "-m", "kgica_dask"]
# A child's peak memory starts from its parent's, so a small process in between takes the measurements.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("\\n", time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    value: Any
    peak_mb: float = float("nan")


def data_folder() -> Path:
    if "KGICA_DATA" not in os.environ:
        sys.exit("This benchmark needs the public data sets: set KGICA_DATA to their folder.")
    return Path(os.environ["KGICA_DATA"]).resolve()


def time_call(function: Callable[[], Any], repeats: int = 1) -> Timing:
    """The fastest of a few calls in this process."""

    def once() -> Timing:
        wall, cpu = time.perf_counter(), time.process_time()
        value = function()
        return Timing(time.perf_counter() - wall, time.process_time() - cpu, value)

    return min((once() for _ in range(repeats)), key=lambda timing: timing.seconds)


def time_process(*command: object, env: dict[str, str] | None = None) -> Timing:
    """A whole process, with its standard output and the peak memory of its largest process."""
    launched = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launched, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {}), check=True)
    output, _, figures = done.stdout.rstrip("\n").rpartition("\n")
    seconds, cpu_seconds, peak_mb = map(float, figures.split())
    return Timing(seconds, cpu_seconds, output, peak_mb)


def row(*cells: object) -> None:
    """Print one line of a Markdown table."""
    texts = [
        (f"{cell:.3g}" if abs(cell) < 100 else f"{cell:,.0f}") if isinstance(cell, float) else cell for cell in cells
    ]
    print("| " + " | ".join(map(str, texts)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))

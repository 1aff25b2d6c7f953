"""What all benchmarks share: the data folder, timers and the printed table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KGICA = [sys.executable, "-m", "kgica_dask"]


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
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=output, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Timing(seconds, usage.ru_utime + usage.ru_stime, output.read(), usage.ru_maxrss / 1024)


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

"""A second process, for one call that holds the GIL and would leave the other cores idle.

It is only ever a short cut: when it gives no answer, the caller does the work itself, and meets any error there.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from typing import Any

from dask.system import CPU_COUNT

from kgica_dask.execution.garbage import lasting_objects
from kgica_dask.wording import on_command_line, worded_for


def has_spare_core(workers: int | None) -> bool:
    return min(workers or CPU_COUNT, CPU_COUNT) > 1


class Aside:
    """Starts at once, and imports while its caller is busy. It needs no ending if its caller is killed."""

    def __init__(self, prepare: str, *words: str) -> None:
        """`prepare` names a function as "module:name". It gets the words at once, and returns the function to call."""
        # Multiprocessing would run the caller's script again, or fork a process that has threads.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, prepare, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def call(self, *args: Any) -> None:
        """Start the call, without waiting for its end."""
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            pickle.dump((on_command_line(), args), pipe, pickle.HIGHEST_PROTOCOL)

    def answer(self) -> Any:
        """What the call returned, or None if it failed."""
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except EOFError, pickle.UnpicklingError:
            return None

    def close(self) -> None:
        with self._process:
            self._process.kill()


def _serve(prepare: str, *words: str) -> None:
    with redirect_stdout(sys.stderr):
        with lasting_objects():
            function = pkgutil.resolve_name(prepare)(*words)
        is_command, args = pickle.load(sys.stdin.buffer)
        with worded_for(is_command):
            answer = function(*args)
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])

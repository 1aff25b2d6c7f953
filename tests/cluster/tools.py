"""Running the command many times, and waiting for things."""

import logging
import multiprocessing
import os
import re
import signal
import socket
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from kgica_dask.cli import main

# A fork of a process that has done its imports is a real client, and starts two seconds sooner.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["kgica_dask.ranking.rank", "kgica_dask.motifs.enrich", "kgica_dask.workflow.batch", "dask.array"]
)


@contextmanager
def service(folder, *command, env=None):
    with open(Path(folder, f"{Path(command[0]).name}.log"), "a") as log:
        process = psutil.Popen([*map(str, command)], stdout=log, stderr=log, cwd=folder, env=os.environ | (env or {}))
    try:
        yield process
    finally:
        family = [*process.children(recursive=True), process] if process.poll() is None else []
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, log=None, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, log.read_text() if log else "timed out"
        time.sleep(0.005)


def tables(folder):
    """Every table under a folder, as bytes."""
    found = {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*.tsv")}
    assert found
    return found


def _main(arguments, log):
    os.setpgid(0, 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job inherits "ignore".
    logging.getLogger("kgica_dask.execution.calls").setLevel(logging.DEBUG)
    sys.argv = ["kgica", *arguments]
    main()


class Command:
    def __init__(self, arguments, log):
        log.touch()
        self.log, self.process = log, CONTEXT.Process(target=_main, args=([*map(str, arguments)], log))
        self.process.start()

    def finish(self, *statuses):
        """Wait, check the exit status, and return the messages."""
        self.process.join(180)
        messages = self.log.read_text()
        assert self.process.exitcode in (statuses or [0]), messages
        assert "Traceback" not in messages, messages
        return messages

    @property
    def computed(self):
        """The keys of the saved tasks that this process really ran."""
        return set(re.findall(r"Computed ([\w-]+-[0-9a-f]{32})", self.log.read_text()))


class Commands:
    def __init__(self, folder):
        self.folder, self.started = folder, []

    def start(self, *arguments):
        self.started.append(Command(arguments, self.folder / f"command-{len(self.started)}.log"))
        return self.started[-1]

    def stop(self):
        for command in self.started:
            command.process.kill()

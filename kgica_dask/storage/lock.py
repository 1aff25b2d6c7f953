"""One writer at a time, on any file system or object store.

A lock is a numbered file, created exclusively and renewed by its owner. The highest number owns it, so taking over from
a dead run is one atomic step. Object stores and many cluster file systems have no `flock`.
"""

import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psutil

from kgica_dask.errors import InputError
from kgica_dask.storage.locations import absolute, create, list_names, read_bytes, redact, remove, write_bytes
from kgica_dask.wording import logger

log = logger(__name__)

RENEW_SECONDS = 5.0
LEASE_SECONDS = 60.0
_CLOCK_SKEW_SECONDS = 3600.0


@contextmanager
def locked(stem: str, what: str) -> Iterator[Callable[[], None]]:
    """Hold the lock files `<stem>.N` that guard `what`. Yields a check that raises if the lock was lost."""
    stem, busy = absolute(stem), f"Another run is writing to {redact(what)}. Wait for it, or choose another place."
    last = _latest(stem)
    if last and _renewed(f"{stem}.{last}"):
        raise InputError(busy)
    mine = f"{stem}.{last + 1}"
    try:
        create(mine, _claim())
    except FileExistsError:
        raise InputError(busy) from None

    def check() -> None:
        if _latest(stem) != last + 1:
            raise InputError(busy)

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError, InputError):
                check()
                write_bytes(mine, _claim())

    released = threading.Event()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        released.set()
        renewer.join()
        for number in range(1, last + 2):
            remove(f"{stem}.{number}")


def is_locked(stem: str) -> bool:
    """Whether a run holds the lock, as far as can be told without waiting."""
    claim = read_bytes(f"{stem}.{_latest(stem)}")
    if claim is None:
        return False
    alive = _alive(claim)
    return alive if alive is not None else time.time() - _owner(claim).get("time", 0) < LEASE_SECONDS


def _latest(stem: str) -> int:
    folder, _, name = absolute(stem).rpartition("/")
    numbers = (entry.removeprefix(f"{name}.") for entry in list_names(f"{folder}/") if entry.startswith(f"{name}."))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)


@cache
def _machine() -> str:
    """Containers may share a host name and not their process numbers."""
    space = "/proc/self/ns/pid"
    return f"{socket.gethostname()} {os.readlink(space) if os.path.exists(space) else ''}"


def _claim() -> bytes:
    owner = {"machine": _machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    return json.dumps(owner | {"time": time.time(), "renewal": secrets.token_hex(4)}).encode()


def _owner(claim: bytes) -> dict[str, Any]:
    """Empty for a claim that is being written now, or whose writer died at that moment."""
    try:
        return dict(json.loads(claim))
    except ValueError:
        return {}


def _alive(claim: bytes) -> bool | None:
    """Whether the owner's process runs; None if it is on another machine."""
    owner = _owner(claim)
    if owner.get("machine") != _machine():
        return None
    try:
        process = psutil.Process(owner["pid"])
        return abs(process.create_time() - owner["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _renewed(url: str) -> bool:
    """Watch the file rather than trust its time, since two machines' clocks may differ."""
    claim = read_bytes(url)
    if claim is None:
        return False
    if (alive := _alive(claim)) is not None:
        return alive
    wait = LEASE_SECONDS if time.time() - _owner(claim).get("time", 0) < _CLOCK_SKEW_SECONDS else 1.0
    log.info("Found the lock %s. Waiting up to %.0f s to see whether its run is alive.", redact(url), wait)
    deadline = time.monotonic() + wait
    while time.monotonic() < deadline:
        time.sleep(min(wait, RENEW_SECONDS) / 5)
        if (now := read_bytes(url)) != claim:
            return now is not None
    return False

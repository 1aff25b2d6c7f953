"""One writer at a time, on any file system or object store.

A lock is a numbered file, created exclusively and renewed by its owner. The highest number owns it, so taking over from
a dead run is one atomic step. Object stores and many cluster file systems have no `flock`.
"""

import json
import os
import re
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
from kgica_dask.storage.content import WORK
from kgica_dask.storage.locations import create, join, list_names, read_bytes, redact, remove, write_bytes
from kgica_dask.wording import logger

log = logger(__name__)

RENEW_SECONDS = 5.0
LEASE_SECONDS = 60.0
_CLOCK_SKEW_SECONDS = 3600.0


@contextmanager
def locked(folder: str) -> Iterator[Callable[[], None]]:
    """Hold the lock of a folder. Yields a check that raises if the lock was lost."""
    busy = f"Another run is writing to {redact(folder)}. Wait for it, or choose another place."
    earlier = _numbers(folder)
    last = max(earlier, default=0)
    if last and _renewed(_file(folder, last)):
        raise InputError(busy)
    mine = _file(folder, last + 1)
    try:
        create(mine, _claim())
    except FileExistsError:
        raise InputError(busy) from None

    def check() -> None:
        if max(_numbers(folder), default=0) != last + 1:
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
        for number in earlier:
            if _owner(read_bytes(_file(folder, number)) or b""):
                remove(_file(folder, number))
        remove(mine)


def is_locked(folder: str) -> bool:
    """Whether a run holds the lock, as far as can be told without waiting."""
    claim = read_bytes(_file(folder, max(_numbers(folder), default=0)))
    if claim is None:
        return False
    alive = _alive(claim)
    return alive if alive is not None else time.time() - _owner(claim).get("time", 0) < LEASE_SECONDS


def wait_until_free(folder: str) -> None:
    """Give a run that is about to end the time of one lease."""
    deadline = time.monotonic() + LEASE_SECONDS
    while is_locked(folder) and time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 10)


def _file(folder: str, number: int) -> str:
    return join(folder, WORK, f"lock.{number}")


def _numbers(folder: str) -> list[int]:
    found = (re.fullmatch(r"lock\.([1-9][0-9]*)", name) for name in list_names(join(folder, WORK)))
    return [int(match[1]) for match in found if match]


@cache
def _machine() -> str:
    """Containers may share a host name and not their process numbers."""
    space = "/proc/self/ns/pid"
    return f"{socket.gethostname()} {os.readlink(space) if os.path.exists(space) else ''}"


def _claim() -> bytes:
    owner = {"machine": _machine(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    return json.dumps(owner | {"time": time.time(), "renewal": secrets.token_hex(4)}).encode()


def _owner(claim: bytes) -> dict[str, Any]:
    """Empty for a claim that is being written now, and for a file that is none of ours."""
    try:
        owner = dict(json.loads(claim))
    except ValueError, TypeError:
        return {}
    return owner if {"machine", "pid", "started", "time"} <= owner.keys() else {}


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

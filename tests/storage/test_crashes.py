"""The old files stay whole until the new ones are, whichever step fails."""

import errno
import ntpath
import os
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem

from kgica_dask.settings import Request
from kgica_dask.storage import locations, lock
from kgica_dask.storage.claim import Writer, claimed
from kgica_dask.storage.folder import claimed_result
from kgica_dask.storage.locations import list_files, list_names, read_bytes, write_bytes
from kgica_dask.storage.state import folder_status, read_summary
from kgica_dask.storage.store import check_store, read_record, remove_store, store_files, write_store

STEPS = [(os, "replace"), (os, "remove"), (LocalFileSystem, "pipe_file")]
STEPS += [(MemoryFileSystem, name) for name in ("pipe_file", "cp_file", "rm")]


class Killed(BaseException):
    pass


def publish(out, version):
    """The two versions have one variable and one table in common, and one of each to themselves."""
    about = {"analysis": "a", "request": version, "notes": [], "settings": {}, "inputs": {}, "versions": {}}
    result = xr.Dataset({"both": ord(version[0]), version: 1}, attrs=about | {"summary": {}})
    with claimed_result(out, about, Request, Writer(overwrite=True), report=True) as folder:
        folder.publish(result, {"both.json": {"version": version}, f"{version}.json": {}}, lambda: version)


def whole_version(out):
    version = read_summary(out)["request"]
    check_store(f"{out}/results.zarr", "results")
    assert read_record(f"{out}/results.zarr")["attributes"]["request"] == version
    assert read_bytes(f"{out}/report.html") == version.encode()
    assert version.encode() in read_bytes(f"{out}/both.json")
    assert f"{version}.json" in list_names(out)
    return version


def break_from(patch, step, error, *, for_good):
    """Make the step of this number fail, and `for_good` every later one. Returns the list of failures."""
    steps, failures = count(), []

    def breakable(function):
        def call(*arguments, **options):
            if next(steps) == step or (for_good and failures):
                failures.append(error)
                raise error
            return function(*arguments, **options)

        return call

    for owner, name in STEPS:
        patch.setattr(owner, name, breakable(getattr(owner, name)))
    return failures


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), Killed()])
@pytest.mark.parametrize("place", ["{}", "memory://{}"])
def test_a_failure_at_any_step_leaves_the_old_result_or_the_new(tmp_path, monkeypatch, place, error):
    monkeypatch.setattr(lock, "_renewed", lambda url: False)
    stores, outcomes = {}, []

    def remembered(result, kind):  # Encoding takes most of the time, and writes nothing.
        if result.attrs["request"] not in stores:
            stores[result.attrs["request"]] = store_files(result, kind)
        return stores[result.attrs["request"]]

    monkeypatch.setattr("kgica_dask.storage.folder.store_files", remembered)
    for step in count():
        out = place.format(tmp_path / str(step))
        publish(out, "old")
        with monkeypatch.context() as patch, suppress(type(error)):
            failures = break_from(patch, step, error, for_good=isinstance(error, Killed))
            publish(out, "new")
        if not failures:
            break
        if isinstance(error, Killed):  # Nothing could be undone, so the next run to come does it.
            with claimed(out):
                pass
        outcomes.append(whole_version(out))
        publish(out, "new")
        assert folder_status(out).state == "finished"
        assert not [name for name in list_files(out) if "old" in name and not name.endswith(".partial")]
    assert outcomes.count("old") > 15
    assert outcomes == sorted(outcomes, reverse=True)


def test_a_file_edited_after_a_kill_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_renewed", lambda url: False)
    publish(out := str(tmp_path), "old")
    replace = os.replace

    def die_at_the_summary(source, target):
        if source.endswith("new/summary.json"):
            monkeypatch.setattr("kgica_dask.storage.claim.settle", lambda folder: None)
            raise Killed
        replace(source, target)

    monkeypatch.setattr(os, "replace", die_at_the_summary)
    with pytest.raises(Killed):
        publish(out, "new")
    monkeypatch.undo()
    write_bytes(f"{out}/new.json", b"mine")
    with claimed(out):
        assert whole_version(out) == "old"
    assert read_bytes(f"{out}/new.json") == b"mine"


def test_removing_a_store_leaves_what_is_not_ours(tmp_path):
    for name in "ab":
        write_store(xr.Dataset({"x": ("row", np.arange(3)), "y": 1}), tmp_path / name, "expression")
    (tmp_path / "b/x/c.0").write_text("edited")
    (tmp_path / "b/y/mine").write_text("mine")
    for name in "ab":
        remove_store(tmp_path / name, "expression")
    assert list_files(tmp_path) == ["b/x/c.0", "b/y/mine"]
    assert list_names(tmp_path) == ["b"]


def test_the_lock_holds_with_windows_paths(monkeypatch):
    """The files are in memory, under the names that Windows would give them."""
    monkeypatch.setattr(locations, "os", SimpleNamespace(path=ntpath, fspath=os.fspath))
    memory = MemoryFileSystem()
    monkeypatch.setattr(locations, "locate", lambda url: (memory, "/" + url.rstrip("/")))
    with claimed(r"C:\Users\ann\out") as place:
        place.check_lock()
        assert memory.find("/C:") == ["/C:/Users/ann/out/.kgica/lock.1"]
    assert not memory.find("/C:")

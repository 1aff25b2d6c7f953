"""Results of finished tasks, kept so that a rerun resumes.

A checkpoint is a run of .npy arrays, the first with the others' names, followed by their SHA-256. An .npz would take
longer to write than many tasks take to run. Workers write one file for each task, named by the task's key.
A folder that outlives its run is packed into zip files, because clusters limit the number of files.
"""

import hashlib
import io
import os
import re
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import compress

import numpy as np

from kgica_dask.numeric.arrays import Arrays
from kgica_dask.storage.locations import (
    for_each_file,
    join,
    list_names,
    locate,
    read_bytes,
    remove,
    remove_files,
    remove_if_empty,
    write_bytes,
)

FORMAT_VERSION = 1
_LOOSE, _PACK = ".npy", ".zip"
_LOOSE_OF_RELEASE_1 = ".npz"
_UNFINISHED = re.compile(r".+-[0-9a-f]{32}\.np[yz]\.[0-9a-f]{8}\.partial")
_PACK_BYTES = 2**27
_DAMAGE = (zipfile.BadZipFile, KeyError, OSError, EOFError, RuntimeError, ValueError)


def find(folder: str) -> dict[str, str]:
    """The file that holds each key. A task's own file is newer than any pack."""
    names = list_names(folder)
    found: dict[str, str] = {}
    for name in names:
        if name.startswith("pack-") and name.endswith(_PACK):
            found |= dict.fromkeys(_packed_keys(join(folder, name)), name)
    return found | {name.removesuffix(_LOOSE): name for name in names if name.endswith(_LOOSE)}


def load(folder: str, key: str, name: str | None = None) -> Arrays | None:
    """None if the checkpoint is absent or damaged."""
    content = read_bytes(join(folder, key + _LOOSE))
    if content is None and name and name.endswith(_PACK):
        with _open_pack(join(folder, name)) as archive, suppress(*_DAMAGE):
            content = archive.read(key)
    if content is None or not _is_whole(key, content):
        return None
    buffer = io.BytesIO(content)
    return {str(name): np.load(buffer) for name in np.load(buffer)}


def save(folder: str, key: str, arrays: Arrays) -> None:
    buffer = io.BytesIO()
    for array in (np.array(list(arrays)), *arrays.values()):
        np.save(buffer, array, allow_pickle=False)
    write_bytes(join(folder, key + _LOOSE), buffer.getvalue() + _checksum(key, buffer.getvalue()))


def pack(folder: str) -> None:
    """Merge the tasks' own files. A run that shares the folder and then misses one computes it again."""
    names = [name for name in list_names(folder) if name.endswith(_LOOSE)]
    while names:
        buffer, packed = io.BytesIO(), []
        with zipfile.ZipFile(buffer, "w") as archive:
            while names and buffer.tell() < _PACK_BYTES:
                url = join(folder, name := names.pop())
                key, content = name.removesuffix(_LOOSE), read_bytes(url)
                if content and _is_whole(key, content):
                    archive.writestr(key, content)
                    packed.append(url)
        if packed:
            # Later packs sort later, and so replace a damaged entry of an earlier one.
            number = len([name for name in list_names(folder) if name.endswith(_PACK)])
            write_bytes(join(folder, f"pack-{number:06}-{secrets.token_hex(4)}{_PACK}"), buffer.getvalue())
        for url in packed:
            remove(url)


def clear(folder: str) -> None:
    """Delete the tasks' own files. Each one's checksum shows that it is ours and unchanged."""

    def is_ours(name: str) -> bool:
        key, suffix = os.path.splitext(name)
        if suffix not in (_LOOSE, _LOOSE_OF_RELEASE_1) or os.path.islink(join(folder, name)):
            return bool(_UNFINISHED.fullmatch(name))
        return _is_whole(key, read_bytes(join(folder, name)) or b"")

    names = list_names(folder)
    remove_files(folder, list(compress(names, for_each_file(folder, is_ours, names))))
    remove_if_empty(folder)


@cache
def _packed_keys(url: str) -> list[str]:
    """A pack never changes, and each analysis of a batch asks again."""
    with _open_pack(url) as archive:
        return archive.namelist()


@contextmanager
def _open_pack(url: str) -> Iterator[zipfile.ZipFile]:
    """A damaged pack opens as an empty one."""
    fs, path = locate(url)
    with ExitStack() as stack:
        try:
            archive = zipfile.ZipFile(stack.enter_context(fs.open(path, "rb", block_size=2**16)))
        except _DAMAGE:
            archive = zipfile.ZipFile(io.BytesIO(), "w")
        yield stack.enter_context(archive)


def _checksum(key: str, content: bytes | memoryview) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(content)
    return checksum.digest()


def _is_whole(key: str, content: bytes) -> bool:
    return content[-32:] == _checksum(key, memoryview(content)[:-32])

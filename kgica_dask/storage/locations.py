"""Paths and fsspec URLs, treated alike."""

import errno
import os
import re
import secrets
from contextlib import suppress
from typing import Any

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from kgica_dask.errors import InputError, import_extra

Location = str | os.PathLike[str]
PARTIAL = ".partial"
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)


def locate(url: Location) -> tuple[Any, str]:
    """The file system, and the path within it."""
    try:
        fs, path = url_to_fs(os.fspath(url))
    except (ImportError, ValueError) as error:
        if os.fspath(url).startswith("s3://"):
            import_extra("s3fs", "s3")
        raise InputError(f"Cannot use {redact(url)}: {error}") from None
    return fs, path.rstrip("/") or "/"


def absolute(url: Location) -> str:
    """The same place, for a worker with another working directory."""
    text = os.fspath(url)
    return text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text))


def join(url: Location, *names: str) -> str:
    return "/".join([os.fspath(url).rstrip("/"), *names])


def redact(text: Location) -> str:
    """Drop passwords and query strings, which hold signatures and tokens, from every URL in a text."""
    plain = re.sub(r"(?<=://)([^/\s]*|[^/\s:]+:(?!\d+/)[^\s@]*)@", "", os.fspath(text))
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", plain)


def name_of(source: object, otherwise: str) -> str:
    """What a message calls an input, which may be a file or a Python object."""
    return redact(source) if isinstance(source, str | os.PathLike) else otherwise


def is_lasting(error: BaseException) -> bool:
    """Whether a failed read would fail again: the file is absent or forbidden. A busy server or a bad disk may mend."""
    # Fsspec calls a file absent whatever kept a web server from giving it.
    cause = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
    if isinstance(status := getattr(cause, "status", None), int):
        return status < 500 and status not in (408, 429)
    if isinstance(cause, OSError) or type(cause).__module__.startswith("aiohttp"):
        error = cause
    is_bad_path = getattr(error, "errno", None) in (errno.ENAMETOOLONG, errno.ELOOP)
    return is_bad_path or isinstance(error, _LASTING)


def read_error(source: Location, error: Exception) -> Exception:
    """What to raise when storage fails to give an input: InputError, or OSError if trying again may help."""
    reason = getattr(error, "strerror", None) or error.__cause__ or error
    kind = InputError if is_lasting(error) else OSError
    return kind(redact(f"Cannot read {os.fspath(source)}: {reason}"))


def list_names(url: Location) -> list[str]:
    """What a folder holds at this moment; nothing if it is absent."""
    fs, path = locate(url)
    fs.invalidate_cache()
    try:
        return sorted(entry.rstrip("/").rpartition("/")[2] for entry in fs.ls(path, detail=False) if entry != path)
    except (FileNotFoundError, NotADirectoryError):
        return []


def read_bytes(url: Location) -> bytes | None:
    """A file's content, or None if it is absent."""
    fs, path = locate(url)
    try:
        content: bytes = fs.cat_file(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return content


def write_bytes(url: Location, content: bytes) -> None:
    """Write a whole file or none of it. An object store does so by itself."""
    fs, path = locate(url)
    if not isinstance(fs, LocalFileSystem):
        fs.pipe_file(path, content)
        return
    staged = f"{path}.{secrets.token_hex(4)}{PARTIAL}"
    try:
        fs.makedirs(os.path.dirname(path), exist_ok=True)
        fs.pipe_file(staged, content)
        os.replace(staged, path)
    except OSError as error:
        remove(staged)
        raise OSError(error.errno, error.strerror, path) from None


def create(url: Location, content: bytes) -> None:
    """Write a file, or raise FileExistsError if it is there: of two writers, one succeeds."""
    fs, path = locate(url)
    if isinstance(fs, LocalFileSystem):
        fs.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "xb") as file:
            file.write(content)
    else:
        fs.pipe_file(path, content, mode="create")


def remove(url: Location) -> None:
    """Delete a file or a folder, if it is there."""
    fs, path = locate(url)
    fs.invalidate_cache()
    with suppress(FileNotFoundError):
        if isinstance(fs, LocalFileSystem):
            fs.rm(path, recursive=True)
        else:
            fs.rm(re.sub(r"([*?\[])", r"[\1]", path), recursive=True)  # Elsewhere, rm expands wildcards.


def remove_if_empty(*folders: Location) -> None:
    """An object store has no empty folders."""
    for fs, path in map(locate, folders):
        if isinstance(fs, LocalFileSystem):
            with suppress(OSError):
                os.rmdir(path)

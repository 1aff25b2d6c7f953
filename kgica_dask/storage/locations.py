"""Paths and fsspec URLs, treated alike."""

import errno
import glob
import json
import os
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from kgica_dask.errors import InputError, import_extra

Location = str | os.PathLike[str]
PARTIAL = ".partial"
_LOCAL = LocalFileSystem()
_PLAIN_PATH = re.compile(r"(/[^/:\\]+)+")
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)


def locate(url: Location) -> tuple[Any, str]:
    """The file system, and the path within it."""
    if isinstance(url, str) and _PLAIN_PATH.fullmatch(url):  # Fsspec takes longer to parse it than to read a chunk.
        return _LOCAL, url
    try:
        fs, path = url_to_fs(os.fspath(url))
    except (ImportError, ValueError) as error:
        if os.fspath(url).startswith("s3://"):
            import_extra("s3fs", "s3")
        if os.fspath(url).startswith(("http://", "https://")):
            import_extra("aiohttp", "http")
            import_extra("requests", "http")
        raise InputError(f"Cannot use {redact(url)}: {error}") from None
    return fs, path.rstrip("/") or "/"


def local_path(url: Location) -> str | None:
    """None for a place on another kind of file system."""
    fs, path = locate(url)
    return path if isinstance(fs, LocalFileSystem) else None


def absolute(url: Location) -> str:
    """The same place, for a worker with another working directory. It has forward slashes on Windows too."""
    text = os.fspath(url)
    if "://" in text:
        return text.rstrip("/")
    return os.path.abspath(os.path.expanduser(text)).replace(os.path.sep, "/")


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
    except FileNotFoundError, NotADirectoryError:
        return []


def list_files(url: Location) -> list[str]:
    """The files at any depth, by their paths within the folder."""
    fs, path = locate(url)
    fs.invalidate_cache()
    return sorted(file[len(path) + 1 :] for file in fs.find(path) if file != path)


def for_each_file[Answer](folder: str, function: Callable[[str], Answer], names: Sequence[str]) -> list[Answer]:
    """Many at once where it pays: for a large store, and on an object store, which is slow to answer."""
    if local_path(folder) and len(names) < 300:
        return [function(name) for name in names]
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(function, names))


def read_bytes(url: Location) -> bytes | None:
    """A file's content, or None if it is absent."""
    fs, path = locate(url)
    try:
        content: bytes = fs.cat_file(path)
    except Exception as error:  # Each remote file system has errors of its own.
        if isinstance(error, FileNotFoundError | NotADirectoryError | IsADirectoryError) and is_lasting(error):
            return None
        raise read_error(url, error) from error
    return content


def read_json(url: Location) -> dict[str, Any]:
    """Empty if the file is absent, cut short or no JSON object."""
    try:
        content = json.loads(read_bytes(url) or b"")
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def json_bytes(content: Mapping[str, Any]) -> bytes:
    return (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()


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


def write_files(folder: str, files: Mapping[str, bytes]) -> None:
    """Write new files into a work folder. A failure may leave one cut short."""
    fs, path = locate(folder)
    if isinstance(fs, LocalFileSystem):
        _make_folders(path, files)
    if files:
        fs.pipe({f"{path}/{name}": content for name, content in files.items()})


def create(url: Location, content: bytes) -> None:
    """Write a file, or raise FileExistsError if it is there: of two writers, one succeeds."""
    fs, path = locate(url)
    if not isinstance(fs, LocalFileSystem):
        fs.pipe_file(path, content, mode="create")
        return
    fs.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "xb", buffering=0) as file:
        try:
            file.write(content)
        except OSError:
            remove(path)
            raise


def move_files(source: str, target: str, names: Sequence[str]) -> None:
    """From one folder to another on the same file system. An object store copies on the server."""
    (fs, old), new = locate(source), locate(target)[1]
    if isinstance(fs, LocalFileSystem):
        _make_folders(new, names)
        for name in names:
            os.replace(f"{old}/{name}", f"{new}/{name}")
    elif names:
        fs.copy([f"{old}/{name}" for name in names], [f"{new}/{name}" for name in names])
        remove_files(source, names)


def remove(url: Location) -> None:
    """Delete a file, if it is there. Nothing here deletes a folder with all that it holds."""
    fs, path = locate(url)
    fs.invalidate_cache()
    with suppress(FileNotFoundError):
        fs.rm_file(path)


def remove_files(folder: str, names: Sequence[str]) -> None:
    """Delete files, and the folders within `folder` that this empties."""
    fs, path = locate(folder)
    if isinstance(fs, LocalFileSystem):
        for name in names:
            with suppress(FileNotFoundError):
                os.remove(f"{path}/{name}")
        remove_if_empty(*(f"{path}/{inner}" for inner in reversed(_folders_of(names))))
    elif names:
        with suppress(FileNotFoundError):
            fs.rm([glob.escape(f"{path}/{name}") for name in names])  # It expands wildcards.


def remove_if_empty(*folders: Location) -> None:
    """An object store has no empty folders."""
    for path in filter(None, map(local_path, folders)):
        with suppress(OSError):
            os.rmdir(path)


def remove_empty_tree(folder: str) -> None:
    """Remove a work folder, as far as it holds no file."""
    if path := local_path(folder):
        remove_if_empty(*(inner for inner, _, _ in os.walk(path, topdown=False)))


def _make_folders(root: str, names: Iterable[str]) -> None:
    for inner in {os.path.dirname(name) for name in names}:
        os.makedirs(f"{root}/{inner}", exist_ok=True)


def _folders_of(names: Iterable[str]) -> list[str]:
    """Outer ones first."""
    return sorted({str(inner) for name in names for inner in PurePosixPath(name).parents[:-1]})

"""A hash of this package's code, which tells work that is current from work that another version did."""

import hashlib
from pathlib import Path

_SOURCES = (".py", ".html", ".css", ".js")


def hash_code(package: Path) -> str:
    """The same wherever the package is installed, and with either kind of line end."""
    digest = hashlib.sha256()
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*") if path.suffix in _SOURCES}
    for name in sorted(files):
        if not any(part.startswith(".") for part in name.split("/")):  # Editors leave hidden files.
            content = files[name].read_bytes().replace(b"\r\n", b"\n")
            digest.update(f"{name} {len(content)}\n".encode() + content)
    return digest.hexdigest()[:16]


# Taken on import: after a `git pull`, a process that lives on still runs the old code.
CODE_HASH = hash_code(Path(__file__).parents[1])

"""Keeping other users out of a cluster that we start: whoever reaches it can run code as our user."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import dask.config
from distributed import Security

from kgica_dask.errors import InputError
from kgica_dask.wording import logger

log = logger(__name__)

LOOPBACK = "127.0.0.1"
NO_HTTP = "kgica_dask.execution.preload"
_ROLES = ("client", "scheduler", "worker")


def choose_security(options: Mapping[str, Any]) -> Security | None:
    """The caller's certificates, the site's, or else new ones. None if the options name a protocol without TLS."""
    if isinstance(given := options.get("security"), Security):
        return given
    protocol = options.get("protocol", "tls")
    if not protocol.startswith(("tls", "wss")):
        log.warning("The protocol %s has no certificates: whoever reaches the cluster can run code as you.", protocol)
        return None
    site: Any = Security(require_encryption=True)
    if site.tls_ca_file and all(site.get_tls_config_for_role(role)["cert"] for role in _ROLES):
        return cast(Security, site)
    return cast(Security, Security.temporary())


@contextmanager
def in_files(security: Security | None, folder: str) -> Iterator[Security | None]:
    """Jobs read their key from a shared folder. A new one goes where only we can read it, until the block ends."""
    fields = ["tls_ca_file", *(f"tls_{role}_{part}" for role in _ROLES for part in ("cert", "key"))]
    values = {name: getattr(security, name, None) for name in fields}
    texts = {name: value for name, value in values.items() if value and "\n" in value}  # As Dask tells them from paths.
    if not texts:
        yield security
        return
    try:
        private = tempfile.TemporaryDirectory(prefix=".kgica-keys-", dir=os.path.abspath(folder))
    except OSError as error:
        raise InputError(
            f"Cannot put the workers' key in {os.path.abspath(folder)}: {error.strerror}. "
            "Name a folder that they see as 'shared_temp_directory' in [cluster.options]."
        ) from None
    with private:
        for name, text in texts.items():
            path = Path(private.name, f"{name}.pem")
            path.touch(0o600)
            path.write_text(text)
            values[name] = str(path)
        yield Security(require_encryption=True, **values)


def preloads(role: str, given: str | list[str] | None = None) -> list[str]:
    """Ours after the user's or the site's, since Dask reads its settings only when it is given none."""
    theirs = given or dask.config.get(f"distributed.{role}.preload")
    return [*([theirs] if isinstance(theirs, str) else theirs), NO_HTTP]


def scheduler_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The scheduler has a dashboard only if it is given an address for one."""
    if given.get("dashboard_address"):
        return dict(given)
    closed = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    return {**given, **closed, "preload": preloads("scheduler", given.get("preload"))}

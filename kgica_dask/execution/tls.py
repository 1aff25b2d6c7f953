"""Keeping one broken TLS connection from breaking the others. Dask can preload this module.

Python leaves a socket's failure in OpenSSL's list of errors for the thread, and the next socket that has to wait then
fails with it too (https://github.com/python/cpython/issues/148594). All of Dask's connections share one thread.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _clearing(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except ssl.SSLWantReadError, ssl.SSLWantWriteError:
            raise
        except OSError:
            # Python has no call that empties the list, but it does so whenever it refuses a cipher.
            with suppress(ssl.SSLError):
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _clearing(ssl.SSLSocket.do_handshake)
    read = _clearing(ssl.SSLSocket.read)
    send = _clearing(ssl.SSLSocket.send)


def keep_failures_apart() -> None:
    """For all later sockets of this process, since Dask makes its contexts itself."""
    if ssl.SSLContext.sslsocket_class is ssl.SSLSocket:
        ssl.SSLContext.sslsocket_class = _Socket


def dask_setup(_server: object) -> None:
    keep_failures_apart()

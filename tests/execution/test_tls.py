import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Security

from kgica_dask.execution.tls import keep_failures_apart


def connected(security, stack):
    """The two ends of a connection that has nothing more to read."""
    server = security.get_listen_args("scheduler")["ssl_context"]
    client = security.get_connection_args("client")["ssl_context"]
    first, second = socket.socketpair()
    with ThreadPoolExecutor(1) as pool:
        accepting = pool.submit(server.wrap_socket, first, server_side=True)
        theirs = stack.enter_context(client.wrap_socket(second))
        ours = stack.enter_context(accepting.result())
    ours.setblocking(False)
    return ours, theirs


def test_a_broken_connection_leaves_the_others_of_its_thread_alone(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    keep_failures_apart()
    security = Security.temporary()
    with ExitStack() as stack:
        broken, gone = connected(security, stack)
        healthy, peer = connected(security, stack)
        gone.close()
        with pytest.raises((BrokenPipeError, ssl.SSLEOFError)):
            broken.send(b"lost")
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(10)
        peer.send(b"whole")
        assert healthy.recv(10) == b"whole"

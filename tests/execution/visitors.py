"""Trying the ports of a cluster that a test has started."""

import asyncio

import psutil
from distributed import Security, rpc


def listening(process):
    family = [process, *process.children(recursive=True)]
    return {link.laddr for each in family for link in each.net_connections() if link.status == psutil.CONN_LISTEN}


def strangers():
    """A client with no TLS, and one with the certificate of another cluster."""
    return [None, Security.temporary()]


def answers(address, security):
    async def ask():
        target = address if security else address.replace("tls://", "tcp://")
        arguments = security.get_connection_args("client") if security else {}
        async with rpc(target, connection_args=arguments, timeout=5 if security else 0.3) as server:
            return "id" in await server.identity()

    try:
        return asyncio.run(ask())
    except OSError:
        return False

"""Runs in the sandbox. For each argument `PUBLISHED:OWN`, it passes connections on to a service's own port."""

import asyncio
import os
import socket
import sys
from contextlib import closing, suppress
from functools import partial


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()


async def forward(port: int, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    with suppress(OSError), closing(to_client):
        from_service, to_service = await asyncio.open_connection("127.0.0.1", port)
        with closing(to_service):
            await asyncio.gather(copy(from_client, to_service), copy(from_service, to_client))


async def serve(listeners: "dict[socket.socket, int]") -> None:
    servers = [await asyncio.start_server(partial(forward, port), sock=sock) for sock, port in listeners.items()]
    await asyncio.gather(*(server.serve_forever() for server in servers))


def main() -> None:
    has_ipv6 = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if has_ipv6 else socket.AF_INET
    listeners = {}
    for published, own in (map(int, pair.split(":")) for pair in sys.argv[1:]):
        listeners[socket.create_server(("", published), family=family, dualstack_ipv6=has_ipv6)] = own
    if not os.fork():  # The command ends once the ports are open.
        asyncio.run(serve(listeners))


if __name__ == "__main__":
    main()

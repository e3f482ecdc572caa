"""An HTTP client for one call to a model, and a reader of server-sent events."""

import json
import os
import re
import ssl
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any

import httpx2

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")


def http_client(proxy_variable: str, **options: Any) -> httpx2.Client:
    return httpx2.Client(verify=_ssl_context(), proxy=os.getenv(proxy_variable) or None, **options)


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def events_in(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The JSON object of each event. Other events, such as `[DONE]` or one that was cut off, are skipped."""
    unread = b""
    for chunk in chain(chunks, [b"\n\n"]):
        *events, unread = _BLANK_LINE.split(unread + chunk)
        for event in events:
            data = b"\n".join(line[len(b"data:") :] for line in event.splitlines() if line.startswith(b"data:"))
            try:
                document = json.loads(data)
            except ValueError:
                continue
            if isinstance(document, dict):
                yield document


class Recorder(httpx2.SyncByteStream):
    """Keeps a copy of a response's body while a client library reads it. `attach` is httpx's response hook."""

    def attach(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        self._headers, self._source, self._copy = response.headers, response.stream, bytearray()
        response.stream = self

    @property
    def body(self) -> bytes:
        """What has been read so far, decompressed."""
        return httpx2.Response(200, headers=self._headers, content=bytes(self._copy)).content

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._source:
            self._copy += chunk
            yield chunk

    def close(self) -> None:
        self._source.close()

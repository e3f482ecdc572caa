"""The optional reply cache: one file a call, named by all that decides its reply."""

import hashlib
from pathlib import Path

from pydantic import ValidationError

from devteam.core.events import Called
from devteam.core.text import write_whole
from devteam.model.endpoint import Endpoint
from devteam.model.exchange import Request


class ReplyCache:
    """One request's place in it. Without a folder it holds nothing."""

    def __init__(self, folder: Path | None, endpoint: Endpoint, request: Request) -> None:
        server = "" if endpoint.embedded else endpoint.url.removesuffix("/v1")  # The engine's port differs each time.
        calls = [message.tool_calls for message in request.messages if message.tool_calls]
        more: list[object] = [part for part in (request.tools, request.parameters, calls) if part]
        more += [request.draws] if request.draws > 1 else []
        name = hashlib.sha256(repr((server, endpoint.model, request, *more)).encode(errors="replace")).hexdigest()
        # An unseeded draw is meant to differ from the last.
        is_repeatable = request.temperature == 0 or request.seed is not None
        self._path = folder.expanduser() / f"{name}.json" if folder and is_repeatable else None

    def read(self) -> Called | None:
        try:
            return Called.model_validate_json(self._path.read_bytes()) if self._path else None
        except (FileNotFoundError, ValidationError):
            return None

    def write(self, call: Called) -> None:
        if self._path:
            write_whole(self._path, call.model_dump_json())

"""Serves the viewer on loopback."""

import asyncio
import socket
from collections.abc import AsyncIterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, Header, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from devteam.core.errors import DevteamError, UsageError
from devteam.storage.folder import RunFolder
from devteam.web import documents
from devteam.web.documents import Document, Library
from devteam.web.page import page

_HOST, _USUAL_PORT = "127.0.0.1", 8765
_POLL_SECONDS = 0.3


def application(library: Library, store: Path) -> FastAPI:
    app = FastAPI(openapi_url=None)
    # Without this, a web page could reach the viewer by pointing a name of its own at loopback.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"], www_redirect=False)

    @app.exception_handler(LookupError)
    @app.exception_handler(DevteamError)
    def refuse(_: Request, error: Exception) -> JSONResponse:
        return JSONResponse({"detail": str(error) if isinstance(error, DevteamError) else "Not found."}, 404)

    @app.get("/")
    def home() -> HTMLResponse:
        return HTMLResponse(page(), headers={"X-Frame-Options": "DENY", "Cache-Control": "no-store"})

    for what in ("index", "run", "delivery", "report", "trial", "experiment", "diff"):
        app.get(f"/api/{what}")(getattr(library, what))

    @app.get("/api/prompt")
    def prompt(name: str, item: str) -> list[Document]:
        return library.prompts(name)[item]

    @app.get("/api/memory")
    def memory(name: str = "") -> list[Document]:
        return library.memory(name) if name else documents.memories_in(store)

    def folder_of(name: str) -> RunFolder:
        return library.folder(name)

    @app.get("/api/events", response_class=EventSourceResponse)
    async def events(
        folder: Annotated[RunFolder, Depends(folder_of)],
        offset: int = 0,
        run: str = "",
        last_event_id: Annotated[int | None, Header()] = None,
    ) -> AsyncIterable[Any]:
        async for event in _follow(folder, max(last_event_id or offset, 0), run):
            yield event

    return app


async def _follow(folder: RunFolder, offset: int, run_id: str) -> AsyncIterable[ServerSentEvent]:
    """Sends new events for ever. With a `run_id`, it also sends the run's state, and no events of a later run."""
    sent_state = None
    while True:
        state = await asyncio.to_thread(documents.state, folder)
        with suppress(FileNotFoundError, DevteamError):  # Another run may be taking this one's place.
            news, end = documents.events_of(folder, offset)
            if news and (not run_id or documents.state(folder)["id"] == run_id):
                offset = end
                yield ServerSentEvent(data=[documents.brief(event) for event in news], id=str(offset))
        if run_id and state["id"] and state != sent_state:
            sent_state = state
            yield ServerSentEvent(data=state, event="state")
        await asyncio.sleep(_POLL_SECONDS)


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is not None:
            raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
        return socket.create_server((_HOST, 0))


def server_for(app: FastAPI) -> uvicorn.Server:
    # A followed run's stream never ends by itself, so shutting down does not wait for it.
    return uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))

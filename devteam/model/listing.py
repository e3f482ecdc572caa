"""Asks a server about its models: which it has, when they are shut down, and how much they read."""

import re
from contextlib import suppress
from typing import Any

import requests

from devteam.core.errors import Unavailable
from devteam.model.endpoint import Endpoint
from devteam.model.faults import HttpFault, diagnose

_PATHS = {"chat": "/models", "responses": "/models", "anthropic": "/v1/models?limit=1000", "ollama": "/api/tags"}
_OTHER_SHAPE = (AttributeError, LookupError, TypeError, ValueError)


def served_models(endpoint: Endpoint) -> dict[str, str | None]:
    """Each model's shutdown date, if it has one. Empty if the server lists none."""
    while True:
        try:
            document = _ask(endpoint, endpoint.url + _PATHS[endpoint.api])
            entries = document.get("data") or document["models"]
            named = {str(e.get("id") or e["name"]).removeprefix("models/"): e.get("shutdown_date") for e in entries}
            return dict(sorted(named.items()))
        except _OTHER_SHAPE:
            pass  # A web page, or JSON of another shape.
        except (HttpFault, requests.RequestException) as error:
            if (fault := diagnose(error, endpoint, {})).remedy != "move":
                raise Unavailable(fault.message(endpoint)) from error
        if not endpoint.try_v1():
            return {}


def listed_as(model: str, served: dict[str, str | None]) -> str | None:
    """The served name that `model` stands for. A name may lack its date or tag, or have a routing suffix."""
    spellings = re.compile(rf"{re.escape(model)}(:latest|-\d{{8}})?|{re.escape(model.rpartition(':')[0])}(?<=[^:])")
    names = [model] if model in served else [name for name in served if spellings.fullmatch(name)]
    return names[0] if names else None


def loaded_window(endpoint: Endpoint) -> int | None:
    """The window with which Ollama has loaded the model. If the server answers, it is marked as an Ollama."""
    with suppress(HttpFault, requests.RequestException, *_OTHER_SHAPE):
        loaded = _ask(endpoint, f"{endpoint.url.removesuffix('/v1')}/api/ps", seconds=2)["models"]
        endpoint.is_ollama = True
        windows = {entry["name"]: entry["context_length"] for entry in loaded}
        return int(windows.get(endpoint.model) or windows[f"{endpoint.model}:latest"])
    return None


def trained_window(endpoint: Endpoint) -> int | None:
    """The most that an Ollama model can read. A fault is left for the first call to report."""
    with suppress(HttpFault, requests.RequestException, *_OTHER_SHAPE):
        facts = _ask(endpoint, f"{endpoint.url}/api/show", {"model": endpoint.model})["model_info"]
        return min(int(value) for name, value in facts.items() if name.endswith(".context_length"))
    return None


def _ask(endpoint: Endpoint, url: str, body: dict[str, str] | None = None, seconds: float = 30) -> Any:
    response = requests.request(
        "POST" if body else "GET",
        url,
        json=body,
        params=endpoint.query,
        headers=endpoint.key_headers,
        auth=lambda request: request,  # Or a .netrc would replace the key.
        timeout=min(endpoint.silence_seconds, seconds),
        allow_redirects=False,
    )
    if response.status_code != 200:
        raise HttpFault(response.status_code, response.text)
    return response.json()

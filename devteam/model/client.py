"""One request to a model's server, adapted to what that refuses and tried again for as long as that can help."""

import importlib
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from devteam.core.errors import Unavailable
from devteam.core.text import unix_lines, well_formed
from devteam.model.cuts import was_cut
from devteam.model.endpoint import Endpoint
from devteam.model.exchange import Reply, Request, estimate_tokens
from devteam.model.faults import BrokenReply, ContextOverflow, Fault, ToolsRefused, diagnose
from devteam.storage.event_log import EventLog

_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_WAIT = 0.5, 30, 300
_FEW_RETRIES = 4  # For a time-out, and for a server that has never answered.
_UNSTREAMED_FACTOR = 3  # Without a stream, the server is silent until its reply is whole.
_NEWS = {
    "system": "takes no system message; its text goes into the user's",
    "loose_schema": "wants a strict schema; sending one",
    "json_schema": "takes no JSON schema; asking for plain JSON",
    "max_tokens": "does not take max_tokens; sending max_completion_tokens",
}


def complete(
    endpoint: Endpoint, request: Request, retries: int, log: EventLog, on_waste: Callable[[Reply, str], None]
) -> Reply:
    """`on_waste` hears of each try that the server worked on in vain. It may raise."""
    failures = 0
    while True:
        parameters = _parameters(endpoint, request)
        try:
            reply = _send(endpoint, request, parameters, log)
        except Exception as error:  # The client libraries raise bare ValueErrors and TypeErrors for bad bodies.
            fault = diagnose(error, endpoint, parameters)
        else:
            return _unless_cut(endpoint, request, reply, on_waste)
        if fault.is_charged:
            on_waste(Reply(prompt_tokens=request.estimated_tokens), fault.cause)
        if _adapt(endpoint, fault, log):
            continue
        wait = fault.wait if fault.wait is not None else min(_FIRST_WAIT * 2**failures, _LONGEST_BACKOFF)
        if fault.remedy != "retry" or failures >= (min(retries, _FEW_RETRIES) if fault.rarely_passes else retries):
            raise Unavailable(fault.message(endpoint))
        if wait > _LONGEST_WAIT:
            raise Unavailable(f"{fault.message(endpoint)} The server asks for a wait of {wait:.0f} s.")
        failures += 1
        log.notice(f"{endpoint.model}: {fault.cause.rstrip('.')}. Trying again in {wait:.1f} s.", warning=True)
        time.sleep(wait)


def cap_for(endpoint: Endpoint, request: Request) -> int | None:
    cap = request.max_tokens or endpoint.max_tokens
    caps = (cap + endpoint.reasoning_room if cap else endpoint.provider.default_cap, endpoint.largest_cap)
    return min(filter(None, caps), default=None)


def _adapt(endpoint: Endpoint, fault: Fault, log: EventLog) -> bool:
    """Whether the request should go again at once, in another form."""
    if fault.remedy == "shrink":
        raise ContextOverflow(fault.message(endpoint))
    if fault.remedy == "drop":
        endpoint.refused.add(fault.parameter)
        news = _NEWS.get(fault.parameter, f"does not take {fault.parameter}; going on without it")
        log.notice(f"{endpoint.model} {news}.")
        if fault.parameter == "tools":
            raise ToolsRefused(fault.message(endpoint))
    elif fault.remedy == "lower":
        endpoint.largest_cap = fault.cap
        log.notice(f"{endpoint.model}: {fault.cause.rstrip('.')}. Capping replies at {fault.cap} tokens.")
    elif fault.remedy == "move" and endpoint.try_v1():
        log.notice(f"Trying {endpoint.url}, as the URL without /v1 gave no answer.")
    elif fault.remedy == "switch" or (
        fault.remedy == "move" and endpoint.api == "responses" and "chat" not in endpoint.refused
    ):
        endpoint.refused.add(endpoint.api)
        endpoint.api = "responses" if endpoint.api == "chat" else "chat"
        log.notice(f"Going on with the {endpoint.api} API of {endpoint.url}.")
    else:
        return False
    return True


def _parameters(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    """By their names in chat completions. The other APIs translate them."""
    streams = "stream" not in endpoint.refused
    # Ollama reads only the old name of the cap, and OpenAI's newer models only the new one.
    cap = "max_completion_tokens" if "max_tokens" in endpoint.refused else "max_tokens"
    wanted: dict[str, Any] = {
        "stream": True,
        "stream_options": streams or None,
        "stream_timeout": endpoint.silence_seconds * (1 if streams else _UNSTREAMED_FACTOR),
        "temperature": request.temperature,
        "seed": request.seed,
        cap: cap_for(endpoint, request),
        "tools": list(request.tools) or None,
        "n": request.draws if request.draws > 1 else None,
    }
    if request.grammar and endpoint.embedded and "grammar" not in endpoint.refused:
        wanted["grammar"] = request.grammar
    else:
        wanted["response_format"] = request.schema
    wanted |= request.parameters
    return {name: value for name, value in wanted.items() if value is not None and name not in endpoint.refused}


def _send(endpoint: Endpoint, request: Request, parameters: dict[str, Any], log: EventLog) -> Reply:
    first, *rest = request.messages
    if first.role == "system":
        first = first.model_copy(update={"content": first.content + endpoint.system_suffix})
        if "system" in endpoint.refused or not first.content:
            first = rest[0].model_copy(update={"content": f"{first.content}\n\n{rest.pop(0).content}".lstrip()})
    api = importlib.import_module(f"devteam.model.apis.{endpoint.api}")
    reply: Reply = api.send(endpoint, replace(request, messages=[first, *rest]), parameters, log)
    endpoint.has_answered = True
    if reply.finish in (None, "error"):
        raise BrokenReply(
            "the server ended its reply with an error" if reply.finish else "the stream ended before the reply did",
            was_worked_on=True,
        )
    reply.text, reply.estimated = well_formed(unix_lines(reply.text)), not reply.prompt_tokens
    reply.others = [well_formed(unix_lines(text)) for text in reply.others]
    reply.prompt_tokens = reply.prompt_tokens or request.estimated_tokens
    reply.completion_tokens = reply.completion_tokens or estimate_tokens(reply.text)
    for call in reply.tool_calls:
        call.id, call.arguments = call.id or uuid.uuid4().hex[:9], well_formed(call.arguments)
    reply.kept = reply.kept and {"by": f"{endpoint.api}:{endpoint.model}", **reply.kept}
    return reply


def _unless_cut(endpoint: Endpoint, request: Request, reply: Reply, on_waste: Callable[[Reply, str], None]) -> Reply:
    if reply.estimated or not was_cut(endpoint, request, reply.prompt_tokens):
        return reply
    cause = f"the server cut the prompt to {reply.prompt_tokens:,} tokens, of about {request.estimated_tokens:,}"
    on_waste(reply, cause)
    advice = (
        "Give it a larger window. For Ollama, use --model ollama:NAME with no --base-url, or set OLLAMA_CONTEXT_LENGTH."
    )
    raise ContextOverflow(f"{endpoint.describe()}: {cause}. {advice}")

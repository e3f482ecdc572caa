"""Ollama's own API. Only there can a request set the window, which is otherwise 4,096 tokens on most machines."""

from typing import Any

from langchain_ollama import ChatOllama

from devteam.model.apis.shared import answer_of, as_langchain, headers_for, reply_from
from devteam.model.endpoint import Endpoint
from devteam.model.request import Reply, Request
from devteam.storage.event_log import EventLog


def send(endpoint: Endpoint, request: Request, parameters: dict[str, Any], log: EventLog) -> Reply:
    options = {name: value for name, value in parameters.items() if not name.startswith("stream")}
    for name in options.keys() & {"max_tokens", "max_completion_tokens"}:
        options["num_predict"] = options.pop(name)
    effort = options.pop("reasoning_effort", None)
    schema, tools = options.pop("response_format", None), options.pop("tools", [])
    chat = ChatOllama(
        model=endpoint.model,
        base_url=endpoint.url,
        client_kwargs={"timeout": parameters["stream_timeout"], "headers": headers_for(request) | endpoint.key_headers},
        reasoning=options.pop("think", False if effort == "none" else effort),
        keep_alive=options.pop("keep_alive", None),
        format="json" if schema and "json_schema" in endpoint.refused else schema,
    )
    answer = answer_of(
        chat,
        as_langchain(endpoint, request.messages),
        endpoint,
        log,
        "stream" in parameters,
        options={"num_ctx": endpoint.window} | options,
        tools=[{"type": "function", "function": tool} for tool in tools] or None,
    )
    reply = reply_from(answer, answer.response_metadata.get("done_reason"))
    thinking = answer.additional_kwargs.get("reasoning_content")
    reply.kept = {"thinking": thinking} if thinking and reply.tool_calls else {}
    return reply

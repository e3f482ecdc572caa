"""Anthropic's Messages API. Its compatible endpoint has no prompt cache."""

from typing import Any

from anthropic import transform_schema
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import SystemMessage
from pydantic import SecretStr

from devteam.model.apis.shared import answer_of, as_langchain, body_of, headers_for, reply_from
from devteam.model.endpoint import Endpoint
from devteam.model.exchange import Reply, Request
from devteam.storage.event_log import EventLog

_CACHED = {"type": "ephemeral"}


def send(endpoint: Endpoint, request: Request, parameters: dict[str, Any], log: EventLog) -> Reply:
    body = body_of(parameters)
    cap = body.pop("max_tokens", None) or body.pop("max_completion_tokens", None) or endpoint.provider.default_cap
    output = dict(body.pop("output_config", {}))
    if effort := body.pop("reasoning_effort", None):
        output["effort"] = effort
    if (schema := body.pop("response_format", None)) and "json_schema" not in endpoint.refused:
        output["format"] = {"type": "json_schema", "schema": transform_schema(schema)}
    if "temperature" in body:
        body["temperature"] = min(body["temperature"], 1)
    if "tools" in body:
        body["tools"] = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in body["tools"]
        ]
    messages = as_langchain(endpoint, request.messages)
    if "cache_control" not in endpoint.refused:
        # Writing to the cache costs extra. Every role shares the system message, and only a tool loop repeats the rest.
        body |= {"cache_control": _CACHED} if "tools" in body else {}
        if isinstance(messages[0], SystemMessage):
            messages[0] = SystemMessage([{"type": "text", "text": messages[0].text, "cache_control": _CACHED}])
    chat = ChatAnthropic(
        model=endpoint.model,
        base_url=endpoint.url,
        api_key=SecretStr(endpoint.key or "none"),
        timeout=parameters["stream_timeout"],
        max_retries=0,
        max_tokens=cap,
        disable_streaming="stream" not in parameters,
        default_headers=headers_for(request) | endpoint.key_headers,  # Gateways still expect the key in x-api-key.
    )
    body |= {"output_config": output} if output else {}
    answer = answer_of(chat, messages, endpoint, log, "stream" in parameters, extra_body=body)
    reply = reply_from(answer, answer.response_metadata.get("stop_reason"))
    reply.refusal = (reply.text or "It gave no reason.") if reply.finish == "refusal" else ""
    return reply

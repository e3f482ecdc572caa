"""What the APIs have in common: LangChain's messages, and reading a stream of them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.ai import add_ai_message_chunks

from devteam.core.events import Message, ToolCall
from devteam.model.endpoint import Endpoint
from devteam.model.faults import BrokenReply
from devteam.model.request import Reply, Request
from devteam.model.tracing import untraced
from devteam.storage.event_log import EventLog

LONGEST_REPLY = 1_000_000
_LOOP_SAMPLE, _LOOP_REPEATS = 400, 4
_LIMITS = ("maxItems", "minItems", "maxLength", "minLength", "maximum", "minimum", "pattern")
_UNSUPPORTED_WHEN_STRICT = ("default", *_LIMITS)


def headers_for(request: Request) -> dict[str, str]:
    return {"X-Devteam-Role": request.role, "X-Devteam-Phase": request.phase}


def body_of(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters without the seed and those for streaming, which the APIs other than chat do not take."""
    left_out = ("stream", "stream_options", "stream_timeout", "seed")
    return {name: value for name, value in parameters.items() if name not in left_out}


def kept_for(endpoint: Endpoint, message: Message) -> Mapping[str, Any]:
    """The reasoning that was kept with a message, if this endpoint's model wrote it."""
    return message.kept if message.kept.get("by") == f"{endpoint.api}:{endpoint.model}" else {}


def as_langchain(endpoint: Endpoint, messages: Sequence[Message]) -> list[BaseMessage]:
    converted: list[BaseMessage] = []
    for message in messages:
        if message.role == "assistant":
            kept = kept_for(endpoint, message)
            calls = [{"id": call.id, "name": call.name, "args": arguments_of(call)} for call in message.tool_calls]
            more = {"reasoning_content": kept["thinking"]} if kept.get("thinking") else {}
            converted.append(
                AIMessage(kept.get("content") or message.content, tool_calls=calls, additional_kwargs=more)
            )
        elif message.role == "tool":
            converted.append(ToolMessage(message.content, tool_call_id=message.tool_call_id))
        else:
            converted.append((SystemMessage if message.role == "system" else HumanMessage)(message.content))
    return converted


@untraced()
def answer_of(
    chat: BaseChatModel, messages: list[BaseMessage], endpoint: Endpoint, log: EventLog, streams: bool, **options: Any
) -> AIMessage:
    """Calls the model. A stream that does not stop by itself is dropped, and gets the `finish_reason` `length`."""
    if not streams:
        return chat.invoke(messages, **options)
    text, chunks = "", list[AIMessageChunk]()
    try:
        for chunk in chat.stream(messages, **options):
            text += chunk.text
            chunks.append(chunk)
            if len(chunks) % 8 == 0:
                log.progress(f"writing, {len(chunks)} tokens")
            if len(text) > LONGEST_REPLY or (endpoint.embedded and len(chunks) % 32 == 0 and _is_looping(text)):
                return AIMessage(text, response_metadata={"finish_reason": "length"})
    except ValueError as error:
        if chunks or "No generation chunks" not in str(error):
            raise
    if not chunks:
        raise no_stream(endpoint)
    return add_ai_message_chunks(*chunks)


def no_stream(endpoint: Endpoint) -> BrokenReply:
    """The body was an error, a web page or a whole reply. The next try asks for no stream, which shows which."""
    endpoint.refused.add("stream")
    return BrokenReply("the server answered without a stream")


def reply_from(answer: AIMessage, finish: str | None) -> Reply:
    usage: Mapping[str, Any] = answer.usage_metadata or {}
    details = usage.get("input_token_details", {})
    if isinstance(answer, AIMessageChunk) and answer.tool_call_chunks:
        # The parsed form completes broken JSON, which would make half an edit look whole.
        written = [(call["id"], call["name"], call["args"]) for call in answer.tool_call_chunks]
    else:
        written = [(call["id"], call["name"], json.dumps(call["args"])) for call in answer.tool_calls]
        written += [(call["id"], call["name"], call["args"]) for call in answer.invalid_tool_calls]
    return Reply(
        text=answer.text,
        finish=finish or answer.response_metadata.get("finish_reason"),
        tool_calls=[ToolCall(id=id or "", name=name or "", arguments=text or "{}") for id, name, text in written],
        kept={"content": answer.content} if written and isinstance(answer.content, list) else {},
        prompt_tokens=usage.get("input_tokens", 0),
        cached_tokens=sum(count or 0 for name, count in details.items() if name.endswith("cache_read")),
        cache_write_tokens=sum(count or 0 for name, count in details.items() if "cache_creation" in name),
        completion_tokens=usage.get("output_tokens", 0),
    )


def strict_schema(schema: Any, is_map_of_names: bool = False) -> Any:
    """The schema without the keywords that a server refuses once it enforces a schema."""
    if isinstance(schema, list):
        return [strict_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: strict_schema(value, not is_map_of_names and key in ("properties", "$defs"))
        for key, value in schema.items()
        if is_map_of_names or key not in _UNSUPPORTED_WHEN_STRICT
    }


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """A call's arguments, or none if they are no JSON object."""
    with suppress(ValueError, TypeError, RecursionError):
        return {**json.loads(call.arguments)}
    return {}


def _is_looping(text: str) -> bool:
    """Small models can repeat a passage until their cap, which takes minutes on a CPU."""
    return len(text) > _LOOP_SAMPLE * 2 and text.count(text[-_LOOP_SAMPLE // 2 :]) >= _LOOP_REPEATS

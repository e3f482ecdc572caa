"""Chat completions, which most servers offer.

Servers add fields of their own, and some want them back. ChatOpenAI drops every field that OpenAI does not have, so
those are read from a copy of the response, and sent in `extra_body`.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import httpx2
from langchain_core.messages import convert_to_openai_messages
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from devteam.core.events import ToolCall
from devteam.model.apis.shared import (
    Json,
    answer_of,
    as_langchain,
    events_in,
    headers_for,
    http_client,
    kept_for,
    strict_schema,
)
from devteam.model.request import Endpoint, Reply, Request
from devteam.storage.event_log import EventLog

_REASONING_FIELDS = ("reasoning_content", "reasoning_details")
# Mistral's content can be a list, which is read correctly all the same.
warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*field_name='content'", UserWarning)


class _Recorder(httpx2.SyncByteStream):
    """Keeps a copy of a response's body while a client library reads it. `attach` is httpx's response hook."""

    def attach(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        self._response, self._source, self._copy = response, response.stream, bytearray()
        response.stream = self

    def replay(self) -> httpx2.Response:
        """The response as far as it has been read."""
        original = self._response
        return httpx2.Response(200, headers=original.headers, content=bytes(self._copy), request=original.request)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._source:
            self._copy += chunk
            yield chunk

    def close(self) -> None:
        self._source.close()


def openai_model(endpoint: Endpoint, request: Request, parameters: Json, **options: Any) -> ChatOpenAI:
    """LangChain's model for either of OpenAI's APIs."""
    return ChatOpenAI(
        model=endpoint.model,
        base_url=endpoint.url,
        api_key=SecretStr(endpoint.key or "none"),  # Given no key, the library would send the global one.
        timeout=parameters["stream_timeout"],
        max_retries=0,
        disable_streaming="stream" not in parameters,
        default_headers=headers_for(endpoint, request),
        default_query=endpoint.query,
        **options,
    )


def send(endpoint: Endpoint, request: Request, parameters: Json, log: EventLog) -> Reply:
    streams, recorder = "stream" in parameters, _Recorder()
    options = {"use_responses_api": False, "stream_usage": "stream_options" in parameters, "openai_proxy": None}
    body = _extra_body(endpoint, request, parameters)
    with http_client("OPENAI_PROXY", follow_redirects=True, event_hooks={"response": [recorder.attach]}) as client:
        chat = openai_model(endpoint, request, parameters, http_client=client, extra_body=body, **options)
        answer = answer_of(chat, request, endpoint, log, streams)
    chunks = list(events_in(recorder.replay())) if streams else [recorder.replay().json()]
    finish = answer.response_metadata.get("finish_reason") or (None if streams else "stop")
    if request.draws > 1:
        return _draws_in(chunks, finish)
    reply = _reply_in(chunks)
    reply.text = answer.text
    if finish == "length" or not reply.finish:  # The copy can go on past the point at which the text was dropped.
        reply.finish = finish
    return reply


def _extra_body(endpoint: Endpoint, request: Request, parameters: Json) -> Json:
    """Fields that are sent as they are. The library would rename some, and raise on a reply that misses its schema."""
    body = {name: value for name, value in parameters.items() if not name.startswith("stream")}
    if "response_format" in body:
        body["response_format"] = _response_format(endpoint, body["response_format"])
    if "tools" in body:
        body["tools"] = [{"type": "function", "function": tool} for tool in body["tools"]]
    if "reasoning_content" not in endpoint.refused and any(kept_for(endpoint, each) for each in request.messages):
        body["messages"] = _messages_with_reasoning(endpoint, request)
    return body


def _messages_with_reasoning(endpoint: Endpoint, request: Request) -> list[Json]:
    messages = convert_to_openai_messages(as_langchain(endpoint, request.messages))
    for message, original in zip(messages, request.messages, strict=True):
        kept = kept_for(endpoint, original)
        message |= {name: kept[name] for name in _REASONING_FIELDS if name in kept}
        if "tool_calls" in message:
            message["content"] = message["content"] or None
        for call, extra in zip(message.get("tool_calls", []), kept.get("extra_content", []), strict=False):
            if extra:
                call["extra_content"] = extra
    return messages


def _response_format(endpoint: Endpoint, schema: Json) -> Json:
    if "json_schema" in endpoint.refused:
        return {"type": "json_object"}
    strict = {"schema": strict_schema(schema), "strict": True} if "loose_schema" in endpoint.refused else {}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema} | strict}


def _reply_in(chunks: list[Json]) -> Reply:
    """All of a reply but its text."""
    counts = [_counts_in(chunk["usage"]) for chunk in chunks if chunk.get("usage")]
    reply = counts[-1] if counts else Reply()
    calls: list[Json] = []
    reasoning: Json = {}
    for choice in (chunk["choices"][0] for chunk in chunks if chunk.get("choices")):
        part = _part_of(choice)
        reply.finish = choice.get("finish_reason") or reply.finish
        reply.refusal += part.get("refusal") or ""
        if isinstance(thought := part.get("reasoning_content"), str):
            reasoning["reasoning_content"] = reasoning.get("reasoning_content", "") + thought
        for detail in part.get("reasoning_details") or []:
            _add_detail(reasoning.setdefault("reasoning_details", []), detail)
        for piece in part.get("tool_calls") or []:
            _add_call(calls, piece)
    reply.tool_calls = [ToolCall(id=c["id"] or "", name=c["name"], arguments=c["arguments"] or "{}") for c in calls]
    if any(call["extra_content"] for call in calls):
        reasoning["extra_content"] = [call["extra_content"] for call in calls]
    reply.kept = reasoning if calls else {}
    return reply


def _counts_in(usage: Json) -> Reply:
    details, prompt = usage.get("prompt_tokens_details") or {}, usage.get("prompt_tokens") or 0
    return Reply(
        prompt_tokens=prompt,
        cached_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        # Gemini counts its thinking only in the total.
        completion_tokens=max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt),
        cost=usage["cost"] if isinstance(usage.get("cost"), int | float) else None,
    )


def _part_of(choice: Json) -> Json:
    return choice.get("delta") or choice.get("message") or {}


def _draws_in(chunks: list[Json], finish: str | None) -> Reply:
    """Several replies to one prompt, whose pieces arrive interleaved. A cut-off one is left out, unless all are."""
    texts: defaultdict[int, str] = defaultdict(str)
    whole = []
    for choice in (choice for chunk in chunks for choice in chunk.get("choices") or []):
        texts[choice["index"]] += _part_of(choice).get("content") or ""
        if choice.get("finish_reason") == "stop":
            whole.append(choice["index"])
    counts = [_counts_in(chunk["usage"]) for chunk in chunks if chunk.get("usage")] or [Reply()]
    first, *others = [texts[index] for index in sorted(whole)] or [texts[0]]
    return Reply(
        text=first,
        others=others,
        finish="stop" if whole else finish and "length",
        prompt_tokens=counts[0].prompt_tokens,
        cached_tokens=min(count.cached_tokens for count in counts),
        completion_tokens=sum(count.completion_tokens for count in counts),
    )


def _add_call(calls: list[Json], piece: Json) -> None:
    """Some servers give every call the same index, or none. Only a call's first piece has its name."""
    function = piece.get("function") or {}
    call = next((call for call in reversed(calls) if call["index"] == piece.get("index")), None)
    repeats_id = call and piece.get("id") and piece["id"] == call["id"]
    if not call or (function.get("name") and not repeats_id):
        call = {"index": piece.get("index"), "id": piece.get("id"), "name": function.get("name") or ""}
        call |= {"arguments": "", "extra_content": None}
        calls.append(call)
    call["arguments"] += function.get("arguments") or ""
    call["extra_content"] = piece.get("extra_content") or call["extra_content"]


def _add_detail(details: list[Json], piece: Json) -> None:
    """A signature holds only for the whole text, which is streamed in pieces."""
    last = details[-1] if details else {}
    if "data" in piece or (last.get("type"), last.get("index")) != (piece.get("type"), piece.get("index")):
        details.append(dict(piece))
        return
    for name, value in piece.items():
        if name in ("text", "summary"):
            last[name] = (last.get(name) or "") + (value or "")
        else:
            last[name] = value or last.get(name, value)

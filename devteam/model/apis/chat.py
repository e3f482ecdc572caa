"""Chat completions, which most servers offer. Each adds fields of its own, and some want them back."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from devteam.core.events import ToolCall
from devteam.model.apis.shared import answer_of, as_langchain, headers_for, kept_for, strict_schema
from devteam.model.endpoint import Endpoint
from devteam.model.exchange import Reply, Request
from devteam.storage.event_log import EventLog

_REASONING_FIELDS = ("reasoning_content", "reasoning_details")
# Mistral's content can be a list, which is read correctly all the same.
warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*field_name='content'", UserWarning)


class _Chat(ChatOpenAI):
    """ChatOpenAI drops every field that OpenAI does not have. This keeps the server's own words, and adds to ours."""

    received: list[dict[str, Any]] = []
    additions: list[Mapping[str, Any]] = []

    def _get_request_payload(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(*arguments, **options)
        for message, kept in zip(payload["messages"], self.additions, strict=True):
            message |= {name: kept[name] for name in _REASONING_FIELDS if name in kept}
            for call, extra in zip(message.get("tool_calls", []), kept.get("extra_content", []), strict=False):
                call |= {"extra_content": extra} if extra else {}
        return payload

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *arguments: Any, **options: Any
    ) -> ChatGenerationChunk | None:
        self.received.append(chunk)
        return super()._convert_chunk_to_generation_chunk(chunk, *arguments, **options)

    def _create_chat_result(self, response: Any, *arguments: Any, **options: Any) -> ChatResult:
        self.received.append(response if isinstance(response, dict) else response.model_dump(warnings=False))
        return super()._create_chat_result(response, *arguments, **options)


def send(endpoint: Endpoint, request: Request, parameters: dict[str, Any], log: EventLog) -> Reply:
    body = {name: value for name, value in parameters.items() if not name.startswith("stream")}
    if "response_format" in body:
        body["response_format"] = _response_format(endpoint, body["response_format"])
    if "tools" in body:
        body["tools"] = [{"type": "function", "function": tool} for tool in body["tools"]]
    chat = _Chat(
        model=endpoint.model,
        base_url=endpoint.url,
        # Given no key, the library would send the global one to this server.
        api_key=SecretStr(endpoint.key or "none"),
        timeout=parameters["stream_timeout"],
        max_retries=0,
        use_responses_api=False,
        stream_usage="stream_options" in parameters,
        disable_streaming="stream" not in parameters,
        default_headers=headers_for(request) | endpoint.key_headers,
        default_query=endpoint.query,
        extra_body=body,  # Sent as they are: the library renames some, and raises on a reply that misses its schema.
        additions=[{} if "reasoning_content" in endpoint.refused else kept_for(endpoint, m) for m in request.messages],
    )
    answer = answer_of(chat, as_langchain(endpoint, request.messages), endpoint, log, "stream" in parameters)
    finish = answer.response_metadata.get("finish_reason") or (None if "stream" in parameters else "stop")
    if request.draws > 1:
        return _draws_in(chat.received, finish)
    reply = _reply_in(chat.received)
    reply.text, reply.finish = answer.text, reply.finish or finish
    return reply


def _response_format(endpoint: Endpoint, schema: dict[str, Any]) -> dict[str, Any]:
    if "json_schema" in endpoint.refused:
        return {"type": "json_object"}
    strict = {"schema": strict_schema(schema), "strict": True} if "loose_schema" in endpoint.refused else {}
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema} | strict}


def _reply_in(received: list[dict[str, Any]]) -> Reply:
    reply, calls = Reply(), list[dict[str, Any]]()
    for chunk in received:
        if usage := chunk.get("usage"):
            details, prompt = usage.get("prompt_tokens_details") or {}, usage.get("prompt_tokens") or 0
            reply.prompt_tokens, reply.cost = (
                prompt,
                usage["cost"] if isinstance(usage.get("cost"), int | float) else None,
            )
            reply.cached_tokens = details.get("cached_tokens") or 0
            reply.cache_write_tokens = details.get("cache_write_tokens") or 0
            # Gemini counts its thinking only in the total.
            reply.completion_tokens = max(
                usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt
            )
        for choice in (chunk.get("choices") or [])[:1]:
            part = choice.get("delta") or choice.get("message") or {}
            reply.finish = choice.get("finish_reason") or reply.finish
            reply.refusal += part.get("refusal") or ""
            if isinstance(thought := part.get("reasoning_content"), str):
                reply.kept["reasoning_content"] = reply.kept.get("reasoning_content", "") + thought
            for detail in part.get("reasoning_details") or []:
                _add_detail(reply.kept.setdefault("reasoning_details", []), detail)
            for piece in part.get("tool_calls") or []:
                _add_call(calls, piece)
    reply.tool_calls = [ToolCall(id=c["id"] or "", name=c["name"], arguments=c["arguments"] or "{}") for c in calls]
    reply.kept = reply.kept | {"extra_content": [call["extra_content"] for call in calls]} if calls else {}
    return reply


def _draws_in(received: list[dict[str, Any]], finish: str | None) -> Reply:
    """Their pieces arrive interleaved. Those that were cut off are left out, unless all were."""
    texts: defaultdict[int, str] = defaultdict(str)
    whole = []
    for choice in (choice for chunk in received for choice in chunk.get("choices") or []):
        texts[choice["index"]] += (choice.get("delta") or choice.get("message") or {}).get("content") or ""
        whole += [choice["index"]] if choice.get("finish_reason") == "stop" else []
    counts = [_reply_in([chunk]) for chunk in received if chunk.get("usage")] or [Reply()]
    first, *others = [texts[index] for index in sorted(whole)] or [texts[0]]
    return Reply(
        text=first,
        others=others,
        finish="stop" if whole else finish and "length",
        prompt_tokens=counts[0].prompt_tokens,
        cached_tokens=min(count.cached_tokens for count in counts),
        completion_tokens=sum(count.completion_tokens for count in counts),
    )


def _add_call(calls: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Some servers give every call the same index, or none. Only a call's first piece has its name."""
    function = piece.get("function") or {}
    call = next((call for call in reversed(calls) if call["index"] == piece.get("index")), None)
    if not call or (function.get("name") and not (piece.get("id") and piece["id"] == call["id"])):
        call = {"index": piece.get("index"), "id": piece.get("id"), "name": function.get("name") or ""}
        calls.append(call := call | {"arguments": "", "extra_content": None})
    call["arguments"] += function.get("arguments") or ""
    call["extra_content"] = piece.get("extra_content") or call["extra_content"]


def _add_detail(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """A signature holds only for the whole text, which is streamed in pieces."""
    last = details[-1] if details else {}
    if "data" in piece or (last.get("type"), last.get("index")) != (piece.get("type"), piece.get("index")):
        details.append(dict(piece))
    else:
        for name, value in piece.items():
            last[name] = (
                (last.get(name) or "") + (value or "")
                if name in ("text", "summary")
                else value or last.get(name, value)
            )
